#include "session/absorb.h"
#include "support/sketch.h"
#include "support/stage.h"
#include "support/unit.h"
#include "timeline/recorded.h"
#include "timeline/timeline.h"

static const char *const stacks[] = {"main solve _memcpy", "main halo MPI_Waitall opal_progress",
                                     "main residual MPI_Allreduce MPI_Recv"};

/* Every rank does one of `kinds` things at random; the odd one, if there is one, only computes. */
static struct session *busy_job(uint64_t *seed, uint32_t ranks, uint32_t samples, uint32_t kinds,
                                uint32_t odd_rank)
{
    struct session *session = session_create();
    for (uint32_t i = 0; i < samples; i++) {
        session_add_sample(session)->time_ms = 1000 * ((int64_t)i + 1);
        for (uint32_t rank = 0; rank < ranks; rank++) {
            const bool waits = odd_rank < ranks && draw(seed, 16);
            const uint32_t kind = waits ? 1 + draw(seed, 2) : draw(seed, kinds);
            sketch_rank(session, rank, stacks[rank == odd_rank ? 0 : kind]);
        }
        session_sort_ranks(session);
    }
    return session;
}

TEST(cells_name_the_outermost_call_or_the_users_routine)
{
    AUTO_SESSION *session = sketch_session((const char *[]){stacks[0], stacks[2], stacks[2], NULL});
    struct timeline timeline = timeline_build(session, &(struct timeline_options){0});
    assert_int_equal(timeline.rows.count, 2);
    assert_string_equal(timeline.activities.items[timeline.rows.items[0].cells[0]].name, "solve");
    assert_string_equal(timeline.activities.items[timeline.rows.items[1].cells[0]].name,
                        "MPI_Allreduce");
    assert_string_equal(timeline.routines.items[0].name, "residual");
    assert_true(rankset_is_empty(&timeline.stragglers));
    timeline_free(&timeline);
}

TEST(rows_hold_each_rank_once_and_shares_add_up)
{
    uint64_t seed = 1;
    for (int run = 0; run < 200; run++) {
        const uint32_t ranks = 1 + draw(&seed, 40), most = 1 + draw(&seed, 12);
        AUTO_SESSION *session =
            busy_job(&seed, ranks, 1 + draw(&seed, 12), 1 + draw(&seed, 3), UINT32_MAX);
        struct timeline timeline = timeline_build(session, &(struct timeline_options){NULL, most});
        AUTO_RANKSET all = {0};
        double total = 0;
        assert_in_range(timeline.rows.count, 1, most);
        array_each (row, &timeline.rows) {
            assert_false(rankset_overlaps(&all, &row->ranks));
            rankset_add_set(&all, &row->ranks);
        }
        array_each (activity, &timeline.activities)
            total += activity->share;
        assert_int_equal(rankset_size(&all), ranks);
        assert_float_equal(total, 1, 1e-5);
        timeline_free(&timeline);
    }
}

TEST(a_straggler_stands_alone_among_thousands)
{
    uint64_t seed = 2;
    AUTO_SESSION *session = busy_job(&seed, 2000, 60, 3, 1234);
    struct timeline timeline = timeline_build(session, &(struct timeline_options){NULL, 16});
    AUTO_FREE char *stragglers = rankset_text(&timeline.stragglers, 0);
    assert_string_equal(stragglers, "1234");
    size_t alone = 0;
    array_each (row, &timeline.rows)
        alone += rankset_first(&row->ranks) == 1234 && rankset_size(&row->ranks) == 1;
    assert_int_equal(alone, 1);
    timeline_free(&timeline);
}

TEST(chance_seldom_makes_a_straggler)
{
    uint64_t seed = 3;
    int accused = 0;
    for (int run = 0; run < 300; run++) {
        AUTO_SESSION *session =
            busy_job(&seed, 2 + draw(&seed, 30), 1 + draw(&seed, 30), 3, UINT32_MAX);
        struct timeline timeline = timeline_build(session, &(struct timeline_options){0});
        accused += !rankset_is_empty(&timeline.stragglers);
        timeline_free(&timeline);
    }
    assert_in_range(accused, 0, 2);
}

