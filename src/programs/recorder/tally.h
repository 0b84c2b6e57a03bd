/* A rank that has ended cannot be sampled. So in MPI_Finalize, if TALLY_VARIABLE names a folder,
 * the recorder leaves its message counts there in a file named after the rank: this header, and
 * then a struct record_peer for each peer. */
#pragma once

#include "programs/recorder/record.h"

#define TALLY_VARIABLE "RANKTREE_TALLY_FOLDER"

struct tally_header {
    uint32_t version; /* RECORD_VERSION */
    uint32_t rank, world_size;
    uint32_t pid;
    uint32_t peer_count;
    char host[68];
};
