/* The verdict on samples that real jobs give only rarely, or only on other machines. */
#include "base/text.h"
#include "diagnose/words/words.h"
#include "formats/text.h"
#include "support/stage.h"
#include "support/unit.h"

#include <signal.h>

/* Ranks 0 and 1 receive from each other, and 2 and 3 are in a barrier. */
static struct session *crossed_receives(void)
{
    struct session *job = stage_job(4);
    stage_call(job, 0, "MPI_Recv", stage_world(job), 1, 5);
    stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 5);
    stage_collective(job, "2-3", "MPI_Barrier", stage_world(job), 0);
    return job;
}

static struct call_row *first_call(struct session *job)
{
    return session_last_sample(job)->calls.items;
}

TEST(a_report_reads_as_documented)
{
    AUTO_SESSION *job = stage_job(512);
    stage_sleeper(job, 1);
    stage_call(job, 2, "MPI_Waitall", 0, 0, 0);
    stage_operation(job, 2, QUEUE_RECEIVE, 1, 11, true);
    stage_collective(job, "0,3-511", "MPI_Allreduce", stage_world(job), 0);
    assert_true(stage_expect(
        job, "stalled", "1",
        "STALLED for at least 1.0 s: 511 of 512 ranks wait for rank 1 (node0, pid 101).\n\n"
        "  rank 1          sleeps in doze (app.c:2), outside MPI\n"
        "  rank 2          waits for rank 1 in MPI_Waitall (app.c:4): receive, tag 11\n"
        "  ranks 0,3-511   wait for ranks 1-2 in MPI_Allreduce (app.c:4) on MPI_COMM_WORLD\n\n"
        "Next: ssh -t node0 gdb -p 101\n"));
}

TEST(a_cycle_needs_calls_that_were_seen_not_to_return)
{
    AUTO_SESSION *job = crossed_receives();
    assert_true(stage_expect(job, "deadlock", "0-1", "receive from each other"));
    first_call(job)->progress = PROGRESS_UNCHANGED;
    assert_true(stage_expect(job, "deadlock", "0-1", "less certain than a breakpoint"));
    first_call(job)->progress = PROGRESS_NOT_MEASURED;
    stage_expect(job, "stalled", "0-1", "could not be watched");
    first_call(job)->progress = PROGRESS_ONLY_POLLS;
    assert_false(stage_expect(job, "deadlock", "0-1", "by polling"));
    stage_activity(job, 0)[1].life = LIFE_ALIVE;
    stage_expect(job, "stalled", "0-1", "not proof of a deadlock");
}

TEST(a_cycle_needs_one_moment)
{
    AUTO_SESSION *job = crossed_receives();
    stage_activity(job, 1)->began_ms += 5000;
    stage_expect(job, "unknown", "", "did not overlap");
}

TEST(a_cycle_needs_ranks_that_got_to_run)
{
    AUTO_SESSION *job = crossed_receives();
    stage_activity(job, 0)[1].cpu_us = 0;
    stage_expect(job, "unknown", "", "too little CPU");
}

static struct session *all_opening(const char *last_file)
{
    struct session *job = stage_job(3);
    for (uint32_t rank = 0; rank < 3; rank++) {
        struct thread_row *thread = stage_thread(job, rank, "main:1 load:2 _open", LIFE_STILL);
        thread->syscall = session_add_string(job, "openat");
        thread->waits_on = session_add_string(job, rank < 2 ? "topol.tpr" : last_file);
    }
    return job;
}

TEST(a_file_that_blocks_every_rank_leads_the_report)
{
    AUTO_SESSION *alike = all_opening("topol.tpr");
    assert_false(stage_expect(alike, "unknown", "", "every rank is blocked opening topol.tpr;"));
    stage_expect(alike, "unknown", "", "are blocked opening topol.tpr in load");
    AUTO_SESSION *unlike = all_opening("state.cpt");
    stage_expect(unlike, "unknown", "", "most show no sign of life");
    stage_expect(unlike, "unknown", "", "opening topol.tpr or the like");
}

TEST(a_quick_sample_gives_no_verdict)
{
    AUTO_SESSION *job = crossed_receives();
    session_last_sample(job)->observed_ms = 0;
    session_last_sample(job)->activity.count = 0;
    stage_expect(job, "unknown", "", "waits for rank 1 in MPI_Recv");
}

