#include "collectors/network/tcp.h"

#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sys/param.h>
#include <sys/xattr.h>

/* The kernel's numbers, which no header that goes with linux/tcp.h has. */
enum { STATE_SYN_SENT = 2, STATE_TIME_WAIT = 6, STATE_LISTEN = 10, TIMER_PROBE = 4 };

/* What sock_diag and /proc both say of a socket, besides what goes straight into ours. */
struct kernel_state {
    uint64_t inode;
    unsigned state, timer, retransmits, probes;
};

static void add_socket(struct tcp_table *table, struct tcp_socket socket,
                       const struct kernel_state *kernel)
{
    if (!kernel->inode) /* no process has it */
        return;
    socket.retry = kernel->state == STATE_SYN_SENT ? RETRY_CONNECT
                   : kernel->timer == TIMER_PROBE  ? RETRY_PROBE
                                                   : RETRY_DATA;
    socket.retries = (uint8_t)(socket.retry == RETRY_PROBE ? kernel->probes : kernel->retransmits);
    if (kernel->state == STATE_LISTEN) /* that figure is then the limit of its backlog */
        socket.unacknowledged = 0;
    *map_slot(&table->index_by_inode, kernel->inode) = table->sockets.count;
    array_push(&table->sockets, socket);
}

static struct in6_addr address_from(int family, const uint32_t words[4])
{
    const uint32_t mapped[4] = {0, 0, htonl(0xffff), words[0]};
    struct in6_addr address;
    memcpy(&address, family == AF_INET ? mapped : words, sizeof address);
    return address;
}

static void add_message(struct tcp_table *table, struct nlmsghdr *header)
{
    struct inet_diag_msg *message = NLMSG_DATA(header);
    struct tcp_info info = {0};
    int left = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof *message));
    for (struct rtattr *at = (struct rtattr *)(message + 1); RTA_OK(at, left);
         at = RTA_NEXT(at, left))
        if (at->rta_type == INET_DIAG_INFO)
            memcpy(&info, RTA_DATA(at), MIN(RTA_PAYLOAD(at), sizeof info));
    const struct tcp_socket socket = {
        .address = address_from(message->idiag_family, message->id.idiag_src),
        .peer_address = address_from(message->idiag_family, message->id.idiag_dst),
        .port = ntohs(message->id.idiag_sport),
        .peer_port = ntohs(message->id.idiag_dport),
        .unacknowledged = message->idiag_wqueue,
        .unread = message->idiag_rqueue,
        .timeout_ms = info.tcpi_rto / 1000,
        .bytes_acknowledged = info.tcpi_bytes_acked,
        .bytes_received = info.tcpi_bytes_received,
    };
    add_socket(table, socket,
               &(struct kernel_state){message->idiag_inode, message->idiag_state,
                                      message->idiag_timer, info.tcpi_retransmits,
                                      info.tcpi_probes});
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
         .idiag_states = ~(1U << STATE_TIME_WAIT)},
    };
    if (send(netlink, &request, sizeof request, 0) < 0)
        return false;
    struct nlmsghdr reply[(32 << 10) / sizeof(struct nlmsghdr)];
    for (ssize_t left; (left = recv(netlink, reply, sizeof reply, MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *at = reply; NLMSG_OK(at, (size_t)left); at = NLMSG_NEXT(at, left)) {
            if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return at->nlmsg_type == NLMSG_DONE && *(const int *)NLMSG_DATA(at) == 0;
            add_message(table, at);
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

struct in6_addr address_parse(const char *digits)
{
    uint32_t words[4] = {0};
    const size_t count = MIN(strcspn(digits, ":") / 8, COUNT_OF(words));
    for (size_t i = 0; i < count; i++) {
        char word[9] = {0};
        memcpy(word, digits + 8 * i, 8);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    return address_from(count == 1 ? AF_INET : AF_INET6, words);
}

static void add_line(struct tcp_table *table, char *line)
{
    /* clang-format off */
    enum { SLOT, ADDRESS, PORT, PEER_ADDRESS, PEER_PORT, STATE, UNACKNOWLEDGED, UNREAD, TIMER,
           EXPIRY, RETRANSMITS, USER, PROBES, INODE, FIELD_COUNT };
    /* clang-format on */
    char *fields[FIELD_COUNT], *position;
    uint64_t numbers[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!(fields[i] = strtok_r(i ? NULL : line, " :", &position)))
            return;
        numbers[i] = strtoull(fields[i], NULL, i < USER ? 16 : 10);
    }
    const struct tcp_socket socket = {
        .address = address_parse(fields[ADDRESS]),
        .peer_address = address_parse(fields[PEER_ADDRESS]),
        .port = (uint16_t)numbers[PORT],
        .peer_port = (uint16_t)numbers[PEER_PORT],
        .unacknowledged = (uint32_t)numbers[UNACKNOWLEDGED],
        .unread = (uint32_t)numbers[UNREAD],
    };
    add_socket(table, socket,
               &(struct kernel_state){numbers[INODE], (unsigned)numbers[STATE],
                                      (unsigned)numbers[TIMER], (unsigned)numbers[RETRANSMITS],
                                      (unsigned)numbers[PROBES]});
}

static bool add_file(struct tcp_table *table, pid_t pid, const char *name)
{
    AUTO_FREE char *text = proc_read_all(pid, 0, name, NULL);
    if (!text)
        return false;
    char *rest = text;
    for (strsep(&rest, "\n"); rest;) /* the first line is a heading */
        add_line(table, strsep(&rest, "\n"));
    return true;
}

struct tcp_table tcp_table_read_proc(pid_t pid)
{
    struct tcp_table table = {0};
    /* A kernel without IPv6 lacks the second. */
    table.is_read =
        add_file(&table, pid, "net/tcp") && (add_file(&table, pid, "net/tcp6") || errno == ENOENT);
    return table;
}

void tcp_table_free(struct tcp_table *table)
{
    array_free(&table->sockets);
    map_free(&table->index_by_inode);
    table->is_read = false;
}

const struct tcp_socket *tcp_table_find(const struct tcp_table *table, uint64_t inode)
{
    const uint64_t *index = map_find(&table->index_by_inode, inode);
    return index ? &table->sockets.items[*index] : NULL;
}

bool socket_protocol(pid_t pid, int descriptor, char name[PROTOCOL_NAME_SIZE])
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, descriptor);
    memset(name, 0, PROTOCOL_NAME_SIZE);
    return getxattr(path, "system.sockprotoname", name, PROTOCOL_NAME_SIZE - 1) >= 0;
}

const char *address_text(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
    return IN6_IS_ADDR_V4MAPPED(address)
               ? inet_ntop(AF_INET, &address->s6_addr[12], text, INET6_ADDRSTRLEN)
               : inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}
