#include "cli/option_table.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <strings.h>

static void list_choice(struct buffer *list, const char *name, size_t index, size_t count)
{
    buffer_printf(list, "%s%s", index == 0 ? "" : index + 1 < count ? ", " : " or ", name);
}

static bool refuse_choice(const char *value, const char *list, struct error *err)
{
    return error_set(err, ERROR_USAGE, "'%s' is not a choice; use %s", value, list);
}

/* The index of the value among the choices, or -1. */
static int choose(const char *value, const char *const *choices, size_t count, struct error *err)
{
    AUTO_BUFFER list = {0};
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(value, choices[i]) == 0)
            return (int)i;
        list_choice(&list, choices[i], i, count);
    }
    refuse_choice(value, list.data, err);
    return -1;
}

char *option_format_names(void)
{
    struct buffer list = {0};
    for (size_t i = 0; i < format_count; i++)
        list_choice(&list, formats[i]->name, i, format_count);
    return buffer_take(&list);
}

static bool read_format(struct options *options, const char *value, struct error *err)
{
    for (size_t i = 0; i < format_count; i++) {
        options->format = formats[i];
        if (strcasecmp(value, formats[i]->name) == 0)
            return true;
    }
    AUTO_FREE char *list = option_format_names();
    return refuse_choice(value, list, err);
}

static bool read_detail(struct options *options, const char *value, struct error *err)
{
    const char *names[DETAIL_COUNT];
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        names[detail] = detail_name(detail);
    const int chosen = choose(value, names, DETAIL_COUNT, err);
    if (chosen >= 0)
        options->detail = (enum detail)chosen;
    return chosen >= 0;
}

static bool read_color(struct options *options, const char *value, struct error *err)
{
    static const char *const names[] = {"auto", "always", "never"};
    const int chosen = choose(value, names, COUNT_OF(names), err);
    if (chosen >= 0)
        options->color = (enum color_choice)chosen;
    return chosen >= 0;
}

static bool read_via(struct options *options, const char *value, struct error *err)
{
    return route_parse(value, &options->job.options.via) ||
           error_set(err, ERROR_USAGE, "'%s' is not a route; use pmix, slurm, ssh or local", value);
}

static bool read_timeout(struct options *options, const char *value, struct error *err)
{
    int64_t ms = 0;
    if (!option_read_time(value, &ms, err))
        return false;
    options->job.options.timeout_ms = ms > INT32_MAX ? INT32_MAX : (uint32_t)ms;
    return true;
}

static bool read_observe(struct options *options, const char *value, struct error *err)
{
    enum { LEAST_MS = 200, MOST_MS = 3600 * 1000 };
    return option_read_time(value, &options->observe_ms, err) &&
           ((options->observe_ms >= LEAST_MS && options->observe_ms <= MOST_MS) ||
            error_set(err, ERROR_USAGE, "give a time from 200ms to 1h; for longer, use watch"));
}

static bool read_samples(struct options *options, const char *value, struct error *err)
{
    uint64_t count = 0;
    if (!text_to_number(value, INT32_MAX, &count) || count == 0)
        return error_set(err, ERROR_USAGE, "'%s' is not a count; give a whole number from 1",
                         value);
    options->samples = (uint32_t)count;
    return true;
}

static bool read_ranks(struct options *options, const char *value, struct error *err)
{
    return rankset_parse(&options->ranks, value, err);
}

static bool read_hosts(struct options *options, const char *value, struct error *err)
{
    if (options->job.hosts)
        return error_set(err, ERROR_USAGE, "give it once, with a list such as node[01-04],login");
    options->job.hosts = value;
    return hostlist_parse(&options->hosts, value, err);
}

static bool read_source_path(struct options *options, const char *value, struct error *err)
{
    (void)err;
    source_folders_add(&options->source_path, value);
    return true;
}

bool options_set_job(struct options *options, enum job_target_kind kind, const char *text,
                     struct error *err)
{
    if (options->job.kind != JOB_TARGET_ANY)
        return error_set(err, ERROR_USAGE, "'%s' and '%s' are two targets; give only one",
                         options->job.text, text);
    options->job.kind = kind;
    options->job.text = text;
    return true;
}

static bool read_job(struct options *options, const char *value, struct error *err)
{
    return options_set_job(options, JOB_TARGET_BATCH, value, err);
}

static bool read_pid(struct options *options, const char *value, struct error *err)
{
    return options_set_job(options, JOB_TARGET_PID, value, err);
}

static bool read_processes(struct options *options, const char *value, struct error *err)
{
    return options_set_job(options, JOB_TARGET_PROCESSES, value, err);
}

bool option_read_time(const char *value, int64_t *ms, struct error *err)
{
    return duration_parse(value, ms, err) &&
           (*ms > 0 || error_set(err, ERROR_USAGE, "the time must be at least 1ms"));
}

