/* Reads the recorder of the ranks that have one (see record.h). */
#pragma once

#include "collectors/recorder/record.h"
#include "session/session.h"

/* Adds a row, unless nothing was sent to the peer. */
void recorder_add_traffic(struct sample *sample, uint32_t rank, const struct record_peer *peer);
