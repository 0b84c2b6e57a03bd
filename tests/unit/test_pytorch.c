/* Waits in torch.distributed, on staged samples. tests/e2e/test_pytorch.py has real jobs. */
#include "support/stage.h"
#include "support/unit.h"

static comm_id stage_group(struct session *job, const char *members, uint64_t context)
{
    struct comm comm = *session_comm(job, stage_comm(job, members, context, "1"));
    comm.flags |= COMM_PROCESS_GROUP;
    return session_add_comm(job, &comm);
}

static struct call_row *stage_wait(struct session *job, uint32_t rank, const char *name,
                                   comm_id group)
{
    struct thread_row *thread = stage_thread(job, rank, "main:1 train:7", LIFE_STILL);
    const struct frame wait = {.function = session_add_string(job, "c10d::Work::wait")};
    thread->stack = session_add_stack(job, thread->stack, session_add_frame(job, &wait));
    return array_push(&session_last_sample(job)->calls,
                      (struct call_row){.rank = rank,
                                        .tid = thread->tid,
                                        .name = session_add_string(job, name),
                                        .comm = group,
                                        .progress = PROGRESS_BLOCKED,
                                        .flags = CALL_IS_CURRENT | CALL_OF_C10D});
}

/* Rank 0 is in a barrier, and ranks 1 and 2 in backward. */
static struct session *extra_barrier(bool group_is_known, enum call_progress progress)
{
    struct session *job = stage_job(3);
    const comm_id world = stage_group(job, "0-2", 0);
    stage_wait(job, 0, "barrier", world)->progress = (uint8_t)progress;
    for (uint32_t rank = 1; rank < 3; rank++)
        stage_wait(job, rank, "backward", group_is_known ? world : 0)->progress = (uint8_t)progress;
    return job;
}

TEST(different_collectives_on_one_group_are_a_mismatch)
{
    AUTO_SESSION *job = extra_barrier(true, PROGRESS_BLOCKED);
    stage_expect(job, "deadlock", "0", "in backward (app.c:7) on the default process group");
}

TEST(a_group_that_is_not_known_proves_no_deadlock)
{
    AUTO_SESSION *job = extra_barrier(false, PROGRESS_BLOCKED);
    assert_false(stage_expect(job, "stalled", "", "motionless in torch.distributed"));
}

TEST(a_wait_that_may_be_for_a_kernel_proves_no_hang)
{
    AUTO_SESSION *job = extra_barrier(true, PROGRESS_NOT_MEASURED);
    assert_false(stage_expect(job, "unknown", "", "may be a long kernel"));
}

TEST(a_wait_leads_to_the_stuck_member_of_its_own_group)
{
    AUTO_SESSION *job = stage_job(3);
    stage_wait(job, 0, "all_reduce", stage_group(job, "0-1", 7));
    stage_sleeper(job, 1);
    stage_sleeper(job, 2);
    stage_expect(job, "stalled", "1", "on the process group \"1\" of ranks 0-1");
}

TEST(a_member_that_waits_elsewhere_may_have_begun_the_collective)
{
    for (uint32_t size = 2; size <= 3; size++) {
        AUTO_SESSION *job = stage_job(size);
        const comm_id group = stage_group(job, size == 2 ? "0-1" : "0-2", 0);
        stage_wait(job, 0, "all_reduce", group);
        stage_wait(job, 1, "recv", group)->peer = mpi_value_of(0);
        if (size == 2) {
            stage_expect(job, "deadlock", "0-1", "cannot end without rank 1");
        } else {
            stage_sleeper(job, 2);
            stage_expect(job, "stalled", "2", "2 of 3 ranks wait for rank 2");
        }
    }
}

static struct session *exchange(const char *first, const char *second)
{
    struct session *job = stage_job(2);
    for (uint32_t rank = 0; rank < 2; rank++) {
        struct call_row *call =
            stage_wait(job, rank, rank ? second : first, stage_group(job, "0-1", 0));
        call->peer = mpi_value_of(1 - rank);
        call->tag = mpi_value_of(0);
    }
    return job;
}

TEST(sends_form_a_cycle_but_a_send_and_its_receive_do_not)
{
    AUTO_SESSION *sends = exchange("send", "send");
    stage_expect(sends, "deadlock", "0-1", "Use isend");
    AUTO_SESSION *pair = exchange("send", "recv");
    assert_false(stage_expect(pair, "stalled", "", "A matching call is there"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(different_collectives_on_one_group_are_a_mismatch),
        cmocka_unit_test(a_group_that_is_not_known_proves_no_deadlock),
        cmocka_unit_test(a_wait_that_may_be_for_a_kernel_proves_no_hang),
        cmocka_unit_test(a_wait_leads_to_the_stuck_member_of_its_own_group),
        cmocka_unit_test(a_member_that_waits_elsewhere_may_have_begun_the_collective),
        cmocka_unit_test(sends_form_a_cycle_but_a_send_and_its_receive_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