TEST(a_silent_host_hides_a_mismatch_but_not_a_cycle_or_a_sleeper)
{
    AUTO_SESSION *mismatch = stage_job(4);
    stage_collective(mismatch, "0", "MPI_Barrier", stage_world(mismatch), 0);
    stage_collective(mismatch, "1-2", "MPI_Allreduce", stage_world(mismatch), 0);
    stage_unread(mismatch, 3, PROBLEM_SILENT);
    stage_expect(mismatch, "unknown", "", "did not answer");

    AUTO_SESSION *cycle = stage_job(3);
    stage_call(cycle, 0, "MPI_Recv", stage_world(cycle), 1, 5);
    stage_call(cycle, 1, "MPI_Recv", stage_world(cycle), 0, 5);
    stage_unread(cycle, 2, PROBLEM_SILENT);
    assert_false(stage_expect(cycle, "deadlock", "0-1", "Nothing is known of rank 2"));

    AUTO_SESSION *sleeper = stage_job(3);
    stage_collective(sleeper, "0", "MPI_Barrier", stage_world(sleeper), 0);
    stage_sleeper(sleeper, 1);
    stage_unread(sleeper, 2, PROBLEM_SILENT);
    assert_false(stage_expect(sleeper, "stalled", "1", "rank 2          was not sampled"));
}

TEST(a_dead_rank_is_blamed_only_if_it_is_waited_for)
{
    AUTO_SESSION *job = stage_job(3);
    stage_collective(job, "0-1", "MPI_Barrier", stage_world(job), 0);
    stage_unread(job, 2, PROBLEM_GONE);
    stage_expect(job, "stalled", "2", "is dead");

    AUTO_SESSION *ending = stage_job(2);
    stage_worker(ending, 0);
    stage_unread(ending, 1, PROBLEM_GONE);
    stage_expect(ending, "progressing", "", "is dead");
}

TEST(ranks_that_have_ended_are_not_called_idle)
{
    AUTO_SESSION *job = stage_job(3);
    stage_worker(job, 0);
    stage_unread(job, 1, PROBLEM_GONE);
    stage_unread(job, 2, PROBLEM_GONE);
    stage_expect(job, "unknown", "", "2 of 3 ranks have ended, and no rank waits.");
    struct diagnosis diagnosis = stage_diagnose(job);
    array_each (finding, &diagnosis.findings)
        assert_null(strstr(finding->text, "idle"));
    diagnosis_free(&diagnosis);
}

TEST(a_job_whose_ranks_have_all_ended_is_not_worth_more_watching)
{
    AUTO_SESSION *job = stage_job(2);
    stage_unread(job, 0, PROBLEM_GONE);
    stage_unread(job, 1, PROBLEM_GONE);
    assert_false(stage_expect(job, "unknown", "", "every rank has ended"));
    struct diagnosis diagnosis = stage_diagnose(job);
    assert_null(diagnosis.next_command);
    array_each (finding, &diagnosis.findings)
        assert_int_not_equal(finding->kind, FINDING_MISSING);
    diagnosis_free(&diagnosis);
}

TEST(a_rank_stopped_inside_a_collective_is_the_cause_of_what_looks_like_a_cycle)
{
    AUTO_SESSION *job = stage_job(3);
    stage_collective(job, "0,2", "MPI_Allreduce", stage_world(job), 0);
    stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 1);
    stage_stop(job, 2);
    stage_expect(job, "stalled", "2", "Next: ssh -t node0 kill -CONT 102");
}

TEST(a_suspended_or_paused_job_is_not_hung)
{
    AUTO_SESSION *job = crossed_receives();
    for (uint32_t rank = 0; rank < 4; rank++)
        stage_stop(job, rank);
    assert_false(stage_expect(job, "unknown", "", "suspended"));
    for (uint32_t rank = 0; rank < 4; rank++)
        stage_process(job, rank)->flags = PROCESS_PAUSED;
    assert_false(stage_expect(job, "unknown", "", "Resume it first"));
}

TEST(one_motionless_collective_blames_no_rank)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-3", "MPI_Allreduce", stage_world(job), 0);
    assert_true(stage_expect(job, "stalled", "", "A fault of the MPI library"));
    first_call(job)->bytes = 4000000000;
    stage_expect(job, "unknown", "", "on its way");
}

