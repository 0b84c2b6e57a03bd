#include "cli/options.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/option_table.h"

#include <sys/stat.h>

enum { LONGEST_NAME = 32, MOST_TYPOS = 2, HELP_COLUMN = 27 };

struct parser {
    struct options *options;
    char **next, **end;
    bool has_command;
    word_list arguments;
    ARRAY(const struct option_spec *) given;
    struct error *err;
};

/* The edit distance, with long words cut short. */
static size_t count_typos(const char *typed, const char *name)
{
    size_t row[LONGEST_NAME + 1];
    const size_t length = strnlen(name, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = diagonal + (typed[i] != name[j - 1]);
            best = row[j] + 1 < best ? row[j] + 1 : best;
            diagonal = row[j];
            row[j] = row[j - 1] + 1 < best ? row[j - 1] + 1 : best;
        }
    }
    return row[length];
}

static bool refuse_option(const struct parser *parser, const char *word, const char *name)
{
    const char *nearest = NULL;
    size_t fewest = MOST_TYPOS + 1;
    for (size_t i = 0; strlen(name) > MOST_TYPOS && i < option_spec_count; i++) {
        const char *known = option_specs[i].name;
        const size_t typos = text_starts_with(known, name) ? 1 : count_typos(name, known);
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
        return option_read_time(value, field, parser->err);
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
    const struct option_spec *spec = option_named(name, strlen(name));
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
        if (commands[id].name && count_typos(word, commands[id].name) <= MOST_TYPOS)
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
            if (!options_set_job(options, JOB_TARGET_ID, *word, parser->err))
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
        if (!option_applies(*spec, options->command))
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
    AUTO_FREE char *summary = spec->summary ? xstrdup(spec->summary) : option_format_names();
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
    if (commands[command].arguments[0] == '[')
        puts("\nTARGET is nothing (your only job), a batch job's id, the pid of a launcher or\n"
             "of a rank, or files: a session, a STAT .dot file, stack dumps or cores.");
    puts("\nOptions:");
    for (size_t i = 0; i < option_spec_count; i++)
        if (whole || option_applies(&option_specs[i], command))
            print_option(&option_specs[i]);
    puts("\nTIME is 500ms, 3s, 5m, 1h or a number of seconds.\n"
         "Exit status: 0 done, 1 failed, 2 wrong usage, 3 some ranks not sampled, 4 a hang.\n"
         "On the screen, ? lists the keys. For more, see man ranktree.");
}