TEST(waits_are_charged_as_the_diagnosis_follows_them)
{
    AUTO_SESSION *job = stage_job(9);
    /* Three waits lead to rank 0, two round a cycle, and one to ranks 6 and 7. */
    stage_sleeper(job, 0);
    stage_call(job, 1, "MPI_Waitall", 0, 0, 0);
    stage_operation(job, 1, QUEUE_RECEIVE, 0, 5, true);
    stage_collective(job, "2-3", "MPI_Barrier", stage_comm(job, "1-3", 9, "row"), 0);
    stage_call(job, 4, "MPI_Recv", stage_world(job), 5, 5);
    stage_call(job, 5, "MPI_Recv", stage_world(job), 4, 5);
    stage_worker(job, 6);
    stage_worker(job, 7);
    stage_collective(job, "8", "MPI_Barrier", stage_comm(job, "6-8", 9, "row"), 0);
    struct timeline timeline = timeline_build(job, &(struct timeline_options){0});
    assert_int_equal(timeline.awaited.count, 3);
    assert_int_equal(timeline.awaited.items->rank, 0);
    assert_float_equal(timeline.awaited.items->awaited_share, 3.0 / 6, 1e-5);
    assert_float_equal(rows_find(&timeline.ranks, 7)->awaited_share, 0.5 / 6, 1e-5);
    timeline_free(&timeline);
}

static void expect_awaited(const struct session *job, uint32_t rank, double share)
{
    struct timeline timeline = timeline_build(job, &(struct timeline_options){0});
    assert_float_equal(rows_find(&timeline.ranks, rank)->awaited_share, share, 1e-5);
    timeline_free(&timeline);
}

TEST(a_call_that_returns_is_still_charged_to_its_peer)
{
    AUTO_SESSION *job = stage_job(5);
    stage_worker(job, 0);
    stage_worker(job, 1);
    stage_call(job, 2, "MPI_Iprobe", stage_world(job), 0, 5)->progress = PROGRESS_MOVED;
    stage_call(job, 3, "MPI_Recv", stage_world(job), 2, 5);
    stage_call(job, 4, "MPI_Send", stage_world(job), 3, 5)->progress = PROGRESS_MOVED;
    expect_awaited(job, 0, 1);
}

TEST(a_wait_for_any_rank_or_for_a_busy_one_in_mpi_is_shared_out)
{
    AUTO_SESSION *job = stage_job(5);
    stage_worker(job, 0);
    stage_sleeper(job, 1);
    stage_call(job, 2, "MPI_Recv", stage_world(job), STAGE_ANY, 5);
    stage_call(job, 3, "MPI_Recv", stage_world(job), 4, 5);
    stage_call(job, 4, "MPI_Barrier", stage_world(job), 0, 0)->progress = PROGRESS_MOVED;
    expect_awaited(job, 0, 0.5);
    expect_awaited(job, 1, 0.5);
}

TEST(a_wait_for_a_rank_that_is_stopped_in_mpi_spares_bystanders)
{
    AUTO_SESSION *job = stage_job(3);
    stage_worker(job, 0);
    stage_call(job, 1, "MPI_Recv", stage_world(job), 0, 5);
    stage_stop(job, 1);
    stage_call(job, 2, "MPI_Recv", stage_world(job), 1, 5);
    expect_awaited(job, 1, 1);
}

static void assert_words(struct session *session, const char *words)
{
    struct timeline timeline = timeline_build(session, &(struct timeline_options){0});
    AUTO_BUFFER text = {0};
    timeline_append_awaited(&text, &timeline);
    timeline_free(&timeline);
    assert_string_equal(text.data, words);
}