TEST(a_matched_transfer_is_not_a_cycle)
{
    AUTO_SESSION *job = stage_job(2);
    stage_call(job, 0, "MPI_Send", stage_world(job), 1, 5);
    stage_call(job, 1, "MPI_Recv", stage_world(job), STAGE_ANY, STAGE_ANY);
    stage_expect(job, "stalled", "", "A matching call is there");
}

TEST(a_huge_send_is_stuck_only_once_it_is_known_to_be_unmatched)
{
    AUTO_SESSION *job = stage_job(2);
    for (int rank = 0; rank < 2; rank++)
        stage_call(job, (uint32_t)rank, "MPI_Send", stage_world(job), 1 - rank, 5)->bytes = 1U
                                                                                            << 31;
    stage_expect(job, "unknown", "", "on its way");
    for (int rank = 0; rank < 2; rank++)
        stage_operation(job, (uint32_t)rank, QUEUE_UNEXPECTED, 1 - rank, 5, false);
    stage_expect(job, "deadlock", "0-1", "send cycle");
}

TEST(a_tied_mismatch_blames_both_call_groups)
{
    AUTO_SESSION *job = stage_job(4);
    stage_collective(job, "0-1", "MPI_Bcast", stage_world(job), 2);
    stage_collective(job, "2-3", "MPI_Bcast", stage_world(job), 0);
    stage_expect(job, "deadlock", "0-3", "root mismatch");
}

TEST(no_mismatch_is_claimed_while_a_member_can_still_arrive)
{
    AUTO_SESSION *job = stage_job(5);
    stage_collective(job, "0", "MPI_Finalize", 0, 0);
    stage_collective(job, "1", "MPI_Reduce", stage_world(job), 1);
    stage_collective(job, "2-3", "MPI_Barrier", stage_comm(job, "0-4", 9, "copy"), 0);
    stage_worker(job, 4);
    stage_expect(job, "waiting", "4", "or an endless loop");
}

TEST(an_early_finalize_is_a_mismatch_on_a_smaller_communicator_too)
{
    AUTO_SESSION *job = stage_job(8);
    stage_collective(job, "0,4-7", "MPI_Finalize", 0, 0);
    stage_collective(job, "1-3", "MPI_Allreduce", stage_comm(job, "0-3", 9, "row"), 0);
    stage_process(job, 0)->flags = PROCESS_PYTHON_EXITING;
    stage_expect(job, "deadlock", "0", "Look for an early exit on rank 0");
    stage_expect(job, "deadlock", "0", "uncaught exception");
}

TEST(a_broadcast_that_holds_most_members_waits_for_its_root)
{
    AUTO_SESSION *job = stage_job(8);
    stage_sleeper(job, 0);
    stage_worker(job, 7);
    stage_collective(job, "1-6", "MPI_Bcast", stage_world(job), 0);
    assert_false(stage_expect(job, "stalled", "0", "with root 0"));
}

TEST(waitall_needs_every_request_and_waitany_one)
{
    const char *const expected[][3] = {{"MPI_Waitall", "deadlock", "0-1"},
                                       {"MPI_Waitany", "waiting", "2"}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        AUTO_SESSION *job = stage_job(3);
        stage_call(job, 0, expected[i][0], 0, 0, 0);
        stage_operation(job, 0, QUEUE_RECEIVE, 1, 5, true);
        stage_operation(job, 0, QUEUE_RECEIVE, 2, 5, true);
        stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 5);
        stage_worker(job, 2);
        stage_expect(job, expected[i][1], expected[i][2], "ranks 1-2");
    }
}

TEST(the_recorder_counts_collectives)
{
    AUTO_SESSION *job = stage_job(4);
    struct sample *sample = session_last_sample(job);
    stage_collective(job, "0-2", "MPI_Allreduce", stage_world(job), 0);
    stage_collective(job, "3", "MPI_Finalize", 0, 0);
    for (uint32_t rank = 0; rank < 4; rank++) {
        array_push(&sample->history, (struct history_row){.rank = rank});
        array_push(&sample->collectives,
                   (struct collective_row){rank, stage_world(job), rank == 3 ? 17 : 18, 0});
    }
    stage_expect(job, "deadlock", "3",
                 "Rank 3 has made 17 collective calls on MPI_COMM_WORLD, the others 18.");
}

