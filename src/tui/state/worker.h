/* A thread for work that is too long for the key loop. It runs one piece at a time, in order.
 * Views and panels use it through ui_start_task(). */
#pragma once

#include "base/error.h"

struct ui;

/* Embed it as the first member of the work's own data. */
struct work {
    /* Runs on the worker's thread. It may read the session, and must not touch the ui. */
    void (*run)(struct work *work);
    /* Runs on the key loop, takes the result and frees the work. With a NULL ui the result is
     * not wanted and the work may not have run: it only frees. */
    void (*finish)(struct work *work, struct ui *ui);
    const void *series; /* unless NULL: later work of the same series makes this needless */
    struct work *next;
};

struct worker;

/* NULL if there is no thread or descriptor to be had. The caller destroys the worker. */
struct worker *worker_create(struct error *err);

/* Waits for the running work, and discards every result. NULL is allowed. */
void worker_destroy(struct worker *worker);

void worker_submit(struct worker *worker, struct work *work);

/* Readable when some work has run. */
int worker_descriptor(const struct worker *worker);

/* Finishes the work that has run. */
void worker_collect(struct worker *worker, struct ui *ui);

/* Collects until no work is left. Returns false if the timeout, -1 for none, passes in which none
 * ends. */
bool worker_finish(struct worker *worker, struct ui *ui, int timeout_ms);

/* True until all work has been collected. */
bool worker_is_busy(const struct worker *worker);
