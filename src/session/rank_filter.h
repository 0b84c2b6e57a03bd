/* The ranks that a user chooses by number and by host. The caller frees the sets. */
#pragma once

#include "session/session.h"

/* The session's ranks that are among `ranks` and on one of `hosts`; NULL allows any. */
struct rankset session_filter_ranks(const struct session *session, const struct rankset *ranks,
                                    const string_list *hosts);

/* The same from "0-3,7" and "node[01-04]". Fails with ERROR_USAGE, and then leaves `chosen`. */
bool session_filter_ranks_by_text(const struct session *session, const char *ranks,
                                  const char *hosts, struct rankset *chosen, struct error *err);
