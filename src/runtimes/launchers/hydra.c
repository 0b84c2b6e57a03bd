/* Hydra, the mpiexec of MPICH and of Intel MPI. It gives its ranks no job id, but every proxy of a
 * job calls the same port of mpiexec. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"
#include "runtimes/launchers/preload.h"

#define KEY_HYDRA "hydra:"
#define KEY_INTEL "intel:"

static char *key_of_rank(const struct rank_clues *clues)
{
    if (!environment_get(clues->environment, "MPI_LOCALNRANKS") && !*clues->daemon_key)
        return NULL; /* PMI_RANK is also set by srun */
    /* Intel's proxies form a tree, so their ports differ; its UUID does not. */
    const char *uuid = environment_get(clues->environment, "I_MPI_HYDRA_UUID");
    return uuid ? xasprintf(KEY_INTEL "%s", uuid) : xstrdup(clues->daemon_key);
}

static char *key_of_daemon(const string_list *words)
{
    const char *contact = argv_after(words, "--control-port");
    if (contact)
        return xasprintf(KEY_HYDRA "%s", contact);
    /* Intel MPI's spelling, which is gone from the command line once the proxy runs. */
    const char *host = argv_after(words, "--upstream-host");
    const char *port = argv_after(words, "--upstream-port");
    return host && port ? xasprintf(KEY_PROVISIONAL "%s:%s", host, port) : NULL;
}

/* One proxy may start the ranks of several worlds, and tells only the ranks' libraries which. */
static uint64_t world_of_rank(const struct buffer *environment)
{
    return text_equal(environment_text(environment, "PMI_SPAWNED"), "1") ? WORLD_UNNUMBERED : 0;
}

/* hydra:HOST:PORT */
static char *host_of_key(const char *key)
{
    return key_host_after(key, KEY_HYDRA);
}

/* The UUID starts with the bytes of mpiexec's pid, the lowest first. */
static bool key_has_pid(const char *key, pid_t launcher)
{
    AUTO_FREE char *start = xasprintf(KEY_INTEL "%08x-", __builtin_bswap32((uint32_t)launcher));
    return text_starts_with(key, start);
}

/* Intel MPI tells each proxy how many hosts it answers for, its own among them. */
static bool starts_tree(const string_list *words, size_t shells)
{
    (void)shells;
    const char *hosts = argv_after(words, "--subtree-size");
    return hosts && !text_equal(hosts, "1");
}

static void pass_preload(struct preload *preload)
{
    const string_list *words = &preload->words;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i], *before = words->items[i - 1];
        const char *option = i > 1 ? words->items[i - 2] : "";
        if (text_equal(before, PRELOAD_VARIABLE) && option[0] == '-' &&
            text_ends_with(option, "env")) {
            preload_replace_word(preload, i, xasprintf("%s:%s", preload->libraries, word));
        } else if (text_equal(before, "-genvlist") || text_equal(before, "-envlist")) {
            preload_replace_word(preload, i, preload_add_to_list(word, ','));
        } else if (text_equal(word, "-genvnone")) {
            i = preload_insert_after(preload, i, "-genv");
            i = preload_insert_after(preload, i, PRELOAD_VARIABLE);
            i = preload_insert_after(preload, i, preload->value);
        }
    }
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
    .key_has_pid = key_has_pid,
    .host_of_key = host_of_key,
    .keyed_by_daemon = true,
    .world_of_rank = world_of_rank,
    .singleton_option = "-pmi_args",
    .pass_preload = pass_preload,
    .starts_tree = starts_tree,
    .forks_in_rank_order = true,
};
