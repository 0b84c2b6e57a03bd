/* Queries about ranks, each answered by an MPI reader (see exchange.h), several at a time. */
#pragma once

#include "collectors/mpi/library.h"

struct query {
    struct process *process;
    struct mpi_library library;
    struct reader_exchange *exchange; /* NULL if no reader can be asked */
    const char *failure; /* static text: why there is no answer; NULL if there is one */
    int fd;
};

typedef ARRAY(struct query *) query_list;

/* `tasks` is a set of enum reader_task. Never fails: see `failure`. */
struct query *query_create(struct process *process, const struct mpi_library *library,
                           unsigned tasks);
void query_destroy(struct query *query); /* accepts NULL */

/* Adds a lookup and returns its index in `lookups`, or READER_NONE if there is no room. */
int32_t query_ask(struct query *query, enum reader_subject subject, uint64_t handle,
                  bool is_fortran);

/* Whether `answered` has an answer, and to the same lookups as `fresh` asks for. */
bool query_answers(const struct query *answered, const struct query *fresh);

/* Returns within a few seconds, whatever the readers do. Afterwards, each query has a failure or
 * an answer whose counts and indices are in bounds; a reader that died may have left gaps. */
void queries_run(const query_list *queries);

/* These accept a NULL query and any index, and give NULL or READER_NONE if there is no answer. */
const struct reader_lookup *query_lookup(const struct query *query, int32_t index);
int64_t query_result(const struct query *query, int32_t index);
const struct reader_group *query_group(const struct query *query, int64_t index);
