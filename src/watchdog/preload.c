/* srun and Hydra hand their whole environment to the ranks unless told otherwise. Open MPI hands
 * other hosts only what -x or mca_base_env_list names, and refuses to be given both. */
#include "base/argv.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "collectors/recorder/record.h"
#include "runtimes/launchers/launcher.h"
#include "watchdog/run.h"

#include <unistd.h>

#define VARIABLE "LD_PRELOAD"
#define OPEN_MPI_LIST "mca_base_env_list"

struct open_mpi_launcher {
    bool found;
    size_t word;
    bool is_given_list; /* OPEN_MPI_LIST is on its command line */
    char *list;         /* as the environment or a parameter file sets it, or NULL; free it */
};

enum { LARGEST_PARAMETER_FILE = 1 << 20 };

static bool is_prefix(const char *word)
{
    static const char *const names[] = {"env",    "time",    "timeout", "nice",   "nohup",
                                        "stdbuf", "numactl", "taskset", "salloc", "setsid"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(text_basename(word), names[i]))
            return true;
    return false;
}

/* MPICH's and Intel's launchers have the same names, and do not know -x. */
static bool is_open_mpi(const char *path)
{
    const char *name = text_basename(path);
    const struct launcher_type *known = launcher_of_program(name);
    if (known && text_starts_with(known->name, "openmpi"))
        return true;
    if (!text_equal(name, "mpirun") && !text_equal(name, "mpiexec"))
        return false;
    AUTO_FREE char *sibling = xasprintf("%.*sompi_info", (int)(name - path), path);
    return access(sibling, X_OK) == 0;
}

static char *list_in_file(const char *path)
{
    AUTO_BUFFER text = {0};
    char *list = NULL;
    if (!path || !file_read(path, LARGEST_PARAMETER_FILE, &text, NULL))
        return NULL;
    for (char *rest = text.data; rest;) {
        char *value = strsep(&rest, "\n");
        const char *name = text_trim(strsep(&value, "="));
        if (value && text_equal(name, OPEN_MPI_LIST)) {
            free(list);
            list = xstrdup(text_trim(value));
        }
    }
    return list;
}

/* The first file that sets it wins. */
static char *list_in_files(const char *launcher)
{
    const char *chosen = getenv("OMPI_MCA_mca_base_param_files");
    AUTO_FREE char *own = path_in_home(".openmpi/mca-params.conf");
    const bool is_system = text_starts_with(launcher, "/usr/bin/");
    AUTO_FREE char *paths =
        chosen ? xstrdup(chosen)
               : xasprintf("%s,%.*s../etc/openmpi-mca-params.conf,%s", own ? own : "",
                           (int)(text_basename(launcher) - launcher), launcher,
                           is_system ? "/etc/openmpi/openmpi-mca-params.conf" : "");
    char *list = NULL;
    for (char *rest = paths; rest && !list;)
        list = list_in_file(strsep(&rest, ",:"));
    return list;
}

/* Finds it as the command's program, or behind such prefixes as env and timeout. */
static struct open_mpi_launcher open_mpi_launcher_find(char *const *command)
{
    const char *list = getenv("OMPI_MCA_" OPEN_MPI_LIST);
    struct open_mpi_launcher launcher = {.list = list ? xstrdup(list) : NULL};
    for (size_t i = 0; command[i]; i++)
        launcher.is_given_list |= text_equal(command[i], OPEN_MPI_LIST);
    for (size_t i = 0; command[i]; i++) {
        AUTO_FREE char *found = program_find(command[i]);
        AUTO_FREE char *path = found ? realpath(found, NULL) : NULL;
        if (is_prefix(command[i]) || (i > 0 && !path))
            continue;
        launcher.found = path && is_open_mpi(path);
        launcher.word = i;
        if (launcher.found && !launcher.list)
            launcher.list = list_in_files(path);
        break;
    }
    return launcher;
}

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
    return xasprintf("%s%s", longer,
                     rewriting->launch.counts_folder ? ";" FINAL_COUNTS_VARIABLE : "");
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

static void rewrite_words(struct rewriting *rewriting, char *const *command)
{
    const struct open_mpi_launcher *open_mpi = &rewriting->open_mpi;
    const bool takes_exports = open_mpi->found && !open_mpi->list && !open_mpi->is_given_list;
    string_list *words = &rewriting->launch.words;
    bool after_srun = false;
    for (size_t i = 0; command[i]; i++) {
        array_push(words, rewrite_word(rewriting, command, i, after_srun));
        after_srun |= text_equal(text_basename(command[i]), "srun");
        /* Each program of "mpirun A : B" has its own -x. */
        if (takes_exports &&
            (i == open_mpi->word || (i > open_mpi->word && text_equal(command[i], ":")))) {
            if (!open_mpi_is_told(command))
                argv_add(words, "-x", VARIABLE, NULL);
            if (rewriting->launch.counts_folder)
                argv_add(words, "-x", FINAL_COUNTS_VARIABLE, NULL);
        } else if (text_equal(command[i], "-genvnone")) {
            argv_add(words, "-genv", VARIABLE, rewriting->value, NULL);
        }
    }
}

static void add_settings(struct rewriting *rewriting)
{
    string_list *settings = &rewriting->launch.settings;
    array_push(settings, xasprintf(VARIABLE "=%s", rewriting->value));
    if (rewriting->launch.counts_folder)
        array_push(settings,
                   xasprintf(FINAL_COUNTS_VARIABLE "=%s", rewriting->launch.counts_folder));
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

struct launch launch_prepare(char *const *command, const char *libraries, const char *counts_folder)
{
    const char *own = getenv(VARIABLE);
    AUTO_FREE char *value = own && *own ? xasprintf("%s:%s", libraries, own) : xstrdup(libraries);
    struct rewriting rewriting = {
        .launch.counts_folder = counts_folder, .libraries = libraries, .value = value};
    if (*libraries) {
        rewriting.open_mpi = open_mpi_launcher_find(command);
        rewrite_words(&rewriting, command);
        add_settings(&rewriting);
        free(rewriting.open_mpi.list);
    } else {
        for (size_t i = 0; command[i]; i++)
            argv_add(&rewriting.launch.words, command[i], NULL);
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
