/* The bytes that have passed through TCP sockets, which /proc/PID/io leaves out for send and recv.
 */
#pragma once

#include "sampler/process/state.h"

struct tcp_bytes {
    uint64_t sent; /* and acknowledged */
    uint64_t received;
};

/* The counters of every TCP socket of this host at one moment. */
struct tcp_table {
    ARRAY(struct tcp_bytes) sockets;
    struct map index_by_inode;
    bool is_read; /* false where the kernel lacks its tcp_diag module */
};

struct tcp_table tcp_table_read(void);
void tcp_table_free(struct tcp_table *table);

/* Sums up the sockets that the process has open. False if one of them could not be read. */
bool tcp_bytes_of(const struct process *process, const struct tcp_table *table,
                  struct tcp_bytes *bytes);
