#include "cli/padb.h"

#include "base/argv.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/text.h"
#include "cli/target.h"
#include "formats/table.h"

#include <poll.h>

#define PADB_VERSION_LINE "padb version 3.3 (ranktree " RANKTREE_VERSION ")"

static enum target_need need_of(enum padb_mode mode)
{
    if (mode == PADB_DEADLOCK || mode == PADB_FULL_REPORT)
        return NEED_EVIDENCE;
    return mode == PADB_MPI_QUEUE || mode == PADB_MPI_WATCH ? NEED_QUEUES : NEED_STACKS;
}

static struct sample_request request_for(const struct padb_command *command,
                                         const struct options *options)
{
    const enum padb_mode mode = command->mode;
    struct sample_request request = target_request(options, need_of(mode));
    const bool shows_variables =
        command->settings.stack_shows_params || command->settings.stack_shows_locals;
    if (mode == PADB_FULL_REPORT || (mode == PADB_STACK_TRACE && shows_variables))
        request.contents |= SAMPLE_VARIABLES;
    request.measure_cpu = mode == PADB_PROC_SUMMARY;
    return request;
}

/* padb stops at who is in which collective; the verdict says what that means. */
static void write_deadlock(const struct padb_view *view)
{
    padb_write_deadlock(view);
    struct diagnosis diagnosis = diagnose(view->session, view->sample);
    print_safe_line(view->out, "%s: %s", diagnosis.label, diagnosis.summary);
    fputs("Run `ranktree report` for the evidence.\n", view->out);
    diagnosis_free(&diagnosis);
}

static void write_full_report(struct padb_view view, const char *name)
{
    struct padb_settings settings = *view.settings;
    view.settings = &settings;
    fputs(PADB_VERSION_LINE "\n", view.out);
    print_safe_line(view.out, "full job report for job %s", name);
    fputc('\n', view.out);
    settings.grouping = PADB_COMPRESS;
    padb_write_queues(&view);
    write_deadlock(&view);
    settings.grouping = PADB_TREE;
    settings.stack_shows_params = settings.stack_shows_locals = true;
    settings.strip_above_wait = false;
    padb_write_stacks(&view);
}

static void write_sample(const struct padb_command *command, struct target *target,
                         const struct sample *sample, const char *name, bool is_first)
{
    static void (*const writers[])(const struct padb_view *) = {
        [PADB_STACK_TRACE] = padb_write_stacks,
        [PADB_MPI_QUEUE] = padb_write_queues,
        [PADB_DEADLOCK] = write_deadlock,
        [PADB_MPI_WATCH] = padb_write_watch_row,
        [PADB_PROC_SUMMARY] = padb_write_proc_summary,
        [PADB_LIST_THREADS] = padb_write_thread_lists};
    AUTO_RANKSET all = session_all_ranks(target->session);
    const struct rankset *chosen = target_ranks(target);
    const struct padb_view view = {stdout, target->session, sample, chosen ? chosen : &all,
                                   &command->settings};
    const bool clears = command->watch && command->watch_clears_screen && target->live;
    if (clears)
        fputs("\033[H\033[2J", stdout);
    if (command->mode == PADB_MPI_WATCH && (is_first || clears))
        padb_write_watch_heading(&view);
    if (command->mode == PADB_FULL_REPORT)
        write_full_report(view, name);
    else
        writers[command->mode](&view);
}

/* Returns early when the job ends, because our agents would keep its launcher waiting. */
static bool wait_until(struct live *live, int64_t deadline_ms)
{
    while (!live_poll(live).ended && clock_remaining_ms(deadline_ms) > 0)
        wait_for_descriptor(live_descriptor(live), POLLIN, deadline_ms);
    return !live_poll(live).ended;
}

static int watch(const struct padb_command *command, struct target *target,
                 const struct sample_request *request, const char *name)
{
    struct error err;
    bool running = true;
    for (bool is_first = true; running; is_first = false) {
        write_sample(command, target, session_last_sample(target->session), name, is_first);
        running =
            fflush(stdout) == 0 && wait_until(target->live, clock_ms() + command->interval_ms);
        if (running && !target_sample(target, request, &err)) {
            if (!live_poll(target->live).ended)
                return message_error(&err);
            running = false;
        }
    }
    if (live_poll(target->live).ended)
        message("the job has ended");
    return target->options->save_path ? target_finish(target) : EXIT_DONE;
}

static int write_once(const struct padb_command *command, struct target *target, const char *name)
{
    const int status = target_detach(target);
    if (status != EXIT_DONE)
        return status;
    if (command->mode == PADB_MPI_WATCH) {
        array_each (sample, &target->session->samples)
            write_sample(command, target, sample, name, sample == target->session->samples.items);
    } else {
        write_sample(command, target, target_sample_for(target, need_of(command->mode)), name,
                     true);
    }
    return target_finish(target);
}

