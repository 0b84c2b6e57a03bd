/*
 * Whether messages pass between ranks, as seen on their paths: the memory that the ranks of this
 * host share, and each rank's TCP sockets. A library that only waits changes neither.
 */
#pragma once

#include "sampler/process.h"

enum traffic_finding { TRAFFIC_UNKNOWN, TRAFFIC_NONE, TRAFFIC_SEEN };

struct traffic;

/* Takes the first reading. `processes` must outlive the result. Never fails. */
struct traffic *traffic_begin(struct process *const *processes, size_t count);
void traffic_destroy(struct traffic *traffic); /* accepts NULL */

/* Reads shared memory again and again, until it changes or `until_ms` has come.
 * A loop of identical calls keeps coming back to the same few states. */
void traffic_watch(struct traffic *traffic, int64_t until_ms);
/* Takes the last reading. */
void traffic_end(struct traffic *traffic);

/* Between the first and the last. Shared memory does not tell which rank wrote to it. */
enum traffic_finding traffic_in_memory(const struct traffic *traffic);
/* Unknown also for a rank that has mapped a device, which may be a network card. */
enum traffic_finding traffic_on_network(const struct traffic *traffic, size_t index);
