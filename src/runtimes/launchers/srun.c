/* Slurm's srun. */
#include "runtimes/launchers/launcher.h"

#include "base/text.h"
#include "runtimes/launchers/preload.h"

static char *key_of_rank(const struct rank_clues *clues)
{
    return *clues->step ? xasprintf("slurm:%s.%s", clues->batch_id, clues->step) : NULL;
}

static char *longer_list(const char *list)
{
    if (strcasecmp(list, "NONE") == 0 || strcasecmp(list, "NIL") == 0)
        return xstrdup(PRELOAD_VARIABLE);
    const bool has_all = strcasecmp(list, "ALL") == 0 || strncasecmp(list, "ALL,", 4) == 0;
    return has_all ? xstrdup(list) : preload_add_to_list(list, ',');
}

static void pass_preload(struct preload *preload)
{
    static const char joined[] = "--export=";
    bool after_srun = false;
    for (size_t i = 1; i < preload->words.count; i++) {
        const char *word = preload->words.items[i], *before = preload->words.items[i - 1];
        after_srun |= text_equal(text_basename(before), "srun");
        if (after_srun && text_equal(before, "--export")) {
            preload_replace_word(preload, i, longer_list(word));
        } else if (after_srun && text_starts_with(word, joined)) {
            AUTO_FREE char *longer = longer_list(word + strlen(joined));
            preload_replace_word(preload, i, xasprintf("%s%s", joined, longer));
        }
    }
    const char *list = getenv("SLURM_EXPORT_ENV");
    if (list) {
        AUTO_FREE char *with_ours = preload_add_libraries(preload, list);
        AUTO_FREE char *longer = longer_list(with_ours);
        array_push(&preload->settings, xasprintf("SLURM_EXPORT_ENV=%s", longer));
    }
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
    .pass_preload = pass_preload,
    .runs_steps = true,
};
