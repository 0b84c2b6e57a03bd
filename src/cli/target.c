#include "cli/target.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/text.h"
#include "formats/open.h"
#include "formats/table.h"
#include "session/absorb.h"
#include "session/position.h"
#include "tree/named_values.h"

#include <unistd.h>

enum { DEFAULT_OBSERVE_MS = 1000, DEFAULT_INTERVAL_MS = 200, LISTED_RANKS_WIDTH = 60 };

bool options_use_color(const struct options *options, int fd)
{
    if (options->color != COLOR_CHOICE_AUTO)
        return options->color == COLOR_CHOICE_ALWAYS;
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(no_color && *no_color) && terminal && !text_equal(terminal, "dumb") &&
           !text_starts_with(terminal, "vt");
}

struct save_options options_for_saving(const struct options *options)
{
    return (struct save_options){.without_source = options->no_source,
                                 .without_output = options->no_output,
                                 .without_values = options->no_values,
                                 .source_path = (struct source_folders *)&options->source_path};
}

static bool set_rule(struct models *models, const word_list *names, enum frame_rule rule,
                     struct error *err)
{
    array_each (name, names) {
        struct model *model = models_find(models, *name);
        if (model) {
            model->rule = rule;
            continue;
        }
        AUTO_BUFFER known = {0};
        array_each (other, &models->list)
            buffer_printf(&known, "%s%s", known.length ? ", " : "", other->name);
        return error_set(err, ERROR_USAGE,
                         "there is no model '%s'; choose from %s, or add a file with --models",
                         *name, buffer_text(&known));
    }
    return true;
}

bool target_load_models(struct target *target, struct error *err)
{
    struct models *models = &target->models;
    const struct options *options = target->options;
    models_load_defaults(models);
    array_each (path, &options->model_files)
        if (!models_load_file(models, *path, err))
            return error_prefix(err, "--models");
    if (options->no_cut)
        models_set_default_cuts(models, RULE_SHOW);
    return set_rule(models, &options->cuts, RULE_CUT, err) &&
           set_rule(models, &options->hidden_models, RULE_HIDE, err);
}

/* What --no-output and --no-values would not have collected from a live job. */
static void drop_unwanted(struct session *session, const struct options *options)
{
    if (options->no_output)
        logs_drop(session);
    if (!options->no_values || options->printed.count > 0) /* --print looks among the counters */
        return;
    array_each (sample, &session->samples) {
        array_free(&sample->counters);
        sample->contents &= ~(uint32_t)SAMPLE_COUNTERS;
    }
}

int target_find(struct target *target, const struct options *options)
{
    struct error err;
    *target = (struct target){.options = options, .session = session_create()};
    if (!target_load_models(target, &err)) {
        message_each(&target->models.warnings);
        return message_error(&err);
    }
    if (!jobs_become_owner(&options->job, &err))
        return message_error(&err);
    if (options->files.count == 0)
        return jobs_resolve(&options->job, &target->jobs, &err) ? EXIT_DONE : message_error(&err);
    if (options->save_path && !files_may_replace(options->save_path, &err))
        return message_error(&err);
    struct session *opened =
        files_open_for_values(options->files.items, options->files.count, &options->printed, &err);
    if (!opened)
        return message_error(&err);
    session_destroy(target->session);
    target->session = opened;
    drop_unwanted(opened, options);
    return EXIT_DONE;
}

int target_attach(struct target *target, const struct job *job)
{
    struct error err;
    target->live = live_open(job, &target->options->job.options, &err);
    return target->live ? EXIT_DONE : message_error(&err);
}

static int list_candidates(const struct job_list *jobs)
{
    struct text_table table = {.alignment = "llllll"};
    message("%zu jobs match; add the words in the first column to choose one:", jobs->count);
    array_each (job, jobs) {
        AUTO_FREE char *arguments = job_arguments(job);
        AUTO_FREE char *hosts = job_hosts_text(job);
        const uint32_t count = job_rank_count(job);
        AUTO_FREE char *size = xasprintf("%u rank%s", count, text_plural(count));
        text_table_add_row(&table,
                           (const char *[]){"", arguments, job->name, job_launcher_name(job),
                                            count ? size : "-", hosts});
    }
    text_table_finish(&table, stderr);
    return EXIT_USAGE;
}

int target_open(struct target *target, const struct options *options)
{
    const int status = target_find(target, options);
    if (status != EXIT_DONE)
        return status;
    message_each(&target->models.warnings);
    if (target->jobs.count > 1)
        return list_candidates(&target->jobs);
    return target->jobs.count ? target_attach(target, target->jobs.items) : EXIT_DONE;
}

