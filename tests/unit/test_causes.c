/* The cause of a hang, who is blamed for it, and what the report may claim. */
#include "base/text.h"
#include "support/sketch.h"
#include "support/stage.h"
#include "support/unit.h"

static void expect_cause(struct session *job, const char *cause, const char *hosts)
{
    struct diagnosis diagnosis = stage_diagnose(job);
    assert_string_equal(diagnosis.cause ? cause_name(diagnosis.cause) : "", cause);
    assert_string_equal(diagnosis.hosts ? diagnosis.hosts : "", hosts);
    diagnosis_free(&diagnosis);
}

static void expect_silence_on(struct session *job, const char *words)
{
    struct diagnosis diagnosis = stage_diagnose(job);
    array_each (finding, &diagnosis.findings)
        if (strstr(finding->text, words))
            fail_msg("\"%s\" is claimed in: %s", words, finding->text);
    assert_false(diagnosis.next_command && strstr(diagnosis.next_command, words));
    diagnosis_free(&diagnosis);
}

static struct call_row *call_of(struct session *job, uint32_t rank)
{
    sample_sort(session_last_sample(job));
    return (struct call_row *)rows_find(&session_last_sample(job)->calls, rank);
}

static void stage_libraries(struct session *job, enum thread_level level, bool has_all_steps)
{
    struct sample *sample = session_last_sample(job);
    sample->mpi.count = 0;
    for (uint32_t rank = 0; rank < job->job.size; rank++)
        array_push(&sample->mpi, (struct mpi_row){.rank = rank,
                                                  .library = session_add_string(job, "MPICH"),
                                                  .thread_level = (uint8_t)level,
                                                  .has_all_steps = has_all_steps});
}

static void stage_heartbeat(struct session *job, uint32_t rank)
{
    stage_thread(job, rank, "beat:9", LIFE_ALIVE);
    struct activity_row *activity = array_last(&session_last_sample(job)->activity);
    activity->asleep = activity->snapshots;
    activity->cpu_us = 300;
}

static struct session *crossed_receives(void)
{
    struct session *job = stage_job(4);
    stage_call(job, 0, "MPI_Recv", stage_world(job), 1, 5);
    stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 5);
    stage_collective(job, "2-3", "MPI_Barrier", stage_world(job), 0);
    return job;
}

TEST(a_few_that_have_left_are_the_only_suspects)
{
    AUTO_SESSION *job = stage_job(6);
    stage_collective(job, "0-1", "MPI_Allreduce", stage_world(job), 0);
    stage_call(job, 2, "MPI_Recv", stage_world(job), 3, 5);
    stage_call(job, 3, "MPI_Recv", stage_world(job), 4, 5);
    stage_collective(job, "4-5", "MPI_Finalize", 0, 0);
    stage_expect(job, "deadlock", "4-5", "while rank 3 still waits for them in MPI_Recv");
    stage_expect(job, "deadlock", "4-5", "gdb -p 104\n");
    expect_cause(job, "left", "");
}

TEST(a_rank_that_has_left_is_not_blamed_for_a_cycle_that_does_not_need_it)
{
    AUTO_SESSION *job = stage_job(3);
    stage_call(job, 0, "MPI_Recv", stage_world(job), 1, 5);
    stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 5);
    stage_collective(job, "2", "MPI_Finalize", 0, 0);
    stage_expect(job, "deadlock", "0-1", "receive from each other");
    expect_cause(job, "cycle", "");
}

TEST(when_most_have_left_the_debugger_goes_to_the_one_that_has_not)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-2", "MPI_Finalize", 0, 0);
    stage_call(job, 3, "MPI_Recv", stage_world(job), 1, 5);
    stage_expect(job, "deadlock", "1,3", "gdb -p 103\n");
}

