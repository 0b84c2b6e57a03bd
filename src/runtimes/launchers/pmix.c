/* Any other launcher that speaks PMIx. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"

static char *key_of_rank(const struct rank_clues *clues)
{
    const char *namespace = environment_get(clues->environment, "PMIX_NAMESPACE");
    if (!namespace || text_starts_with(namespace, "slurm."))
        return NULL;
    return xasprintf(KEY_PMIX "%s", namespace);
}

const struct launcher_type pmix_launcher = {
    .name = "pmix",
    .wire_number = 6,
    .rank_variables = {"PMIX_RANK"},
    .variable_prefixes = {"PMIX_"},
    .key_of_rank = key_of_rank,
};