struct sample_request target_request(const struct options *options, enum target_need need)
{
    struct sample_request request = {.no_stop = options->no_stop};
    if (options->save_path)
        need = NEED_EVIDENCE;
    if (need != NEED_STACKS)
        request.contents |= SAMPLE_CALLS | SAMPLE_QUEUES | SAMPLE_RECORDER;
    if (need == NEED_EVIDENCE)
        request.observe_ms =
            options->observe_ms ? (uint32_t)options->observe_ms : DEFAULT_OBSERVE_MS;
    else
        request.ranks = rankset_copy(&options->ranks);
    if (need == NEED_EVIDENCE && !options->no_output)
        request.contents |= SAMPLE_LOGS;
    request.measure_cpu = options->command == COMMAND_PROCS;
    if (options->locals)
        request.contents |= SAMPLE_VARIABLES;
    if (options->printed.count > 0)
        request.contents |= SAMPLE_ANSWERS;
    array_each (name, &options->printed)
        array_push(&request.names, xstrdup(*name));
    if (need == NEED_EVIDENCE && !options->no_values)
        request.contents |= SAMPLE_COUNTERS;
    if (options->system_lines)
        request.contents |= SAMPLE_SYSTEM_LINES;
    return request;
}

bool target_sample(struct target *target, const struct sample_request *request, struct error *err)
{
    int64_t start_ms = clock_ms();
    struct session *taken = live_sample(target->live, request, message_progress, &start_ms, err);
    message_end_progress();
    if (!taken)
        return false;
    if (target->session->samples.count == 0 || session_is_outdated_by(target->session, taken)) {
        session_destroy(target->session);
        target->session = taken;
        return true;
    }
    session_absorb(target->session, taken);
    session_destroy(taken);
    session_bound(target->session);
    return true;
}

/* Only the last sample is observed: it alone gives the verdict. */
int target_collect(struct target *target, enum target_need need)
{
    if (!target->live)
        return target_detach(target);
    const struct options *options = target->options;
    const uint32_t wanted = options->samples ? options->samples : 1;
    const int64_t interval = options->interval_ms ? options->interval_ms : DEFAULT_INTERVAL_MS;
    struct sample_request request = target_request(options, need);
    if (!request.observe_ms && options->hosts.count > 0)
        request.hosts = &options->hosts;
    struct sample_request quick = request; /* borrows its ranks */
    request_make_quick(&quick);
    struct error err;
    uint32_t taken = 0;
    for (int64_t due = 0; taken < wanted; taken++) {
        wait_for_descriptor(-1, 0, due);
        due = clock_ms() + interval;
        if (!target_sample(target, taken + 1 < wanted ? &quick : &request, &err))
            break;
    }
    request_free(&request);
    if (taken == 0)
        return message_error(&err);
    if (taken < wanted)
        message("stopped after %u of %u samples: %s", taken, wanted, err.message);
    target->session->job.merged_samples = taken;
    return target_detach(target);
}

int target_detach(struct target *target)
{
    /* Agents must not stay while a pager holds our output: they keep mpirun from ending. */
    live_close(target->live);
    target->live = NULL;
    if (target->session->samples.count == 0) {
        message("the file holds no sample; save the session again after one has been taken");
        return EXIT_FAILED;
    }
    const struct options *options = target->options;
    const struct rankset *chosen = target_ranks(target);
    if (!chosen || !rankset_is_empty(chosen))
        return EXIT_DONE;
    AUTO_BUFFER hosts = {0};
    session_format_hosts(&hosts, target->session, NULL);
    message("no rank matches %s; the job has ranks 0-%u%s%s",
            options->hosts.count == 0           ? "--ranks"
            : rankset_is_empty(&options->ranks) ? "--hosts"
                                                : "both --ranks and --hosts",
            session_job_size(target->session) - 1, hosts.length ? " on " : "", buffer_text(&hosts));
    return EXIT_USAGE;
}

const struct sample *target_sample_for(const struct target *target, enum target_need need)
{
    if (need == NEED_EVIDENCE)
        return diagnosis_sample(target->session);
    const struct sample *sample =
        need == NEED_QUEUES ? session_last_sample_with(target->session, SAMPLE_QUEUES) : NULL;
    return sample ? sample : session_last_sample(target->session);
}

const struct rankset *target_ranks(struct target *target)
{
    const struct options *options = target->options;
    const struct rankset *ranks = rankset_is_empty(&options->ranks) ? NULL : &options->ranks;
    const string_list *hosts = options->hosts.count ? &options->hosts : NULL;
    if (!ranks && !hosts)
        return NULL;
    rankset_free(&target->ranks);
    target->ranks = session_filter_ranks(target->session, ranks, hosts);
    return &target->ranks;
}

static bool lacks_debug_option(const struct session *session, const struct sample *sample)
{
    array_each (thread, &sample->threads)
        for (stack_id id = thread->stack; id; id = session_stack(session, id)->caller)
            if (frame_needs_debug_option(session, session_stack_frame(session, id)))
                return true;
    return false;
}

