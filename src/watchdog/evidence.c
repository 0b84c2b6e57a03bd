/* Where `watch` and `run` save the session. A file that holds a job's trouble is never replaced by
 * one that would hide it: that one goes beside it, under a numbered name. */
#include "base/text.h"
#include "watchdog/monitor.h"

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

static char *first_path(const struct monitor *monitor)
{
    const char *chosen = monitor->settings->save_path;
    if (chosen)
        return monitor->evidence.is_name_taken ? unused_path(chosen) : xstrdup(chosen);
    AUTO_FREE char *name = session_file_default_name(monitor->session, false);
    return unused_path(name);
}

static bool write_session(const struct monitor *monitor, const char *path)
{
    const struct watchdog_settings *settings = monitor->settings;
    AUTO_BUFFER said = {0};
    struct error err;
    const bool is_saved = session_file_save(monitor->session, path, &settings->save, &said, &err);
    settings->say("%s", is_saved ? buffer_text(&said) : err.message);
    if (!is_saved && session_file_rescue(monitor->session, &settings->save, &err))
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

bool monitor_save(struct monitor *monitor, bool is_trouble)
{
    struct evidence *evidence = &monitor->evidence;
    const struct session *session = monitor->session;
    const struct sample *judged = diagnosis_sample(session);
    if (!judged)
        return false;
    if (!evidence->path)
        evidence->path = first_path(monitor);
    const bool hangs = is_hang(session, judged);
    const bool is_same = judged->number == evidence->judged_sample;
    if (evidence->holds_trouble && !is_same && !(hangs && (is_trouble || has_every_rank(judged)))) {
        AUTO_FREE char *beside = unused_path(evidence->path);
        return write_session(monitor, beside);
    }
    if (!write_session(monitor, evidence->path))
        return false;
    evidence->holds_trouble |= is_trouble || hangs;
    evidence->judged_sample = judged->number;
    return true;
}
