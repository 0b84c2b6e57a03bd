/* MVAPICH's own launcher. It sets each mpispawn's variables on the remote command line, and the
 * ranks inherit them. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"

#define KEY_RSH "mpirun_rsh:"

/* mpirun_rsh:HOST:PID */
static char *key_of_variables(const struct buffer *environment)
{
    const char *host = environment_get(environment, "MPISPAWN_MPIRUN_HOST");
    const char *pid = environment_get(environment, "MPISPAWN_MPIRUN_ID");
    return host && pid ? xasprintf(KEY_RSH "%s:%s", host, pid) : NULL;
}

static char *key_of_rank(const struct rank_clues *clues)
{
    return key_of_variables(clues->environment);
}

static char *key_of_daemon(const string_list *words)
{
    AUTO_BUFFER settings = {0};
    array_each (word, words)
        buffer_append(&settings, *word, strlen(*word) + 1);
    return key_of_variables(&settings);
}

static char *host_of_key(const char *key)
{
    return key_host_after(key, KEY_RSH);
}

static bool starts_tree(const string_list *words, size_t shells)
{
    (void)shells;
    return !argv_has(words, "USE_LINEAR_SSH=1");
}

const struct launcher_type mpirun_rsh_launcher = {
    .name = "mpirun_rsh",
    .wire_number = 9,
    .programs = {"mpirun_rsh"},
    .daemons = {"mpispawn"},
    .rank_variables = {"MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_RANK"},
    .size_variable = "MPISPAWN_GLOBAL_NPROCS",
    .local_size_variable = "MPISPAWN_LOCAL_NPROCS",
    .variable_prefixes = {"MPISPAWN_", "MV2_COMM_WORLD_", "MVP_COMM_WORLD_"},
    .key_of_rank = key_of_rank,
    .key_of_daemon = key_of_daemon,
    .host_of_key = host_of_key,
    .starts_tree = starts_tree,
};