TEST(peers_are_not_used_when_processes_are_numbered_otherwise)
{
    AUTO_SESSION *job = crossed_receives();
    array_push(&session_last_sample(job)->mpi,
               (struct mpi_row){.rank = 0, .world_rank = mpi_value_of(3), .world_size = 4});
    stage_expect(job, "stalled", "", "not numbered as MPI numbers them");
}

TEST(a_gpu_wait_points_elsewhere_but_never_ends_a_job)
{
    AUTO_SESSION *job = stage_job(2);
    stage_thread(job, 0, "main:1 cudaDeviceSynchronize inner", LIFE_STILL);
    stage_sleeper(job, 1);
    assert_false(stage_expect(job, "stalled", "1", "Rank 1 is elsewhere: look there first"));
}

TEST(a_wait_for_spawned_processes_blames_nobody_here)
{
    AUTO_SESSION *job = stage_job(2);
    struct comm children = *session_comm(job, stage_comm(job, "0", 4, "children"));
    children.flags |= COMM_INTER;
    stage_collective(job, "0", "MPI_Reduce", session_add_comm(job, &children), STAGE_UNKNOWN);
    stage_sleeper(job, 1);
    assert_false(stage_expect(job, "unknown", "", "waits for another job in MPI_Reduce"));
}

TEST(a_job_is_not_ended_while_a_wait_may_be_work)
{
    AUTO_SESSION *kernel = stage_job(3);
    stage_call(kernel, 0, "MPI_Recv", stage_world(kernel), STAGE_ANY, 1);
    stage_thread(kernel, 1, "main:1 cudaDeviceSynchronize", LIFE_STILL);
    stage_sleeper(kernel, 2);
    assert_false(stage_expect(kernel, "stalled", "2", "not visible"));

    AUTO_SESSION *search = stage_job(2);
    stage_sleeper(search, 0);
    stage_call(search, 1, "MPI_Iprobe", stage_world(search), 0, 1)->poll_gap_us = 10;
    assert_true(stage_expect(search, "stalled", "0", "by polling"));
    struct activity_row *thread = &stage_activity(search, 1)[1];
    thread->life = LIFE_ALIVE;
    thread->running_outside_mpi = thread->snapshots;
    assert_false(stage_expect(search, "stalled", "0", "by polling"));
}

TEST(a_worker_that_is_mostly_caught_in_its_poll_is_at_work)
{
    AUTO_SESSION *job = stage_job(2);
    stage_sleeper(job, 0);
    stage_call(job, 1, "MPI_Iprobe", stage_world(job), 0, 1)->poll_gap_us = 10000;
    stage_expect(job, "stalled", "0", "by polling");
    stage_activity(job, 1)[1].running_outside_mpi = 2;
    stage_expect(job, "progressing", "", "at work");
}

TEST(ranks_that_a_file_only_counts_are_not_called_unsampled)
{
    AUTO_SESSION *job = stage_job(8);
    stage_thread(job, 0, "main:1 solve:2", LIFE_UNKNOWN)->unnamed_ranks = 7;
    session_last_sample(job)->observed_ms = 0;
    stage_expect(job, "unknown", "",
                 "the file counts 7 more there, without their numbers\n\nNot known");
}

TEST(a_rank_that_is_slow_to_leave_init_or_a_file_call_makes_no_mismatch)
{
    const char *const calls[] = {"MPI_Init", "MPI_File_close"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        AUTO_SESSION *job = stage_job(3);
        stage_collective(job, "0", calls[i], stage_world(job), 0);
        stage_collective(job, "1-2", "MPI_Barrier", stage_world(job), 0);
        struct thread_row *thread = session_last_sample(job)->threads.items;
        thread->syscall = session_add_string(job, "fsync");
        thread->state = 'S';
        stage_expect(job, "unknown", "", "could not be judged in rank 0");
        stage_activity(job, 0)[1].asleep = stage_activity(job, 0)[1].snapshots;
        stage_expect(job, "stalled", "0", "blocked by the system call fsync");
    }
}

