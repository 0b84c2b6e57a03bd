/* Puts questions about ranks to ghosts (see ghost/exchange.h), several at a time. */
#pragma once

#include "base/array.h"
#include "collectors/mpi/library.h"

struct inquiry {
    struct process *process;
    struct ghost_exchange *exchange; /* NULL if no ghost can be asked */
    const char *failure;             /* static text: why there is no answer; NULL if there is one */
    int fd;
};

typedef ARRAY(struct inquiry *) inquiry_list;

/* `tasks` is a set of enum ghost_task. Never fails: see `failure`. */
struct inquiry *inquiry_create(struct process *process, const struct mpi_library *library,
                               unsigned tasks);
void inquiry_destroy(struct inquiry *inquiry); /* accepts NULL */

/* Adds a question and returns its index in `lookups`, or GHOST_NONE if there is no room. */
int32_t inquiry_ask(struct inquiry *inquiry, enum ghost_subject subject, uint64_t handle,
                    bool is_fortran);

/* Whether `answered` has an answer, and to the same lookups as `fresh` asks for. */
bool inquiry_answers(const struct inquiry *answered, const struct inquiry *fresh);

/* Returns within a few seconds, whatever the ghosts do. Afterwards, each inquiry has a failure or
 * an answer whose counts and indices are in bounds; a ghost that died may have left gaps. */
void inquiries_run(const inquiry_list *inquiries);

/* NULL unless that lookup was made and the inquiry has an answer. */
const struct ghost_lookup *inquiry_lookup(const struct inquiry *inquiry, int32_t index);
const struct ghost_group *inquiry_group(const struct inquiry *inquiry, int64_t index);