TEST(a_rank_that_is_stuck_in_exit_has_left)
{
    AUTO_SESSION *job = stage_job(3);
    stage_collective(job, "0-1", "MPI_Barrier", stage_world(job), 0);
    struct thread_row *thread = stage_thread(job, 2, "main:1 flush_log:3", LIFE_STILL);
    expect_cause(job, "rank", "");
    struct frame frame = *session_stack_frame(job, sketch_stack(job, "_exit"));
    frame.function = session_add_string(job, "exit");
    thread->stack = session_add_stack(job, thread->stack, session_add_frame(job, &frame));
    expect_cause(job, "left", "");
}

TEST(the_headline_names_a_silent_host_that_is_waited_for)
{
    AUTO_SESSION *job = stage_job(6);
    stage_collective(job, "0-3", "MPI_Barrier", stage_world(job), 0);
    stage_unread(job, 4, PROBLEM_SILENT);
    stage_unread(job, 5, PROBLEM_SILENT);
    stage_expect(job, "unknown", "", "node1 does not answer, and other ranks wait for ranks 4-5");
    expect_cause(job, "host", "node1");
    expect_silence_on(job, "--observe");
    stage_process(job, 4)->problem = stage_process(job, 5)->problem = PROBLEM_DENIED;
    expect_cause(job, "", "");
    expect_silence_on(job, "--observe");
}

TEST(a_heartbeat_breaks_a_cycle_only_if_it_may_call_mpi)
{
    AUTO_SESSION *job = crossed_receives();
    for (uint32_t rank = 0; rank < 4; rank++)
        stage_heartbeat(job, rank);
    stage_libraries(job, LEVEL_FUNNELED, false);
    assert_false(stage_expect(job, "deadlock", "0-1", "another thread wakes now and then"));
    stage_libraries(job, LEVEL_MULTIPLE, false);
    assert_false(stage_expect(job, "stalled", "0-1", "may be allowed to call MPI"));
    expect_cause(job, "cycle", "");
}

TEST(a_thread_that_computes_breaks_a_cycle_only_if_it_may_call_mpi)
{
    AUTO_SESSION *job = crossed_receives();
    stage_thread(job, 0, "integrate:3", LIFE_ALIVE);
    stage_libraries(job, LEVEL_MULTIPLE, false);
    stage_expect(job, "waiting", "0", "but another thread is at work");
    stage_libraries(job, LEVEL_FUNNELED, false);
    assert_false(stage_expect(job, "deadlock", "0-1", "another thread is at work"));
}

TEST(a_child_breaks_no_cycle_and_its_ticks_are_no_progress)
{
    AUTO_SESSION *cycle = crossed_receives();
    AUTO_SESSION *sleepers = stage_job(4);
    for (uint32_t rank = 0; rank < 4; rank++) {
        stage_sleeper(sleepers, rank);
        stage_activity(cycle, rank)->flags = stage_activity(sleepers, rank)->flags = ACTIVITY_CHILD;
    }
    assert_false(stage_expect(cycle, "deadlock", "0-1", "child process"));
    stage_expect(sleepers, "progressing", "", "at work");
    for (uint32_t rank = 0; rank < 4; rank++)
        stage_activity(sleepers, rank)->flags |= ACTIVITY_CHILD_TICKS;
    stage_expect(sleepers, "unknown", "", "no more life than a heartbeat");
}

TEST(unread_peers_give_a_stall_without_names)
{
    AUTO_SESSION *job = crossed_receives();
    call_of(job, 0)->peer.state = call_of(job, 1)->peer.state = VALUE_UNKNOWN;
    stage_libraries(job, LEVEL_SINGLE, false);
    assert_false(stage_expect(job, "stalled", "", "ranktree run --record"));
    expect_cause(job, "undetermined", "");
    call_of(job, 0)->has_bytes = false;
    stage_activity(job, 0)->flags = ACTIVITY_SHARED_MEMORY;
    stage_expect(job, "unknown", "", "on its way");
}

