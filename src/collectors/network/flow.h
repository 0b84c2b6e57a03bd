/* What two readings of one TCP socket, at the start of an observation and now, say of its data. */
#pragma once

#include "collectors/network/tcp.h"

/* All of a row but its rank and its peer's address. */
struct connection_row flow_describe(const struct tcp_socket *first, const struct tcp_socket *last,
                                    uint32_t elapsed_ms);

/* Whether it has begun to lose data so lately that a longer look may show it to get through. */
bool flow_is_undecided(const struct tcp_socket *first, const struct tcp_socket *last);
