/* Hydra, the mpiexec of MPICH and of Intel MPI. It gives its ranks no job id, but every proxy of a
 * job calls the same port of mpiexec. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"

#define KEY_HYDRA "hydra:"

enum { INTEL_TREE_WIDTH = 16 };

static char *key_of_rank(const struct rank_clues *clues)
{
    if (!environment_get(clues->environment, "MPI_LOCALNRANKS") && !*clues->daemon_key)
        return NULL; /* PMI_RANK is also set by srun */
    /* Intel's proxies form a tree, so their ports differ; its UUID does not. */
    const char *uuid = environment_get(clues->environment, "I_MPI_HYDRA_UUID");
    return uuid ? xasprintf("intel:%s", uuid) : xstrdup(clues->daemon_key);
}

static char *key_of_daemon(const string_list *words)
{
    const char *contact = argv_after(words, "--control-port");
    const char *group = argv_after(words, "--pgid");
    if (contact && group && !text_equal(group, "0")) /* started by MPI_Comm_spawn */
        return xasprintf(KEY_HYDRA "%s/%s", contact, group);
    if (contact)
        return xasprintf(KEY_HYDRA "%s", contact);
    /* Intel MPI's spelling. */
    const char *host = argv_after(words, "--upstream-host");
    const char *port = argv_after(words, "--upstream-port");
    return host && port ? xasprintf(KEY_HYDRA "%s:%s", host, port) : NULL;
}

/* hydra:HOST:PORT */
static char *host_of_key(const char *key)
{
    const char *start = text_starts_with(key, KEY_HYDRA) ? key + strlen(KEY_HYDRA) : "";
    const char *end = strrchr(start, ':');
    return end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

static bool starts_tree(size_t shells)
{
    return shells == INTEL_TREE_WIDTH;
}

const struct launcher_type hydra_launcher = {
    .name = "hydra",
    .wire_number = 3,
    .programs = {"mpiexec.hydra"},
    .daemons = {"hydra_pmi_proxy", "pmi_proxy", "hydra_bstrap_proxy"},
    .rank_variables = {"PMI_RANK", "PMI_ID"},
    .size_variable = "PMI_SIZE",
    .local_size_variable = "MPI_LOCALNRANKS",
    .variable_prefixes = {"PMI_", "MPI_LOCAL"},
    .key_of_rank = key_of_rank,
    .key_of_daemon = key_of_daemon,
    .host_of_key = host_of_key,
    .keyed_by_daemon = true,
    .starts_tree = starts_tree,
    .forks_in_rank_order = true,
};
