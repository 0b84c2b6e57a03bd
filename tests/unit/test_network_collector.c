/* What is read of real sockets on the loopback interface, and of a made-up sysfs. */
#include "support/folder.h"
#include "support/unit.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "collectors/network/flow.h"
#include "collectors/network/rdma.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAIT_LIMIT_MS = 30000, LOOK_MS = 10 };

struct pair {
    int listener, sender, receiver;
};

/* From now on, whatever comes for this socket is lost: no packet has so high a time to live. */
static void deafen(int fd)
{
    const int least = 255;
    assert_int_equal(setsockopt(fd, IPPROTO_IP, IP_MINTTL, &least, sizeof least), 0);
}

static struct pair pair_open(bool is_answered)
{
    struct pair pair = {socket(AF_INET, SOCK_STREAM, 0),
                        socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), -1};
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_int_equal(bind(pair.listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(pair.listener, 1), 0);
    assert_int_equal(getsockname(pair.listener, (struct sockaddr *)&address, &size), 0);
    if (!is_answered)
        deafen(pair.listener);
    (void)connect(pair.sender, (struct sockaddr *)&address, size);
    if (is_answered)
        assert_true((pair.receiver = accept(pair.listener, NULL, NULL)) >= 0);
    return pair;
}

static void pair_close(struct pair *pair)
{
    file_close(&pair->receiver);
    file_close(&pair->sender);
    file_close(&pair->listener);
}

static struct tcp_socket look_at(int fd, bool through_proc)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    struct tcp_table table = through_proc ? tcp_table_read_proc(getpid()) : tcp_table_read();
    const struct tcp_socket *found = tcp_table_find(&table, status.st_ino);
    assert_true(table.is_read && found);
    const struct tcp_socket copy = *found;
    tcp_table_free(&table);
    return copy;
}

/* Observes the socket until its data has this fate. Both sources must then tell the same. */
static struct connection_row await_flow(int fd, enum flow flow)
{
    const struct tcp_socket first = look_at(fd, false), first_in_proc = look_at(fd, true);
    for (const int64_t deadline = clock_ms() + WAIT_LIMIT_MS; clock_ms() < deadline;) {
        const struct tcp_socket last = look_at(fd, false), last_in_proc = look_at(fd, true);
        const struct connection_row row = flow_describe(&first, &last, 0);
        const struct connection_row other = flow_describe(&first_in_proc, &last_in_proc, 0);
        if (row.flow == flow && other.flow == flow) {
            char text[INET6_ADDRSTRLEN];
            assert_string_equal(address_text(&last.peer_address, text), "127.0.0.1");
            assert_string_equal(address_text(&last_in_proc.peer_address, text), "127.0.0.1");
            assert_int_equal(row.peer_port, other.peer_port);
            assert_int_equal(row.retry, other.retry);
            return row;
        }
        wait_for_descriptor(-1, 0, clock_ms() + LOOK_MS);
    }
    fail_msg("the socket's flow never became %d", flow);
    return (struct connection_row){0};
}

TEST(lost_data_is_unanswered)
{
    struct pair pair = pair_open(true);
    deafen(pair.receiver);
    assert_int_equal(write(pair.sender, "halo", 4), 4);
    const struct connection_row row = await_flow(pair.sender, FLOW_UNANSWERED);
    assert_int_equal(row.retry, RETRY_DATA);
    assert_int_equal(row.unacknowledged, 4);
    assert_true(row.retries >= 3 && row.unanswered_ms >= 1400);
    pair_close(&pair);
}

TEST(so_is_a_lost_request_to_connect)
{
    struct pair pair = pair_open(false);
    assert_int_equal(await_flow(pair.sender, FLOW_UNANSWERED).retry, RETRY_CONNECT);
    pair_close(&pair);
}

TEST(a_receiver_that_does_not_read_closes_the_window)
{
    static const char block[1 << 16];
    struct pair pair = pair_open(true);
    while (write(pair.sender, block, sizeof block) > 0)
        continue;
    assert_true(await_flow(pair.sender, FLOW_WINDOW_CLOSED).unacknowledged > 0);
    assert_true(await_flow(pair.receiver, FLOW_IDLE).unread > 0);
    assert_int_equal(look_at(pair.listener, false).unacknowledged, 0);
    pair_close(&pair);
}