TEST(time_spent_stopped_counts_against_the_rank)
{
    AUTO_SESSION *session = session_create();
    for (int i = 0; i < 20; i++) {
        session_add_sample(session);
        for (uint32_t rank = 0; rank < 4; rank++)
            sketch_rank(session, rank, stacks[1]);
        session_last_sample(session)->processes.items[2].state = i < 17 ? 'T' : 'R';
        session_sort_ranks(session);
    }
    assert_words(
        session,
        "Others wait most for rank 2 (81% of their MPI time), which was stopped 85% of the time.");
    array_each (sample, &session->samples)
        sample->processes.items[2].flags |= PROCESS_PAUSED;
    assert_words(session, "No rank was seen to keep others waiting in MPI.");
}

TEST(the_hang_begins_where_its_ranks_came_to_rest)
{
    setenv("TZ", "UTC", 1);
    AUTO_SESSION *job = stage_job(2);
    for (int second = 0; second < 8; second++) {
        if (second)
            stage_later(job, 10 * second);
        session_last_sample(job)->observed_ms = second == 6 ? 1000 : 0;
        for (uint32_t rank = 0; rank < 2; rank++) {
            if (second == 7 || (second == 2 && rank == 1))
                stage_worker(job, rank);
            else
                stage_call(job, rank, "MPI_Recv", stage_world(job), 1 - (int)rank, 5);
        }
    }
    session_sort(job);
    assert_words(job, "The hang began by 00:17:10; ranks were elsewhere at 00:17:50. The verdict "
                      "names ranks 0-1.");
}

TEST(thinned_samples_keep_their_weight)
{
    struct session *session = session_create();
    for (int64_t second = 1; second <= 5000; second++) {
        session_add_sample(session)->time_ms = 1000 * second;
        sketch_rank(session, 0, stacks[second > 4000]);
        session_sort_ranks(session);
        session_bound(session);
    }
    struct timeline timeline = timeline_build(session, &(struct timeline_options){0});
    assert_in_range(timeline.columns.count, 1, SESSION_MAX_SAMPLES);
    assert_float_equal(timeline.mpi_share, 0.2, 0.01);
    timeline_free(&timeline);
    session_destroy(session);
}

TEST(buckets_lose_no_message)
{
    uint64_t seed = 4;
    AUTO_SESSION *session = busy_job(&seed, 37, 1, 1, UINT32_MAX);
    assert_int_equal(message_profile_build(session, NULL, 8).buckets, 0);
    struct sample *sample = session_last_sample(session);
    for (uint32_t rank = 0; rank < 37; rank++) {
        array_push(&sample->history, (struct history_row){.rank = rank});
        array_push(&sample->traffic, (struct traffic_row){rank, mpi_value_of(36 - rank), 2, 10});
    }
    for (uint32_t most = 1; most < 50; most++) {
        struct message_profile profile = message_profile_build(session, NULL, most);
        uint64_t messages = 0;
        for (size_t i = 0; i < (size_t)profile.buckets * profile.buckets; i++)
            messages += profile.cells[i].messages;
        assert_in_range(profile.buckets, 1, most);
        assert_int_equal(messages, 74);
        assert_true(profile.cells[profile.buckets - 1].bytes >= 10);
        message_profile_free(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_name_the_outermost_call_or_the_users_routine),
        cmocka_unit_test(rows_hold_each_rank_once_and_shares_add_up),
        cmocka_unit_test(a_straggler_stands_alone_among_thousands),
        cmocka_unit_test(chance_seldom_makes_a_straggler),
        cmocka_unit_test(waits_are_charged_as_the_diagnosis_follows_them),
        cmocka_unit_test(a_call_that_returns_is_still_charged_to_its_peer),
        cmocka_unit_test(a_wait_for_any_rank_or_for_a_busy_one_in_mpi_is_shared_out),
        cmocka_unit_test(a_wait_for_a_rank_that_is_stopped_in_mpi_spares_bystanders),
        cmocka_unit_test(time_spent_stopped_counts_against_the_rank),
        cmocka_unit_test(the_hang_begins_where_its_ranks_came_to_rest),
        cmocka_unit_test(thinned_samples_keep_their_weight),
        cmocka_unit_test(buckets_lose_no_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