TEST(one_unread_request_does_not_hide_the_cycle_of_another)
{
    AUTO_SESSION *job = stage_job(2);
    stage_call(job, 0, "MPI_Recv", stage_world(job), 1, 5);
    stage_call(job, 1, "MPI_Waitall", 0, 0, 0);
    stage_operation(job, 1, QUEUE_RECEIVE, 0, 5, true);
    stage_operation(job, 1, QUEUE_SEND, STAGE_UNKNOWN, 6, true);
    stage_expect(job, "deadlock", "0-1", "");
}

TEST(a_poll_for_a_collective_is_in_that_collective_whatever_else_it_probes)
{
    AUTO_SESSION *job = stage_job(4);
    for (uint32_t rank = 0; rank < 3; rank++) {
        struct call_row *call = stage_call(job, rank, "MPI_Test", stage_world(job), 0, 0);
        call->flags |= CALL_ALSO_PROBES;
        call->source.state = VALUE_ANY;
        stage_operation(job, rank, QUEUE_COLLECTIVE, STAGE_UNKNOWN, STAGE_UNKNOWN, true);
    }
    stage_collective(job, "3", "MPI_Allreduce", stage_world(job), 0);
    stage_expect(job, "deadlock", "3", "non-blocking collective");
    expect_cause(job, "mismatch", "");
}

TEST(counts_that_differ_are_a_mismatch_and_no_skipped_call)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-3", "MPI_Allreduce", stage_world(job), 0);
    call_of(job, 2)->bytes = 8000;
    call_of(job, 2)->datatype = session_add_string(job, "MPI_DOUBLE");
    stage_expect(job, "deadlock", "2", "with 8,000 bytes of MPI_DOUBLE while");
    expect_silence_on(job, "skipped");
    call_of(job, 0)->has_bytes = false;
    stage_expect(job, "stalled", "", "Their counts and types could not be read");
}

TEST(equal_counts_of_calls_do_not_make_a_slow_one_stuck)
{
    AUTO_SESSION *job = stage_job(4);
    struct sample *sample = session_last_sample(job);
    stage_collective(job, "0-3", "MPI_Allreduce", stage_world(job), 0);
    for (uint32_t rank = 0; rank < 4; rank++) {
        array_push(&sample->history, (struct history_row){.rank = rank});
        array_push(&sample->collectives, (struct collective_row){rank, stage_world(job), 18, 0});
    }
    stage_expect(job, "stalled", "", "the last of these that differs or is stuck");
    array_each (call, &sample->calls) {
        call->has_bytes = true;
        call->bytes = 8ULL << 30;
    }
    stage_expect(job, "unknown", "", "may still be on its way");
    expect_silence_on(job, "is stuck");
}

TEST(a_barrier_has_no_counts_to_check)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-3", "MPI_Barrier", stage_world(job), 0);
    array_each (call, &session_last_sample(job)->calls)
        call->has_bytes = false;
    expect_cause(job, "undetermined", "");
    expect_silence_on(job, "counts");
}

TEST(only_one_place_in_the_program_proves_a_communicator_mismatch)
{
    AUTO_SESSION *job = stage_job(3);
    stage_collective(job, "0-1", "MPI_Barrier", stage_world(job), 0);
    stage_collective(job, "2", "MPI_Barrier", stage_comm(job, "0-2", 4, "copy"), 0);
    stage_expect(job, "deadlock", "2", "This is a communicator mismatch");
    array_last(&session_last_sample(job)->threads)->stack =
        sketch_stack(job, "main:7 step:4 MPI_Barrier");
    expect_silence_on(job, "communicator mismatch");
    stage_expect(
        job, "deadlock", "2",
        "Ranks 0-1 entered MPI_Barrier from main (app.c:1), and rank 2 from main (app.c:7)");
    array_last(&session_last_sample(job)->calls)->progress = PROGRESS_ONLY_POLLS;
    expect_silence_on(job, "entered");
}