/* Samples an open target and prints it; under --watch, until the job ends. */
static int padb_report(const struct padb_command *command, struct target *target, const char *name)
{
    struct sample_request request = request_for(command, target->options);
    struct error err;
    int status = EXIT_DONE;
    if (target->live && !target_sample(target, &request, &err))
        status = message_error(&err);
    else if (target->live && command->watch)
        status = watch(command, target, &request, name);
    else
        status = write_once(command, target, name);
    request_free(&request);
    return status;
}

/* A command line for `ranktree tree`, with the command's targets from `first` up to `end`. */
static string_list translate(const struct padb_command *command, size_t first, size_t end)
{
    string_list words = {0};
    argv_add(&words, "ranktree", "tree", NULL);
    array_each (word, &command->forwarded)
        argv_add(&words, *word, NULL);
    argv_add(&words, "--", NULL);
    for (size_t i = first; i < end; i++) {
        const char *target = command->targets.items[i];
        const char *step = target[strspn(target, "0123456789")] ? "" : command->slurm_job_step;
        array_push(&words, xasprintf("%s%s%s", target, *step ? "." : "", step));
    }
    return words;
}

static void write_job_ids(FILE *out, const struct output *output)
{
    array_each (job, output->jobs) {
        fputs(job == output->jobs->items ? "" : " ", out);
        text_print_safe(out, job->id);
    }
    fputc('\n', out);
}

static int show_jobs(struct options *options)
{
    static const struct format ids = {.write[OUTPUT_JOBS] = write_job_ids};
    options->format = &ids;
    return commands[COMMAND_JOBS].run(options);
}

static void announce(const char *name)
{
    putchar('\n');
    print_safe_line(stdout, "Collecting information for job '%s'", name);
    putchar('\n');
}

static int worse(int status, int other)
{
    return status == EXIT_DONE || (status == EXIT_PARTIAL && other != EXIT_DONE) ? other : status;
}

static int report_all(const struct padb_command *command, struct target *target)
{
    if (target->jobs.count > 1 && (command->watch || target->options->save_path)) {
        message("--watch and --save take one job, and there are %zu; --show-jobs lists them",
                target->jobs.count);
        return EXIT_USAGE;
    }
    int status = EXIT_DONE;
    array_each (job, &target->jobs) {
        if (target->jobs.count > 1 || command->verbose)
            announce(job->id);
        const int attached = target_attach(target, job);
        status =
            worse(status, attached == EXIT_DONE ? padb_report(command, target, job->id) : attached);
        live_close(target->live);
        target->live = NULL;
        session_destroy(target->session);
        target->session = session_create();
    }
    return status;
}

static int report_one(const struct padb_command *command, const struct options *options,
                      bool announced)
{
    AUTO_TARGET target = {0};
    const int status = command->all ? target_find(&target, options) : target_open(&target, options);
    if (status != EXIT_DONE)
        return status;
    if (command->all)
        return report_all(command, &target);
    const char *name = options->files.count ? options->files.items[0]
                       : options->job.text  ? options->job.text
                                            : target.jobs.items[0].id;
    if (announced)
        announce(name);
    return padb_report(command, &target, name);
}

static int run_targets(const struct padb_command *command, size_t first, size_t end)
{
    AUTO_STRING_LIST words = translate(command, first, end);
    struct options options;
    struct error err;
    int status = EXIT_DONE;
    const bool parsed = options_parse(&options, (int)words.count, words.items, &err);
    options.ranks = rankset_copy(&command->ranks);
    if (!parsed)
        status = message_error(&err);
    else if (command->mode == PADB_SHOW_JOBS)
        status = show_jobs(&options);
    else
        status =
            report_one(command, &options, command->verbose || end - first < command->targets.count);
    options_free(&options);
    return status;
}

/* Each job id is a target of its own, but files make one together. */
static int run(const struct padb_command *command)
{
    const size_t count = command->targets.count;
    if (count < 2 || !job_id_is_plausible(command->targets.items[0]))
        return run_targets(command, 0, count);
    if (command->watch) {
        message("--watch takes one job; name only one");
        return EXIT_USAGE;
    }
    int status = EXIT_DONE;
    for (size_t i = 0; i < count; i++)
        status = worse(status, run_targets(command, i, i + 1));
    return status;
}

int padb_main(int argc, char **argv)
{
    struct padb_command command;
    struct error err;
    int status = EXIT_DONE;
    if (!padb_command_parse(&command, argc, argv, &err))
        status = message_error(&err);
    else if (command.mode == PADB_HELP)
        padb_print_help();
    else if (command.mode == PADB_VERSION)
        puts(PADB_VERSION_LINE);
    else
        status = run(&command);
    padb_command_free(&command);
    return status;
}
