/* What a batch system's file provides, and what it may use. Each has a row in schedulers.c. */
#pragma once

#include "attach/job.h"

struct batch_step {
    char *number, *name;
    uint32_t tasks;
    int64_t age_seconds;
    string_list hosts;
};

struct batch_job {
    const struct scheduler_type *scheduler;
    char *id;     /* as the batch system shows it: "12_3", "7[2].server" */
    char *number; /* as the job's environment gives it: "15", "7[2]" */
    char *name, *owner;
    char *group, *allocation; /* as in struct job */
    char *state;              /* for people */
    bool running, ended;      /* neither while it waits or is suspended */
    int64_t age_seconds;
    string_list hosts;
    ARRAY(struct batch_step) steps;
};

typedef ARRAY(struct batch_job) batch_list;

struct batch_filter {
    const char *user; /* list this user's jobs, */
    const char *id;   /* or, if not NULL, the job with this id, whoever owns it */
    struct wait_limit limit;
};

/* The caller frees what these return. What a batch system does not have is left zero. */
struct scheduler_type {
    const char *name, *title;
    unsigned wire_number; /* what agents call it; 0 is none */

    /* The batch job that a process with this environment runs in, as batch_job.number; or NULL. */
    char *(*job_of_process)(const struct buffer *environment);
    /* For one that may run inside another, whose job its ranks then count as: whether ranks with
     * this key are those of its own job of that number. */
    bool (*key_has_id)(const char *key, const char *number);
    /* Whether the text has the form of an id, and so can be given to a command. */
    bool (*is_job_id)(const char *text);
    /* If an id has several spellings: the one that jobs are listed by, or NULL. The caller frees.
     */
    char *(*plain_id)(const char *text);
    enum { AFTER_DOT_NOTHING, AFTER_DOT_STEP, AFTER_DOT_SERVER } after_dot;

    const char *command; /* it is asked only if this is installed */
    /* Whether it is also set up here, judged without running anything. NULL if it always is. */
    bool (*is_configured)(void);
    /* Appends jobs. An id that it does not know is a success. */
    bool (*list_jobs)(const struct batch_filter *filter, batch_list *jobs, struct error *err);
    /* The same for one id that it no longer lists, if it can. Slow, so only to explain. */
    void (*list_past_job)(const struct batch_filter *filter, batch_list *jobs);

    /* With steps, all four. The first two return NULL if there is no such step. */
    char *(*step_of_process)(const struct buffer *environment);
    char *(*step_of_launcher)(const struct batch_job *batch, const char *host, pid_t launcher,
                              struct wait_limit limit);
    bool (*signal_step)(const char *batch_id, const char *step, int signal,
                        struct wait_limit limit);
    const struct launcher_type *step_launcher;
};

struct batch_job *batch_list_add(batch_list *jobs, const struct scheduler_type *scheduler,
                                 const char *id);
void batch_job_add_host(struct batch_job *job, const char *host);
/* Also sets `running` and `ended`. `final_states` are words, separated by blanks. */
void batch_job_set_state(struct batch_job *job, const char *state, const char *running,
                         const char *final_states);
void batch_list_free(batch_list *jobs);
#define AUTO_BATCH_LIST __attribute__((cleanup(batch_list_free))) batch_list

/* Splits at '|'; the last field takes the rest. False if there are too few. */
bool batch_split(char *line, char **fields, size_t count);

/* Seconds in [DAYS-][[HOURS:]MINUTES:]SECONDS, or -1. */
int64_t batch_parse_time(const char *text);

/* Such as 81734, 81734.0, 81734_2, 81734+1 or 81734[2].server. */
bool batch_id_is_numeric(const char *text);

/* Whether a batch job is the one that `id` names; an array's id names all its elements. Sets
 * `step` to the step that the id names, or NULL. */
bool batch_job_matches(const struct batch_job *batch, const char *id, const char **step);

/* Whether a job that was seen on a host runs in the batch job of that number. */
bool job_is_in_batch(const struct job *seen, const struct scheduler_type *scheduler,
                     const char *number);

/* Appends a job for each step that runs an application, or one for the whole if there are not
 * several. With `step`, only that one. */
void batch_job_expand(const struct batch_job *batch, const char *step, struct job_list *jobs);

/* The parsers, for tests. They change their input, and skip lines that they do not understand. */
void slurm_parse_jobs(char *text, batch_list *jobs);
void slurm_parse_steps(char *text, batch_list *jobs);
void pbs_parse_jobs(char *text, batch_list *jobs);
void lsf_parse_jobs(char *text, batch_list *jobs);
void flux_parse_jobs(char *text, batch_list *jobs);
