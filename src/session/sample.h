/* One moment of a job: tables of rows, each sorted by rank (see session/rows.h). */
#pragma once

#include "base/array.h"
#include "session/logs.h"
#include "session/mpi_rows.h"
#include "session/network_rows.h"
#include "session/process_rows.h"
#include "session/rows.h"
#include "session/variable_rows.h"

/* What a sample was asked to hold besides stacks. The bits are saved. */
enum sample_contents {
    SAMPLE_CALLS = 1 << 0,  /* the arguments of MPI calls */
    SAMPLE_QUEUES = 1 << 1, /* pending and unexpected messages */
    SAMPLE_VARIABLES = 1 << 2,
    SAMPLE_RECORDER = 1 << 3,
    SAMPLE_SYSTEM_LINES = 1 << 4, /* files and lines in system libraries too */
    SAMPLE_LOGS = 1 << 8,
    SAMPLE_ANSWERS = 1 << 12,  /* the values that the request names */
    SAMPLE_COUNTERS = 1 << 13, /* integers and truth values, for comparing ranks */
};

struct sample {
    int64_t time_ms;      /* when it ended, since 1970; 0 if not known */
    uint32_t number;      /* from 1; it stays when older samples are thinned out */
    uint32_t thinned;     /* how many dropped samples, just before it, it stands for */
    uint32_t observed_ms; /* the shortest time that any host watched its ranks; 0 if quick */
    uint32_t contents;
    uint32_t cost_us; /* the most processor time that any agent has used since its last sample */

    ARRAY(struct process_row) processes;
    ARRAY(struct thread_row) threads;
    ARRAY(struct thread_row) children;
    ARRAY(struct activity_row) activity;
    ARRAY(struct mpi_row) mpi;
    ARRAY(struct call_row) calls;
    ARRAY(struct operation_row) operations;
    variable_table variables, answers, counters;
    ARRAY(struct traffic_row) traffic;
    ARRAY(struct history_row) history;
    ARRAY(struct collective_row) collectives;
    ARRAY(struct proof_row) proofs;
    ARRAY(struct operation_row) steps;
    ARRAY(struct endpoint_row) endpoints;
    ARRAY(struct connection_row) connections;
    ARRAY(struct rdma_port_row) rdma_ports;
    world_list worlds;
    ARRAY(struct log_row) logs; /* only the latest sample that has any keeps them */

    unsigned *sharers; /* how many sessions have these tables, or NULL: see session_branch() */
};

/* The tables of a sample or of a session, for code that treats them all alike. */
struct table_kind {
    uint32_t tag; /* saved */
    size_t offset;
    const struct schema *schema;
};

extern const struct schema sample_schema;
extern const struct table_kind sample_tables[];
extern const size_t sample_table_count;

static inline struct table *table_of(const void *owner, const struct table_kind *kind)
{
    return (struct table *)((const char *)owner + kind->offset);
}

/* NULL if the rank has no thread marked as its main one. */
const struct thread_row *sample_main_thread(const struct sample *sample, uint32_t rank);

/* Whether MPI's ranks are not the session's, as can be with --processes. */
bool sample_is_misnumbered(const struct sample *sample);

/* The bytes that its rows take. */
size_t sample_size(const struct sample *sample);

/* Call before changing the rows of a sample that another session may have too. */
void sample_unshare(struct sample *sample);

void sample_sort(struct sample *sample);
void sample_free(struct sample *sample);
