/* Flux. An instance of it may itself be a job, of Slurm or of another instance. */
#include "runtimes/launchers/flux.h"

#include "base/text.h"
#include "runtimes/launchers/launcher.h"

#define KEY_FLUX "flux:"
#define HOOKED_F "\xc6\x92"
#define BASE58 "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"

enum { LONGEST_ID = 11 }; /* digits, for 64 bits */

char *flux_plain_id(const char *text)
{
    if (!text || (*text != 'f' && !text_starts_with(text, HOOKED_F)))
        return NULL;
    const char *digits = text + (*text == 'f' ? 1 : strlen(HOOKED_F));
    size_t count = strspn(digits, BASE58);
    return count > 0 && count <= LONGEST_ID && !digits[count] ? xasprintf("f%s", digits) : NULL;
}

/* flux:BATCH_JOB/OUTER_ID/.../ID/, since an id is unique only in its instance. */
static char *key_of_rank(const struct rank_clues *clues)
{
    const char *own = environment_get(clues->environment, "FLUX_JOB_ID");
    const char *nested = environment_get(clues->environment, "FLUX_JOB_ID_PATH");
    if (!own)
        return NULL;
    AUTO_FREE char *path = xstrdup(nested ? nested : own);
    struct buffer key = {0};
    buffer_printf(&key, KEY_FLUX "%s/", clues->batch_id);
    for (char *rest = path; rest;) {
        AUTO_FREE char *id = flux_plain_id(strsep(&rest, "/"));
        if (id)
            buffer_printf(&key, "%s/", id);
    }
    return buffer_take(&key);
}

bool flux_key_has_id(const char *key, const char *id)
{
    AUTO_FREE char *part = xasprintf("/%s/", id);
    return text_starts_with(key, KEY_FLUX) && strstr(key, part);
}

/* `flux run` becomes `flux-job attach [OPTION...] ID`. */
static const char *job_of_client(const string_list *words)
{
    return argv_after(words, "attach") ? words->items[words->count - 1] : NULL;
}

const struct launcher_type flux_launcher = {
    .name = "flux",
    .wire_number = 8,
    .daemons = {"flux-shell", "flux-broker", "flux"},
    .daemon_of_ranks = "flux-shell",
    .clients = {"flux-job"},
    .job_of_client = job_of_client,
    .rank_variables = {"FLUX_TASK_RANK"},
    .size_variable = "FLUX_JOB_SIZE",
    .variable_prefixes = {"FLUX_TASK_", "FLUX_JOB_"},
    .key_of_rank = key_of_rank,
    .hides_batch_job = true,
};
