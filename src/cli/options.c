#include "cli/options.h"

#include "base/argv.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "session/value_path.h"

#include <sys/stat.h>

enum { MOST_TYPOS = 2, HELP_COLUMN = 27 };

enum option_kind {
    OPTION_FLAG,   /* bool */
    OPTION_TEXT,   /* const char * */
    OPTION_WORDS,  /* word_list: it may be repeated */
    OPTION_TIME,   /* int64_t, in milliseconds */
    OPTION_JOB,    /* the target; `offset` is its enum job_target_kind */
    OPTION_CUSTOM, /* its function reads the value */
};

struct option_spec {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *summary;    /* NULL for --format, whose table gives it */
    unsigned commands;      /* a bit for each enum command_id that takes it */
    enum option_kind kind;
    size_t offset; /* in struct options */
    bool (*read)(struct options *options, const char *value, struct error *err);
};

/* "auto, always or never"; the caller frees it. */
static char *list_choices(const char *const *names, size_t count)
{
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", names[i]);
    return buffer_take(&list);
}

/* Sets `chosen` to the index of the value among the names. */
static bool choose(const char *value, const char *const *names, size_t count, unsigned *chosen,
                   struct error *err)
{
    for (unsigned i = 0; i < count; i++) {
        *chosen = i;
        if (strcasecmp(value, names[i]) == 0)
            return true;
    }
    AUTO_FREE char *list = list_choices(names, count);
    return error_set(err, ERROR_USAGE, "'%s' is not a choice; use %s", value, list);
}

static word_list format_names(void)
{
    word_list names = {0};
    for (size_t i = 0; i < format_count; i++)
        array_push(&names, formats[i]->name);
    return names;
}

static bool read_format(struct options *options, const char *value, struct error *err)
{
    AUTO_ARRAY word_list names = format_names();
    unsigned chosen = 0;
    const bool is_known = choose(value, names.items, names.count, &chosen, err);
    options->format = formats[chosen];
    return is_known;
}

static bool read_detail(struct options *options, const char *value, struct error *err)
{
    const char *names[DETAIL_COUNT];
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        names[detail] = detail_name(detail);
    return choose(value, names, DETAIL_COUNT, &options->detail, err);
}

static bool read_color(struct options *options, const char *value, struct error *err)
{
    static const char *const names[] = {"auto", "always", "never"};
    return choose(value, names, COUNT_OF(names), &options->color, err);
}

static bool read_via(struct options *options, const char *value, struct error *err)
{
    return route_parse(value, &options->job.options.via) ||
           error_set(err, ERROR_USAGE,
                     "'%s' is not a route; use pmix, slurm, flux, pbs, lsf, ssh or local", value);
}

static bool read_time(const char *value, int64_t *ms, struct error *err)
{
    return duration_parse(value, ms, err) &&
           (*ms > 0 || error_set(err, ERROR_USAGE, "the time must be at least 1ms"));
}

static bool read_timeout(struct options *options, const char *value, struct error *err)
{
    int64_t ms = 0;
    if (!read_time(value, &ms, err))
        return false;
    options->job.options.timeout_ms = ms > INT32_MAX ? INT32_MAX : (uint32_t)ms;
    return true;
}

