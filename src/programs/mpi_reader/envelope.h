/* Reads a request's envelope by its shape, and believes it only if a telltale with that envelope,
 * its *twin*, looks the same. */
#pragma once

#include "programs/mpi_reader/shape.h"

/* Notes the context of each communicator, in attempts of its own. Call it before the others. */
void envelopes_prepare(void);
/* Notes the words, in the pages that the copy has, that could be the anchor of one of the requests
 * for which `is_wanted` holds. */
void envelopes_find_anchors(const struct shape *shape, bool (*is_wanted)(uint64_t request));

enum fit { FIT_UNTESTED, FIT_NO, FIT_YES };

/* In a step, on a copy in which the request has not been cancelled. Sets `envelope` if the request
 * has this shape. If a twin fails, the step is abandoned, and another try goes on with the next. */
enum fit envelope_read(const struct shape *shape, const struct request *request,
                       struct envelope *envelope);
/* In a step: reads a blocking receive whose request is in the frames below `top`. Returns an
 * address in those, or 0 if there is none. */
uint64_t envelope_find_on_stack(const struct shape *shape, uint64_t top, struct envelope *envelope);
