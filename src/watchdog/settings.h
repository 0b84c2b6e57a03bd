/* What `watch` and `run` ask of the watchdog, and how it speaks to the user. */
#pragma once

#include "diagnose/diagnose.h"
#include "formats/session_file.h"
#include "session/request.h"

struct watchdog_settings {
    int64_t hang_after_ms; /* 0: no watchdog for `watch`, and the default for `run` */
    bool may_kill;
    int64_t grace_ms; /* from SIGTERM to SIGKILL */

    struct sample_request observation; /* of every rank, with observe_ms set */
    int64_t interval_ms;               /* between samples; 0 for the default */
    uint32_t samples;                  /* after which to stop; 0 for no limit */

    const char *save_path; /* with NULL, only trouble is saved, under a name of our choice */
    struct save_options save;

    /* One line for the user, which may hold the job's text. */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    /* Shows the user the verdict on the session's last sample. */
    void (*report)(void *context, struct session *session, const struct diagnosis *diagnosis);
    void *context;
};
