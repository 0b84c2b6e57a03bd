/* The verdict on staged samples in which the network is at fault, or only seems to be. */
#include "base/text.h"
#include "formats/text.h"
#include "support/stage.h"
#include "support/unit.h"

/* Host N has the ranks from 4N, and the address 10.0.0.N. */
enum { RANKS_PER_HOST = 4, FIRST_PORT = 5000 };

static struct sample *sample_of(struct session *job)
{
    return session_last_sample(job);
}

static struct session *job_on_hosts(uint32_t hosts)
{
    struct session *job = stage_job(hosts * RANKS_PER_HOST);
    for (uint32_t rank = 0; rank < job->job.size; rank++) {
        AUTO_RANKSET ports = {0};
        rankset_add(&ports, FIRST_PORT + rank % RANKS_PER_HOST);
        array_push(&sample_of(job)->endpoints,
                   (struct endpoint_row){
                       rank,
                       session_add_stringf(job, "172.17.0.1 10.0.0.%u", rank / RANKS_PER_HOST),
                       session_add_rankset(job, &ports), .has_all_ports = true});
    }
    return job;
}

static struct connection_row *connection(struct session *job, uint32_t from, uint32_t to,
                                         enum flow flow)
{
    const bool is_lost = flow == FLOW_UNANSWERED;
    return array_push(
        &sample_of(job)->connections,
        (struct connection_row){
            .rank = from,
            .peer_address = session_add_stringf(job, "10.0.0.%u", to / RANKS_PER_HOST),
            .port = FIRST_PORT + from % RANKS_PER_HOST,
            .peer_port = FIRST_PORT + to % RANKS_PER_HOST,
            .flow = flow,
            .retries = is_lost ? 6 : 0,
            .unacknowledged = flow == FLOW_IDLE ? 0 : 60,
            .unanswered_ms = is_lost ? 12600 : 0,
        });
}

/* Ranks 0 and 4 receive from each other, and the rest are in a barrier. */
static struct session *crossed_receives(void)
{
    struct session *job = job_on_hosts(4);
    stage_call(job, 0, "MPI_Recv", stage_world(job), 4, 5);
    stage_call(job, 4, "MPI_Recv", stage_world(job), 0, 5);
    stage_collective(job, "1-3,5-15", "MPI_Barrier", stage_world(job), 0);
    return job;
}

static struct session *all_in_one_collective(void)
{
    struct session *job = job_on_hosts(4);
    stage_collective(job, "0-15", "MPI_Allreduce", stage_world(job), 0);
    return job;
}

/* `answer` is the verdict, the cause, the suspects and the hosts. The report must have `words`, or
 * lack them if they start with '!'. */
static void expect(struct session *job, const char *answer, const char *words)
{
    struct diagnosis diagnosis = stage_diagnose(job);
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "%s\n", diagnosis.summary);
    array_each (finding, &diagnosis.findings)
        buffer_printf(&text, "%s\n", finding->text);
    buffer_printf(&text, "Next: %s\n", diagnosis.next_command ? diagnosis.next_command : "");
    AUTO_FREE char *suspects = rankset_text(&diagnosis.suspects, 0);
    const char *cause = cause_name(diagnosis.cause);
    AUTO_FREE char *got =
        xasprintf("%s %s %s %s", verdict_name(diagnosis.verdict), cause ? cause : "-",
                  *suspects ? suspects : "-", diagnosis.hosts ? diagnosis.hosts : "-");
    const bool is_wanted = *words != '!';
    if (!text_equal(got, answer) || (strstr(text.data, words + !is_wanted) != NULL) != is_wanted)
        fail_msg("expected %s with \"%s\", but got %s:\n%s", answer, words, got, text.data);
    assert_true(!diagnosis.hosts || diagnosis.may_be_alive);
    diagnosis_free(&diagnosis);
}

TEST(lost_data_explains_a_cycle)
{
    AUTO_SESSION *job = crossed_receives();
    connection(job, 4, 0, FLOW_IDLE);
    expect(job, "deadlock cycle 0,4 -", "!lost message");
    connection(job, 0, 4, FLOW_UNANSWERED);
    expect(job, "stalled network - node[0-1]", "packets between node0 and node1.");
    expect(job, "stalled network - node[0-1]",
           "Rank 0 (node0) has 60 B for rank 4 (node1, 10.0.0.1), unacknowledged for at least 12 s "
           "after 6 retransmissions.");
    expect(job, "stalled network - node[0-1]", "Next: ssh -t node0 ping -c 3 10.0.0.1\n");
    expect(job, "stalled network - node[0-1]", "!Reorder");
}

