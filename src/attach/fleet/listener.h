/* The port that agents call when a route gives them no stdio. Keep it open only while some are
 * expected. */
#pragma once

#include "attach/wire/messages.h"

struct listener {
    int fd; /* -1 while it is closed */
    char agent_token[TOKEN_LENGTH + 1], front_token[TOKEN_LENGTH + 1];
    char *contact; /* the value of CONTACT_VARIABLE */
    char *script;  /* its path, if one has been written */
};

/* Opens it with new tokens, unless it is open. Its events in `epoll` carry the listener. */
bool listener_open(struct listener *listener, int epoll, struct error *err);
void listener_close(struct listener *listener, int epoll);

/* For routes that pass on no environment: the path of a script that starts `agent` with the
 * contact. It is in the home folder, for the user alone, until the listener closes. NULL on
 * failure. */
const char *listener_script(struct listener *listener, const char *agent, struct error *err);
