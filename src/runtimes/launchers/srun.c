/* Slurm's srun. */
#include "runtimes/launchers/launcher.h"

static char *key_of_rank(const struct rank_clues *clues)
{
    return *clues->step ? xasprintf("slurm:%s.%s", clues->batch_id, clues->step) : NULL;
}

const struct launcher_type srun_launcher = {
    .name = "srun",
    .wire_number = 4,
    .programs = {"srun"},
    .system_daemon = "slurmstepd",
    .rank_variables = {"SLURM_PROCID"},
    .size_variable = "SLURM_STEP_NUM_TASKS",
    .loose_size_variable = "SLURM_NTASKS",
    .variable_prefixes = {"SLURM", "SRUN_"},
    .key_of_rank = key_of_rank,
    .runs_steps = true,
};