static struct operation_row *stage_step(struct session *job, uint32_t rank, enum queue_kind queue,
                                        uint32_t peer)
{
    return array_push(&session_last_sample(job)->steps,
                      (struct operation_row){.rank = rank,
                                             .awaited_by = call_of(job, rank)->tid,
                                             .peer = mpi_value_of(peer),
                                             .tag = mpi_value_of(21),
                                             .queue = (uint8_t)queue});
}

static struct session *receives_inside_a_reduction(uint32_t size)
{
    struct session *job = stage_job(size);
    for (uint32_t rank = 0; rank < size; rank++) {
        stage_call(job, rank, "MPI_Reduce", stage_world(job), STAGE_UNKNOWN, 0);
        stage_step(job, rank, QUEUE_RECEIVE, rank == 0);
    }
    stage_libraries(job, LEVEL_SINGLE, true);
    return job;
}

TEST(the_steps_of_a_collective_show_a_cycle_unless_a_message_could_be_lost)
{
    AUTO_SESSION *one_host = receives_inside_a_reduction(4);
    stage_expect(one_host, "deadlock", "0-1", "none is on its way. Their roots could not be read");
    expect_silence_on(one_host, "network");
    stage_step(one_host, 1, QUEUE_SEND, 0);
    stage_expect(one_host, "stalled", "", "a send has its receive");

    AUTO_SESSION *two_hosts = receives_inside_a_reduction(8);
    stage_expect(two_hosts, "stalled", "", "A fault of the network");
}

TEST(the_steps_of_a_collective_in_the_background_blame_nobody)
{
    AUTO_SESSION *job = receives_inside_a_reduction(4);
    stage_step(job, 0, QUEUE_RECEIVE, 3)->awaited_by = 0;
    stage_expect(job, "deadlock", "0-1", "wait for each other's messages");
}

TEST(each_group_has_its_own_cycle_of_steps)
{
    AUTO_SESSION *job = stage_job(4);
    for (uint32_t rank = 0; rank < 4; rank++) {
        stage_call(job, rank, "MPI_Reduce", stage_comm(job, rank % 2 ? "1,3" : "0,2", 3, ""),
                   STAGE_UNKNOWN, 0);
        stage_step(job, rank, QUEUE_RECEIVE, rank % 2 ? rank ^ 2 : 1);
    }
    stage_libraries(job, LEVEL_SINGLE, true);
    stage_expect(job, "deadlock", "1,3", "wait for each other's messages");
}

TEST(the_steps_of_a_gather_tell_who_is_through_it)
{
    AUTO_SESSION *job = stage_job(4);
    stage_call(job, 0, "MPI_Gather", stage_world(job), 0, 0);
    for (uint32_t rank = 1; rank < 4; rank++)
        stage_call(job, rank, "MPI_Recv", stage_world(job), 0, 5);
    stage_step(job, 0, QUEUE_RECEIVE, 2);
    stage_expect(job, "deadlock", "0-3", "The rest may be through it");
    stage_libraries(job, LEVEL_SINGLE, true);
    stage_expect(job, "deadlock", "0,2", "cannot end without rank 2");
}

TEST(a_rank_that_is_through_a_stuck_reduction_is_no_suspect)
{
    AUTO_SESSION *job = stage_job(4);
    for (uint32_t rank = 0; rank < 3; rank++) {
        stage_call(job, rank, "MPI_Reduce", stage_world(job), rank == 2 ? 2 : 0, 0);
        stage_step(job, rank, QUEUE_RECEIVE, rank == 0 ? 2 : 0);
    }
    stage_collective(job, "3", "MPI_Barrier", stage_world(job), 0);
    stage_libraries(job, LEVEL_SINGLE, true);
    stage_expect(job, "deadlock", "2", "root mismatch");
    call_of(job, 2)->root.state = VALUE_UNKNOWN;
    stage_expect(job, "deadlock", "0,2", "They wait for no other member");
}

