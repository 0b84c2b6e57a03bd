/* Reads the recorder of the ranks that have one (see collectors/recorder/record.h). */
#pragma once

#include "sampler/process.h"
#include "session/session.h"

/* Adds traffic, history and collective rows, and completes the sample's calls and operations.
 * Call it after those have been added. It sorts the sample. */
void recorder_add_rows(struct session *session, struct sample *sample,
                       struct process *const *processes, size_t count);

/* Adds a row, unless nothing was sent to the peer. */
struct record_peer;
void recorder_add_traffic(struct sample *sample, uint32_t rank, const struct record_peer *peer);
