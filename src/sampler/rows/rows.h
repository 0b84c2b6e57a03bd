/* From snapshots to the rows of a session. */
#pragma once

#include "sampler/collector.h"

struct host_cache;

struct active_collector {
    const struct collector *hooks;
    struct collection collection;
};

/* A session with one sample, while it is being made. */
struct reply {
    struct collection common;
    ARRAY(struct active_collector) collectors; /* those that the request calls for */
};

/* Each of them that has this hook. */
#define reply_each(active, reply, hook)                                                            \
    array_each (active, &(reply)->collectors)                                                      \
        if (active->hooks->hook)

/* Call before the first snapshots. The request and the processes are borrowed. */
struct reply reply_create(struct host_cache *host, const struct sample_request *request,
                          struct process *const *processes, size_t count);
/* Call after the first snapshots. */
void reply_begin(struct reply *reply);
/* Adds the rank, process and thread rows of processes[index]. Returns the process row. */
struct process_row *reply_add_process(struct reply *reply, size_t index, const char *host);
/* Finishes the collectors and frees the reply. The caller frees the session. */
struct session *reply_finish(struct reply *reply);

/* A thread's stack, with an interpreter's frames; 0 if it has none. */
stack_id rows_add_stack(struct session *session, const struct snapshot *snapshot);
/* A stack of this frame alone, which the front end names as it does any other. */
stack_id rows_add_frame(struct session *session, const struct native_frame *frame);

/* What stands for the stack of a thread that has none, when its rank has no problem to say why. */
const char *obstacle_marker(enum thread_obstacle obstacle);
/* Sets the problem and its text if the main thread has no stack. */
void problem_describe(struct session *session, struct process *process, struct process_row *row);

/* What the kernel's rules on tracing see; apart from /proc so that each cause can be tested. */
struct denial_facts {
    uid_t our_uid;
    uid_t their_uids[3]; /* real, effective and saved */
    bool is_hidden;      /* /proc does not show the process */
    bool takes_signals;  /* from us */
    bool groups_differ;
    bool is_dumpable;
    bool has_capabilities;
    int yama_scope; /* -1 without Yama */
};

enum rank_problem denial_explain(const struct denial_facts *facts, struct buffer *out);
