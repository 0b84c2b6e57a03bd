#include "session/session.h"
#include "support/unit.h"
#include "watchdog/pace.h"
#include "watchdog/watchdog.h"

enum { RUNS = 2000, STEPS = 200 };

struct step {
    enum watchdog_outcome outcome;
    int64_t start_ms, end_ms;
    enum watchdog_action action;
};

static struct step take_step(struct watchdog *watchdog, enum watchdog_outcome outcome,
                             int64_t delay_ms, int64_t length_ms)
{
    struct step step = {.outcome = outcome, .start_ms = watchdog_next_ms(watchdog) + delay_ms};
    step.end_ms = step.start_ms + length_ms;
    step.action = watchdog_step(watchdog, outcome, step.start_ms, step.end_ms);
    return step;
}

/* Everything that must have happened before steps[last], a kill. */
static void check_kill(const struct watchdog *watchdog, const struct step *steps, size_t last)
{
    size_t first = last;
    while (first > 0 && steps[first].outcome >= SEEN_SAME_HANG &&
           steps[first - 1].outcome >= SEEN_HANG &&
           steps[first].start_ms - steps[first - 1].end_ms <= watchdog_longest_gap_ms(watchdog))
        first--;
    size_t warning = last, report = last;
    for (size_t i = first; i < last; i++) {
        warning = steps[i].action == WATCHDOG_WARN ? i : warning;
        report = steps[i].action == WATCHDOG_REPORT ? i : report;
    }
    assert_true(watchdog->may_kill);
    assert_int_equal(steps[last].outcome, SEEN_PROVED_HANG);
    assert_true(warning < report && report < last);
    assert_true(steps[warning].end_ms - steps[first].start_ms >= watchdog->hang_after_ms / 2);
    assert_true(steps[report].end_ms - steps[first].start_ms >= watchdog->hang_after_ms);
}

TEST(a_kill_needs_one_unbroken_hang_a_warning_a_report_and_the_proof)
{
    uint64_t seed = 1;
    size_t kills = 0;
    for (int run = 0; run < RUNS; run++) {
        struct watchdog watchdog = {.hang_after_ms = 1 + draw(&seed, 20000),
                                    .may_kill = draw(&seed, 4) > 0};
        struct step steps[STEPS];
        for (size_t i = 0; i < STEPS; i++) {
            const uint32_t outcome =
                draw(&seed, 8) ? SEEN_SAME_HANG + draw(&seed, 2) : draw(&seed, SEEN_SAME_HANG);
            steps[i] = take_step(&watchdog, outcome, draw(&seed, draw(&seed, 16) ? 100 : 100000),
                                 draw(&seed, 3000));
            if (steps[i].action == WATCHDOG_KILL) {
                check_kill(&watchdog, steps, i);
                kills++;
                break;
            }
        }
    }
    assert_true(kills > RUNS / 4);
}

TEST(a_lasting_hang_is_ended_soon_after_its_time)
{
    struct watchdog watchdog = {.hang_after_ms = 600000, .may_kill = true};
    const int64_t start_ms = take_step(&watchdog, SEEN_HANG, 0, 1000).start_ms;
    while (take_step(&watchdog, SEEN_PROVED_HANG, 50, 1000).action != WATCHDOG_KILL)
        assert_true(watchdog.last_end_ms - start_ms < 603000);
}

static int count_reports(struct watchdog *watchdog, enum watchdog_outcome outcome, int steps)
{
    int reports = 0;
    for (int i = 0; i < steps; i++)
        reports += take_step(watchdog, outcome, 0, 1000).action == WATCHDOG_REPORT;
    return reports;
}

