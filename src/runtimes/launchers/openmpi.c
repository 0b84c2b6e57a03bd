/* Open MPI's mpirun: ORTE up to version 4, PRRTE from 5. In both, the daemons are job 0 of their
 * launcher, and the application is job 1. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"

#define KEY_ORTE "orte:"
#define OPENMPI_VARIABLES                                                                          \
    .rank_variables = {"OMPI_COMM_WORLD_RANK"}, .size_variable = "OMPI_COMM_WORLD_SIZE",           \
    .local_size_variable = "OMPI_COMM_WORLD_LOCAL_SIZE", .variable_prefixes = {"OMPI_", "PRTE_"}

enum { TREE_WIDTH = 64 };

static bool starts_tree(const string_list *words, size_t shells)
{
    (void)words;
    return shells >= TREE_WIDTH;
}

static bool is_orte_file(const char *path)
{
    return text_starts_with(text_basename(path), "libopen-rte");
}

/* Version 4.1.1 has this library. */
static bool is_mpir_file(const char *path)
{
    return text_starts_with(text_basename(path), "libopen-orted-mpir");
}

/* The job number is a 16-bit hash of mpirun's host and pid, so mpirun's address goes in too. */
static char *orte_key(const char *job_number, const char *launcher_uri)
{
    const char *address = strchr(launcher_uri, ';');
    return xasprintf(KEY_ORTE "%s%s", job_number, address ? address : "");
}

static char *orte_key_of_rank(const struct rank_clues *clues)
{
    const char *uri = environment_get(clues->environment, "OMPI_MCA_orte_hnp_uri");
    return uri ? orte_key(environment_text(clues->environment, "OMPI_MCA_ess_base_jobid"), uri)
               : NULL;
}

static char *orte_key_of_daemon(const string_list *words)
{
    const char *uri = argv_after(words, "orte_hnp_uri");
    if (!uri)
        return NULL;
    AUTO_FREE char *number = xasprintf("%llu", strtoull(uri, NULL, 10) + 1);
    return orte_key(number, uri);
}

/* orte:JOB;tcp://ADDRESS,ADDRESS:PORT */
static char *orte_host_of_key(const char *key)
{
    static const char scheme[] = "tcp://";
    const char *uri = text_starts_with(key, KEY_ORTE) ? strstr(key, scheme) : NULL;
    const char *start = uri ? uri + strlen(scheme) : "";
    const char *end = strpbrk(start, ",:");
    return end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

const struct launcher_type openmpi4_launcher = {
    .name = "openmpi4",
    .wire_number = 1,
    .programs = {"orterun"},
    .daemons = {"orted"},
    .is_runtime_file = is_orte_file,
    OPENMPI_VARIABLES,
    .key_of_rank = orte_key_of_rank,
    .key_of_daemon = orte_key_of_daemon,
    .host_of_key = orte_host_of_key,
    .table = RANK_TABLE_MPIR,
    .is_table_file = is_mpir_file,
    .pmix_danger = "Open MPI 4's mpirun crashes when a tool contacts it over PMIx",
    .starts_tree = starts_tree,
};

static bool is_prrte_file(const char *path)
{
    const char *name = text_basename(path);
    return text_starts_with(name, "libprrte") || text_equal(name, "prte") ||
           text_equal(name, "prterun");
}

static char *key_of_namespace(const struct rank_clues *clues)
{
    return xasprintf(KEY_PMIX "%s", environment_text(clues->environment, "PMIX_NAMESPACE"));
}

static char *prrte_key_of_rank(const struct rank_clues *clues)
{
    const char *namespace = environment_text(clues->environment, "PMIX_NAMESPACE");
    return strchr(namespace, '@') ? key_of_namespace(clues) : NULL;
}

static char *prrte_key_of_daemon(const string_list *words)
{
    const char *daemons = argv_after(words, "ess_base_nspace");
    return daemons ? xasprintf(KEY_PMIX "%.*s@1", (int)strcspn(daemons, "@"), daemons) : NULL;
}

/* pmix:prterun-HOST-PID@1 */
static char *prrte_host_of_key(const char *key)
{
    const char *dash =
        text_starts_with(key, KEY_PMIX) && strchr(key, '@') ? strchr(key, '-') : NULL;
    const char *end = dash ? strrchr(dash + 1, '-') : NULL;
    return end ? xstrndup(dash + 1, (size_t)(end - dash - 1)) : NULL;
}

/* A standing `prte` runs many jobs, and an mpirun's first job is the one that it is for. */
static bool prrte_is_shared(const char *key)
{
    return text_starts_with(key, KEY_PMIX "prte-") || !text_ends_with(key, "@1");
}

const struct launcher_type openmpi5_launcher = {
    .name = "openmpi5",
    .wire_number = 2,
    .programs = {"prterun", "prte"},
    .daemons = {"prted"},
    .is_runtime_file = is_prrte_file,
    OPENMPI_VARIABLES,
    .key_of_rank = prrte_key_of_rank,
    .key_of_daemon = prrte_key_of_daemon,
    .host_of_key = prrte_host_of_key,
    .table = RANK_TABLE_PMIX,
    .starts_tree = starts_tree,
    .is_shared = prrte_is_shared,
};

/* Another launcher that sets Open MPI's variables. Beyond those, it is the one of pmix.c. */
const struct launcher_type openmpi_derived_launcher = {
    .name = "pmix",
    .wire_number = 6,
    OPENMPI_VARIABLES,
    .key_of_rank = key_of_namespace,
};
