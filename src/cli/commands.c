/* The table of commands, and those that only print. */
#include "base/text.h"
#include "cli/target.h"

static int command_jobs(const struct options *options)
{
    struct job_list jobs = {0};
    AUTO_FREE char *note = NULL;
    struct error err;
    const bool listed =
        jobs_become_owner(&options->job, &err) && jobs_list(&options->job, &jobs, &note, &err);
    if (listed && note)
        message("%s", note);
    if (listed)
        options->format->write[OUTPUT_JOBS](stdout, &(struct output){.jobs = &jobs});
    job_list_free(&jobs);
    return listed ? EXIT_DONE : message_error(&err);
}

/* Returns whether to exit as for a hang. */
static bool print_tree(struct target *target, bool is_report)
{
    struct diagnosis diagnosis = {0};
    if (is_report)
        diagnosis = diagnose(target->session, diagnosis_sample(target->session));
    target_write_tree(target, stdout, target->options->format, is_report ? &diagnosis : NULL);
    const bool hangs = is_report && verdict_is_hang(diagnosis.verdict);
    diagnosis_free(&diagnosis);
    return target->options->check && hangs;
}

/* report, tree, procs and queues; and the screen's command line where there is no screen. */
static int command_print(const struct options *options)
{
    const enum output_kind kind = commands[options->command].needs;
    const bool is_report = kind == OUTPUT_TREE && options->command != COMMAND_TREE;
    const enum target_need of_queues = options->observe_ms ? NEED_EVIDENCE : NEED_QUEUES;
    const enum target_need need = is_report               ? NEED_EVIDENCE
                                  : kind == OUTPUT_QUEUES ? of_queues
                                                          : NEED_STACKS;
    AUTO_TARGET target = {0};
    int status = target_open(&target, options);
    if (status == EXIT_DONE)
        status = target_collect(&target, need);
    if (status != EXIT_DONE)
        return status;
    bool hangs = false;
    if (kind == OUTPUT_TREE)
        hangs = print_tree(&target, is_report);
    else if (kind == OUTPUT_QUEUES)
        target_print(&target, kind, target_sample_for(&target, NEED_QUEUES));
    else
        target_print(&target, kind, session_last_sample(target.session));
    status = target_finish(&target);
    /* A script may take 0 for "well", and 4 for a reason to cancel the job. Neither is known. */
    if (options->check && session_is_of_script(target.session)) {
        message("--check: the job runs no MPI ranks at the moment; try again once it does");
        return EXIT_FAILED;
    }
    return hangs && status != EXIT_FAILED ? EXIT_HANG : status;
}

/* One of the two files of a diff. */
struct diff_file {
    struct options options; /* with that file alone */
    struct target target;
};

static int open_file(struct diff_file *file, const struct options *options, enum diff_side which)
{
    file->options = *options;
    file->options.files = (word_list){.items = &options->files.items[which], .count = 1};
    const int status = target_find(&file->target, &file->options);
    if (status == EXIT_DONE && which == DIFF_BEFORE)
        message_each(&file->target.models.warnings);
    return status == EXIT_DONE ? target_detach(&file->target) : status;
}

/* Paths are compared as the text shows them, since tools differ in their start-up frames. */
static struct tree_diff compare(struct diff_file *files, enum detail detail)
{
    const struct tree *before = target_tree(&files[DIFF_BEFORE].target, &text_format, detail);
    const struct tree *after = target_tree(&files[DIFF_AFTER].target, &text_format, detail);
    return tree_diff(before, after, !files->options.no_cut);
}

static void release_diff(struct tree_diff *diff)
{
    tree_destroy((struct tree *)diff->trees[DIFF_BEFORE]);
    tree_destroy((struct tree *)diff->trees[DIFF_AFTER]);
    tree_diff_free(diff);
}

static bool has_lines(const struct session *session)
{
    for (frame_id id = 1; id < session_pool_limit(session, POOL_FRAME); id++)
        if (session_frame(session, id)->line)
            return true;
    return false;
}

static struct rankset find_other_lines(struct diff_file *files, const struct tree_diff *by_function)
{
    if (files->options.detail != DETAIL_FUNCTION || !has_lines(files[DIFF_BEFORE].target.session) ||
        !has_lines(files[DIFF_AFTER].target.session))
        return (struct rankset){0};
    struct tree_diff by_line = compare(files, DETAIL_LINE);
    const struct rankset ranks = rankset_intersection(&by_line.moved, &by_function->unmoved);
    release_diff(&by_line);
    return ranks;
}

static int print_diff(struct diff_file *files, const struct options *options)
{
    struct tree_diff diff = compare(files, options->detail);
    const int64_t from_ms = tree_last_sample(diff.trees[DIFF_BEFORE])->time_ms;
    const int64_t to_ms = tree_last_sample(diff.trees[DIFF_AFTER])->time_ms;
    struct diff_report report = {.diff = &diff,
                                 .names = options->files.items,
                                 .other_lines = find_other_lines(files, &diff),
                                 .is_timed = from_ms && to_ms,
                                 .between_ms = to_ms - from_ms};
    options->format->write[OUTPUT_DIFF](stdout, &(struct output){.diff = &report});
    rankset_free(&report.other_lines);
    release_diff(&diff);
    const int before = target_finish(&files[DIFF_BEFORE].target);
    const int after = target_finish(&files[DIFF_AFTER].target);
    return before != EXIT_DONE ? before : after;
}

static int command_diff(const struct options *options)
{
    struct diff_file files[DIFF_SIDES] = {0};
    int status = open_file(&files[DIFF_BEFORE], options, DIFF_BEFORE);
    if (status == EXIT_DONE)
        status = open_file(&files[DIFF_AFTER], options, DIFF_AFTER);
    if (status == EXIT_DONE)
        status = print_diff(files, options);
    target_close(&files[DIFF_BEFORE].target);
    target_close(&files[DIFF_AFTER].target);
    return status;
}

/* A report may be a bare tree with its suspects marked, but that of `run` must hold the verdict. */
const struct command commands[COMMAND_COUNT] = {
    [COMMAND_SCREEN] = {NULL, "[TARGET]", "the full-screen view; a report with no terminal",
                        OUTPUT_TREE, command_screen},
    [COMMAND_JOBS] = {"jobs", "", "your running jobs", OUTPUT_JOBS, command_jobs},
    [COMMAND_REPORT] = {"report", "[TARGET]", "which ranks are stuck and why, then the tree",
                        OUTPUT_TREE, command_print},
    [COMMAND_TREE] = {"tree", "[TARGET]", "the merged stacks, from one sample", OUTPUT_TREE,
                      command_print},
    [COMMAND_PROCS] = {"procs", "[TARGET]", "a row for each rank", OUTPUT_PROCESSES, command_print},
    [COMMAND_QUEUES] = {"queues", "[TARGET]", "blocking calls and message queues", OUTPUT_QUEUES,
                        command_print},
    [COMMAND_WATCH] = {"watch", "[TARGET]", "what every rank does, over time", OUTPUT_TIMELINE,
                       command_watch},
    [COMMAND_DIFF] = {"diff", "A B", "what moved between two saved sessions", OUTPUT_DIFF,
                      command_diff},
    [COMMAND_RUN] = {"run", "-- COMMAND...", "start a job and watch it for hangs", OUTPUT_REPORT,
                     command_run},
};

const struct command *command_named(const char *name)
{
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        if (commands[id].name && text_equal(name, commands[id].name))
            return &commands[id];
    return NULL;
}