TEST(each_spell_of_trouble_is_reported_once)
{
    struct watchdog watchdog = {.hang_after_ms = 10000};
    assert_int_equal(count_reports(&watchdog, SEEN_PROGRESS, 50), 0);
    assert_int_equal(count_reports(&watchdog, SEEN_NO_PROGRESS, 4), 0);
    assert_int_equal(count_reports(&watchdog, SEEN_SUSPENDED, 50), 0);
    assert_int_equal(count_reports(&watchdog, SEEN_NO_PROGRESS, 4), 0);
    assert_int_equal(count_reports(&watchdog, SEEN_NO_PROGRESS, 50), 1);
    assert_int_equal(count_reports(&watchdog, SEEN_SAME_HANG, 50), 1);
    assert_int_equal(count_reports(&watchdog, SEEN_PROGRESS, 1), 0);
    assert_int_equal(count_reports(&watchdog, SEEN_SAME_HANG, 50), 1);
}

/* Two observations of two ranks, a second each, back to back. */
static struct session *two_observations(void)
{
    struct session *session = session_create();
    for (int64_t second = 1; second <= 2; second++) {
        struct sample *sample = session_add_sample(session);
        sample->time_ms = second * 1000;
        sample->observed_ms = 1000;
        for (uint32_t rank = 0; rank < 2; rank++) {
            array_push(&sample->processes, (struct process_row){.rank = rank, .state = 'S'});
            array_push(&sample->activity, (struct activity_row){.rank = rank});
            array_push(&sample->calls, (struct call_row){rank, .progress = PROGRESS_BLOCKED});
        }
    }
    return session;
}

static void expect_outcome(const struct session *session, const struct diagnosis *diagnosis,
                           enum watchdog_outcome outcome, const char *reason)
{
    const struct watchdog watchdog = {.hang_after_ms = 2000, .may_kill = true};
    AUTO_BUFFER why = {0};
    assert_int_equal(watchdog_judge(&watchdog, session, diagnosis, &why), outcome);
    assert_string_equal(buffer_text(&why), reason);
}

