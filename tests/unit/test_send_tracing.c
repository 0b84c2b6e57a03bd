/* What the other ranks' queues prove of a send that has no envelope. */
#include "session/send_tracing.h"
#include "support/stage.h"
#include "support/unit.h"

/* Rank 0 waits for so many sends, and every queue is complete. */
static struct session *with_sends(int count)
{
    struct session *job = stage_job(4);
    struct sample *sample = session_last_sample(job);
    stage_call(job, 0, "MPI_Waitall", 0, STAGE_UNKNOWN, STAGE_UNKNOWN)->flags |=
        CALL_AWAITED_COMPLETE;
    while (count--)
        stage_operation(job, 0, QUEUE_SEND, STAGE_UNKNOWN, STAGE_UNKNOWN, true)->comm = 0;
    sample->mpi.count = 0;
    for (uint32_t rank = 0; rank < 4; rank++)
        array_push(&sample->mpi, (struct mpi_row){.rank = rank,
                                                  .world_size = 4,
                                                  .queue_state[QUEUE_UNEXPECTED] = QUEUE_COMPLETE});
    return job;
}

static void make_blind(struct session *job, uint32_t rank)
{
    session_last_sample(job)->mpi.items[rank].queue_state[QUEUE_UNEXPECTED] = QUEUE_PARTIAL;
}

static int number_of(struct mpi_value value)
{
    return value.state == VALUE_KNOWN ? (int)value.number : STAGE_UNKNOWN;
}

static void expect_send(struct session *job, size_t index, int peer, int tag)
{
    struct sample *sample = session_last_sample(job);
    sample_sort(sample);
    sample_trace_sends(job, sample);
    assert_int_equal(number_of(sample->operations.items[index].peer), peer);
    assert_int_equal(number_of(sample->operations.items[index].tag), tag);
}

TEST(as_many_messages_as_sends_are_one_each)
{
    AUTO_SESSION *job = with_sends(2);
    stage_operation(job, 1, QUEUE_UNEXPECTED, 0, 7, false);
    stage_operation(job, 2, QUEUE_UNEXPECTED, 1, 9, false);
    stage_operation(job, 3, QUEUE_UNEXPECTED, 0, 8, false);
    expect_send(job, 0, 1, 7);
    expect_send(job, 1, 3, 8);
}

TEST(a_call_shows_its_only_send)
{
    AUTO_SESSION *job = with_sends(1);
    stage_operation(job, 2, QUEUE_RECEIVE, 0, 7, false)->is_matched = true;
    expect_send(job, 0, 2, 7);
    assert_int_equal(number_of(session_last_sample(job)->calls.items[0].peer), 2);
}

TEST(of_more_messages_only_what_they_share_is_taken)
{
    AUTO_SESSION *job = with_sends(1);
    stage_operation(job, 1, QUEUE_UNEXPECTED, 0, 7, false);
    stage_operation(job, 1, QUEUE_UNEXPECTED, 0, 8, false);
    expect_send(job, 0, 1, STAGE_UNKNOWN);
}

TEST(a_known_send_keeps_its_own_message)
{
    AUTO_SESSION *job = with_sends(1);
    stage_operation(job, 0, QUEUE_SEND, 1, 7, false);
    stage_operation(job, 1, QUEUE_UNEXPECTED, 0, 7, false);
    stage_operation(job, 2, QUEUE_UNEXPECTED, 0, 8, false);
    expect_send(job, 0, 2, 8);
}

TEST(a_rank_whose_queue_is_not_complete_may_have_it)
{
    AUTO_SESSION *job = with_sends(1);
    AUTO_SESSION *other = with_sends(1);
    make_blind(job, 3);
    expect_send(job, 0, 3, STAGE_UNKNOWN);
    make_blind(other, 3);
    stage_operation(other, 1, QUEUE_UNEXPECTED, 0, 7, false);
    expect_send(other, 0, STAGE_UNKNOWN, STAGE_UNKNOWN);
}

TEST(a_message_is_found_whatever_its_receiver_calls_the_communicator)
{
    AUTO_SESSION *job = with_sends(1);
    make_blind(job, 3);
    session_last_sample(job)->operations.items[0].comm = stage_comm(job, "0-3", 5, "of rank 0");
    stage_operation(job, 1, QUEUE_UNEXPECTED, 0, 7, false)->comm =
        stage_comm(job, "0-3", 5, "of rank 1");
    expect_send(job, 0, STAGE_UNKNOWN, STAGE_UNKNOWN);
    session_last_sample(job)->operations.items[1].comm = stage_comm(job, "0-3", 6, "another");
    expect_send(job, 0, 3, STAGE_UNKNOWN);
}

TEST(only_blind_members_of_its_communicator_count)
{
    AUTO_SESSION *job = with_sends(1);
    make_blind(job, 2);
    make_blind(job, 3);
    expect_send(job, 0, STAGE_UNKNOWN, STAGE_UNKNOWN);
    session_last_sample(job)->operations.items[0].comm = stage_comm(job, "0-2", 5, "");
    expect_send(job, 0, 2, STAGE_UNKNOWN);
}

TEST(nothing_is_traced_while_a_message_may_be_on_its_way)
{
    AUTO_SESSION *job = with_sends(2);
    AUTO_SESSION *other = with_sends(1);
    stage_operation(job, 1, QUEUE_UNEXPECTED, 0, 7, false);
    expect_send(job, 0, STAGE_UNKNOWN, STAGE_UNKNOWN);
    stage_operation(other, 1, QUEUE_UNEXPECTED, 0, 7, false);
    array_push(&session_last_sample(other)->connections,
               (struct connection_row){.flow = FLOW_UNANSWERED});
    expect_send(other, 0, STAGE_UNKNOWN, STAGE_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(as_many_messages_as_sends_are_one_each),
        cmocka_unit_test(a_call_shows_its_only_send),
        cmocka_unit_test(of_more_messages_only_what_they_share_is_taken),
        cmocka_unit_test(a_known_send_keeps_its_own_message),
        cmocka_unit_test(a_rank_whose_queue_is_not_complete_may_have_it),
        cmocka_unit_test(a_message_is_found_whatever_its_receiver_calls_the_communicator),
        cmocka_unit_test(only_blind_members_of_its_communicator_count),
        cmocka_unit_test(nothing_is_traced_while_a_message_may_be_on_its_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