enum {
    EVERY = (1 << COMMAND_COUNT) - 1,
    RUN = 1 << COMMAND_RUN,
    WATCHING = 1 << COMMAND_WATCH | RUN,
    REPORTING = 1 << COMMAND_SCREEN | 1 << COMMAND_REPORT,
    REACHING = EVERY & ~(1 << COMMAND_DIFF),
    SAMPLING = REACHING & ~(1 << COMMAND_JOBS),
    TARGETED = SAMPLING & ~RUN,
    VIEWING = EVERY & ~(1 << COMMAND_JOBS),
};

#define FIELD(kind, member) kind, offsetof(struct options, member), NULL
#define FLAG(member) FIELD(OPTION_FLAG, member)
#define CUSTOM(function) OPTION_CUSTOM, 0, function

const struct option_spec option_specs[] = {
    {"job", "ID", "a batch job, or one step of it", TARGETED, CUSTOM(read_job)},
    {"pid", "[HOST:]PID", "a launcher, here or on another host", TARGETED, CUSTOM(read_pid)},
    {"processes", "[HOST:]PID,...", "any processes, numbered in this order", TARGETED,
     CUSTOM(read_processes)},
    {"format", "FORM", NULL, EVERY, CUSTOM(read_format)},
    {"save", "FILE", "also write the session, with a verdict's evidence", SAMPLING,
     FIELD(OPTION_TEXT, save_path)},
    {"no-source", NULL, "save no source lines", SAMPLING, FLAG(no_source)},
    {"no-values", NULL, "save no values of variables", SAMPLING, FLAG(no_values)},
    {"ranks", "0-3,7", "only these ranks", VIEWING, CUSTOM(read_ranks)},
    {"hosts", "node[01-04]", "only these hosts", EVERY, CUSTOM(read_hosts)},
    {"detail", "LEVEL", "merge frames by function, line, pc or offset", VIEWING,
     CUSTOM(read_detail)},
    {"threads", NULL, "every thread, not only each rank's main one", VIEWING, FLAG(threads)},
    {"locals", NULL, "parameters and local variables", SAMPLING, FLAG(locals)},
    {"system-lines", NULL, "source lines in system libraries too", SAMPLING, FLAG(system_lines)},
    {"samples", "N", "take this many samples", SAMPLING, CUSTOM(read_samples)},
    {"interval", "TIME", "the time between samples", SAMPLING, FIELD(OPTION_TIME, interval_ms)},
    {"observe", "TIME", "how long to watch for a verdict (1s)", SAMPLING, CUSTOM(read_observe)},
    {"cut", "MODEL", "drop what is below this model's frames", VIEWING, FIELD(OPTION_WORDS, cuts)},
    {"hide", "MODEL", "drop this model's frames", VIEWING, FIELD(OPTION_WORDS, hidden_models)},
    {"no-cut", NULL, "show MPI's inner frames, and start-up frames", VIEWING, FLAG(no_cut)},
    {"models", "FILE", "read more programming models", VIEWING, FIELD(OPTION_WORDS, model_files)},
    {"source-path", "DIR", "look here for sources that have moved", VIEWING,
     CUSTOM(read_source_path)},
    {"no-stop", NULL, "never stop a thread, for fewer stacks", SAMPLING, FLAG(no_stop)},
    {"via", "ROUTE", "force pmix, slurm, ssh or local", REACHING, CUSTOM(read_via)},
    {"timeout", "TIME", "how long a host may stay silent (10s)", REACHING, CUSTOM(read_timeout)},
    {"remote-shell", "COMMAND", "use this in place of ssh", REACHING,
     FIELD(OPTION_TEXT, job.options.remote_shell)},
    {"agent", "PATH", "where ranktree-agent is on other hosts", REACHING,
     FIELD(OPTION_TEXT, job.options.agent_path)},
    {"user", "NAME", "for root: act as this user", REACHING & ~RUN, FIELD(OPTION_TEXT, job.user)},
    {"check", NULL, "report: exit 4 on a hang", REPORTING, FLAG(check)},
    {"hang-after", "TIME", "run, watch: report after this long with no progress", WATCHING,
     FIELD(OPTION_TIME, hang_after_ms)},
    {"kill", NULL, "run, watch: then end the job if it is hung", WATCHING, FLAG(kill)},
    {"grace", "TIME", "run, watch: the time from SIGTERM to SIGKILL (10s)", WATCHING,
     FIELD(OPTION_TIME, grace_ms)},
    {"record", NULL, "run: record messages and recent MPI calls", RUN, FLAG(record)},
    {"ascii", NULL, "draw with ASCII only", EVERY, FLAG(ascii)},
    {"color", "WHEN", "auto, always or never", EVERY, CUSTOM(read_color)},
    {"mouse", NULL, "use the mouse on the screen", TARGETED, FLAG(mouse)},
    {"help", NULL, "print this help", EVERY, FLAG(help)},
    {"version", NULL, "print the version and the optional parts", EVERY, FLAG(version)},
};
const size_t option_spec_count = COUNT_OF(option_specs);

const struct option_spec *option_named(const char *name, size_t length)
{
    for (size_t i = 0; i < option_spec_count; i++)
        if (strlen(option_specs[i].name) == length && !strncmp(option_specs[i].name, name, length))
            return &option_specs[i];
    return NULL;
}