static void explain_missing_variables(const struct tree *tree)
{
    const struct sample *sample = variables_sample(tree);
    if (!sample)
        message("this file holds no variables; save the session with --locals while the job runs");
    else if (sample->variables.count == 0 && sample->threads.count)
        message("no variables were found; %s",
                lacks_debug_option(tree->session, sample)
                    ? "compile the program with -g"
                    : "they are read only in code of your own, not in installed software");
}

static void explain_missing_values(struct target *target, const struct tree *tree)
{
    array_each (name, &target->options->printed) {
        struct named_values named = named_values_find(tree, *name);
        const bool is_missing = named.variables.count == 0;
        if (is_missing && named.refusal)
            message("--print %s: %s", *name, named.refusal);
        else if (is_missing && tree->session->origin != ORIGIN_LIVE)
            message(
                "--print %s: this file has no such value; give --print with --save while the job "
                "runs",
                *name);
        target->lacks_name |= is_missing && (named.refusal || tree->session->origin != ORIGIN_LIVE);
        named_values_free(&named);
    }
}

struct tree *target_tree(struct target *target, const struct format *format, enum detail detail)
{
    const struct options *options = target->options;
    const struct session *session = target->session;
    AUTO_STRING_LIST runaways = {0};
    AUTO_ARRAY frame_rules rules = models_rules(&target->models, NULL, session, &runaways);
    message_each(&runaways);
    size_t merged = options->samples ? options->samples : session->job.merged_samples;
    /* The watchdog reports on its last sample, whatever --samples says of when to stop. */
    if (options->command == COMMAND_WATCH || options->command == COMMAND_RUN)
        merged = 1;
    if (merged > session->samples.count)
        merged = session->samples.count;
    const struct tree_options chosen = {
        .detail = detail,
        .threads = options->threads,
        .without_startup = format == &text_format && !options->no_cut,
        .folds_libraries = format == &text_format && !options->no_cut && !options->locals,
        .first_sample = session->samples.count - merged,
        .sample_count = merged,
        .ranks = target_ranks(target),
        .rules = &rules,
    };
    struct tree *tree = tree_build(session, &chosen);
    if (options->locals)
        explain_missing_variables(tree);
    return tree;
}

void target_write_tree(struct target *target, FILE *out, const struct format *format,
                       const struct diagnosis *diagnosis)
{
    struct tree *tree = target_tree(target, format, target->options->detail);
    const struct output output = {
        .session = target->session,
        .sample = diagnosis_sample(target->session),
        .ranks = tree->options.ranks,
        .tree = tree,
        .style = {options_use_color(target->options, fileno(out)), target->options->locals,
                  &target->options->printed},
        .suspects = diagnosis ? &diagnosis->suspects : NULL,
        .diagnosis = diagnosis,
    };
    const bool has_report = diagnosis && format->write[OUTPUT_REPORT];
    format->write[has_report ? OUTPUT_REPORT : OUTPUT_TREE](out, &output);
    fflush(out);
    explain_missing_values(target, tree);
    tree_destroy(tree);
}

void target_print(struct target *target, enum output_kind kind, const struct sample *sample)
{
    const struct output output = {
        .session = target->session, .sample = sample, .ranks = target_ranks(target)};
    target->options->format->write[kind](stdout, &output);
}

bool target_report_unread(struct target *target)
{
    const struct sample *sample = session_last_sample(target->session);
    const struct rankset *chosen = target_ranks(target);
    AUTO_RANKSET all_unread = sample ? sample_unread_ranks(sample) : (struct rankset){0};
    AUTO_RANKSET unread = rankset_intersection(&all_unread, chosen ? chosen : &all_unread);
    if (!sample || rankset_is_empty(&unread))
        return false;
    const struct process_row *first = rows_find(&sample->processes, rankset_first(&unread));
    AUTO_BUFFER text = {0};
    rankset_describe(&text, &unread, LISTED_RANKS_WIDTH);
    AUTO_BUFFER hosts = {0};
    if (session_format_hosts(&hosts, target->session, &unread) > 0)
        buffer_printf(&text, " on %s", hosts.data);
    message("%s could not be sampled; rank %u: %s", text.data, first->rank,
            session_string(target->session, first->problem_text));
    return true;
}

int target_finish(struct target *target)
{
    const int status = target_report_unread(target) ? EXIT_PARTIAL
                       : target->lacks_name         ? EXIT_USAGE
                                                    : EXIT_DONE;
    const char *path = target->options->save_path;
    if (!path)
        return status;
    const struct save_options how = options_for_saving(target->options);
    AUTO_BUFFER said = {0};
    struct error err;
    const bool saved = session_file_save(target->session, path, &how, &said, &err);
    message("%s", saved ? buffer_text(&said) : err.message);
    return saved ? status : EXIT_FAILED;
}

void target_close(struct target *target)
{
    live_close(target->live);
    job_list_free(&target->jobs);
    session_destroy(target->session);
    models_free(&target->models);
    rankset_free(&target->ranks);
    *target = (struct target){0};
}
