/* Where a process's bytes went: to which file, and how many through TCP sockets. */
#pragma once

#include "base/map.h"
#include "sampler/snapshot.h"
#include "session/session.h"

struct open_file {
    int descriptor;
    char *path;
    uint64_t position;
    bool readable;
    bool writable;
};

typedef ARRAY(struct open_file) file_list;

/* Ordinary files only. Touches /proc alone, never a file system that may hang. */
file_list files_list(const struct process *process);
void files_free(file_list *files);
/* Names in `row` the file that its bytes read or written went to, if that can be told. */
void files_describe(struct session *session, const struct process *process, const file_list *before,
                    struct activity_row *row);

/* /proc/PID/io leaves these out for send and recv. */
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
                  struct tcp_bytes *sum);