TEST(a_rank_that_is_alone_in_a_reduction_may_be_the_victim_of_a_wrong_root)
{
    AUTO_SESSION *job = stage_job(4);
    stage_call(job, 1, "MPI_Reduce", stage_world(job), 1, 0);
    stage_collective(job, "0,2-3", "MPI_Barrier", stage_world(job), 0);
    stage_expect(job, "deadlock", "1", "a wrong argument to MPI_Reduce on one of ranks 0,2-3.");
    stage_step(job, 1, QUEUE_RECEIVE, 2);
    stage_libraries(job, LEVEL_SINGLE, true);
    stage_expect(job, "deadlock", "1",
                 "but the fault may be a wrong argument to MPI_Reduce on rank 2.");
}

TEST(the_only_rank_that_is_not_in_a_reduction_is_at_fault_either_way)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-2", "MPI_Reduce", stage_world(job), 0);
    stage_collective(job, "3", "MPI_Barrier", stage_world(job), 0);
    stage_expect(job, "deadlock", "3", "3 more ranks wait for it.");
    call_of(job, 1)->root.state = VALUE_UNKNOWN;
    stage_expect(job, "deadlock", "3", "but the fault may be among the ranks in MPI_Reduce.");
}

TEST(a_cycle_of_steps_holds_whatever_the_other_members_do)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0,2-3", "MPI_Reduce", stage_world(job), 2);
    stage_collective(job, "1", "MPI_Barrier", stage_world(job), 0);
    stage_step(job, 0, QUEUE_RECEIVE, 2);
    stage_step(job, 2, QUEUE_RECEIVE, 0);
    stage_libraries(job, LEVEL_SINGLE, true);
    stage_expect(job, "deadlock", "0,2", "wait for each other's messages");
}

TEST(where_every_root_differs_no_member_is_cleared)
{
    AUTO_SESSION *job = stage_job(4);
    for (uint32_t rank = 0; rank < 3; rank++) {
        stage_call(job, rank, "MPI_Reduce", stage_world(job), (int)rank, 0);
        stage_step(job, rank, QUEUE_RECEIVE, rank == 0 ? 2 : 0);
    }
    stage_collective(job, "3", "MPI_Barrier", stage_world(job), 0);
    stage_libraries(job, LEVEL_SINGLE, true);
    stage_expect(job, "deadlock", "0-3", "with root 2");
    stage_expect(job, "deadlock", "0-3", "are in calls that cannot match.");
}

TEST(roots_that_differ_prove_a_mismatch_whoever_is_through)
{
    AUTO_SESSION *job = stage_job(6);
    stage_collective(job, "0-1", "MPI_Gather", stage_world(job), 0);
    stage_collective(job, "2", "MPI_Gather", stage_world(job), 2);
    stage_collective(job, "3-5", "MPI_Barrier", stage_world(job), 0);
    stage_expect(job, "deadlock", "2", "This is a root mismatch");
    expect_silence_on(job, "one too many");
}

TEST(the_call_that_others_may_have_left_is_one_that_lets_them)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0", "MPI_Allreduce", stage_world(job), 0);
    stage_collective(job, "1-3", "MPI_Bcast", stage_world(job), 0);
    stage_expect(job, "deadlock", "0", "already left MPI_Bcast");
    expect_silence_on(job, "same order");
}

TEST(both_groups_of_an_intercommunicator_cannot_name_a_root)
{
    AUTO_SESSION *job = stage_job(4);
    for (int side = 0; side < 2; side++) {
        const char *halves[] = {"0-1", "2-3"};
        const comm_id own = stage_comm(job, halves[side], 3, "");
        const comm_id other = stage_comm(job, halves[!side], 3, "");
        struct comm inter = *session_comm(job, own);
        inter.flags |= COMM_INTER;
        inter.remote = session_comm(job, other)->members;
        stage_collective(job, halves[side], "MPI_Bcast", session_add_comm(job, &inter), !side * 2);
    }
    stage_expect(job, "stalled", "", "the root must give MPI_ROOT");
    stage_expect(job, "stalled", "", "4) on the intercommunicator from ranks 0-1 to ranks 2-3");
}