TEST(core_files_lead_with_the_fault)
{
    AUTO_SESSION *job = stage_job(2);
    stage_sleeper(job, 0);
    stage_worker(job, 1);
    stage_process(job, 0)->fatal_signal = SIGABRT;
    stage_process(job, 1)->fatal_signal = SIGSEGV;
    session_last_sample(job)->observed_ms = 0;
    session_last_sample(job)->activity.count = 0;
    stage_expect(
        job, "unknown", "",
        "UNKNOWN: rank 1 was ended by signal 11 (Segmentation fault) in integrate (app.c:3).");
}

TEST(a_shared_mutex_is_followed_to_another_rank)
{
    AUTO_SESSION *job = stage_job(2);
    struct thread_row *thread = stage_thread(job, 0, "main:1 update:7 _lock", LIFE_STILL);
    thread->wait_kind = THREAD_WAIT_MUTEX;
    thread->waits_for_tid = 101;
    stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 5);
    stage_expect(job, "deadlock", "0-1", "waits for rank 1 to unlock a shared mutex");
}

TEST(a_lock_with_a_timeout_makes_no_cycle)
{
    AUTO_SESSION *job = stage_job(1);
    struct thread_row *thread = stage_thread(job, 0, "main:1 update:7 _lock", LIFE_STILL);
    thread->wait_kind = THREAD_WAIT_MUTEX;
    thread->waits_for_tid = thread->tid;
    stage_expect(job, "deadlock", "0", "already holds");
    thread->flags |= THREAD_TIMED_WAIT;
    stage_expect(job, "unknown", "", "waits for a mutex");
}

TEST(a_job_that_only_sleeps_is_unknown_and_one_that_only_spins_is_stalled)
{
    AUTO_SESSION *job = stage_job(2);
    stage_sleeper(job, 0);
    stage_sleeper(job, 1);
    stage_expect(job, "unknown", "", "waiting for input");
    session_last_sample(job)->threads.items[1].state = 'R';
    stage_activity(job, 1)[1].asleep = 0;
    stage_expect(job, "stalled", "1", "with the same registers and stack at each turn");
    stage_expect(job, "stalled", "1", "Not all the memory of rank 1 could be shown");
    stage_activity(job, 1)->flags = ACTIVITY_SAME_MEMORY;
    stage_expect(job, "stalled", "1", "spins in place");
    stage_activity(job, 1)->flags = ACTIVITY_MEMORY;
    stage_expect(job, "progressing", "", "data in memory changes");
}

TEST(a_rank_that_ran_between_stops_is_not_stalled)
{
    AUTO_SESSION *job = stage_job(2);
    stage_collective(job, "0", "MPI_Barrier", stage_world(job), 0);
    stage_thread(job, 1, "main:1 integrate:3", LIFE_UNKNOWN);
    stage_process(job, 1)->state = 'T';
    stage_expect(job, "unknown", "", "stopped and continued");
}

TEST(a_collective_of_unknown_size_is_not_motionless_while_shared_memory_changes)
{
    AUTO_SESSION *job = stage_job(2);
    stage_collective(job, "0-1", "MPI_Alltoallv", stage_world(job), 0);
    array_each (call, &session_last_sample(job)->calls)
        call->has_bytes = false;
    stage_expect(job, "stalled", "", "no data was seen to move");
    stage_activity(job, 1)->flags = ACTIVITY_SHARED_MEMORY;
    stage_expect(job, "unknown", "", "on its way");
}

TEST(a_rank_that_moves_data_is_at_work_even_without_a_stack)
{
    AUTO_SESSION *job = stage_job(2);
    stage_collective(job, "0", "MPI_Barrier", stage_world(job), 0);
    stage_thread(job, 1, "main:1", LIFE_ALIVE)->stack = 0;
    stage_process(job, 1)->problem = PROBLEM_IN_KERNEL;
    stage_expect(job, "waiting", "1", "is at work");
    stage_activity(job, 1)->life = LIFE_UNKNOWN;
    stage_expect(job, "unknown", "", "could have disturbed");
}

TEST(calls_that_return_on_one_rank_alone_are_serial_work)
{
    AUTO_SESSION *job = stage_job(4);
    stage_call(job, 0, "MPI_File_write_at", 0, 0, 0)->progress = PROGRESS_MOVED;
    stage_collective(job, "1-3", "MPI_Barrier", stage_world(job), 0);
    stage_expect(job, "waiting", "0", "inside MPI_File_write_at");
}

