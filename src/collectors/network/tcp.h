/* The TCP sockets of a network namespace at one moment, as any user may list them. */
#pragma once

#include "base/map.h"
#include "sampler/process.h"
#include "session/network_rows.h"

#include <netinet/in.h>

struct tcp_socket {
    struct in6_addr address, peer_address; /* IPv4 ones are mapped */
    uint16_t port, peer_port;              /* one that listens has no peer */
    uint8_t retry, retries;                /* as in struct connection_row */
    uint32_t unacknowledged, unread;
    /* These are 0 in a table from /proc. */
    uint32_t timeout_ms; /* until the next retransmission; it doubles with each */
    uint64_t bytes_acknowledged, bytes_received;
};

/* Zeroed, it is one that could not be read. Free it with tcp_table_free. */
struct tcp_table {
    ARRAY(struct tcp_socket) sockets;
    struct map index_by_inode;
    bool is_read;
};

/* Of our own namespace. It is not read where the kernel lacks its tcp_diag module. */
struct tcp_table tcp_table_read(void);
/* Of any process's namespace. Slower, and it lacks the counts of bytes. */
struct tcp_table tcp_table_read_proc(pid_t pid);
void tcp_table_free(struct tcp_table *table);

/* NULL if the inode is not that of a TCP socket that listens or is connected, or connecting. */
const struct tcp_socket *tcp_table_find(const struct tcp_table *table, uint64_t inode);

/* The kernel's name for what a socket speaks, such as "TCP", "UDPv6" or "UNIX". */
enum { PROTOCOL_NAME_SIZE = 32 };
bool socket_protocol(pid_t pid, int descriptor, char name[PROTOCOL_NAME_SIZE]);

/* An address in a table under /proc/net, up to its colon: hexadecimal words in the host's order. */
struct in6_addr address_parse(const char *digits);

/* An address as people write it, an IPv4 one with dots alone. */
const char *address_text(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
