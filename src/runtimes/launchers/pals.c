/* PALS, the mpiexec of HPE Cray systems under PBS. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"

static char *key_of_rank(const struct rank_clues *clues)
{
    /* On a Cray, Flux sets these too. So does srun, with its step as the application's id. */
    if (environment_get(clues->environment, "FLUX_TASK_RANK"))
        return NULL;
    const char *id = environment_get(clues->environment, "PALS_APID");
    AUTO_FREE char *step = xasprintf("%s.%s", clues->batch_id, clues->step);
    return id && !text_equal(id, step) ? xasprintf("pals:%s", id) : NULL;
}

const struct launcher_type pals_launcher = {
    .name = "pals",
    .wire_number = 5,
    .clients = {"mpiexec", "aprun"},
    .rank_variables = {"PALS_RANKID"},
    .size_variable = "PMI_SIZE", /* not set with every PMI */
    .local_size_variable = "PALS_LOCAL_SIZE",
    .variable_prefixes = {"PALS_"},
    .key_of_rank = key_of_rank,
};