TEST(a_link_that_delivers_anything_is_not_unanswered)
{
    const struct tcp_socket first = {.unacknowledged = 100, .retries = 1};
    struct tcp_socket last = {.unacknowledged = 100, .retries = 3};
    assert_int_equal(flow_describe(&first, &last, 1000).flow, FLOW_UNANSWERED);
    assert_true(flow_is_undecided(&first, &last));
    last.retries = 5;
    assert_false(flow_is_undecided(&first, &last));
    last.retries = 2;
    assert_int_equal(flow_describe(&first, &last, 1000).flow, FLOW_UNDER_WAY);
    last.retries = 4;
    last.bytes_acknowledged = 1;
    assert_int_equal(flow_describe(&first, &last, 1000).flow, FLOW_UNDER_WAY);
    assert_false(flow_is_undecided(&first, &last));
}

TEST(a_queue_that_is_drained_and_refilled_is_not_unread)
{
    const struct tcp_socket first = {.unread = 50, .bytes_received = 50};
    struct tcp_socket last = {.unread = 70, .bytes_received = 70};
    assert_int_equal(flow_describe(&first, &last, 1000).unread, 70);
    last.bytes_received = 120;
    assert_int_equal(flow_describe(&first, &last, 1000).unread, 0);
}

static void put(const char *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    assert_true(file_make_folders(folder, NULL));
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

#define PORTS "class/infiniband/mlx5_1/ports/"

TEST(the_ports_of_an_open_rdma_device_are_read)
{
    put("class/infiniband_verbs/uverbs3", "ibdev", "mlx5_1");
    put("class/infiniband/mlx5_0/ports/1", "state", "1: DOWN");
    put(PORTS "1", "state", "4: ACTIVE");
    put(PORTS "1/counters", "symbol_error", "900");
    put(PORTS "1/counters", "link_downed", "0");
    put(PORTS "1/counters", "port_rcv_errors", "N/A (no PMA)");
    put(PORTS "1/hw_counters", "local_ack_timeout_err", "10");
    put(PORTS "2", "state", "4: ACTIVE");

    struct rdma_ports ports = {.classes = "class"};
    rdma_ports_watch(&ports, "/dev/infiniband/uverbs3", 4);
    rdma_ports_watch(&ports, "/dev/infiniband/uverbs3", 5);
    rdma_ports_watch(&ports, "/dev/cxi0", 5);
    put(PORTS "1/counters", "symbol_error", "901");
    put(PORTS "1/counters", "port_rcv_errors", "500");
    put(PORTS "1/hw_counters", "local_ack_timeout_err", "17");
    put(PORTS "2", "state", "1: DOWN");
    put(PORTS "2/counters", "link_downed", "2");
    AUTO_SESSION *session = session_create();
    struct sample *sample = session_add_sample(session);
    rdma_ports_finish(&ports, session, sample);

    assert_int_equal(sample->rdma_ports.count, 2);
    const struct rdma_port_row *up = sample->rdma_ports.items, *down = up + 1;
    assert_string_equal(session_string(session, up->device), "mlx5_1");
    assert_true(up->rank == 4 && up->number == 1 && up->is_up && !up->times_downed);
    assert_string_equal(session_string(session, up->counter), "local_ack_timeout_err");
    assert_int_equal(up->growth, 7);
    assert_string_equal(session_string(session, down->state), "DOWN");
    assert_true(down->number == 2 && !down->is_up && down->times_downed == 2 && !down->growth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_data_is_unanswered),
        cmocka_unit_test(so_is_a_lost_request_to_connect),
        cmocka_unit_test(a_receiver_that_does_not_read_closes_the_window),
        cmocka_unit_test(a_link_that_delivers_anything_is_not_unanswered),
        cmocka_unit_test(a_queue_that_is_drained_and_refilled_is_not_unread),
        cmocka_unit_test(the_ports_of_an_open_rdma_device_are_read),
    };
    return cmocka_run_group_tests(tests, test_folder_enter, test_folder_remove);
}