TEST(leaders_wait_for_each_other_only_if_their_tags_differ)
{
    AUTO_SESSION *job = stage_job(4);
    for (uint32_t rank = 0; rank < 4; rank++) {
        const comm_id half = stage_comm(job, rank < 2 ? "0-1" : "2-3", 3, "");
        stage_call(job, rank, "MPI_Intercomm_create", half, rank < 2 ? 2 : 0, 30 + (int)rank / 2)
            ->root = mpi_value_of(rank / 2 * 2);
    }
    stage_expect(job, "deadlock", "0,2", "Rank 0 gives tag 30 and rank 2 gives tag 31");
    call_of(job, 2)->tag.number = 30;
    stage_expect(job, "stalled", "", "motionless");
}

TEST(an_epoch_waits_for_its_group_and_a_lock_for_any_member)
{
    AUTO_SESSION *epochs = stage_job(3);
    for (uint32_t rank = 0; rank < 2; rank++) {
        AUTO_RANKSET partner = rankset_from_ranks(&(uint32_t){1 - rank}, 1);
        stage_call(epochs, rank, "MPI_Win_start", stage_world(epochs), 0, 0)->partners =
            session_add_rankset(epochs, &partner);
    }
    stage_worker(epochs, 2);
    stage_expect(epochs, "deadlock", "0-1", "waits for rank 1 in MPI_Win_start");

    AUTO_SESSION *lock = stage_job(3);
    stage_call(lock, 0, "MPI_Win_lock", stage_world(lock), 1, 0);
    stage_collective(lock, "1-2", "MPI_Barrier", stage_world(lock), 0);
    stage_libraries(lock, LEVEL_SINGLE, false);
    stage_expect(lock, "deadlock", "0", "one that waits while it holds the lock");
    call_of(lock, 0)->name = session_add_string(lock, "MPI_Win_flush");
    expect_cause(lock, "undetermined", "");
    expect_silence_on(lock, "--record");
}

TEST(any_origin_of_an_epoch_may_be_the_one_that_is_late)
{
    AUTO_SESSION *job = stage_job(4);
    AUTO_RANKSET origins = rankset_from_ranks((uint32_t[]){1, 2}, 2);
    stage_call(job, 0, "MPI_Win_wait", stage_world(job), 0, 0)->partners =
        session_add_rankset(job, &origins);
    for (uint32_t rank = 1; rank < 4; rank++)
        stage_sleeper(job, rank);
    stage_expect(job, "stalled", "1-2", "or group holds up rank 0 could not be read");
}

TEST(of_two_ranks_the_one_with_an_exception_has_left)
{
    AUTO_SESSION *job = stage_job(2);
    stage_collective(job, "0", "MPI_Allreduce", stage_world(job), STAGE_UNKNOWN);
    stage_collective(job, "1", "MPI_Barrier", stage_world(job), STAGE_UNKNOWN);
    struct thread_row *thread = array_last(&session_last_sample(job)->threads);
    thread->exception = session_add_string(job, "KeyError: 2");
    thread->raised_at = sketch_stack(job, "main:1 look_up:9");
    stage_expect(job, "deadlock", "1", "is handling KeyError: 2, raised in look_up (app.c:9)");
    expect_cause(job, "left", "");
    expect_silence_on(job, "mismatch");
}

TEST(a_rank_whose_handler_runs_what_the_others_run_has_not_left)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-2", "MPI_Allreduce", stage_world(job), STAGE_UNKNOWN);
    stage_collective(job, "3", "MPI_Barrier", stage_world(job), STAGE_UNKNOWN);
    struct thread_row *thread = session_last_sample(job)->threads.items;
    thread->exception = session_add_string(job, "ImportError: no accelerator");
    thread->raised_at = sketch_stack(job, "main:1 load:9");
    stage_expect(job, "deadlock", "0", "is handling ImportError");
    thread->stack = sketch_stack(job, "main:2 step:4 MPI_Allreduce opal_progress");
    stage_expect(job, "deadlock", "3", "cannot match");
    expect_cause(job, "mismatch", "");
    expect_silence_on(job, "ImportError");
}