static struct session *one_caught_moving(const char *call, enum call_progress others)
{
    struct session *job = stage_job(4);
    stage_call(job, 0, call, 0, 0, 0)->progress = PROGRESS_MOVED;
    for (uint32_t rank = 1; rank < 4; rank++)
        stage_call(job, rank, "MPI_Recv", stage_world(job), (int)rank - 1, 5)->progress = others;
    return job;
}

TEST(a_rank_is_not_alone_in_moving_if_its_partners_could_not_be_watched)
{
    AUTO_SESSION *unwatched = one_caught_moving("MPI_Isend", PROGRESS_NOT_MEASURED);
    stage_expect(unwatched, "progressing", "", "MPI calls return");
    AUTO_SESSION *watched = one_caught_moving("MPI_Isend", PROGRESS_UNCHANGED);
    stage_expect(watched, "waiting", "0", "wait for rank 0");
    AUTO_SESSION *writing = one_caught_moving("MPI_File_write_at", PROGRESS_NOT_MEASURED);
    stage_expect(writing, "waiting", "0", "wait for rank 0");
}

static void stage_stall(struct session *job)
{
    stage_sleeper(job, 0);
    stage_collective(job, "1", "MPI_Barrier", stage_world(job), 0);
}

TEST(a_hang_reaches_back_until_something_moved)
{
    AUTO_SESSION *job = stage_job(2);
    stage_stall(job);
    stage_activity(job, 0)->fingerprint = 2;
    for (int seconds = 10; seconds <= 50; seconds += 20) {
        stage_later(job, seconds);
        stage_stall(job);
    }
    stage_expect(job, "stalled", "0", "STALLED for at least 41 s");
}

TEST(many_causes_make_a_short_report)
{
    enum { SIZE = 200 };
    AUTO_SESSION *job = stage_job(SIZE);
    for (uint32_t rank = 0; rank < SIZE; rank++)
        stage_call(job, rank, "MPI_Recv", stage_world(job), (int)(rank ^ 1), 5);
    stage_expect(job, "deadlock", "0-199", "100 separate deadlocks");
    struct diagnosis diagnosis = stage_diagnose(job);
    assert_true(diagnosis.findings.count < 10);
    assert_int_equal(rankset_first(diagnosis_waits_for(&diagnosis, 7)), 6);
    diagnosis_free(&diagnosis);
}

TEST(names_from_the_job_stay_text)
{
    AUTO_SESSION *job = stage_job(2);
    stage_sleeper(job, 0);
    stage_collective(job, "1", "MPI_Barrier", stage_comm(job, "0-1", 3, "a\033[2Jb"), 0);
    job->ranks.items[0].host = session_add_string(job, "x; rm y");
    stage_expect(job, "stalled", "0", "\"a\\x1b[2Jb\"");
    stage_expect(job, "stalled", "0", "Next: ssh -t 'x; rm y' gdb -p 100");
}

static void expect_queues(struct session *job, const char *words)
{
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    sample_sort(session_last_sample(job));
    queues_text_write(out, job, session_last_sample(job), NULL);
    fclose(out);
    if (!strstr(text, words))
        fail_msg("expected \"%s\" in:\n%s", words, text);
}

TEST(queues_merge_over_ranks_and_show_near_misses)
{
    AUTO_SESSION *job = stage_job(64);
    for (uint32_t rank = 0; rank < 64; rank++)
        stage_call(job, rank, "MPI_Recv", stage_world(job), (int)(rank + 1) % 64, 8);
    stage_operation(job, 5, QUEUE_UNEXPECTED, 6, 7, false);
    stage_operation(job, 5, QUEUE_UNEXPECTED, 6, 7, false);
    expect_queues(job, "ranks 0-62      pending receive from own rank+1, tag 8, 8 B\n");
    expect_queues(job, "rank 5          2 unexpected messages from rank 6, tag 7, 8 B\n");
    expect_queues(job, "Rank 6 has sent tag 7 to rank 5, while rank 5 receives tag 8 from rank 6.");
}

