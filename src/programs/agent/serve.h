#pragma once

#include "attach/wire/frame.h"

/* Answers the front end until it says goodbye, goes away or lets the lease run out. */
bool agent_serve(struct wire_stream *stream);

/* Sends the hello. */
bool agent_greet(const struct wire_stream *stream, const char *token, const char *node);

/* Calls the front end that CONTACT_VARIABLE describes, and sets the stream's descriptors once each
 * side has shown its token. */
bool agent_dial(struct wire_stream *stream, const char *contact, const char *node);
