#include "watchdog/evidence.h"

#include "base/text.h"

#include <unistd.h>

/* `wanted`, or else with -2, -3... before its suffix. */
static char *unused_path(const char *wanted)
{
    const char *suffix = strrchr(text_basename(wanted), '.');
    const int stem = (int)(suffix ? (size_t)(suffix - wanted) : strlen(wanted));
    char *path = xstrdup(wanted);
    for (unsigned copy = 2; access(path, F_OK) == 0; copy++) {
        free(path);
        path = xasprintf("%.*s-%u%s", stem, wanted, copy, wanted + stem);
    }
    return path;
}

static char *first_path(const struct evidence *evidence, const char *chosen,
                        const struct session *session)
{
    if (chosen)
        return evidence->is_name_taken ? unused_path(chosen) : xstrdup(chosen);
    AUTO_FREE char *name = session_file_default_name(session, false);
    return unused_path(name);
}

static bool write_session(const struct watchdog_settings *settings, const struct session *session,
                          const char *path)
{
    AUTO_BUFFER said = {0};
    struct error err;
    const bool is_saved = session_file_save(session, path, &settings->save, &said, &err);
    settings->say("%s", is_saved ? buffer_text(&said) : err.message);
    if (!is_saved && session_file_rescue(session, &settings->save, &err))
        settings->say(
            "it is saved in your state folder instead; the next ranktree command says where");
    return is_saved;
}

static bool is_hang(const struct session *session, const struct sample *sample)
{
    struct diagnosis diagnosis = diagnose(session, sample);
    const bool hangs = verdict_is_hang(diagnosis.verdict);
    diagnosis_free(&diagnosis);
    return hangs;
}

/* The signal that warned us may be ending the job, and then the sample shows only that. */
static bool has_every_rank(const struct sample *sample)
{
    array_each (process, &sample->processes)
        if (process->problem != PROBLEM_NONE)
            return false;
    return true;
}

bool evidence_save(struct evidence *evidence, const struct watchdog_settings *settings,
                   const struct session *session, bool is_trouble)
{
    const struct sample *judged = diagnosis_sample(session);
    if (!judged)
        return false;
    if (!evidence->path)
        evidence->path = first_path(evidence, settings->save_path, session);
    const bool hangs = is_hang(session, judged);
    const bool is_same = judged->number == evidence->judged_sample;
    if (evidence->holds_trouble && !is_same && !(hangs && (is_trouble || has_every_rank(judged)))) {
        AUTO_FREE char *beside = unused_path(evidence->path);
        return write_session(settings, session, beside);
    }
    if (!write_session(settings, session, evidence->path))
        return false;
    evidence->holds_trouble |= is_trouble || hangs;
    evidence->judged_sample = judged->number;
    return true;
}

void evidence_next_job(struct evidence *evidence)
{
    const bool is_name_taken = evidence->is_name_taken || evidence->holds_trouble;
    evidence_free(evidence);
    evidence->is_name_taken = is_name_taken;
}

void evidence_free(struct evidence *evidence)
{
    free(evidence->path);
    *evidence = (struct evidence){0};
}
