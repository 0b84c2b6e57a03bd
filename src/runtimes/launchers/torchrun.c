/* PyTorch's torchrun, and the tools that run it inside themselves. One copy of it on each host
 * starts that host's workers. It is a Python script, so only its workers give it away. */
#include "runtimes/launchers/launcher.h"

#include "base/hosts.h"
#include "base/text.h"

static char *key_of_rank(const struct rank_clues *clues)
{
    const struct buffer *environment = clues->environment;
    /* The run's id is "none" unless the user gives one, and a job on one host meets at loopback. */
    const bool is_on_one_host = text_equal(environment_text(environment, "GROUP_WORLD_SIZE"), "1");
    return xasprintf("torchrun:%s:%s:%s", environment_text(environment, "TORCHELASTIC_RUN_ID"),
                     is_on_one_host ? this_host() : environment_text(environment, "MASTER_ADDR"),
                     environment_text(environment, "MASTER_PORT"));
}

const struct launcher_type torchrun_launcher = {
    .name = "torchrun",
    .wire_number = 10,
    .marker_variable = "TORCHELASTIC_RUN_ID",
    .rank_variables = {"RANK"},
    .size_variable = "WORLD_SIZE",
    .local_size_variable = "LOCAL_WORLD_SIZE",
    .copies_variable = "GROUP_WORLD_SIZE",
    .variable_prefixes = {"TORCHELASTIC_"},
    .key_of_rank = key_of_rank,
};
