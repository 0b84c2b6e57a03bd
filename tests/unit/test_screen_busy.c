/* The screen answers keys while its workers are held up, and shows their results afterwards. */
#include "support/folder.h"
#include "support/script.h"
#include "support/sketch.h"
#include "support/stage.h"
#include "support/unit.h"

#include <semaphore.h>

/* On a name of some twenty letters it backtracks for long, but stays under the limit. */
#define SLOW "^(\\w*)(\\w*)(\\w*)\\d|"

struct gate {
    struct work work;
    sem_t open;
};

static void wait_at_gate(struct work *work)
{
    sem_wait(&((struct gate *)work)->open);
}

static void leave_gate(struct work *work, struct ui *ui)
{
    (void)work, (void)ui;
}

static void hold(struct gate *gate, const struct script *script, enum worker_id id)
{
    gate->work = (struct work){.run = wait_at_gate, .finish = leave_gate};
    sem_init(&gate->open, 0, 0);
    worker_submit(ui_worker(script->app.ui, id), &gate->work);
}

static void expect_at_once(struct script *script, const char *keys, const char *text)
{
    if (!strstr(script_press_at_once(script, keys), text))
        fail_msg("after '%s', no '%s' in:\n%s", keys, text, script->screen.data);
}

static struct session *running_job(void)
{
    return sketch_session((const char *const[]){"main:5 exchange_the_halo_of_the_ocean:20 pack:3",
                                                "main:5 solve_the_pressure_equation:30",
                                                "main:5 write_the_restart_file_of_ice:9", NULL});
}

static struct session *hung_job(void)
{
    struct session *session = stage_job(3);
    stage_collective(session, "0,2", "MPI_Barrier", stage_world(session), STAGE_UNKNOWN);
    stage_sleeper(session, 1);
    session_sort(session);
    return session;
}

TEST(the_old_sample_stays_usable_until_the_new_one_is_ready)
{
    struct script script;
    struct gate gate;
    script_start(&script, running_job());
    hold(&gate, &script, WORKER_SESSION);
    ui_take_in(script.app.ui, (struct arrival){.taken = hung_job(), .is_observed = true});
    expect_at_once(&script, "", "building the tree");
    expect_at_once(&script, "C", "main  app.c:5  [+4]");
    script_press_at_once(&script, "E/pack\n");
    worker_finish(ui_worker(script.app.ui, WORKER_SEARCH), script.app.ui, -1);
    expect_at_once(&script, "", "Match 1 of 1");
    expect_at_once(&script, "2", "3 classes");
    expect_at_once(&script, "4", "SAVED  sample 1\n");
    expect_at_once(&script, "1X^pack\nMine\n", "Save the model Mine");
    expect_at_once(&script, "n#0\n", "exchange_the_halo");
    sem_post(&gate.open);
    script_expect(&script, "", "sample 2");
    script_expect(&script, "", "! STALLED");
    script_expect(&script, "", "    1  main");
    script_reject(&script, "", "exchange_the_halo");
    script_expect(&script, "4", "from sample 2");
    script_expect(&script, "1<", "exchange_the_halo");
    script_end(&script);
}

TEST(a_jump_to_a_rank_waits_for_the_tree_that_was_asked_for)
{
    struct script script;
    struct gate gate;
    script_start(&script, running_job());
    script_press(&script, "3jj");
    hold(&gate, &script, WORKER_SESSION);
    ui_take_in(script.app.ui, (struct arrival){.taken = running_job()});
    script_press_at_once(&script, "p\n");
    sem_post(&gate.open);
    script_expect_cursor(&script, "", "write_the_restart_file");
    script_expect(&script, "", "detail: line");
    script_end(&script);
}

TEST(a_sample_on_its_way_does_not_keep_the_screen_from_closing)
{
    struct script script;
    struct gate gate;
    script_start(&script, running_job());
    hold(&gate, &script, WORKER_SESSION);
    ui_take_in(script.app.ui, (struct arrival){.taken = hung_job()});
    script_press_at_once(&script, "Q");
    assert_true(ui_dialogue(script.app.ui)->done);
    sem_post(&gate.open);
    script_end(&script);
}

TEST(a_slow_search_leaves_the_keys_free_and_then_finds_its_match)
{
    struct script script;
    struct gate gate;
    script_start(&script, running_job());
    hold(&gate, &script, WORKER_SEARCH);
    expect_at_once(&script, "/" SLOW "^write\n", "searching");
    expect_at_once(&script, "C", "main  app.c:5  [+4]");
    sem_post(&gate.open);
    script_expect_cursor(&script, "", "write_the_restart_file");
    script_expect(&script, "", "Match 1 of 1");
    script_expect_cursor(&script, "2/" SLOW "^solve\n", "solve_the_pressure");
    script_end(&script);
}

TEST(a_search_that_was_ended_or_replaced_moves_nothing)
{
    struct script script;
    struct gate gate;
    script_start(&script, running_job());
    hold(&gate, &script, WORKER_SEARCH);
    expect_at_once(&script, "/" SLOW "^write\n", "searching");
    expect_at_once(&script, "\033", "row 1/5");
    expect_at_once(&script, "/" SLOW "^solve\n", "searching");
    script_press_at_once(&script, "/pack\n");
    sem_post(&gate.open);
    script_expect_cursor(&script, "", "pack");
    script_end(&script);
}

TEST(a_slow_filter_takes_hold_later_and_holds_for_new_samples)
{
    struct script script;
    struct gate gate;
    script_start(&script, running_job());
    hold(&gate, &script, WORKER_SEARCH);
    expect_at_once(&script, "&" SLOW "^write\n", "solve_the_pressure");
    sem_post(&gate.open);
    script_reject(&script, "", "solve_the_pressure");
    struct session *next = sketch_session((const char *const[]){
        "main:5 write_the_history_file_of_ice:7", "main:5 solve_the_momentum_equation:40", NULL});
    ui_take_in(script.app.ui, (struct arrival){.taken = next});
    script_expect(&script, "", "write_the_history_file");
    script_reject(&script, "", "solve_the_momentum");
    script_end(&script);
}

TEST(every_prompt_refuses_a_pattern_that_runs_away)
{
    static const char *const prompts[] = {"/", "&", "2/", "3&"};
    struct script script;
    script_start(&script, running_job());
    script_expect(&script, "X(\\w*)*(\\w*)*\\d", "backtracks past the limit");
    script_press(&script, "\033");
    for (size_t i = 0; i < COUNT_OF(prompts); i++) {
        script_press(&script, prompts[i]);
        script_expect(&script, "(\\w*)*(\\w*)*[#%]\n", "backtracks past the limit");
    }
    script_end(&script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_old_sample_stays_usable_until_the_new_one_is_ready),
        cmocka_unit_test(a_jump_to_a_rank_waits_for_the_tree_that_was_asked_for),
        cmocka_unit_test(a_sample_on_its_way_does_not_keep_the_screen_from_closing),
        cmocka_unit_test(a_slow_search_leaves_the_keys_free_and_then_finds_its_match),
        cmocka_unit_test(a_search_that_was_ended_or_replaced_moves_nothing),
        cmocka_unit_test(a_slow_filter_takes_hold_later_and_holds_for_new_samples),
        cmocka_unit_test(every_prompt_refuses_a_pattern_that_runs_away),
    };
    return cmocka_run_group_tests(tests, test_folder_enter, test_folder_remove);
}
