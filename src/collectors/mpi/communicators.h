/* From the groups that readers describe to the session's communicators and to world ranks. The
 * members of a communicator are listed once, by one of its ranks, for the whole host. */
#pragma once

#include "collectors/mpi/query.h"
#include "session/session.h"

struct communicators;

/* `answered` are queries that have been run; they must outlast the result. Runs more readers for
 * the communicators whose members none of them lists. */
struct communicators *communicators_gather(const query_list *answered);
void communicators_destroy(struct communicators *communicators); /* accepts NULL */

/* A group as one rank sees it. A zeroed one is unknown. */
struct group_view {
    comm_id comm;
    bool is_inter;
    bool has_world_order;
    uint32_t world_start; /* with that, the job's number for the first member */
    const int32_t *peers; /* the world rank of each rank that a call can name, or NULL */
    uint32_t peer_count;
    uint32_t only_outsider; /* who a negative peer must be, plus one; or 0 */
};

/* Group `index` of an answer; unknown if there is no such group. */
struct group_view communicators_view(struct communicators *communicators, struct session *session,
                                     const struct query *query, int64_t index);
/* The process's MPI_COMM_WORLD, which needs no reader. `size` is 0 if it is not known. */
struct group_view communicators_world(struct session *session, const struct process *process,
                                      uint32_t size);

struct mpi_value group_view_world_rank(const struct group_view *view, int64_t rank);