TEST(it_explains_a_mismatch_but_not_a_cycle_elsewhere)
{
    AUTO_SESSION *job = job_on_hosts(2);
    stage_collective(job, "0-5", "MPI_Barrier", stage_world(job), 0);
    stage_collective(job, "6-7", "MPI_Allreduce", stage_world(job), 0);
    connection(job, 2, 6, FLOW_UNANSWERED);
    expect(job, "stalled network - node[0-1]", "no rank is blamed");

    AUTO_SESSION *cycle = crossed_receives();
    connection(cycle, 8, 12, FLOW_UNANSWERED);
    expect(cycle, "deadlock cycle 0,4 -", "Rank 8 (node2) has 60 B for rank 12");
}

TEST(a_host_is_singled_out_only_by_two_links)
{
    AUTO_SESSION *job = all_in_one_collective();
    connection(job, 0, 8, FLOW_UNANSWERED);
    connection(job, 1, 9, FLOW_UNANSWERED);
    expect(job, "stalled network - node[0,2]", "between node0 and node2.");
    connection(job, 12, 8, FLOW_UNANSWERED);
    expect(job, "stalled network - node2", "between node2 and 2 other hosts.");
    expect(job, "stalled network - node2", "Next: ssh -t node2 ping -c 3 node0\n");
    connection(job, 0, 12, FLOW_UNANSWERED);
    expect(job, "stalled network - node[0,2-3]", "between 3 pairs of node[0,2-3].");
    expect(job, "stalled network - node[0,2-3]", "There is 1 more such connection.");
}

TEST(the_advice_fits_the_batch_system)
{
    AUTO_SESSION *job = all_in_one_collective();
    connection(job, 0, 4, FLOW_UNANSWERED);
    job->job.scheduler = session_add_string(job, "slurm");
    expect(job, "stalled network - node[0-1]", "--exclude='node[0-1]'.");
    job->job.scheduler = session_add_string(job, "lsf");
    expect(job, "stalled network - node[0-1]", "-R 'select[hname!=node0 && hname!=node1]'.");
}

TEST(connections_that_lead_to_no_rank_are_ignored)
{
    AUTO_SESSION *job = crossed_receives();
    connection(job, 4, 0, FLOW_IDLE);
    connection(job, 0, 4, FLOW_UNANSWERED)->peer_port = 5432;
    connection(job, 0, 4, FLOW_UNANSWERED)->peer_address = session_add_string(job, "10.9.9.9");
    connection(job, 0, 4, FLOW_UNANSWERED)->peer_address = session_add_string(job, "172.17.0.1");
    connection(job, 0, 1, FLOW_UNANSWERED);
    expect(job, "deadlock cycle 0,4 -", "!unacknowledged");
}

TEST(a_peer_with_too_many_ports_is_known_by_its_host)
{
    AUTO_SESSION *job = crossed_receives();
    array_each (row, &sample_of(job)->endpoints)
        row->has_all_ports = false;
    connection(job, 0, 4, FLOW_UNANSWERED)->peer_port = 40000;
    expect(job, "stalled network - node[0-1]", "60 B for node1 (10.0.0.1)");
}

TEST(a_rank_that_does_not_read_is_no_network_fault)
{
    for (enum retry retry = RETRY_DATA; retry < RETRY_COUNT; retry++) {
        AUTO_SESSION *job = job_on_hosts(2);
        stage_sleeper(job, 4);
        stage_collective(job, "0-3,5-7", "MPI_Barrier", stage_world(job), 0);
        connection(job, 0, 4, FLOW_UNANSWERED)->retry = retry;
        struct connection_row *far = connection(job, 4, 0, FLOW_IDLE);
        far->unread = 129;
        if (retry == RETRY_CONNECT)
            far->peer_address = far->peer_port = 0;
        expect(job, "stalled rank 4 -",
               retry == RETRY_CONNECT ? "!unanswered" : "Rank 4 has not read 129 B");
    }
}

TEST(a_cycle_is_no_deadlock_while_its_message_is_under_way)
{
    AUTO_SESSION *job = crossed_receives();
    connection(job, 0, 4, FLOW_UNDER_WAY);
    expect(job, "stalled undetermined - -", "may yet arrive");
}

TEST(lost_data_that_nobody_waits_for_is_only_noted)
{
    AUTO_SESSION *job = job_on_hosts(2);
    for (uint32_t rank = 0; rank < job->job.size; rank++)
        stage_worker(job, rank);
    connection(job, 0, 4, FLOW_UNANSWERED);
    expect(job, "progressing - - -", "unacknowledged");
}

TEST(data_for_a_silent_host_shows_a_stall)
{
    AUTO_SESSION *job = job_on_hosts(2);
    sample_of(job)->endpoints.count = RANKS_PER_HOST;
    stage_collective(job, "0-3", "MPI_Barrier", stage_world(job), 0);
    for (uint32_t rank = 4; rank < 8; rank++)
        stage_unread(job, rank, PROBLEM_SILENT);
    expect(job, "unknown host - node1", "node1 does not answer");
    connection(job, 0, 4, FLOW_UNANSWERED);
    expect(job, "stalled host - node1", "60 B for 10.0.0.1, unacknowledged");
}

