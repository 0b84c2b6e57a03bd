#include "collectors/network/rdma.h"

#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"

#include <glob.h>

enum { ANSWER_MS = 500, MOST_BYTES = 4096 };

#define VERBS_FILE "/dev/infiniband/uverbs"
#define OMNI_PATH_FILE "/dev/hfi1"

/* Those that mean a damaged or lost packet, and not just congestion. A driver has some of them. */
static const char *const error_counters[] = {
    "counters/link_downed",
    "counters/link_error_recovery",
    "counters/symbol_error",
    "counters/port_rcv_errors",
    "counters/port_rcv_remote_physical_errors",
    "counters/port_xmit_discards",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
    "hw_counters/local_ack_timeout_err",
    "hw_counters/packet_seq_err",
};
enum { LINK_DOWNED = 0 };

struct rdma_port {
    uint32_t rank;
    const char *device;
    char *folder;
    uint64_t errors[COUNT_OF(error_counters)]; /* at the first reading */
};

uint8_t rdma_transport_of(const char *path)
{
    return text_starts_with(path, VERBS_FILE)       ? UNSEEN_VERBS
           : text_starts_with(path, OMNI_PATH_FILE) ? UNSEEN_OMNI_PATH
           : text_starts_with(path, "/dev/cxi")     ? UNSEEN_SLINGSHOT
                                                    : 0;
}

/* NULL if it cannot be read. The caller frees it. */
static char *read_value(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_BUFFER text = {0};
    return file_read(path, MOST_BYTES, &text, NULL) && text.length ? xstrdup(text_trim(text.data))
                                                                   : NULL;
}

/* UINT64_MAX if it cannot be read, from which no counter grows. */
static uint64_t read_counter(const char *folder, const char *name)
{
    AUTO_FREE char *text = read_value(folder, name);
    uint64_t number;
    return text && text_to_number(text, UINT64_MAX, &number) ? number : UINT64_MAX;
}

/* These files are answered by the card's firmware, which may be what is broken. */
static bool port_answers(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/state", folder);
    return path_answers(path, ANSWER_MS);
}

/* Its name under /sys/class/infiniband, or NULL. The caller frees it. */
static char *device_behind(const char *classes, const char *path)
{
    if (text_starts_with(path, OMNI_PATH_FILE))
        return xstrdup(text_basename(path));
    AUTO_FREE char *folder = xasprintf("%s/infiniband_verbs/%s", classes, text_basename(path));
    return read_value(folder, "ibdev");
}

static void watch_device(struct rdma_ports *ports, const char *device, uint32_t rank)
{
    AUTO_FREE char *pattern = xasprintf("%s/infiniband/%s/ports/*", ports->classes, device);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && port_answers(found.gl_pathv[i]); i++) {
        struct rdma_port port = {rank, device, xstrdup(found.gl_pathv[i]), {0}};
        for (size_t c = 0; c < COUNT_OF(error_counters); c++)
            port.errors[c] = read_counter(port.folder, error_counters[c]);
        array_push(&ports->ports, port);
    }
    globfree(&found);
}

void rdma_ports_watch(struct rdma_ports *ports, const char *path, uint32_t rank)
{
    AUTO_FREE char *device = device_behind(ports->classes, path);
    if (!device)
        return;
    array_each (known, &ports->devices)
        if (text_equal(*known, device))
            return;
    watch_device(ports, *array_push(&ports->devices, xstrdup(device)), rank);
}

static void add_row(const struct rdma_port *port, struct session *session, struct sample *sample)
{
    AUTO_FREE char *state = port_answers(port->folder) ? read_value(port->folder, "state") : NULL;
    const char *name = state ? strchr(state, ' ') : NULL; /* it reads "4: ACTIVE" */
    if (!name++)
        return;
    struct rdma_port_row row = {
        .rank = port->rank,
        .device = session_add_string(session, port->device),
        .number = (uint32_t)strtoul(text_basename(port->folder), NULL, 10),
        .state = session_add_string(session, name),
        .is_up = text_starts_with(name, "ACTIVE"),
    };
    for (size_t c = 0; c < COUNT_OF(error_counters); c++) {
        const uint64_t now = read_counter(port->folder, error_counters[c]);
        if (now == UINT64_MAX)
            continue;
        if (c == LINK_DOWNED)
            row.times_downed = now;
        if (now > port->errors[c] && now - port->errors[c] > row.growth) {
            row.growth = now - port->errors[c];
            row.counter = session_add_string(session, text_basename(error_counters[c]));
        }
    }
    array_push(&sample->rdma_ports, row);
}

void rdma_ports_finish(struct rdma_ports *ports, struct session *session, struct sample *sample)
{
    array_each (port, &ports->ports) {
        add_row(port, session, sample);
        free(port->folder);
    }
    array_free(&ports->ports);
    string_list_free(&ports->devices);
}
