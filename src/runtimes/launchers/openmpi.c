/* Open MPI's mpirun: ORTE up to version 4, PRRTE from 5. In both, the daemons are job 0 of their
 * launcher, the application is job 1, and the worlds that it spawns follow. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"
#include "runtimes/launchers/preload.h"

#define KEY_ORTE "orte:"
#define OPENMPI_VARIABLES                                                                          \
    .rank_variables = {"OMPI_COMM_WORLD_RANK"}, .size_variable = "OMPI_COMM_WORLD_SIZE",           \
    .local_size_variable = "OMPI_COMM_WORLD_LOCAL_SIZE", .variable_prefixes = {"OMPI_", "PRTE_"}

/* The lower half of a job's id is its number under the launcher. */
enum { TREE_WIDTH = 64, JOB_NUMBER_MASK = 0xffff };

/* JOB.RANK:TAG, where a spawned rank finds its parents; NULL for any other rank. */
static const char *parent_port(const struct buffer *environment)
{
    return environment_get(environment, "OMPI_PARENT_PORT");
}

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

/* The upper half of the id is a hash of mpirun's host and pid, so mpirun's address goes in too. */
static char *orte_key(uint64_t job_id, const char *launcher_uri)
{
    const char *address = strchr(launcher_uri, ';');
    return xasprintf(KEY_ORTE "%llu%s", (unsigned long long)job_id, address ? address : "");
}

static uint64_t orte_job_id(const struct buffer *environment)
{
    return strtoull(environment_text(environment, "OMPI_MCA_ess_base_jobid"), NULL, 10);
}

static uint64_t orte_world_of_rank(const struct buffer *environment)
{
    return parent_port(environment) ? orte_job_id(environment) & JOB_NUMBER_MASK : 0;
}

static char *orte_key_of_rank(const struct rank_clues *clues)
{
    const char *uri = environment_get(clues->environment, "OMPI_MCA_orte_hnp_uri");
    const uint64_t world = orte_world_of_rank(clues->environment);
    return uri ? orte_key(orte_job_id(clues->environment) - (world ? world - 1 : 0), uri) : NULL;
}

static char *orte_key_of_daemon(const string_list *words)
{
    const char *uri = argv_after(words, "orte_hnp_uri");
    return uri ? orte_key(strtoull(uri, NULL, 10) + 1, uri) : NULL;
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
    .world_of_rank = orte_world_of_rank,
    .singleton_option = "--singleton-died-pipe",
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

/* Under a standing `prte`, nothing says which of its jobs a world descends from. The one that a
 * singleton starts has no other, and such a parent's job number is 0. */
static uint64_t prrte_world_of_rank(const struct buffer *environment)
{
    const char *namespace = environment_text(environment, "PMIX_NAMESPACE");
    const char *number = strrchr(namespace, '@'), *parent = parent_port(environment);
    if (!number || !parent ||
        (text_starts_with(namespace, "prte-") && strtoull(parent, NULL, 10) & JOB_NUMBER_MASK))
        return 0;
    return strtoull(number + 1, NULL, 10) & JOB_NUMBER_MASK;
}

static char *key_of_first_job(const char *namespace)
{
    return xasprintf(KEY_PMIX "%.*s@1", (int)strcspn(namespace, "@"), namespace);
}

static char *prrte_key_of_rank(const struct rank_clues *clues)
{
    const char *namespace = environment_text(clues->environment, "PMIX_NAMESPACE");
    if (prrte_world_of_rank(clues->environment))
        return key_of_first_job(namespace);
    return strchr(namespace, '@') ? key_of_namespace(clues) : NULL;
}

static char *prrte_key_of_daemon(const string_list *words)
{
    const char *daemons = argv_after(words, "ess_base_nspace");
    return daemons ? key_of_first_job(daemons) : NULL;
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
    .world_of_rank = prrte_world_of_rank,
    .singleton_option = "--singleton",
    .pass_preload = openmpi_pass_preload, /* for version 4 as well */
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