TEST(only_a_hang_that_reaches_back_is_the_same_hang)
{
    AUTO_SESSION *session = two_observations();
    static const struct {
        struct diagnosis diagnosis;
        enum watchdog_outcome outcome;
        const char *reason;
    } cases[] = {
        {{VERDICT_DEADLOCK, .observed_ms = 2000}, SEEN_SAME_HANG, ""},
        {{VERDICT_STALLED, .observed_ms = 1000}, SEEN_HANG, ""},
        {{VERDICT_STALLED, .observed_ms = 2000, .may_be_alive = "a GPU"},
         SEEN_NO_PROGRESS,
         "a GPU"},
        {{VERDICT_WAITING, .observed_ms = 2000}, SEEN_NO_PROGRESS, "some ranks are at work"},
        {{VERDICT_UNKNOWN, .observed_ms = 2000}, SEEN_NO_PROGRESS, "the evidence shows no hang"},
        {{VERDICT_PROGRESSING, .observed_ms = 2000}, SEEN_PROGRESS, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_outcome(session, &cases[i].diagnosis, cases[i].outcome, cases[i].reason);
}

TEST(the_proof_must_cover_every_rank_for_the_whole_time)
{
    AUTO_SESSION *session = two_observations();
    struct sample *sample = session_last_sample(session);
    struct diagnosis hang = {VERDICT_STALLED, .observed_ms = 2000};
    array_push(&sample->proofs, (struct proof_row){0, .unchanged_ms = 2000});
    rankset_add(&hang.suspects, 1);
    expect_outcome(session, &hang, SEEN_SAME_HANG, "");

    struct proof_row *suspect =
        array_push(&sample->proofs, (struct proof_row){1, .unchanged_ms = 2000});
    expect_outcome(session, &hang, SEEN_SAME_HANG, "");
    suspect->is_suspect = true;
    expect_outcome(session, &hang, SEEN_PROVED_HANG, "");
    suspect->unchanged_ms--;
    expect_outcome(session, &hang, SEEN_SAME_HANG, "");
    suspect->unchanged_ms++;

    /* With no suspect, every rank's memory counts. */
    diagnosis_free(&hang);
    expect_outcome(session, &(struct diagnosis){VERDICT_STALLED, .observed_ms = 2000},
                   SEEN_SAME_HANG, "");
}

TEST(any_doubt_spares_the_job)
{
    AUTO_SESSION *session = two_observations();
    struct sample *sample = session_last_sample(session);
    struct process_row *processes = sample->processes.items;
    const struct diagnosis hang = {VERDICT_STALLED, .observed_ms = 2000};
    for (uint32_t rank = 0; rank < 2; rank++)
        array_push(&sample->proofs,
                   (struct proof_row){rank, .is_suspect = true, .unchanged_ms = 2000});
    expect_outcome(session, &hang, SEEN_PROVED_HANG, "");

    for (enum proof_finding finding = PROOF_HOLDS + 1; finding < PROOF_FINDING_COUNT; finding++) {
        AUTO_BUFFER why = {0};
        sample->proofs.items[1].finding = (uint8_t)finding;
        assert_int_equal(watchdog_judge(&(struct watchdog){0}, session, &hang, &why),
                         SEEN_NO_PROGRESS);
        assert_non_null(strstr(buffer_text(&why), " of rank 1"));
    }
    sample->proofs.items[1].finding = PROOF_HOLDS;

    processes[0].problem = PROBLEM_SILENT;
    expect_outcome(session, &hang, SEEN_NO_PROGRESS, "rank 0 could not be sampled");
    processes[0].problem = PROBLEM_NONE;

    processes[0].flags = PROCESS_FROZEN;
    expect_outcome(session, &hang, SEEN_SUSPENDED, "");
    processes[0].flags = 0;
    processes[1].state = 'T';
    expect_outcome(session, &hang, SEEN_PROVED_HANG, "");
    processes[0].state = 'T';
    expect_outcome(session, &hang, SEEN_SUSPENDED, "");
}

/* How many samples of this cost an hour holds, if one is wanted every second. */
static int64_t samples_in_an_hour(int64_t cost_us)
{
    struct pace pace = {0};
    int64_t count = 0;
    for (int64_t now_ms = 0; now_ms < 3600 * 1000L; count++) {
        const int64_t next_ms = pace_next_ms(&pace, now_ms, cost_us);
        now_ms = next_ms > now_ms + 1000 ? next_ms : now_ms + 1000;
    }
    return count;
}

TEST(the_pace_slows_costly_samples_only)
{
    assert_int_equal(samples_in_an_hour(5000), 3600);
    for (int64_t cost_us = 10000; cost_us <= 1000000; cost_us *= 10)
        assert_in_range(samples_in_an_hour(cost_us) * cost_us / 3600, 6000, 9000);
    struct pace pace = {0};
    assert_int_equal(pace_next_ms(&pace, 1000, 400000), 1000);
    for (int64_t now_ms = 2000; now_ms < 3600 * 1000L; now_ms += 1000)
        assert_in_range(pace_next_ms(&pace, now_ms, 400000) - now_ms, 1000, 5 * 60 * 1000);
}

TEST(only_a_job_that_progresses_is_observed_less_often)
{
    struct watchdog watchdog = {.hang_after_ms = 600000};
    watchdog_step(&watchdog, SEEN_PROGRESS, 0, 1000);
    assert_int_equal(watchdog_next_paced_ms(&watchdog, 0), 61000);
    assert_int_equal(watchdog_next_paced_ms(&watchdog, 200000), 200000);
    assert_int_equal(watchdog_next_paced_ms(&watchdog, 900000), 301000);
    watchdog_step(&watchdog, SEEN_NO_PROGRESS, 301000, 302000);
    assert_int_equal(watchdog_next_paced_ms(&watchdog, 900000), 362000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_needs_one_unbroken_hang_a_warning_a_report_and_the_proof),
        cmocka_unit_test(a_lasting_hang_is_ended_soon_after_its_time),
        cmocka_unit_test(each_spell_of_trouble_is_reported_once),
        cmocka_unit_test(only_a_hang_that_reaches_back_is_the_same_hang),
        cmocka_unit_test(the_proof_must_cover_every_rank_for_the_whole_time),
        cmocka_unit_test(any_doubt_spares_the_job),
        cmocka_unit_test(the_pace_slows_costly_samples_only),
        cmocka_unit_test(only_a_job_that_progresses_is_observed_less_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
