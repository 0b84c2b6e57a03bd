#include "base/argv.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/message.h"
#include "cli/padb.h"

#include <ctype.h>
#include <getopt.h>

enum { CONFIG_MAX_BYTES = 1 << 20 };

/* padb's configuration keys: -O KEY=VALUE, its files and PADB_KEY. */
enum key_kind { KEY_BOOL, KEY_NUMBER, KEY_TEXT, KEY_TIME };

#define COMMAND(member) offsetof(struct padb_command, member)
#define SETTING(member) COMMAND(settings.member)

static const struct key {
    const char *name, *usual;
    enum key_kind kind;
    size_t offset;
} keys[] = {
    {"interval", "10s", KEY_TIME, COMMAND(interval_ms)},
    {"watch-clears-screen", "yes", KEY_BOOL, COMMAND(watch_clears_screen)},
    {"slurm-job-step", "", KEY_TEXT, COMMAND(slurm_job_step)},
    {"stack-shows-params", "no", KEY_BOOL, SETTING(stack_shows_params)},
    {"stack-shows-locals", "no", KEY_BOOL, SETTING(stack_shows_locals)},
    {"max-distinct-values", "3", KEY_NUMBER, SETTING(max_distinct_values)},
    {"thread-id", "0", KEY_NUMBER, SETTING(thread_id)},
    {"strip-below-main", "yes", KEY_BOOL, SETTING(strip_below_main)},
    {"strip-above-wait", "yes", KEY_BOOL, SETTING(strip_above_wait)},
    {"stack-strip-below", "main,__libc_start_main,start_thread", KEY_TEXT,
     SETTING(stack_strip_below)},
    {"stack-strip-above", "opal_condition_wait,opal_progress", KEY_TEXT,
     SETTING(stack_strip_above)},
    {"proc-format",
     "rank,hostname,pid,vmsize,vmrss,stat.state=S,load1=uptime,pcpu=%cpu,stat.processor=lcore,"
     "name=command",
     KEY_TEXT, SETTING(proc_format)},
    {"proc-sort-key", "rank", KEY_TEXT, SETTING(proc_sort_key)},
    {"reverse-sort-order", "no", KEY_BOOL, SETTING(reverse_sort_order)},
    {"proc-show-header", "yes", KEY_BOOL, SETTING(proc_show_header)},
    {"nprocs-output", "0", KEY_NUMBER, SETTING(nprocs_output)},
    {"column-seperator", "  ", KEY_TEXT, SETTING(column_seperator)},
    {"show-group-members", "no", KEY_BOOL, SETTING(show_group_members)},
    {"show-all-groups", "no", KEY_BOOL, SETTING(show_all_groups)},
};

/* These steer padb's own machinery, which ranktree does without, so any value will do. */
static const char *const needless_keys[] = {
    "rmgr",           "check-signon",     "scripts",         "mpirun",
    "launch-mode",    "tree-width",       "port-range",      "inner-callback",
    "orte-job-step",  "pbs-server",       "prun-timeout",    "prun-exittimeout",
    "lsf-job-offset", "backend-debugger", "gdb-retry-count", "edb",
    "edbopt",         "mpi-dll",          "minfo",           "verbose",
};

static bool parse_bool(const char *value, bool *result)
{
    static const char *const words[] = {"0",  "1",     "no",   "yes",      "off",
                                        "on", "false", "true", "disabled", "enabled"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *result = i % 2;
        if (strcasecmp(value, words[i]) == 0)
            return true;
    }
    return false;
}

static bool store(struct padb_command *command, const struct key *key, const char *value,
                  struct error *err)
{
    void *field = (char *)command + key->offset;
    uint64_t number = 0;
    switch (key->kind) {
    case KEY_BOOL:
        return parse_bool(value, field) ||
               error_set(err, ERROR_USAGE, "%s=%s: write yes or no", key->name, value);
    case KEY_NUMBER:
        if (!text_to_number(value, UINT32_MAX, &number))
            return error_set(err, ERROR_USAGE, "%s=%s: write a whole number", key->name, value);
        *(uint32_t *)field = (uint32_t)number;
        return true;
    case KEY_TIME:
        return duration_parse(value, field, err) || error_prefix(err, "%s", key->name);
    default:
        *(const char **)field = *array_push(&command->texts, xstrdup(value));
        return true;
    }
}

