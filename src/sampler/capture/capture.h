/*
 * One round of snapshots. A sleeper is read from /proc, and a running thread from a perf sample.
 * Where that is not enough, a thread is held just long enough to copy its registers and stack, if
 * its guard allows that. All unwinding is done on the copies.
 */
#pragma once

#include "sampler/capture/guard.h"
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

/* Of a live thread, for as long as it lives. Each sample begins by lowering its `need`. */
struct stop_guard *capture_guard(struct snapshot *snapshot);