TEST(a_transport_that_cannot_be_seen_is_owned_up_to)
{
    AUTO_SESSION *job = crossed_receives();
    expect(job, "deadlock cycle 0,4 -", "No TCP connection between ranks on two hosts was found");
    connection(job, 4, 0, FLOW_IDLE);
    sample_of(job)->endpoints.items[0].unseen = UNSEEN_SLINGSHOT;
    expect(job, "deadlock cycle 0,4 -", "A lost message would look the same");

    AUTO_SESSION *local = job_on_hosts(2);
    stage_call(local, 0, "MPI_Recv", stage_world(local), 1, 5);
    stage_call(local, 1, "MPI_Recv", stage_world(local), 0, 5);
    stage_collective(local, "2-7", "MPI_Barrier", stage_world(local), 0);
    expect(local, "deadlock cycle 0-1 -", "!lost message");
}

static struct rdma_port_row *port(struct session *job, uint32_t host, uint32_t number, bool is_up)
{
    return array_push(
        &sample_of(job)->rdma_ports,
        (struct rdma_port_row){host * RANKS_PER_HOST, session_add_string(job, "mlx5_0"), number,
                               session_add_string(job, is_up ? "ACTIVE" : "DOWN"), .is_up = is_up});
}

TEST(an_rdma_port_is_at_fault_only_if_it_is_the_last)
{
    AUTO_SESSION *job = crossed_receives();
    port(job, 0, 2, false);
    port(job, 1, 2, false);
    expect(job, "deadlock cycle 0,4 -", "!Port");
    port(job, 0, 1, true);
    expect(job, "stalled network - node1", "Port 2 of mlx5_0 on node1 is DOWN.");
    expect(job, "stalled network - node1", "Next: ssh -t node1 ibv_devinfo -d mlx5_0\n");
    port(job, 1, 1, true);
    expect(job, "deadlock cycle 0,4 -", "!Port");

    struct rdma_port_row *noisy = port(job, 2, 1, true);
    noisy->counter = session_add_string(job, "symbol_error");
    noisy->growth = 1200;
    expect(job, "deadlock cycle 0,4 -", "on node2 is ACTIVE; its symbol_error grew by 1,200");
}

TEST(a_port_that_is_down_may_be_one_that_the_job_does_without)
{
    AUTO_SESSION *job = job_on_hosts(2);
    stage_worker(job, 0);
    stage_collective(job, "1-7", "MPI_Barrier", stage_world(job), 0);
    port(job, 0, 1, true);
    port(job, 1, 1, false);
    expect(job, "waiting - 0 -", "!leave node1 out");

    AUTO_SESSION *slingshot = crossed_receives();
    port(slingshot, 0, 1, true);
    port(slingshot, 1, 1, false);
    sample_of(slingshot)->endpoints.items[4].unseen = UNSEEN_SLINGSHOT | UNSEEN_VERBS;
    expect(slingshot, "deadlock cycle 0,4 -", "A lost message would look the same");
}

TEST(a_job_on_tcp_does_not_need_its_rdma_ports)
{
    AUTO_SESSION *job = crossed_receives();
    connection(job, 4, 0, FLOW_IDLE);
    port(job, 0, 1, true);
    port(job, 1, 1, false)->times_downed = 1;
    expect(job, "deadlock cycle 0,4 -", "is DOWN, and has lost its link 1 time.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_data_explains_a_cycle),
        cmocka_unit_test(it_explains_a_mismatch_but_not_a_cycle_elsewhere),
        cmocka_unit_test(a_host_is_singled_out_only_by_two_links),
        cmocka_unit_test(the_advice_fits_the_batch_system),
        cmocka_unit_test(connections_that_lead_to_no_rank_are_ignored),
        cmocka_unit_test(a_peer_with_too_many_ports_is_known_by_its_host),
        cmocka_unit_test(a_rank_that_does_not_read_is_no_network_fault),
        cmocka_unit_test(a_cycle_is_no_deadlock_while_its_message_is_under_way),
        cmocka_unit_test(lost_data_that_nobody_waits_for_is_only_noted),
        cmocka_unit_test(data_for_a_silent_host_shows_a_stall),
        cmocka_unit_test(a_transport_that_cannot_be_seen_is_owned_up_to),
        cmocka_unit_test(an_rdma_port_is_at_fault_only_if_it_is_the_last),
        cmocka_unit_test(a_port_that_is_down_may_be_one_that_the_job_does_without),
        cmocka_unit_test(a_job_on_tcp_does_not_need_its_rdma_ports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
