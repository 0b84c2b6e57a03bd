#include "collectors/network/flow.h"

#include <sys/param.h>

/* The kernel counts retries until one is answered, and doubles its wait each time. On a local
 * network the third comes after 1.5 s, and the fifth after 6.5 s. */
enum { RETRIES_TO_SHOW_LOSS = 3, RETRIES_BEYOND_DOUBT = 5 };

static bool is_stuck(const struct tcp_socket *first, const struct tcp_socket *last)
{
    return first->unacknowledged && last->unacknowledged >= first->unacknowledged &&
           last->bytes_acknowledged == first->bytes_acknowledged && last->retries >= first->retries;
}

/* Connecting starts from a wait of a second, so two retries take as long as three of data. */
static bool shows_loss(const struct tcp_socket *socket)
{
    return socket->retries + (socket->retry == RETRY_CONNECT) >= RETRIES_TO_SHOW_LOSS;
}

/* The waits that are over add up to the present one, less the first. */
static uint32_t time_spent_retrying_ms(const struct tcp_socket *socket)
{
    return socket->retry == RETRY_PROBE
               ? 0
               : socket->timeout_ms - (socket->timeout_ms >> MIN(socket->retries, 31));
}

static bool stays_unread(const struct tcp_socket *first, const struct tcp_socket *last)
{
    return first->unread && last->unread >= first->unread &&
           last->bytes_received - first->bytes_received <= last->unread - first->unread;
}

struct connection_row flow_describe(const struct tcp_socket *first, const struct tcp_socket *last,
                                    uint32_t elapsed_ms)
{
    struct connection_row row = {
        .port = last->port,
        .peer_port = last->peer_port,
        .retry = last->retry,
        .retries = last->retries,
        .unacknowledged = last->unacknowledged,
        .unread = stays_unread(first, last) ? last->unread : 0,
    };
    if (is_stuck(first, last) && shows_loss(last)) {
        row.flow = FLOW_UNANSWERED;
        row.unanswered_ms = MAX(elapsed_ms, time_spent_retrying_ms(last));
    } else if (last->unacknowledged) {
        row.flow = last->retry == RETRY_PROBE ? FLOW_WINDOW_CLOSED : FLOW_UNDER_WAY;
    }
    return row;
}

bool flow_is_undecided(const struct tcp_socket *first, const struct tcp_socket *last)
{
    /* A sound host may leave a probe unanswered, as it limits the rate of such answers. */
    const unsigned least = last->retry == RETRY_PROBE ? 2 : last->retry == RETRY_DATA ? 1 : 0;
    return is_stuck(first, last) && last->retries >= least && last->retries < RETRIES_BEYOND_DOUBT;
}