TEST(a_heartbeat_does_not_stand_for_a_rank_that_is_blocked)
{
    AUTO_SESSION *job = stage_job(3);
    stage_sleeper(job, 0);
    stage_heartbeat(job, 0);
    stage_collective(job, "1-2", "MPI_Barrier", stage_world(job), STAGE_UNKNOWN);
    assert_false(stage_expect(job, "waiting", "0",
                              "sleeps in doze (app.c:2); another thread wakes now and then"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_that_have_left_are_the_only_suspects),
        cmocka_unit_test(a_rank_that_has_left_is_not_blamed_for_a_cycle_that_does_not_need_it),
        cmocka_unit_test(when_most_have_left_the_debugger_goes_to_the_one_that_has_not),
        cmocka_unit_test(a_rank_that_is_stuck_in_exit_has_left),
        cmocka_unit_test(the_headline_names_a_silent_host_that_is_waited_for),
        cmocka_unit_test(a_heartbeat_breaks_a_cycle_only_if_it_may_call_mpi),
        cmocka_unit_test(a_thread_that_computes_breaks_a_cycle_only_if_it_may_call_mpi),
        cmocka_unit_test(a_child_breaks_no_cycle_and_its_ticks_are_no_progress),
        cmocka_unit_test(unread_peers_give_a_stall_without_names),
        cmocka_unit_test(one_unread_request_does_not_hide_the_cycle_of_another),
        cmocka_unit_test(a_poll_for_a_collective_is_in_that_collective_whatever_else_it_probes),
        cmocka_unit_test(counts_that_differ_are_a_mismatch_and_no_skipped_call),
        cmocka_unit_test(equal_counts_of_calls_do_not_make_a_slow_one_stuck),
        cmocka_unit_test(a_barrier_has_no_counts_to_check),
        cmocka_unit_test(only_one_place_in_the_program_proves_a_communicator_mismatch),
        cmocka_unit_test(the_steps_of_a_collective_show_a_cycle_unless_a_message_could_be_lost),
        cmocka_unit_test(the_steps_of_a_collective_in_the_background_blame_nobody),
        cmocka_unit_test(each_group_has_its_own_cycle_of_steps),
        cmocka_unit_test(the_steps_of_a_gather_tell_who_is_through_it),
        cmocka_unit_test(a_rank_that_is_through_a_stuck_reduction_is_no_suspect),
        cmocka_unit_test(a_rank_that_is_alone_in_a_reduction_may_be_the_victim_of_a_wrong_root),
        cmocka_unit_test(the_only_rank_that_is_not_in_a_reduction_is_at_fault_either_way),
        cmocka_unit_test(a_cycle_of_steps_holds_whatever_the_other_members_do),
        cmocka_unit_test(where_every_root_differs_no_member_is_cleared),
        cmocka_unit_test(roots_that_differ_prove_a_mismatch_whoever_is_through),
        cmocka_unit_test(the_call_that_others_may_have_left_is_one_that_lets_them),
        cmocka_unit_test(both_groups_of_an_intercommunicator_cannot_name_a_root),
        cmocka_unit_test(leaders_wait_for_each_other_only_if_their_tags_differ),
        cmocka_unit_test(an_epoch_waits_for_its_group_and_a_lock_for_any_member),
        cmocka_unit_test(any_origin_of_an_epoch_may_be_the_one_that_is_late),
        cmocka_unit_test(of_two_ranks_the_one_with_an_exception_has_left),
        cmocka_unit_test(a_rank_whose_handler_runs_what_the_others_run_has_not_left),
        cmocka_unit_test(a_heartbeat_does_not_stand_for_a_rank_that_is_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
