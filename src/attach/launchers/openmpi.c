#include "attach/launchers/launchers.h"
#include "attach/scan/proc.h"
#include "base/text.h"

#include <glob.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_orte(const char *path)
{
    return text_starts_with(text_basename(path), "libopen-rte");
}

static bool is_prrte(const char *path)
{
    const char *name = text_basename(path);
    return text_starts_with(name, "libprrte") || text_equal(name, "prte") ||
           text_equal(name, "prterun");
}

enum launcher openmpi_generation(pid_t pid)
{
    uint64_t start;
    AUTO_FREE char *orte = proc_find_mapping(pid, is_orte, &start);
    if (orte)
        return LAUNCHER_OPENMPI4;
    AUTO_FREE char *prrte = proc_find_mapping(pid, is_prrte, &start);
    return prrte ? LAUNCHER_OPENMPI5 : LAUNCHER_NONE;
}

static bool is_private(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH);
}

/* Left to itself, libpmix searches all of /tmp, and would trust another user's file. */
char *openmpi5_session_folder(pid_t launcher)
{
    static const char *const settings[] = {"PRTE_MCA_prte_tmpdir_base", "OMPI_MCA_orte_tmpdir_base",
                                           "TMPDIR", "TEMP", "TMP"};
    static const char *const places[] = {"ompi.*", "prte*", "ompi.*/*", "prte*/*"};
    AUTO_BUFFER environment = {0};
    proc_load(launcher, "environ", &environment);
    const char *base = NULL;
    for (size_t i = 0; i < COUNT_OF(settings) && !base; i++)
        base = environment_get(&environment, settings[i]);
    char *folder = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(places) && !folder; i++) {
        AUTO_FREE char *pattern =
            xasprintf("%s/%s/pmix.*.tool.%d", base && i < COUNT_OF(places) ? base : "/tmp",
                      places[i % COUNT_OF(places)], launcher);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t n = 0; n < found.gl_pathc && !folder; n++) {
            char *path = found.gl_pathv[n];
            if (is_private(path) && is_private(dirname(path)))
                folder = xstrdup(path); /* which dirname has cut */
        }
        globfree(&found);
    }
    return folder;
}

/* Each job that mpirun has made has a folder with its number; the daemons are job 0. */
bool openmpi5_is_starting(pid_t launcher)
{
    AUTO_FREE char *folder = openmpi5_session_folder(launcher);
    AUTO_FREE char *pattern = xasprintf("%s/[1-9]*", folder ? folder : "");
    glob_t found = {0};
    const bool starting = folder && glob(pattern, 0, NULL, &found) == GLOB_NOMATCH;
    globfree(&found);
    return starting;
}

/* The job number is a 16-bit hash of mpirun's host and pid, so mpirun's address goes in too. */
char *openmpi4_key(const char *job_number, const char *launcher_uri)
{
    const char *address = strchr(launcher_uri, ';');
    return xasprintf(KEY_OPENMPI4 "%s%s", job_number, address ? address : "");
}

/* In both generations the daemons are job 0 of their launcher, and the application is job 1. */
char *openmpi_key(const string_list *words)
{
    const char *daemons = argv_after(words, "ess_base_nspace");
    if (daemons)
        return xasprintf(KEY_PMIX "%.*s@1", (int)strcspn(daemons, "@"), daemons);
    const char *uri = argv_after(words, "orte_hnp_uri");
    if (!uri)
        return NULL;
    AUTO_FREE char *number = xasprintf("%llu", strtoull(uri, NULL, 10) + 1);
    return openmpi4_key(number, uri);
}
