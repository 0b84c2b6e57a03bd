/*
 * Hardware breakpoints that only count, through perf_event_open. The thread gets no signal and is
 * not stopped, its memory is not changed, and the kernel removes them when this process dies. Each
 * turns itself off after a few hits, since a hit costs the thread some microseconds.
 */
#pragma once

#include "cpu_calls.h"

#include <sys/types.h>

enum {
    BREAKPOINTS_PER_THREAD = 4,
    BREAKPOINT_BURST = 16,
};

/* A thread's state on entering a function. */
struct call_entry {
    uint64_t time_ns;
    uint64_t arguments[REGISTER_ARGUMENTS];
    uint64_t sp;
    unsigned char stack[128];
};

/* A zeroed one is not set. */
struct breakpoint {
    bool is_set;
    int fd;
    void *ring;
};

/* By the user, with RANKTREE_NO_BREAKPOINTS. */
bool breakpoints_are_declined(void);

/* 0 if a breakpoint on this process itself is really hit, else an errno value: ECANCELED if they
 * are declined. Some virtual machines accept breakpoints and never deliver them, which would read
 * as "blocked". */
int breakpoints_check(void);

/* Counts the first execution of `address`; with `record`, the first BREAKPOINT_BURST and the
 * thread's state at each. Returns 0 or an errno value. */
int breakpoint_set(struct breakpoint *breakpoint, pid_t tid, uint64_t address, bool record);
uint64_t breakpoint_hits(const struct breakpoint *breakpoint);
/* Returns how many were recorded, which may be fewer than the hits. */
size_t breakpoint_entries(const struct breakpoint *breakpoint,
                          struct call_entry entries[BREAKPOINT_BURST]);
void breakpoint_clear(struct breakpoint *breakpoint);
