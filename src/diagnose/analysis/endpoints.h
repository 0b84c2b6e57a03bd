/* Finds the ranks at the far end of a TCP connection, by its address and port. */
#pragma once

#include "base/map.h"
#include "session/session.h"

struct endpoints {
    const struct session *session;
    const struct sample *sample;
    ARRAY(id_array) nets;      /* the endpoint rows of each network namespace, by index */
    struct map net_by_address; /* keyed by a hash */
};

/* It points into the session. Free it with endpoints_free(). */
struct endpoints endpoints_index(const struct session *session, const struct sample *sample);
void endpoints_free(struct endpoints *endpoints);

/* Replaces `ranks` with those of one other host that may hold the far end: none if the connection
 * leads anywhere else. False if no sampled rank has the address. */
bool endpoints_find(const struct endpoints *endpoints, const struct connection_row *row,
                    id_array *ranks);