TEST(an_unavailable_queue_is_not_an_empty_one)
{
    AUTO_SESSION *job = stage_job(1);
    stage_sleeper(job, 0);
    struct mpi_row *mpi = array_push(&session_last_sample(job)->mpi, (struct mpi_row){0});
    mpi->queue_state[QUEUE_RECEIVE] = QUEUE_COMPLETE;
    mpi->queue_state[QUEUE_UNEXPECTED] = QUEUE_PARTIAL;
    mpi->queue_reason[QUEUE_SEND] = session_add_string(job, "it is secret");
    mpi->queue_reason[QUEUE_UNEXPECTED] = session_add_string(job, "it was cut");
    expect_queues(job, "pending sends: unavailable, because it is secret\n");
    expect_queues(job, "pending receives: none\n");
    expect_queues(job,
                  "unexpected messages: there may be more than are listed, because it was cut");
}

/* Judges three ranks in one barrier as if their library had numbered its collectives. */
static bool numbered_barriers_mismatch(const uint32_t sequences[3])
{
    AUTO_SESSION *job = stage_job(3);
    stage_collective(job, "0-2", "MPI_Barrier", stage_world(job), 0);
    AUTO_FREE struct stack_position *positions = positions_create(job);
    struct analysis analysis = {.job = {job, session_last_sample(job), positions, 3, false}};
    analysis.ranks = ranks_read(&analysis.job, &analysis.messages);
    array_each (need, &analysis.ranks.waits.needs)
        need->sequence = sequences[need->rank];
    analysis.groups = groups_gather(&analysis.job, &analysis.ranks);
    analysis.graph = wait_graph_build(&analysis.job, &analysis.ranks, &analysis.groups, 0);
    analysis.judgement = judge(&(struct facts){&analysis.job, &analysis.ranks, &analysis.groups,
                                               &analysis.network, &analysis.graph});

    const bool mismatch = analysis.judgement.verdict == VERDICT_DEADLOCK;
    struct diagnosis words = {0};
    words_add_explanations(&analysis, &words.findings);
    assert_non_null(
        strstr(words.findings.items->text, mismatch ? "left a call out" : "Every member is there"));
    assert_int_equal(rankset_first(&words.findings.items->ranks), mismatch ? 2 : 0);
    diagnosis_free(&words);
    analysis_free(&analysis);
    return mismatch;
}

TEST(sequence_numbers_tell_collectives_apart_only_if_all_have_one)
{
    assert_true(numbered_barriers_mismatch((uint32_t[]){7, 7, 8}));
    assert_false(numbered_barriers_mismatch((uint32_t[]){7, 7, 7}));
    assert_false(numbered_barriers_mismatch((uint32_t[]){7, 0, 8}));
}

TEST(messages_to_one_peer_stay_in_the_order_of_posting)
{
    AUTO_SESSION *job = stage_job(3);
    for (int tag = 0; tag < 4; tag++)
        stage_operation(job, 0, QUEUE_SEND, 2 - tag % 2, tag, false);
    struct messages messages = messages_of_sample(job, session_last_sample(job));
    const uint32_t posted[] = {1, 3, 0, 2};
    assert_int_equal(messages.all.count, COUNT_OF(posted));
    for (size_t i = 0; i < COUNT_OF(posted); i++) {
        assert_int_equal(messages.all.items[i].sequence, posted[i]);
        assert_int_equal(messages.all.items[i].tag.number, posted[i]);
    }
    messages_free(&messages);
}

/* The same stack, with Python's frames for the application's. */
static stack_id as_python(struct session *job, stack_id stack)
{
    if (!stack)
        return 0;
    struct frame frame = *session_stack_frame(job, stack);
    frame.flags |= frame_is_application(&frame) ? FRAME_PYTHON : 0;
    const stack_id caller = as_python(job, session_stack(job, stack)->caller);
    return session_add_stack(job, caller, session_add_frame(job, &frame));
}

