/* What the worker thread does with a job. Its calls block, and end early when `wake_fd` is
 * readable. */
#pragma once

#include "attach/fleet/fleet.h"
#include "attach/live.h"

struct connection;

typedef void connection_listener(void *context, enum live_phase phase, uint32_t answered,
                                 uint32_t asked);

/* Copies the job and borrows the options. NULL and an error when out of descriptors. */
struct connection *connection_create(const struct job *job, const struct attach_options *options,
                                     int wake_fd, connection_listener *listener, void *context,
                                     struct error *err);
void connection_destroy(struct connection *connection);

struct fleet *connection_fleet(const struct connection *connection);
bool connection_has_ended(const struct connection *connection);
bool connection_is_woken(const struct connection *connection);

/* As live_collect. NULL with ERROR_CANCELLED if woken. */
struct session *connection_sample(struct connection *connection,
                                  const struct sample_request *request, struct error *err);

/* False if it was woken first. `holds` is whether any agent holds a pause; the error is set if some
 * ranks could not be paused. */
bool connection_pause(struct connection *connection, bool pause, bool *holds, struct error *err);

/* As live_signal. */
bool connection_signal(struct connection *connection, int signal, struct error *err);

/* For when an agent has been lost, or says that its ranks have gone. Finds out whether the job has
 * ended, and returns whether it still runs with some agent connected. */
bool connection_take_news(struct connection *connection);
