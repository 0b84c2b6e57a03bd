/* Tells a signal that was sent to us alone from one that was sent to our whole process group or
 * batch job. The command has the second kind already, and a launcher takes a repeated SIGINT or
 * SIGTERM as an order to skip its clean-up. The witness is an idle child that blocks every signal,
 * so that those which reach it stay pending. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0 if there is none: it then sees nothing */
    int lifeline;
    uint64_t seen; /* by its predecessors, and not yet asked about */
};

/* Call it with all signals blocked. */
struct witness witness_start(void);

/* Whether it has had this signal since the last time that this said so. */
bool witness_take(struct witness *witness, int signal);

void witness_end(struct witness *witness);
