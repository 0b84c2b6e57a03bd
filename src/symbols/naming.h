/*
 * Turns the frames that agents send (module, offset and symbol) into those that users see: the
 * programmer's names, files, lines and inlined calls. A namer looks each offset up once, however
 * many hosts and samples have it. It is for one thread at a time, and nothing here fails: a frame
 * that cannot be looked up keeps the name of its symbol.
 */
#pragma once

#include "session/session.h"

struct namer;
struct object;

/*
 * The stack of `caller` with `frame` added, wherever that came from. Its function is the
 * programmer's name (symbols/name.h) or an alias of an MPI function; its module may be 0. This sets
 * FRAME_SYSTEM, FRAME_MPI and FRAME_MPI_CALL, and makes one frame of an MPI call's bindings and
 * aliases, so the stack may stay as deep as it was or get shallower.
 */
stack_id naming_push(struct session *session, stack_id caller, struct frame frame);

struct namer *namer_create(void);
void namer_destroy(struct namer *namer); /* accepts NULL */

/*
 * Names a session from sampler_sample or cores_read in place, or a join of such. Do it once. Lines
 * of system libraries are read only when its last sample has SAMPLE_SYSTEM_LINES.
 */
void namer_name(struct namer *namer, struct session *session);

typedef ARRAY(struct object *) object_list;

/*
 * For files that only a compute node has, or that were rebuilt or deleted while the job ran. Before
 * namer_name, call namer_unresolved on each host's reply. It gives NULL as a rule; otherwise send
 * the session that it gives (the caller frees it) to that host's agent, which calls naming_resolve
 * on it, with the files that it has open, and sends it back for namer_learn. A frame is asked of
 * one host only, until the next namer_name.
 */
struct session *namer_unresolved(struct namer *namer, const struct session *reply);
void naming_resolve(struct session *unresolved, const object_list *files);
void namer_learn(struct namer *namer, const struct session *answers);
