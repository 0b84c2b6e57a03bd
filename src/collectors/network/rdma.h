/* Network cards that bypass the kernel, and what sysfs says of their ports. What cannot be read is
 * left out. */
#pragma once

#include "session/session.h"

/* What a process may use that has this file open: a bit of enum unseen_transport, or 0. */
uint8_t rdma_transport_of(const char *path);

struct rdma_ports {
    const char *classes; /* "/sys/class" */
    string_list devices;
    ARRAY(struct rdma_port) ports;
};

/* Takes the first reading of the ports behind a device file, unless it has been taken. */
void rdma_ports_watch(struct rdma_ports *ports, const char *path, uint32_t rank);

/* Takes the second reading, adds the rows, and frees what `ports` holds. */
void rdma_ports_finish(struct rdma_ports *ports, struct session *session, struct sample *sample);
