/* Where a process's bytes went: to which file, and how many through TCP sockets. */
#pragma once

#include "collectors/network/tcp.h"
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
file_list files_list(struct process *process);
void files_free(file_list *files);
/* Names in `row` the file that its bytes read or written went to, if that can be told. */
void files_describe(struct session *session, struct process *process, const file_list *before,
                    struct activity_row *row);

/* /proc/PID/io leaves these out for send and recv. */
struct tcp_bytes {
    uint64_t sent; /* and acknowledged */
    uint64_t received;
};

/* Sums up the sockets that the process has open. False if one of them could not be read. */
bool tcp_bytes_of(struct process *process, const struct tcp_table *table, struct tcp_bytes *sum);
