#include "watchdog/open_mpi.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_PARAMETER_FILE = 1 << 20 };

static char *resolve_program(const char *word)
{
    if (strchr(word, '/'))
        return realpath(word, NULL);
    const char *path = getenv("PATH");
    for (const char *at = path ? path : ""; *at; at += *at == ':') {
        const size_t length = strcspn(at, ":");
        AUTO_FREE char *candidate = xasprintf("%.*s/%s", (int)length, at, word);
        if (access(candidate, X_OK) == 0)
            return realpath(candidate, NULL);
        at += length;
    }
    return NULL;
}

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
static bool is_launcher(const char *path)
{
    const char *name = text_basename(path);
    if (text_equal(name, "orterun") || text_equal(name, "prte") || text_equal(name, "prterun"))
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

struct open_mpi_launcher open_mpi_launcher_find(char *const *command)
{
    const char *list = getenv("OMPI_MCA_" OPEN_MPI_LIST);
    struct open_mpi_launcher launcher = {.list = list ? xstrdup(list) : NULL};
    for (size_t i = 0; command[i]; i++)
        launcher.is_given_list |= text_equal(command[i], OPEN_MPI_LIST);
    for (size_t i = 0; command[i]; i++) {
        AUTO_FREE char *path = resolve_program(command[i]);
        struct stat file;
        const bool is_program =
            path && stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
        if (is_prefix(command[i]) || (i > 0 && !is_program))
            continue;
        launcher.found = is_program && is_launcher(path);
        launcher.word = i;
        if (launcher.found && !launcher.list)
            launcher.list = list_in_files(path);
        break;
    }
    return launcher;
}
