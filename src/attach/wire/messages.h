/* What frames hold. Each `put` appends a payload; each `get` checks one, and fails on bad input.
 * Release what a `get` has filled whether or not it failed. */
#pragma once

#include "attach/jobs.h"
#include "attach/wire/frame.h"
#include "base/error.h"

/* The numbers of HELLO and its first two fields never change, so that any two versions can tell
 * that they differ. */
enum { PROTOCOL_VERSION = 2 };

enum message_type {
    MESSAGE_HELLO = 1, /* from the agent: struct hello */
    MESSAGE_WELCOME,   /* over TCP: the front end's token */
    MESSAGE_SELECT,    /* a job list of one, with this host's ranks */
    MESSAGE_HEARTBEAT,
    MESSAGE_CANCEL,
    MESSAGE_BYE,
    MESSAGE_BUSY,  /* from the agent, during an order: the ms since its work last moved */
    MESSAGE_ENDED, /* from the agent: its ranks have gone */

    /* Orders. */
    MESSAGE_LIST,   /* struct list_order; answered by a job list */
    MESSAGE_SAMPLE, /* struct sample_request; answered by struct host_report */
    MESSAGE_PAUSE,
    MESSAGE_RESUME,
    MESSAGE_NAME, /* a session of frames in files that the front end cannot open */
    MESSAGE_PMIX, /* to ranktree-pmix: struct pmix_order; without an agent, answered by a job list
                   */

    MESSAGE_ANSWER,
    MESSAGE_FAILURE, /* text */

    MESSAGE_SIGNAL, /* an order: struct signal_order; answered by a count of processes */
    MESSAGE_DRAFT,  /* from the agent: the part of an overdue answer that it has, in that form */
};

/* An agent that hears nothing for a lease lets go of everything and ends. */
enum { HEARTBEAT_MS = 2000, LEASE_MS = 10000, BUSY_MS = 250 };

/* An agent's own waits, as for a file server or an MPI reader, end sooner than this. */
enum { LONGEST_WAIT_MS = 5000 };

/* Tells an agent that has no stdio where to call: "AGENT_TOKEN FRONT_TOKEN HOST PORT
 * ADDRESS...". Only its owner can read a process's environment, unlike its command line. */
#define CONTACT_VARIABLE "RANKTREE_CONTACT"
enum { TOKEN_LENGTH = 32 };

/* Takes the same time wherever they differ. */
bool token_equal(const char *expected, const char *given);

struct hello {
    uint64_t protocol;
    char *version;
    char *token;
    char *host; /* by gethostname */
    char *node; /* as the launcher calls it */
};

void message_put_hello(struct buffer *out, const char *token, const char *node);
bool message_get_hello(struct decoder *in, struct hello *hello);
void hello_free(struct hello *hello);

void message_put_jobs(struct buffer *out, const struct job *jobs, size_t count);
bool message_get_jobs(struct decoder *in, struct job_list *jobs);

struct list_order {
    pid_t pid;      /* only the jobs of this process; 0 for all */
    bool locate;    /* ask their launchers where the ranks are */
    bool all_hosts; /* add every host on which they have a daemon */
    uint32_t timeout_ms;
    bool script; /* in place of the jobs, the processes of the selected batch job */
};

void message_put_list_order(struct buffer *out, const struct list_order *order);
bool message_get_list_order(struct decoder *in, struct list_order *order);

struct signal_order {
    int signal;
    pid_t pid; /* 0 for the selected ranks */
    uint64_t start_ticks;
};

void message_put_signal_order(struct buffer *out, const struct signal_order *order);
bool message_get_signal_order(struct decoder *in, struct signal_order *order);

struct host_report {
    uint32_t job_size; /* 0 if not known */
    uint32_t hidden;   /* processes that may be ranks, but do not show which */
    bool alive;        /* some rank here still runs */
    bool has_spawned;  /* a spawned rank is here, whether or not the job as selected has it */
    struct decoder session;
    /* If the job's tasks run a launcher whose ranks take their place: that one, and how many copies
     * of it there are. Else NULL. */
    const struct launcher_type *inner;
    uint32_t inner_copies;
};

void message_put_report(struct buffer *out, const struct host_report *report);
bool message_get_report(struct decoder *in, struct host_report *report);

struct pmix_order {
    pid_t launcher;
    uint32_t timeout_ms;
    char *namespace; /* empty: the launcher's first job */
    char *agent;     /* start this on each host; empty: read the process table */
    char *contact;
};

/* A whole frame, unlike the others. */
void message_put_pmix_order(struct buffer *out, pid_t launcher, uint32_t timeout_ms,
                            const char *namespace, const char *agent, const char *contact);
bool message_get_pmix_order(struct decoder *in, struct pmix_order *order);
void pmix_order_free(struct pmix_order *order);

/* Appends a whole frame. */
void message_put_failure(struct buffer *out, uint32_t id, const char *text);
/* Sets the error, and returns false. */
bool message_get_failure(struct decoder *in, struct error *err);
