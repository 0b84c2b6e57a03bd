/* Core files, read through the same unwinder as live processes. */
#pragma once

#include "base/error.h"
#include "session/request.h"
#include "session/session.h"

struct collector;

/* Whether a file that starts with these bytes is an ELF core; 18 bytes are enough to tell. */
bool cores_recognise(const void *head, size_t size);

struct core_input {
    const char *name; /* for messages */
    int fd;           /* a regular file or a memfd; stays the caller's */
};

/*
 * A session with one sample, as an agent would send it: its frames still need naming. Each rank
 * comes from the environment in its core; one without takes an unused number, with a note. If none
 * has a rank, or two claim the same, all are numbered in the order given and
 * `*ranks_from_environment` is false. A crashed rank's process row holds its signal. Returns NULL
 * and sets `err` when a file is not a usable core. The request must not ask for an observation.
 */
struct session *cores_read(const struct core_input *inputs, size_t count,
                           const struct sample_request *request,
                           const struct collector *const *collectors, bool *ranks_from_environment,
                           struct error *err);
