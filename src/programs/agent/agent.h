/* The parts of ranktree-agent. */
#pragma once

#include "attach/wire/frame.h"
#include "base/error.h"

struct sampler;

/* Answers the front end until it says goodbye, goes away or lets the lease run out. */
bool agent_serve(struct wire_stream *stream);

/* If the user has processes here under that other group, which is a name or a number, starts the
 * agent afresh in it, with no arguments, and does not return. False if it should and cannot. */
bool agent_join_group(const char *name, struct error *err);

/* The agent's connection. A thread of its own reads it, so that a cancellation, the end of the
 * connection and the end of the lease are noticed even in the middle of a sample. */
struct inbox;

struct message {
    bool arrived;
    uint32_t type, id;
    struct buffer payload;
};

/* Borrows both. Call it from the thread that will do the work. NULL if no thread can be started. */
struct inbox *inbox_open(struct wire_stream *stream, struct sampler *sampler);
void inbox_close(struct inbox *inbox);

/* False once the connection is over. The message is zeroed if none has come in time; the caller
 * frees its payload. The front end is told that the agent is busy from one until the next call. */
bool inbox_wait(struct inbox *inbox, int timeout_ms, struct message *message);

void inbox_send(struct inbox *inbox, const struct buffer *frames);

/* Has the payload sent as a draft of the answer to the order in hand, unless that is answered by
 * `due_ms`. */
void inbox_leave_draft(struct inbox *inbox, const struct buffer *payload, int64_t due_ms);