TEST(causes_are_ordered_by_the_first_rank_in_the_collective_itself)
{
    AUTO_SESSION *job = stage_job(4);
    const comm_id private = stage_comm(job, "0,3", 8, ""), row = stage_comm(job, "1-2", 9, "row");
    stage_call(job, 0, "MPI_Recv", private, 3, 5);
    stage_call(job, 1, "MPI_Barrier", row, 0, 0);
    stage_call(job, 2, "MPI_Allreduce", row, 0, 0);
    stage_call(job, 3, "MPI_Bcast", private, 0, 0);
    array_each (thread, &session_last_sample(job)->threads)
        thread->stack = as_python(job, thread->stack);
    stage_expect(job, "deadlock", "1-2", "counts differ.\nRanks 0,3 are in MPI_Allreduce");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_reads_as_documented),
        cmocka_unit_test(a_cycle_needs_calls_that_were_seen_not_to_return),
        cmocka_unit_test(a_cycle_needs_one_moment),
        cmocka_unit_test(a_cycle_needs_ranks_that_got_to_run),
        cmocka_unit_test(a_file_that_blocks_every_rank_leads_the_report),
        cmocka_unit_test(a_quick_sample_gives_no_verdict),
        cmocka_unit_test(a_silent_host_hides_a_mismatch_but_not_a_cycle_or_a_sleeper),
        cmocka_unit_test(a_dead_rank_is_blamed_only_if_it_is_waited_for),
        cmocka_unit_test(ranks_that_have_ended_are_not_called_idle),
        cmocka_unit_test(a_job_whose_ranks_have_all_ended_is_not_worth_more_watching),
        cmocka_unit_test(
            a_rank_stopped_inside_a_collective_is_the_cause_of_what_looks_like_a_cycle),
        cmocka_unit_test(a_suspended_or_paused_job_is_not_hung),
        cmocka_unit_test(one_motionless_collective_blames_no_rank),
        cmocka_unit_test(a_matched_transfer_is_not_a_cycle),
        cmocka_unit_test(a_huge_send_is_stuck_only_once_it_is_known_to_be_unmatched),
        cmocka_unit_test(a_tied_mismatch_blames_both_call_groups),
        cmocka_unit_test(no_mismatch_is_claimed_while_a_member_can_still_arrive),
        cmocka_unit_test(an_early_finalize_is_a_mismatch_on_a_smaller_communicator_too),
        cmocka_unit_test(a_broadcast_that_holds_most_members_waits_for_its_root),
        cmocka_unit_test(waitall_needs_every_request_and_waitany_one),
        cmocka_unit_test(the_recorder_counts_collectives),
        cmocka_unit_test(peers_are_not_used_when_processes_are_numbered_otherwise),
        cmocka_unit_test(a_gpu_wait_points_elsewhere_but_never_ends_a_job),
        cmocka_unit_test(a_wait_for_spawned_processes_blames_nobody_here),
        cmocka_unit_test(a_job_is_not_ended_while_a_wait_may_be_work),
        cmocka_unit_test(a_worker_that_is_mostly_caught_in_its_poll_is_at_work),
        cmocka_unit_test(ranks_that_a_file_only_counts_are_not_called_unsampled),
        cmocka_unit_test(a_rank_that_is_slow_to_leave_init_or_a_file_call_makes_no_mismatch),
        cmocka_unit_test(core_files_lead_with_the_fault),
        cmocka_unit_test(a_shared_mutex_is_followed_to_another_rank),
        cmocka_unit_test(a_lock_with_a_timeout_makes_no_cycle),
        cmocka_unit_test(a_job_that_only_sleeps_is_unknown_and_one_that_only_spins_is_stalled),
        cmocka_unit_test(a_rank_that_ran_between_stops_is_not_stalled),
        cmocka_unit_test(
            a_collective_of_unknown_size_is_not_motionless_while_shared_memory_changes),
        cmocka_unit_test(a_rank_that_moves_data_is_at_work_even_without_a_stack),
        cmocka_unit_test(calls_that_return_on_one_rank_alone_are_serial_work),
        cmocka_unit_test(a_rank_is_not_alone_in_moving_if_its_partners_could_not_be_watched),
        cmocka_unit_test(a_hang_reaches_back_until_something_moved),
        cmocka_unit_test(sequence_numbers_tell_collectives_apart_only_if_all_have_one),
        cmocka_unit_test(messages_to_one_peer_stay_in_the_order_of_posting),
        cmocka_unit_test(causes_are_ordered_by_the_first_rank_in_the_collective_itself),
        cmocka_unit_test(many_causes_make_a_short_report),
        cmocka_unit_test(names_from_the_job_stay_text),
        cmocka_unit_test(queues_merge_over_ranks_and_show_near_misses),
        cmocka_unit_test(an_unavailable_queue_is_not_an_empty_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
