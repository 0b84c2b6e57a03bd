/* The loop behind `watch` and `run`: samples a live job and acts for the watchdog. */
#pragma once

#include "attach/live.h"
#include "formats/session_file.h"
#include "session/request.h"
#include "watchdog/pace.h"
#include "watchdog/watchdog.h"

#include <signal.h>

/* What `watch` and `run` ask of the watchdog, and how it speaks to the user. */
struct watchdog_settings {
    int64_t hang_after_ms; /* 0: no watchdog */
    bool may_kill;
    int64_t grace_ms; /* from SIGTERM to SIGKILL */

    struct sample_request observation; /* of every rank, with observe_ms set */
    int64_t interval_ms;               /* between samples; 0 for the default, and a pace */
    uint32_t samples;                  /* after which to stop; 0 for no limit */

    const char *save_path; /* with NULL, only trouble is saved, under a name of our choice */
    struct save_options save;

    /* One line for the user, which may hold the job's text. */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    /* Shows the user the verdict on the session's last sample. */
    void (*report)(void *context, struct session *session, const struct diagnosis *diagnosis);
    void *context;
};

/* What has been saved. A zeroed one has saved nothing. */
struct evidence {
    char *path;             /* of this job's file, once it has one */
    bool is_name_taken;     /* --save holds the trouble of an earlier job */
    bool holds_trouble;     /* and the job has made no progress since */
    uint32_t judged_sample; /* the number of the sample that gives the file's verdict */
};

enum monitor_end {
    MONITOR_STOPPED, /* it was asked to, or has taken --samples */
    MONITOR_JOB_ENDED,
    MONITOR_LOST_JOB, /* see `error`; a new connection may do better */
    MONITOR_KILL,     /* the watchdog's decision: call monitor_end_job */
};

struct monitor {
    /* Set by the caller. */
    const struct watchdog_settings *settings;
    struct live *live;        /* borrowed; NULL between jobs */
    struct session *session;  /* borrowed; the samples are added to it */
    struct watchdog watchdog; /* off if hang_after_ms is 0 */
    int64_t interval_ms;
    int events; /* when it is readable, `on_events` is called */
    void (*on_events)(struct monitor *monitor);
    void (*on_sample)(struct monitor *monitor);  /* may be NULL */
    void (*on_warning)(struct monitor *monitor); /* its sample is saved; may be NULL */
    pid_t launcher;  /* on this host, or 0: while it is stopped, the job counts as suspended */
    bool reconnects; /* give up a connection that does not reach every rank */
    void *context;

    /* Set by `on_events`. */
    bool stop;
    bool warning;   /* the scheduler's: save a last sample */
    bool suspended; /* we were stopped, so the job may have been */

    uint32_t taken;
    struct evidence evidence;
    struct rankset suspects; /* of a hang that --kill is to prove */
    struct buffer doubt;     /* the last reason to start the hang's clock again */
    struct error error;
    int64_t recorder_due_ms;
    struct pace pace;
    int64_t paced_ms; /* when that allows the next sample; 0 with an interval of the user's */
};

/* For `launcher`. */
pid_t monitor_local_launcher(const struct job *job);

/* Samples the job until there is a reason not to. */
enum monitor_end monitor_run(struct monitor *monitor);

/* Handles events until that time, or until there is something to do. */
void monitor_wait(struct monitor *monitor, int64_t until_ms);

/* One more sample with the recorder's counts and, for --save, a verdict's evidence. */
void monitor_take_last(struct monitor *monitor);

/* Saves the session now, and says so or why not. A hang counts as trouble by itself. */
bool monitor_save(struct monitor *monitor, bool is_trouble);

/* Frees what the monitor has gathered, and nothing that the caller set. */
void monitor_free(struct monitor *monitor);

/* SIGTERM, and SIGKILL after --grace. False, with a message, if the job was not seen to end. */
bool monitor_end_job(struct monitor *monitor);

/* What schedulers send before a job's time is up. */
static inline bool signal_is_warning(int number)
{
    return number == SIGUSR1 || number == SIGUSR2 || number == SIGXCPU || number == SIGURG;
}