static bool set(struct padb_command *command, const char *typed, const char *value,
                struct error *err)
{
    AUTO_FREE char *name = xstrdup(typed);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_equal(name, keys[i].name))
            return store(command, &keys[i], value, err);
    for (size_t i = 0; i < COUNT_OF(needless_keys); i++)
        if (text_equal(name, needless_keys[i]))
            return true;
    return error_set(err, ERROR_USAGE,
                     "padb's option %s is not supported; -O help=1 lists those that are", typed);
}

static bool set_pair(struct padb_command *command, const char *pair, struct error *err)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        return error_set(err, ERROR_USAGE, "'%s' has no value; write KEY=VALUE", pair);
    AUTO_FREE char *name = xstrndup(pair, (size_t)(equals - pair));
    return set(command, name, equals + 1, err);
}

static bool load_file(struct padb_command *command, const char *path, struct error *err)
{
    AUTO_BUFFER text = {0};
    if (!file_read(path, CONFIG_MAX_BYTES, &text, err))
        return false;
    char *rest = text.data;
    rest += rest && text_starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t number = 1; rest; number++) {
        char *value = text_trim(strsep(&rest, "\n"));
        const char *name = text_trim(strsep(&value, "="));
        struct error problem = {.message = "write KEY = VALUE"};
        if (*name && *name != '#' && !(value && set(command, name, text_trim(value), &problem)))
            message("%s:%zu is ignored: %s", path, number, problem.message);
    }
    return true;
}

static bool load_environment(struct padb_command *command, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        AUTO_FREE char *variable = xasprintf("PADB_%s", keys[i].name);
        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
        const char *value = getenv(variable);
        if (value && !store(command, &keys[i], value, err))
            return error_prefix(err, "%s", variable);
    }
    return true;
}

/* Sets the defaults; then applies /etc/padb.conf, ~/.padbrc, --config-file, the environment and
 * the command's overrides, in that order. A key in a file that we do not have is only reported. */
static bool load_configuration(struct padb_command *command, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        store(command, &keys[i], keys[i].usual, NULL);
    AUTO_FREE char *personal = path_in_home(".padbrc");
    load_file(command, "/etc/padb.conf", NULL);
    if (personal && !command->no_rc)
        load_file(command, personal, NULL);
    if (command->config_file && !load_file(command, command->config_file, err))
        return error_prefix(err, "--config-file");
    if (!load_environment(command, err))
        return false;
    array_each (pair, &command->overrides)
        if (!set_pair(command, *pair, err))
            return false;
    return true;
}

enum action {
    SET_MODE,
    SET_FULL_STACKS, /* a mode too */
    SET_GROUPING,
    SET_FLAG,
    SET_KEY, /* `text` is KEY=VALUE, or KEY= for the flag's value */
    ADD_TARGET,
    ADD_RANKS,
    FORWARD,
    SET_CONFIG_FILE,
    IGNORE,
    REFUSE, /* `text` is the nearest thing */
};

static const char qsnet[] = "it is for QsNet; --mpi-queue shows pending messages";

