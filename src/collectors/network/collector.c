/* The collector of what becomes of the data that ranks send to other hosts. It reads the kernel's
 * tables, and never uses a rank's socket. See docs/internals/network.md. */
#include "sampler/collector.h"
#include "base/clock.h"
#include "base/hosts.h"
#include "base/text.h"
#include "collectors/collectors.h"
#include "collectors/network/flow.h"
#include "collectors/network/rdma.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    REREAD_MS = 250,
    /* These keep an answer small when every rank is connected to every other. */
    MOST_ROWS_PER_RANK = 256,
    MOST_PORTS_PER_RANK = 256,
    MOST_IDLE_ROWS = 8,
    MOST_ADDRESSES = 64,
};

/* A network namespace. The ranks of a host mostly share one. */
struct net {
    uint64_t id;
    pid_t member;
    struct tcp_table first, last;
    string_list addresses;
    id_array idle_peers; /* the addresses that idle rows have named */
};

struct rank_sockets {
    struct net *net; /* NULL if the rank is not live */
    ARRAY(uint64_t) inodes;
    uint8_t unseen;
    bool is_undecided;
};

struct host_network {
    ARRAY(struct net *) nets;
    struct rdma_ports rdma;
    int64_t first_ms, last_ms; /* when the tables were read */
    struct rank_sockets ranks[];
};

static const char sockets_key;

static bool is_ours(const struct net *net)
{
    return net->id == proc_namespace(getpid(), "net");
}

static struct tcp_table read_table(const struct net *net)
{
    struct tcp_table table = is_ours(net) ? tcp_table_read() : (struct tcp_table){0};
    if (table.is_read)
        return table;
    tcp_table_free(&table);
    return tcp_table_read_proc(net->member);
}

static bool has_address(const struct net *net, const char *address)
{
    array_each (own, &net->addresses)
        if (text_equal(*own, address))
            return true;
    return false;
}

/* Another namespace's interfaces cannot be listed, but its connections show their addresses. */
static void list_addresses(struct net *net)
{
    if (is_ours(net))
        net->addresses = host_addresses(false);
    const struct in6_addr *previous = &in6addr_any;
    array_each (socket, &net->first.sockets) {
        char text[INET6_ADDRSTRLEN];
        if (!socket->peer_port || IN6_ARE_ADDR_EQUAL(&socket->address, previous))
            continue;
        previous = &socket->address;
        if (net->addresses.count < MOST_ADDRESSES &&
            !has_address(net, address_text(previous, text)))
            array_push(&net->addresses, xstrdup(text));
    }
}

static struct net *net_of(struct host_network *host, pid_t pid)
{
    const uint64_t id = proc_namespace(pid, "net");
    array_each (known, &host->nets)
        if ((*known)->id == id)
            return *known;
    struct net *net = *array_push(&host->nets, xcalloc(1, sizeof *net));
    *net = (struct net){.id = id, .member = pid};
    net->first = read_table(net);
    list_addresses(net);
    return net;
}

static void read_descriptors(struct host_network *host, struct process *process,
                             struct rank_sockets *rank)
{
    const descriptor_list *descriptors;
    if (!process_descriptors(process, &descriptors) || !rank->net->first.is_read)
        rank->unseen |= UNSEEN_SOCKETS;
    array_each (open, descriptors) {
        char protocol[PROTOCOL_NAME_SIZE];
        if (tcp_table_find(&rank->net->first, open->socket)) {
            array_push(&rank->inodes, open->socket);
        } else if (open->socket) {
            if (socket_protocol(process_reader(process), open->number, protocol) &&
                text_starts_with(protocol, "UDP"))
                rank->unseen |= UNSEEN_UDP;
        } else if (rdma_transport_of(open->target)) {
            rank->unseen |= rdma_transport_of(open->target);
            rdma_ports_watch(&host->rdma, open->target, process_rank(process));
        }
    }
}

static void read_first(struct collection *collection)
{
    struct host_network *host = collection->state;
    for (size_t i = 0; i < collection->count; i++)
        if (process_thread_count(collection->processes[i]))
            host->ranks[i].net = net_of(host, process_reader(collection->processes[i]));
    host->first_ms = clock_ms();
    for (size_t i = 0; i < collection->count; i++)
        if (host->ranks[i].net)
            read_descriptors(host, collection->processes[i], &host->ranks[i]);
}

static void read_last(struct host_network *host)
{
    host->last_ms = clock_ms();
    array_each (net, &host->nets) {
        tcp_table_free(&(*net)->last);
        (*net)->last = read_table(*net);
    }
}

static bool has_undecided_socket(const struct rank_sockets *rank)
{
    array_each (inode, &rank->inodes) {
        const struct tcp_socket *last = tcp_table_find(&rank->net->last, *inode);
        if (last && flow_is_undecided(tcp_table_find(&rank->net->first, *inode), last))
            return true;
    }
    return false;
}

