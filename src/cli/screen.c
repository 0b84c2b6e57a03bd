/* `ranktree [TARGET]` on a terminal: the full screen. */
#include "base/hostlist.h"
#include "cli/target.h"
#include "tui/tui.h"

#include <unistd.h>

static struct view_state chosen_view(const struct options *options)
{
    AUTO_FREE char *ranks = rankset_text(&options->ranks, 0);
    AUTO_BUFFER hosts = {0};
    if (options->hosts.count)
        hostlist_format(&hosts, (const char *const *)options->hosts.items, options->hosts.count);
    struct view_state view = {
        .detail = options->detail, .threads = options->threads, .all_runs_open = options->no_cut};
    view_state_set_text(&view.ranks, ranks);
    view_state_set_text(&view.hosts, buffer_text(&hosts));
    return view;
}

static struct tui_setup make_setup(struct target *target, struct source_folders *moved)
{
    const struct options *options = target->options;
    struct tui_setup setup = {
        .terminal = {options->ascii, options_use_color(options, STDOUT_FILENO), options->mouse},
        .models = &target->models,
        .jobs = &target->jobs,
        .attach = options->job.options,
        .request = target_request(options, NEED_EVIDENCE),
        .samples = options->samples,
        .interval_ms = options->interval_ms,
        .view = chosen_view(options),
        .models_chosen = options->no_cut || options->cuts.count || options->hidden_models.count,
        .save = options_for_saving(options),
        .saves_on_exit = options->save_path != NULL,
    };
    for (size_t i = 0; i < options->source_path.count; i++)
        source_folders_add(moved, options->source_path.folders[i]);
    setup.save.source_path = moved;
    return setup;
}

static int run_screen(struct target *target)
{
    struct source_folders moved = {0};
    struct tui_setup setup = make_setup(target, &moved);
    AUTO_FREE char *notice = session_file_rescue_notice();
    struct error err = {0};
    setup.notice = notice;
    bool quit = tui_run(&setup, &target->session, &err);
    request_free(&setup.request);
    view_state_free(&setup.view);
    source_folders_free(&moved);
    if (notice)
        message("%s", notice);
    if (!quit && err.code != ERROR_CANCELLED)
        return message_error(&err);
    int status = target->session->samples.count ? target_finish(target) : EXIT_DONE;
    return quit ? status : EXIT_FAILED;
}

int command_screen(const struct options *options)
{
    AUTO_TARGET target = {0};
    int status = target_find(&target, options);
    if (status == EXIT_DONE && options->files.count)
        status = target_detach(&target);
    return status == EXIT_DONE ? run_screen(&target) : status;
}