static const struct flag {
    const char *name;
    char letter;
    bool has_value;
    enum action action;
    size_t number;
    const char *text;
} flags[] = {
    {"stack-trace", 'x', false, SET_MODE, PADB_STACK_TRACE, NULL},
    {"stack-trace-full", 'X', false, SET_FULL_STACKS, PADB_STACK_TRACE, NULL},
    {"core-stack", 0, false, SET_MODE, PADB_STACK_TRACE, NULL},
    {"mpi-queue", 'Q', false, SET_MODE, PADB_MPI_QUEUE, NULL},
    {"message-queue", 'q', false, SET_MODE, PADB_MPI_QUEUE, NULL},
    {"deadlock", 'j', false, SET_MODE, PADB_DEADLOCK, NULL},
    {"mpi-watch", 0, false, SET_MODE, PADB_MPI_WATCH, NULL},
    {"proc-summary", 0, false, SET_MODE, PADB_PROC_SUMMARY, NULL},
    {"list-threads", 0, false, SET_MODE, PADB_LIST_THREADS, NULL},
    {"full-report", 0, true, SET_MODE, PADB_FULL_REPORT, NULL},
    {"show-jobs", 0, false, SET_MODE, PADB_SHOW_JOBS, NULL},
    {"help", 'h', false, SET_MODE, PADB_HELP, NULL},
    {"version", 'V', false, SET_MODE, PADB_VERSION, NULL},
    {"tree", 't', false, SET_GROUPING, PADB_TREE, NULL},
    {"compress", 'c', false, SET_GROUPING, PADB_COMPRESS, NULL},
    {"compress-long", 'C', false, SET_GROUPING, PADB_COMPRESS_LONG, NULL},
    {"all", 'a', false, SET_FLAG, COMMAND(all), NULL},
    {"any", 'A', false, SET_FLAG, COMMAND(any), NULL},
    {"watch", 0, false, SET_FLAG, COMMAND(watch), NULL},
    {"verbose", 'v', false, SET_FLAG, COMMAND(verbose), NULL},
    {"norc", 0, false, SET_FLAG, COMMAND(no_rc), NULL},
    {"config-option", 'O', true, SET_KEY, 0, ""},
    {"proc-format", 0, true, SET_KEY, 0, "proc-format="},
    {"strip-below-main", 0, false, SET_KEY, 0, "strip-below-main=yes"},
    {"no-strip-below-main", 0, false, SET_KEY, 0, "strip-below-main=no"},
    {"nostrip-below-main", 0, false, SET_KEY, 0, "strip-below-main=no"},
    {"strip-above-wait", 0, false, SET_KEY, 0, "strip-above-wait=yes"},
    {"no-strip-above-wait", 0, false, SET_KEY, 0, "strip-above-wait=no"},
    {"nostrip-above-wait", 0, false, SET_KEY, 0, "strip-above-wait=no"},
    {"input-file", 'i', true, ADD_TARGET, 0, NULL},
    {"file", 0, true, ADD_TARGET, 0, NULL},
    {"core", 0, true, ADD_TARGET, 0, NULL},
    {"exe", 0, true, IGNORE, 0, NULL}, /* a core names its program */
    {"rank", 'r', true, ADD_RANKS, 0, NULL},
    {"user", 'u', true, FORWARD, 0, NULL},
    {"config-file", 0, true, SET_CONFIG_FILE, 0, NULL},
    {"proc-info", 0, false, REFUSE, 0, "use --proc-summary, or ranktree procs --format json"},
    {"kill", 0, false, REFUSE, 0,
     "use scancel, or ranktree watch --hang-after TIME --kill to end the job only if it is hung"},
    {"signal", 0, true, REFUSE, 0, "use scancel --signal, or kill on the launcher"},
    {"command", 0, false, REFUSE, 0, "use srun --overlap or pdsh on the hosts of --proc-summary"},
    {"lstopo", 0, false, REFUSE, 0, "--proc-summary shows the core of each rank"},
    {"ping", 0, false, REFUSE, 0, "--proc-summary shows which ranks answer"},
    {"list-rmgrs", 0, false, REFUSE, 0, "ranktree jobs lists the jobs of every launcher"},
    {"group-id", 0, true, REFUSE, 0, "--deadlock shows every communicator that is in use"},
    {"create-secret-file", 0, false, REFUSE, 0, "no secret file is needed; run --show-jobs"},
    {"debug", 0, true, REFUSE, 0, "--save FILE keeps all that was sampled"},
    {"debug-file", 0, true, REFUSE, 0, "--save FILE keeps all that was sampled"},
    {"local-stats", 0, false, REFUSE, 0, qsnet},
    {"statistics-total", 's', false, REFUSE, 0, qsnet},
    {"statistics", 'S', false, REFUSE, 0, qsnet},
    {"group", 'g', false, REFUSE, 0, "it is for QsNet; use --deadlock"},
    {"set-debug", 'D', false, REFUSE, 0, qsnet},
};

