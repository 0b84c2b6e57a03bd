/* Open MPI hands other hosts only what -x or mca_base_env_list names, and refuses to be given both.
 */
#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"
#include "runtimes/launchers/preload.h"

#include <unistd.h>

#define LIST_PARAMETER "mca_base_env_list"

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
    if (known == &openmpi4_launcher || known == &openmpi5_launcher)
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
        if (value && text_equal(name, LIST_PARAMETER)) {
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

/* Its path, if it is the command's program or stands behind such prefixes as env; else NULL. */
static char *find_launcher(const string_list *words, size_t *index)
{
    for (*index = 0; *index < words->count; ++*index) {
        AUTO_FREE char *found = program_find(words->items[*index]);
        AUTO_FREE char *path = found ? realpath(found, NULL) : NULL;
        if (!is_prefix(words->items[*index]) && (*index == 0 || path))
            return path && is_open_mpi(path) ? xstrdup(path) : NULL;
    }
    return NULL;
}

static char *longer_list(const struct preload *preload, const char *list)
{
    AUTO_FREE char *longer = preload_add_to_list(list, ';');
    return preload->companion ? xasprintf("%s;%s", longer, preload->companion) : xstrdup(longer);
}

/* Each program of "mpirun A : B" has its own -x. */
static void add_exports(struct preload *preload, size_t launcher)
{
    const string_list *words = &preload->words;
    bool is_told = false;
    for (size_t i = 1; i < words->count; i++)
        is_told |= text_equal(words->items[i - 1], "-x") && preload_is_named(words->items[i]);
    const char *const names[] = {is_told ? NULL : PRELOAD_VARIABLE, preload->companion};
    for (size_t i = launcher; i < words->count; i++) {
        if (i > launcher && !text_equal(words->items[i], ":"))
            continue;
        for (size_t k = 0; k < COUNT_OF(names); k++)
            if (names[k])
                i = preload_insert_after(preload, preload_insert_after(preload, i, "-x"), names[k]);
    }
}

void openmpi_pass_preload(struct preload *preload)
{
    const string_list *words = &preload->words;
    for (size_t i = 1; i < words->count; i++)
        if (text_equal(words->items[i - 1], LIST_PARAMETER))
            preload_replace_word(preload, i, longer_list(preload, words->items[i]));
    size_t launcher;
    AUTO_FREE char *path = find_launcher(words, &launcher);
    const char *set = getenv("OMPI_MCA_" LIST_PARAMETER);
    AUTO_FREE char *list = set ? xstrdup(set) : path ? list_in_files(path) : NULL;
    if (list) {
        AUTO_FREE char *with_ours = preload_add_libraries(preload, list);
        AUTO_FREE char *longer = longer_list(preload, with_ours);
        array_push(&preload->settings, xasprintf("OMPI_MCA_" LIST_PARAMETER "=%s", longer));
    } else if (path && !argv_has(words, LIST_PARAMETER)) {
        add_exports(preload, launcher);
    }
}
