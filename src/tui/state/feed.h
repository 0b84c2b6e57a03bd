/* The screen's connection to a live job: what to sample next, and taking the answers in. */
#pragma once

#include "attach/live.h"
#include "tui/state/questions.h"
#include "tui/tui.h"

struct ui;

enum feed_state { FEED_NONE, FEED_ATTACHED, FEED_DETACHED, FEED_ENDED };

/* What the sample request that is under way asks for. */
enum request_kind {
    ASK_NOTHING,
    ASK_QUICK,       /* stacks at once, until the observed sample takes their place */
    ASK_OBSERVATION, /* everything for a verdict */
    ASK_SERIES,      /* one of many samples */
    ASK_VARIABLES,   /* for the latest sample */
    ASK_VALUES,      /* the same, by name */
    ASK_COMPLETIONS,
};

/* Those of the `o` panel. */
struct sample_options {
    struct sample_request request;
    uint32_t series_length;
    int64_t interval_ms, watch_interval_ms;
};

struct feed {
    enum feed_state state;
    struct live *live;
    struct job job;
    bool has_job;
    struct live_progress progress;
    bool paused;    /* as the user asked */
    bool suspended; /* detached only for Ctrl-Z or a debugger */

    bool unsaved;         /* there are samples that no file has */
    struct error failure; /* set if it was closed because not even one sample came */

    enum request_kind asked;
    bool provisional;              /* the session's last sample is a quick one, to be replaced */
    struct rankset variable_ranks; /* whose variables are wanted or on their way */
    struct questions questions;

    struct sample_options options;

    uint32_t series_left; /* UINT32_MAX while watching */
    int64_t series_due_ms;
    int64_t verdict_due_ms; /* when watching next observes the job */
    bool samples_for_pane;  /* the one on screen keeps sampling */
};

void feed_init(struct feed *feed, const struct tui_setup *setup);

/* Ends the agents and releases a paused job. */
void feed_close(struct feed *feed);
void feed_free(struct feed *feed);

/* Closes it because a file takes the job's place. A job that has ended is forgotten. */
void feed_leave(struct feed *feed);

/* True if the job has ended, or if we are detached and cannot see from here that it runs. */
bool feed_job_may_be_gone(const struct feed *feed);

/* Starts attaching and sampling. `job` is copied, and may be NULL for the same job again. */
void feed_attach(struct ui *ui, const struct job *job);

/* Around a time in which the key loop does not run: lets go of the job, and attaches again. */
void feed_suspend(struct ui *ui);
void feed_continue(struct ui *ui);

/* -1 if there is none. */
int feed_descriptor(const struct feed *feed);

/* How long the key loop may sleep: at most `limit_ms`. */
int feed_timeout_ms(const struct feed *feed, int limit_ms);

/* Takes in a finished sample, and starts the next that is due. */
void feed_advance(struct ui *ui);

/* If there is no live job, says why `what` cannot be done and returns false. */
bool feed_require(struct ui *ui, const char *what);

/* To change for later samples. */
struct sample_options *feed_options(struct ui *ui);

void feed_resample(struct ui *ui);

/* Starts a series of samples to merge, or with `watch` one without end; or stops either. */
void feed_toggle_series(struct ui *ui, bool watch);

void feed_set_paused(struct ui *ui, bool paused);
void feed_fetch_variables(struct ui *ui, const struct rankset *ranks);
void feed_fetch_value(struct ui *ui, const char *name, const struct rankset *ranks);
void feed_fetch_completions(struct ui *ui, const char *text, uint32_t rank);
struct questions *feed_questions(struct ui *ui);

static inline bool feed_is_watching(const struct feed *feed)
{
    return feed->series_left == UINT32_MAX;
}