/* ranktree's own options that make sense beside padb's. */
static const char *const shared_options[] = {"job",     "pid",          "processes",   "hosts",
                                             "via",     "remote-shell", "agent",       "timeout",
                                             "save",    "no-source",    "no-output",   "no-values",
                                             "no-stop", "observe",      "system-lines"};

enum { FIRST_FLAG = 256, FIRST_SHARED = FIRST_FLAG + COUNT_OF(flags) };

/* Whether a word is a flag that padb has and ranktree does not. */
static bool padb_is_flag(const char *word)
{
    const bool is_long = text_starts_with(word, "--");
    const char *start = word + strspn(word, "-");
    AUTO_FREE char *name = xstrndup(start, strcspn(start, "="));
    /* "-threads" is a slip of the hand, and not -t -h -r eads. */
    if (word[0] != '-' || !*name || text_equal(word, "-h") || option_value_count(name) >= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (is_long ? text_equal(flags[i].name, name) : flags[i].letter == name[0])
            return true;
    return false;
}

bool padb_wanted(int argc, char **argv)
{
    if (argc > 0 && text_equal(text_basename(argv[0]), "padb"))
        return true;
    for (int i = 1; i < argc && !text_equal(argv[i], "--"); i++) {
        if (command_named(argv[i]))
            return false;
        if (padb_is_flag(argv[i]))
            return true;
    }
    return false;
}

static bool forward(struct padb_command *command, const char *name, const char *value)
{
    array_push(&command->forwarded,
               xasprintf("--%s%s%s", name, value ? "=" : "", value ? value : ""));
    return true;
}

static bool set_mode(struct padb_command *command, enum padb_mode mode, struct error *err)
{
    if (command->mode >= PADB_HELP)
        return true;
    if (command->mode && command->mode != mode && mode < PADB_HELP)
        return error_set(
            err, ERROR_USAGE,
            "give only one mode, or --full-report=JOB for queues, deadlock and stacks");
    command->mode = mode;
    return true;
}

static bool apply(struct padb_command *command, const struct flag *flag, const char *value,
                  struct error *err)
{
    switch (flag->action) {
    case SET_MODE:
        if (value)
            array_push(&command->targets, value);
        return set_mode(command, (enum padb_mode)flag->number, err);
    case SET_FULL_STACKS:
        argv_add(&command->overrides, "stack-shows-params=yes", "stack-shows-locals=yes", NULL);
        return set_mode(command, (enum padb_mode)flag->number, err);
    case SET_GROUPING:
        if (command->settings.grouping && command->settings.grouping != flag->number)
            return error_set(err, ERROR_USAGE,
                             "give only one of --compress, --compress-long and --tree");
        command->settings.grouping = (enum padb_grouping)flag->number;
        return true;
    case SET_FLAG:
        return *(bool *)((char *)command + flag->number) = true;
    case SET_KEY:
        if (value && !*flag->text && text_starts_with(value, "help"))
            return set_mode(command, PADB_HELP, err);
        array_push(&command->overrides, xasprintf("%s%s", flag->text, value ? value : ""));
        return true;
    case ADD_TARGET:
        return array_push(&command->targets, value) != NULL;
    case ADD_RANKS:
        return rankset_parse(&command->ranks, value, err) || error_prefix(err, "--rank");
    case FORWARD:
        return forward(command, flag->name, value);
    case SET_CONFIG_FILE:
        command->config_file = value;
        return true;
    case IGNORE:
        return true;
    default:
        return error_set(err, ERROR_USAGE, "padb's --%s is not supported; %s", flag->name,
                         flag->text);
    }
}

static void describe_options(struct option *options, struct buffer *letters)
{
    buffer_puts(letters, "-:"); /* arguments in order, whatever POSIXLY_CORRECT says */
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        *options++ = (struct option){flags[i].name, flags[i].has_value, NULL, FIRST_FLAG + (int)i};
        if (flags[i].letter)
            buffer_printf(letters, "%c%s", flags[i].letter, flags[i].has_value ? ":" : "");
    }
    for (size_t i = 0; i < COUNT_OF(shared_options); i++)
        *options++ = (struct option){shared_options[i], option_value_count(shared_options[i]), NULL,
                                     FIRST_SHARED + (int)i};
}

