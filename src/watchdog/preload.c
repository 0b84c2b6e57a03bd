/* srun and Hydra hand their whole environment to the ranks unless told otherwise. Open MPI hands
 * other hosts only what -x or mca_base_env_list names, and refuses to be given both. */
#include "watchdog/preload.h"

#include "base/text.h"
#include "programs/recorder/tally.h"
#include "watchdog/open_mpi.h"

#define VARIABLE "LD_PRELOAD"

struct rewriting {
    struct launch launch;
    const char *libraries;
    char *value; /* of LD_PRELOAD, for the launcher */
    struct open_mpi_launcher open_mpi;
};

/* Where the name ends in a word such as "LD_PRELOAD=a.so" or "--export=ALL,LD_PRELOAD"; or NULL. */
static const char *find_variable(const char *word)
{
    for (const char *at = word; (at = strstr(at, VARIABLE)); at++)
        if ((at == word || strchr(",;= ", at[-1])) && strchr("=,;", at[strlen(VARIABLE)]))
            return at + strlen(VARIABLE);
    return NULL;
}

static char *with_our_libraries(const struct rewriting *rewriting, const char *word)
{
    const char *end = find_variable(word);
    /* In a line of shell, the path would need quoting that depends on what surrounds it. */
    if (!end || *end != '=' || strpbrk(rewriting->libraries, "$`\"'\\;&|<>()*?"))
        return xstrdup(word);
    return xasprintf("%.*s=%s:%s", (int)(end - word), word, rewriting->libraries, end + 1);
}

/* A list of the variables to hand on, with ours among them. */
static char *with_our_variable(const struct rewriting *rewriting, const char *list, char separator)
{
    if (find_variable(list))
        return with_our_libraries(rewriting, list);
    return xasprintf("%s%c" VARIABLE, list, separator);
}

static char *open_mpi_list(const struct rewriting *rewriting, const char *list)
{
    AUTO_FREE char *longer = with_our_variable(rewriting, list, ';');
    return xasprintf("%s%s", longer, rewriting->launch.tally_folder ? ";" TALLY_VARIABLE : "");
}

static char *export_list(const struct rewriting *rewriting, const char *list)
{
    if (strcasecmp(list, "NONE") == 0 || strcasecmp(list, "NIL") == 0)
        return xstrdup(VARIABLE);
    if (strcasecmp(list, "ALL") == 0 || strncasecmp(list, "ALL,", 4) == 0)
        return with_our_libraries(rewriting, list);
    return with_our_variable(rewriting, list, ',');
}

static char *rewrite_word(const struct rewriting *rewriting, char *const *command, size_t index,
                          bool after_srun)
{
    const char *word = command[index];
    const char *before = index > 0 ? command[index - 1] : "";
    const char *option = index > 1 ? command[index - 2] : "";
    if (text_equal(before, VARIABLE) && option[0] == '-' && text_ends_with(option, "env"))
        return xasprintf("%s:%s", rewriting->libraries, word);
    if (text_equal(before, OPEN_MPI_LIST))
        return open_mpi_list(rewriting, word);
    if (text_equal(before, "-genvlist") || text_equal(before, "-envlist"))
        return with_our_variable(rewriting, word, ',');
    if (after_srun && text_equal(before, "--export"))
        return export_list(rewriting, word);
    if (after_srun && text_starts_with(word, "--export=")) {
        AUTO_FREE char *list = export_list(rewriting, word + strlen("--export="));
        return xasprintf("--export=%s", list);
    }
    return with_our_libraries(rewriting, word);
}

static bool open_mpi_is_told(char *const *command)
{
    for (size_t i = 1; command[i]; i++)
        if (text_equal(command[i - 1], "-x") && find_variable(command[i]))
            return true;
    return false;
}

static void add_word(struct rewriting *rewriting, const char *word)
{
    array_push(&rewriting->launch.words, xstrdup(word));
}

static void add_export(struct rewriting *rewriting, bool is_needed, const char *variable)
{
    if (!is_needed)
        return;
    add_word(rewriting, "-x");
    add_word(rewriting, variable);
}

static void rewrite_words(struct rewriting *rewriting, char *const *command)
{
    const struct open_mpi_launcher *open_mpi = &rewriting->open_mpi;
    const bool takes_exports = open_mpi->found && !open_mpi->list && !open_mpi->is_given_list;
    bool after_srun = false;
    for (size_t i = 0; command[i]; i++) {
        array_push(&rewriting->launch.words, rewrite_word(rewriting, command, i, after_srun));
        after_srun |= text_equal(text_basename(command[i]), "srun");
        /* Each program of "mpirun A : B" has its own -x. */
        if (takes_exports &&
            (i == open_mpi->word || (i > open_mpi->word && text_equal(command[i], ":")))) {
            add_export(rewriting, !open_mpi_is_told(command), VARIABLE);
            add_export(rewriting, rewriting->launch.tally_folder != NULL, TALLY_VARIABLE);
        } else if (text_equal(command[i], "-genvnone")) {
            add_word(rewriting, "-genv");
            add_word(rewriting, VARIABLE);
            add_word(rewriting, rewriting->value);
        }
    }
}

static void add_settings(struct rewriting *rewriting)
{
    string_list *settings = &rewriting->launch.settings;
    array_push(settings, xasprintf(VARIABLE "=%s", rewriting->value));
    if (rewriting->launch.tally_folder)
        array_push(settings, xasprintf(TALLY_VARIABLE "=%s", rewriting->launch.tally_folder));
    const char *list = rewriting->open_mpi.list;
    if (list) {
        AUTO_FREE char *longer = open_mpi_list(rewriting, list);
        array_push(settings, xasprintf("OMPI_MCA_" OPEN_MPI_LIST "=%s", longer));
    }
    list = getenv("SLURM_EXPORT_ENV");
    if (list) {
        AUTO_FREE char *longer = export_list(rewriting, list);
        array_push(settings, xasprintf("SLURM_EXPORT_ENV=%s", longer));
    }
}

struct launch launch_prepare(char *const *command, const char *libraries, const char *tally_folder)
{
    const char *own = getenv(VARIABLE);
    AUTO_FREE char *value = own && *own ? xasprintf("%s:%s", libraries, own) : xstrdup(libraries);
    struct rewriting rewriting = {
        .launch.tally_folder = tally_folder, .libraries = libraries, .value = value};
    if (*libraries) {
        rewriting.open_mpi = open_mpi_launcher_find(command);
        rewrite_words(&rewriting, command);
        add_settings(&rewriting);
        free(rewriting.open_mpi.list);
    } else {
        for (size_t i = 0; command[i]; i++)
            add_word(&rewriting, command[i]);
    }
    array_push(&rewriting.launch.words, NULL);
    rewriting.launch.words.count--;
    return rewriting.launch;
}

void launch_free(struct launch *launch)
{
    string_list_free(&launch->words);
    string_list_free(&launch->settings);
}