static bool read_observe(struct options *options, const char *value, struct error *err)
{
    enum { LEAST_MS = 200, MOST_MS = 3600 * 1000 };
    return read_time(value, &options->observe_ms, err) &&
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

static bool read_print(struct options *options, const char *value, struct error *err)
{
    struct value_path path;
    const bool is_name = value_path_parse(value, &path, err);
    value_path_free(&path);
    if (!argv_has(&options->printed, value))
        argv_add(&options->printed, value, NULL);
    return is_name;
}

static bool set_job(struct options *options, enum job_target_kind kind, const char *text,
                    struct error *err)
{
    if (options->job.kind != JOB_TARGET_ANY)
        return error_set(err, ERROR_USAGE, "'%s' and '%s' are two targets; give only one",
                         options->job.text, text);
    options->job.kind = kind;
    options->job.text = text;
    return true;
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
#define JOB(kind) OPTION_JOB, kind, NULL
#define CUSTOM(function) OPTION_CUSTOM, 0, function

/* Every option, once: the parser and the help both read this table. */
static const struct option_spec option_specs[] = {
    {"job", "ID", "a batch job, or one step of it", TARGETED, JOB(JOB_TARGET_BATCH)},
    {"pid", "[HOST:]PID", "a launcher, here or on another host", TARGETED, JOB(JOB_TARGET_PID)},
    {"processes", "[HOST:]PID,...", "any processes, numbered in this order", TARGETED,
     JOB(JOB_TARGET_PROCESSES)},
    {"format", "FORM", NULL, EVERY, CUSTOM(read_format)},
    {"save", "FILE", "also write the session, with a verdict's evidence", SAMPLING,
     FIELD(OPTION_TEXT, save_path)},
    {"no-source", NULL, "save no source lines", SAMPLING, FLAG(no_source)},
    {"no-output", NULL, "do not read, show or save what the job printed", SAMPLING,
     FLAG(no_output)},
    {"no-values", NULL, "neither compare nor save values of variables", SAMPLING, FLAG(no_values)},
    {"ranks", "0-3,7", "only these ranks", VIEWING, CUSTOM(read_ranks)},
    {"hosts", "node[01-04]", "only these hosts", EVERY, CUSTOM(read_hosts)},
    {"detail", "LEVEL", "merge frames by function, line, pc or offset", VIEWING,
     CUSTOM(read_detail)},
    {"threads", NULL, "every thread, not only each rank's main one", VIEWING, FLAG(threads)},
    {"locals", NULL, "parameters and local variables", SAMPLING, FLAG(locals)},
    {"print", "NAME", "one variable, merged over ranks; may be repeated", SAMPLING,
     CUSTOM(read_print)},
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
    {"via", "ROUTE", "force pmix, slurm, flux, pbs, lsf, ssh or local", REACHING, CUSTOM(read_via)},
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

static const struct option_spec *option_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(option_specs); i++)
        if (text_equal(option_specs[i].name, name))
            return &option_specs[i];
    return NULL;
}

int option_value_count(const char *name)
{
    const struct option_spec *spec = option_named(name);
    return spec ? spec->value_name != NULL : -1;
}

struct parser {
    struct options *options;
    char **next, **end;
    bool has_command;
    word_list arguments;
    ARRAY(const struct option_spec *) given;
    struct error *err;
};

static bool refuse_option(const struct parser *parser, const char *word, const char *name)
{
    const char *nearest = NULL;
    size_t fewest = MOST_TYPOS + 1;
    for (size_t i = 0; strlen(name) > MOST_TYPOS && i < COUNT_OF(option_specs); i++) {
        const char *known = option_specs[i].name;
        const size_t typos = text_starts_with(known, name) ? 1 : text_count_typos(name, known);
        if (typos < fewest) {
            fewest = typos;
            nearest = known;
        }
    }
    if (nearest)
        return error_set(parser->err, ERROR_USAGE, "there is no option %s; did you mean --%s?",
                         word, nearest);
    return error_set(parser->err, ERROR_USAGE, "there is no option %s; see ranktree --help", word);
}

static bool store(const struct parser *parser, const struct option_spec *spec, const char *value)
{
    void *field = (char *)parser->options + spec->offset;
    switch (spec->kind) {
    case OPTION_FLAG:
        return *(bool *)field = true;
    case OPTION_TEXT:
        *(const char **)field = value;
        return true;
    case OPTION_WORDS:
        array_push((word_list *)field, value);
        return true;
    case OPTION_TIME:
        return read_time(value, field, parser->err);
    case OPTION_JOB:
        return set_job(parser->options, (enum job_target_kind)spec->offset, value, parser->err);
    default:
        return spec->read(parser->options, value, parser->err);
    }
}

/* Names are never abbreviated: a later option would break scripts that did so. */
static bool parse_option(struct parser *parser, const char *word)
{
    if (text_equal(word, "-h"))
        word = "--help";
    const char *start = word + strspn(word, "-");
    AUTO_FREE char *name = xstrndup(start, strcspn(start, "="));
    const struct option_spec *spec = option_named(name);
    if (!spec || start != word + 2)
        return refuse_option(parser, word, name);
    const char *value = start[strlen(name)] ? start + strlen(name) + 1 : NULL;
    if (value && !spec->value_name)
        return error_set(parser->err, ERROR_USAGE, "--%s takes no value", name);
    if (!value && spec->value_name && parser->next < parser->end &&
        !text_starts_with(*parser->next, "--"))
        value = *parser->next++;
    if (spec->value_name && (!value || !*value))
        return error_set(parser->err, ERROR_USAGE, "--%s needs a value: --%s %s", name, name,
                         spec->value_name);
    array_push(&parser->given, spec);
    return store(parser, spec, value) || error_prefix(parser->err, "--%s", name);
}

static bool take_command(struct parser *parser, const char *word)
{
    if (parser->has_command || parser->arguments.count > 0)
        return false;
    if (text_equal(word, "help") && !parser->options->help)
        return parser->options->help = true;
    const struct command *command = command_named(word);
    if (command)
        parser->options->command = (enum command_id)(command - commands);
    return parser->has_command = command != NULL;
}

static bool parse_words(struct parser *parser)
{
    for (bool options_ended = false; parser->next < parser->end;) {
        const char *word = *parser->next++;
        if (!options_ended && text_equal(word, "--")) {
            options_ended = true;
        } else if (!options_ended && word[0] == '-' && word[1]) {
            if (!parse_option(parser, word))
                return false;
        } else if (parser->options->command == COMMAND_RUN) {
            parser->options->program = parser->next - 1;
            break;
        } else if (options_ended || !take_command(parser, word)) {
            array_push(&parser->arguments, word);
        }
    }
    return true;
}

static bool refuse_word(const struct parser *parser, const char *word)
{
    for (enum command_id id = 0; !parser->has_command && id < COMMAND_COUNT; id++)
        if (commands[id].name && text_count_typos(word, commands[id].name) <= MOST_TYPOS)
            return error_set(parser->err, ERROR_USAGE,
                             "'%s' is not a command, a job or a file; did you mean ranktree %s?",
                             word, commands[id].name);
    return true;
}

/* A word that looks like a job id is one, even if a file has that name: ./1234 is the file. */
static bool sort_arguments(const struct parser *parser)
{
    struct options *options = parser->options;
    array_each (word, &parser->arguments) {
        struct stat info;
        const bool is_file = stat(*word, &info) == 0 && !S_ISDIR(info.st_mode);
        const bool is_number = (*word)[strspn(*word, "0123456789._")] == '\0';
        const bool may_be_job = options->command != COMMAND_DIFF && job_id_is_plausible(*word);
        if (may_be_job && (!is_file || (is_number && parser->arguments.count == 1))) {
            if (!set_job(options, JOB_TARGET_ID, *word, parser->err))
                return false;
        } else if (is_file || refuse_word(parser, *word)) {
            array_push(&options->files, *word);
        } else {
            return false;
        }
    }
    return options->files.count == 0 || options->job.kind == JOB_TARGET_ANY ||
           error_set(parser->err, ERROR_USAGE, "'%s' and '%s' are two targets; give only one",
                     options->job.text, options->files.items[0]);
}

static bool check_format(const struct parser *parser, const struct command *command)
{
    if (parser->options->format->write[command->needs])
        return true;
    AUTO_BUFFER forms = {0};
    for (size_t i = 0; i < format_count; i++)
        if (formats[i]->write[command->needs])
            buffer_printf(&forms, "%s%s", forms.length ? ", " : "", formats[i]->name);
    return error_set(parser->err, ERROR_USAGE, "ranktree %s has no format %s; use one of %s",
                     command->name ? command->name : "report", parser->options->format->name,
                     buffer_text(&forms));
}

static bool check_combination(const struct parser *parser)
{
    const struct options *options = parser->options;
    const struct command *command = &commands[options->command];
    const char *name = command->name ? command->name : "with no command";
    array_each (spec, &parser->given)
        if (!((*spec)->commands & 1U << options->command))
            return error_set(parser->err, ERROR_USAGE,
                             "ranktree %s does not take --%s; see ranktree --help", name,
                             (*spec)->name);
    const char *problem = NULL;
    if (options->command == COMMAND_RUN && !options->program)
        problem = "run needs a command, as in: ranktree run -- mpirun -n 4 ./app";
    else if (options->command == COMMAND_DIFF && options->files.count != 2)
        problem = "diff needs two files, as in: ranktree diff before.ranktree after.ranktree";
    else if (options->command == COMMAND_JOBS && parser->arguments.count > 0)
        problem = "jobs takes no target; for the launchers on another host use --hosts HOST";
    else if (options->kill && !options->hang_after_ms)
        problem = "--kill needs --hang-after TIME: say how long the job may look hung";
    return problem ? error_set(parser->err, ERROR_USAGE, "%s", problem)
                   : check_format(parser, command);
}

bool options_parse(struct options *options, int argc, char **argv, struct error *err)
{
    struct parser parser = {.options = options, .next = argv + 1, .end = argv + argc, .err = err};
    *options = (struct options){.format = &text_format};
    const bool parsed =
        parse_words(&parser) && (options->help || options->version ||
                                 (sort_arguments(&parser) && check_combination(&parser)));
    array_free(&parser.arguments);
    array_free(&parser.given);
    return parsed;
}

void options_free(struct options *options)
{
    array_free(&options->files);
    array_free(&options->cuts);
    array_free(&options->hidden_models);
    array_free(&options->model_files);
    rankset_free(&options->ranks);
    string_list_free(&options->hosts);
    string_list_free(&options->printed);
    source_folders_free(&options->source_path);
}

static void print_command(const struct command *command)
{
    AUTO_FREE char *usage = xasprintf("ranktree %s%s%s", command->name ? command->name : "",
                                      command->name ? " " : "", command->arguments);
    printf("  %-*s %s\n", HELP_COLUMN, usage, command->summary);
}

static void print_option(const struct option_spec *spec)
{
    AUTO_FREE char *usage =
        xasprintf("--%s %s", spec->name, spec->value_name ? spec->value_name : "");
    AUTO_ARRAY word_list names = format_names();
    AUTO_FREE char *summary =
        spec->summary ? xstrdup(spec->summary) : list_choices(names.items, names.count);
    printf("  %-*s %s\n", HELP_COLUMN - 1, usage, summary);
}

void options_print_help(enum command_id command)
{
    const bool whole = command == COMMAND_SCREEN;
    if (whole)
        puts("ranktree names the stuck ranks of an MPI job and says why.\n");
    puts("Usage:");
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        if (whole || id == command)
            print_command(&commands[id]);
    if (TARGETED & 1U << command)
        puts("\nTARGET is nothing (your only job), a batch job's id, the pid of a launcher or\n"
             "of a rank, or files: a session, a STAT .dot file, stack dumps or cores.");
    puts("\nOptions:");
    for (size_t i = 0; i < COUNT_OF(option_specs); i++)
        if (whole || option_specs[i].commands & 1U << command)
            print_option(&option_specs[i]);
    puts("\nTIME is 500ms, 3s, 5m, 1h or a number of seconds.\n"
         "Exit status: 0 done, 1 failed, 2 wrong usage, 3 some ranks not sampled, 4 a hang.\n"
         "On the screen, ? lists the keys. For more, see man ranktree.");
}