static bool take(struct padb_command *command, int code, const char *word, struct error *err)
{
    if (code == 1)
        return array_push(&command->targets, optarg) != NULL;
    if (code >= FIRST_SHARED)
        return forward(command, shared_options[code - FIRST_SHARED], optarg);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (code == FIRST_FLAG + (int)i || code == flags[i].letter)
            return apply(command, &flags[i], flags[i].has_value ? optarg : NULL, err);
    return error_set(err, ERROR_USAGE,
                     code == ':'
                         ? "%s needs a value; see padb --help"
                         : "%s is not a padb flag that is supported, or is short for several; "
                           "see padb --help",
                     word);
}

static bool check(const struct padb_command *command, struct error *err)
{
    const char *problem = NULL;
    if (command->mode >= PADB_HELP)
        return true;
    if (!command->mode)
        problem = "give a mode, such as --stack-trace --tree, --proc-summary, --mpi-queue or "
                  "--deadlock; see padb --help";
    else if (command->all + command->any + (command->targets.count > 0) > 1)
        problem = "give only one of --all, --any and job ids";
    else if (command->settings.grouping == PADB_TREE && command->mode != PADB_STACK_TRACE)
        problem = "--tree works only with --stack-trace; --compress merges the other modes";
    return problem ? error_set(err, ERROR_USAGE, "%s", problem)
                   : padb_check_proc_format(&command->settings, err);
}

bool padb_command_parse(struct padb_command *command, int argc, char **argv, struct error *err)
{
    *command = (struct padb_command){0};
    struct option options[COUNT_OF(flags) + COUNT_OF(shared_options) + 1] = {0};
    AUTO_BUFFER letters = {0};
    describe_options(options, &letters);
    optind = 0;
    for (;;) {
        const char *word = argv[optind ? optind : 1];
        const int code = getopt_long(argc, argv, letters.data, options, NULL);
        if (code == -1)
            break;
        if (!take(command, code, word, err))
            return false;
    }
    while (optind < argc)
        array_push(&command->targets, argv[optind++]);
    return load_configuration(command, err) && check(command, err);
}

void padb_command_free(struct padb_command *command)
{
    array_free(&command->targets);
    string_list_free(&command->forwarded);
    string_list_free(&command->overrides);
    rankset_free(&command->ranks);
    string_list_free(&command->texts);
}

void padb_print_help(void)
{
    puts("Usage: padb MODE [OPTION...] JOB...        (ranktree, in padb's words)\n"
         "       padb --show-jobs\n"
         "       padb --full-report=JOB\n\n"
         "Modes:\n"
         "  -x --stack-trace    stacks; with --core-stack --core=FILE, those of a core\n"
         "  -X                  stacks with parameters and locals\n"
         "  -Q --mpi-queue      message queues\n"
         "  -j --deadlock       who is in which collective, and the verdict\n"
         "     --mpi-watch      a character for what each rank is doing\n"
         "     --proc-summary   a row for each rank; --proc-format=KEY[=HEADING],...\n"
         "     --list-threads   each rank's thread numbers\n\n"
         "Options:\n"
         "  -a --all            every job of the user\n"
         "  -A --any            the user's only job\n"
         "  -i --input-file F   a saved session, or any other file that ranktree reads\n"
         "  -u --user NAME      for root: act as this user\n"
         "  -r --rank RANKS     only these, as 3 or [0-3,7]; may be repeated\n"
         "  -t --tree           merge stacks into a tree\n"
         "  -c --compress       merge ranks whose output is equal\n"
         "  -C --compress-long  a heading for each rank\n"
         "     --watch          repeat until the job ends\n"
         "     --[no-]strip-below-main, --[no-]strip-above-wait\n"
         "  -O KEY=VALUE        see below; --norc and --config-file=FILE choose the files\n"
         "ranktree's --job, --pid, --processes, --via, --timeout and --save work too.\n\n"
         "Keys for -O KEY=VALUE, ~/.padbrc and PADB_KEY, with their defaults:");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        printf("  %s='%s'\n", keys[i].name, keys[i].usual);
}
