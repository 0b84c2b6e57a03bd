#include "collectors/life/tcp.h"

#include "base/file.h"
#include "base/text.h"
#include "collectors/life/waits.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Newer than the oldest headers that we build with. */
enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };
enum { TCP_STATE_TIME_WAIT = 6 };

static struct tcp_bytes bytes_in(const void *bytes, size_t size)
{
    struct tcp_info info = {0};
    memcpy(&info, bytes, size < sizeof info ? size : sizeof info);
    return (struct tcp_bytes){info.tcpi_bytes_acked, info.tcpi_bytes_received};
}

static void add_socket(struct tcp_table *table, struct nlmsghdr *message)
{
    struct inet_diag_msg *socket = NLMSG_DATA(message);
    int left = (int)(message->nlmsg_len - NLMSG_LENGTH(sizeof *socket));
    for (struct rtattr *at = (struct rtattr *)(socket + 1); RTA_OK(at, left);
         at = RTA_NEXT(at, left)) {
        if (at->rta_type == INET_DIAG_INFO) {
            *map_slot(&table->index_by_inode, socket->idiag_inode) = table->sockets.count;
            array_push(&table->sockets, bytes_in(RTA_DATA(at), RTA_PAYLOAD(at)));
        }
    }
}

/* See sock_diag(7). The kernel answers within each call, so none of them waits. */
static bool add_family(struct tcp_table *table, int netlink, uint8_t family)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_ext = 1 << (INET_DIAG_INFO - 1),
         .idiag_states = ~(1U << TCP_STATE_TIME_WAIT)},
    };
    if (send(netlink, &request, sizeof request, 0) < 0)
        return false;
    struct nlmsghdr reply[(32 << 10) / sizeof(struct nlmsghdr)];
    for (ssize_t left; (left = recv(netlink, reply, sizeof reply, MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *at = reply; NLMSG_OK(at, (size_t)left); at = NLMSG_NEXT(at, left)) {
            if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return at->nlmsg_type == NLMSG_DONE && *(const int *)NLMSG_DATA(at) == 0;
            add_socket(table, at);
        }
    }
    return false;
}

struct tcp_table tcp_table_read(void)
{
    struct tcp_table table = {0};
    AUTO_CLOSE int netlink = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    table.is_read = add_family(&table, netlink, AF_INET) && add_family(&table, netlink, AF_INET6);
    return table;
}

void tcp_table_free(struct tcp_table *table)
{
    array_free(&table->sockets);
    map_free(&table->index_by_inode);
}

struct summing {
    const struct process *process;
    const struct tcp_table *table; /* NULL if it does not cover the process */
    struct tcp_bytes sum;
    bool is_whole;
};

/* From a copy of the descriptor, which takes Linux 5.6. True also for other kinds of socket. */
static bool ask_socket(const struct process *process, int descriptor, struct tcp_bytes *bytes)
{
    char path[PROC_PATH_SIZE];
    char protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process->reader, descriptor);
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0)
        return false;
    if (!text_starts_with(protocol, "TCP"))
        return true;
    AUTO_CLOSE int handle = (int)syscall(PIDFD_OPEN, process->pid, 0);
    AUTO_CLOSE int copy = (int)syscall(PIDFD_GETFD, handle, descriptor, 0);
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(copy, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        return false;
    *bytes = bytes_in(&info, size);
    return true;
}

static bool add_descriptor(int descriptor, void *context)
{
    struct summing *summing = context;
    char target[64];
    descriptor_target(summing->process, descriptor, target, sizeof target);
    uint64_t inode = socket_inode(target);
    if (!inode)
        return true;
    struct tcp_bytes bytes = {0};
    const uint64_t *index =
        summing->table ? map_find(&summing->table->index_by_inode, inode) : NULL;
    if (index)
        bytes = summing->table->sockets.items[*index];
    else if (!summing->table)
        summing->is_whole &= ask_socket(summing->process, descriptor, &bytes);
    summing->sum.sent += bytes.sent;
    summing->sum.received += bytes.received;
    return true;
}

static bool shares_our_network(const struct process *process)
{
    char theirs[64];
    char ours[64];
    proc_read_link(process->reader, 0, "ns/net", theirs, sizeof theirs);
    proc_read_link(getpid(), 0, "ns/net", ours, sizeof ours);
    return text_equal(theirs, ours);
}

bool tcp_bytes_of(const struct process *process, const struct tcp_table *table,
                  struct tcp_bytes *bytes)
{
    struct summing summing = {
        .process = process,
        .table = table->is_read && shares_our_network(process) ? table : NULL,
        .is_whole = true,
    };
    bool is_listed = proc_list(process->reader, 0, "fd", add_descriptor, &summing);
    *bytes = summing.sum;
    return is_listed && summing.is_whole;
}