/* Only data that was queued at the start can stay so throughout, and mostly there is none. */
static bool had_data_queued(const struct collection *collection)
{
    const struct host_network *host = collection->state;
    for (const struct rank_sockets *rank = host->ranks; rank < host->ranks + collection->count;
         rank++)
        array_each (inode, &rank->inodes)
            if (tcp_table_find(&rank->net->first, *inode)->unacknowledged)
                return true;
    return false;
}

static void network_round(struct collection *collection, unsigned number)
{
    struct host_network *host = collection->state;
    if (number == 1)
        read_first(collection);
    if (number < OBSERVATION_ROUNDS || clock_ms() < host->last_ms + REREAD_MS ||
        !had_data_queued(collection))
        return;
    read_last(host);
    for (struct rank_sockets *rank = host->ranks; rank < host->ranks + collection->count; rank++)
        rank->is_undecided = has_undecided_socket(rank);
}

static bool is_unsettled(const struct process *process)
{
    const struct rank_sockets *rank = process_slot(process, &sockets_key);
    return rank && rank->is_undecided; /* an exec empties the slot */
}

static void network_begin(struct collection *collection)
{
    struct host_network *host = xcalloc(1, sizeof *host + collection->count * sizeof *host->ranks);
    collection->state = host;
    host->rdma.classes = "/sys/class";
    for (size_t i = 0; i < collection->count; i++)
        process_set_slot(collection->processes[i], &sockets_key, &host->ranks[i], NULL);
}

static string_id add_addresses(struct session *session, const struct net *net)
{
    AUTO_BUFFER text = {0};
    array_each (address, &net->addresses)
        buffer_printf(&text, "%s%s", text.length ? " " : "", *address);
    return session_add_string(session, buffer_text(&text));
}

/* True for the first idle connection to each of a few addresses. */
static bool is_example(struct net *net, string_id peer_address)
{
    array_each (known, &net->idle_peers)
        if (*known == peer_address)
            return false;
    array_push(&net->idle_peers, peer_address);
    return true;
}

static int compare_gravest_first(const void *a, const void *b)
{
    const struct connection_row *one = a, *other = b;
    return one->flow != other->flow ? COMPARE(other->flow, one->flow)
                                    : COMPARE(other->unread, one->unread);
}

static void add_rows(struct collection *collection, size_t index)
{
    const struct host_network *host = collection->state;
    const struct rank_sockets *rank = &host->ranks[index];
    struct net *net = rank->net;
    struct session *session = collection->session;
    struct endpoint_row endpoint = {
        .rank = process_rank(collection->processes[index]),
        .addresses = add_addresses(session, net),
        .unseen = rank->unseen | (net->last.is_read ? 0 : UNSEEN_SOCKETS),
    };
    AUTO_ARRAY id_array ports = {0};
    AUTO_ARRAY ARRAY(struct connection_row) rows = {0};
    array_each (inode, &rank->inodes) {
        const struct tcp_socket *last = tcp_table_find(&net->last, *inode);
        if (!last)
            continue;
        array_push(&ports, last->port);
        struct connection_row row = flow_describe(tcp_table_find(&net->first, *inode), last,
                                                  (uint32_t)(host->last_ms - host->first_ms));
        const bool is_idle = row.flow == FLOW_IDLE && !row.unread;
        char peer[INET6_ADDRSTRLEN] = "";
        if (is_idle && (!row.peer_port || net->idle_peers.count == MOST_IDLE_ROWS))
            continue;
        if (row.peer_port && has_address(net, address_text(&last->peer_address, peer)))
            continue;
        row.rank = endpoint.rank;
        row.peer_address = session_add_string(session, peer);
        if (!is_idle || is_example(net, row.peer_address))
            array_push(&rows, row);
    }
    array_sort(&rows, compare_gravest_first);
    for (size_t i = 0; i < MIN(rows.count, MOST_ROWS_PER_RANK); i++)
        array_push(&collection->sample->connections, rows.items[i]);

    AUTO_RANKSET set = rankset_from_ranks(ports.items, ports.count);
    endpoint.has_all_ports =
        !(endpoint.unseen & UNSEEN_SOCKETS) && set.count <= MOST_PORTS_PER_RANK;
    endpoint.ports = endpoint.has_all_ports ? session_add_rankset(session, &set) : 0;
    array_push(&collection->sample->endpoints, endpoint);
}

static void network_finish(struct collection *collection)
{
    struct host_network *host = collection->state;
    read_last(host);
    for (size_t i = 0; i < collection->count; i++) {
        if (host->ranks[i].net)
            add_rows(collection, i);
        array_free(&host->ranks[i].inodes);
        process_set_slot(collection->processes[i], &sockets_key, NULL, NULL);
    }
    rdma_ports_finish(&host->rdma, collection->session, collection->sample);
    array_each (net, &host->nets) {
        tcp_table_free(&(*net)->first);
        tcp_table_free(&(*net)->last);
        string_list_free(&(*net)->addresses);
        array_free(&(*net)->idle_peers);
        free(*net);
    }
    array_free(&host->nets);
    free(host);
}

const struct collector network_collector = {
    .needs_observation = true,
    .begin = network_begin,
    .round = network_round,
    .finish = network_finish,
    .is_unsettled = is_unsettled,
};
