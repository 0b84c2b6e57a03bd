/*
 * One round of snapshots. A sleeper is read from /proc, and a running thread from a perf sample.
 * Where that is not enough, a thread is held just long enough to copy its registers and stack, if
 * its guard allows that. All unwinding is done on the copies.
 */
#pragma once

#include "sampler/collector.h"

struct pause;

struct capture_options {
    bool no_stop;
    enum register_need registers;
    bool begins_sample;  /* pointers to mappings and modules may be dropped */
    struct pause *pause; /* NULL unless the job is paused */
};

/* Leaves each thread with frames or with an obstacle. */
void capture_round(struct process *const *processes, size_t count,
                   const struct capture_options *options);

/* The rest is for collectors, on the threads of a live process. */

/* Its counters now. Sleeps that our own stops have caused are left out. */
struct proc_usage capture_read_usage(const struct snapshot *snapshot);
/* For the rest of this sample, a perf sample of the thread is no substitute for a stop. */
void capture_require_stops(const struct snapshot *snapshot);
bool capture_requires_stops(const struct snapshot *snapshot);
/* Whether it was at work so lately that it would not be stopped even in its sleep. */
bool capture_is_wary(const struct snapshot *snapshot);
