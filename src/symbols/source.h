/* What an offset is in the source: function, file and line, with inlined calls as frames. */
#pragma once

#include "session/session.h"

struct debug_scopes;
struct object;

/*
 * The frames at `offset` as a stack of their own in `session`; for a return address, pass
 * offset - 1. Each is `address` with its function, file, line, FRAME_INLINED and FRAME_REGION.
 * `symbol` is the symbol there, or NULL; an alias of an MPI call stays the function's name. Gives 0
 * when DWARF does not cover the offset.
 */
stack_id source_stack_at(struct session *session, struct object *object, uint64_t offset,
                         const char *symbol, struct frame address);

/* Whether scope `index` is where one of those frames begins. */
bool source_scope_starts_frame(struct debug_scopes *scopes, size_t index);
/* The name of that frame's function, or NULL. The caller frees it. */
char *source_scope_function(struct debug_scopes *scopes, size_t index);
