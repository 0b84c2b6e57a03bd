/* The words for what the network shows or hides, and for a host that does not answer. */
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "diagnose/words/words.h"

#include <sys/param.h>

/* Longer lists are cut short, or only counted. */
enum { MOST_EXAMPLES = 3, MOST_NAMED_HOSTS = 8 };

static const char *host_of(const struct analysis *analysis, uint32_t rank)
{
    const struct session *session = analysis->job.session;
    return session_string(session, session_rank(session, rank)->host);
}

/* "node3", "node[3-4]" or "40 hosts". Returns how many they are. */
static size_t append_hosts(struct buffer *out, const struct analysis *analysis,
                           const struct rankset *ranks)
{
    const size_t count = session_format_hosts(NULL, analysis->job.session, ranks);
    if (count <= MOST_NAMED_HOSTS)
        return session_format_hosts(out, analysis->job.session, ranks);
    buffer_printf(out, "%zu hosts", count);
    return count;
}

void words_summarise_network(struct buffer *out, const struct analysis *analysis)
{
    const struct network *network = &analysis->network;
    if (network->dead_ports.count) {
        buffer_puts(out, "ranks wait, and no RDMA port is up on ");
        append_hosts(out, analysis, &network->at_fault);
        return;
    }
    buffer_puts(out, "the network loses the job's packets between ");
    if (network->shared_host) {
        buffer_printf(out, "%s and %u other hosts",
                      session_string(analysis->job.session, network->shared_host),
                      network->broken_pairs);
    } else if (network->broken_pairs == 1) {
        const struct link *link = network->broken.items;
        buffer_printf(out, "%s and %s", host_of(analysis, MIN(link->row->rank, link->peer)),
                      host_of(analysis, MAX(link->row->rank, link->peer)));
    } else {
        buffer_printf(out, "%u pairs of ", network->broken_pairs);
        append_hosts(out, analysis, &network->at_fault);
    }
}

/* A sentence. `peer` names the far end. */
static void append_connection(struct buffer *out, const struct analysis *analysis,
                              const struct connection_row *row, const char *peer)
{
    static const char *const retries[RETRY_COUNT][2] = {
        [RETRY_DATA] = {"retransmission", "retransmissions"},
        [RETRY_PROBE] = {"probe", "probes"},
        [RETRY_CONNECT] = {"retry", "retries"},
    };
    buffer_printf(out, "%sRank %u (%s) has ", out->length ? " " : "", row->rank,
                  host_of(analysis, row->rank));
    if (row->retry == RETRY_CONNECT) {
        buffer_printf(out, "asked to connect to %s, unanswered", peer);
    } else {
        text_append_bytes(out, row->unacknowledged);
        buffer_printf(out, " for %s, unacknowledged", peer);
    }
    if (row->unanswered_ms) {
        buffer_puts(out, " for at least ");
        duration_format(out, row->unanswered_ms);
    }
    if (row->retries)
        buffer_printf(out, " after %u %s", row->retries, retries[row->retry][row->retries > 1]);
    buffer_putc(out, '.');
}

static void add_links(const struct analysis *analysis, const link_list *links,
                      const char *conclusion, finding_list *findings)
{
    if (!links->count)
        return;
    struct buffer text = {0};
    AUTO_ARRAY id_array senders = {0};
    array_each (link, links) {
        array_push(&senders, link->row->rank);
        if (senders.count > MOST_EXAMPLES)
            continue;
        const char *address = session_string(analysis->job.session, link->row->peer_address);
        const char *host = host_of(analysis, link->peer);
        AUTO_FREE char *peer = link->is_peer_known
                                   ? xasprintf("rank %u (%s, %s)", link->peer, host, address)
                                   : xasprintf("%s (%s)", host, address);
        append_connection(&text, analysis, link->row, peer);
    }
    if (links->count > MOST_EXAMPLES)
        buffer_printf(&text, " There %s %s more such connection%s.",
                      links->count == MOST_EXAMPLES + 1 ? "is" : "are",
                      phrase_count(links->count - MOST_EXAMPLES).text,
                      text_plural(links->count - MOST_EXAMPLES));
    buffer_printf(&text, " %s", conclusion);
    AUTO_RANKSET ranks = rankset_from_ranks(senders.items, senders.count);
    words_add(findings, FINDING_EXPLANATION, &ranks, buffer_take(&text));
}

static void add_broken_links(const struct analysis *analysis, finding_list *findings)
{
    add_links(analysis, &analysis->network.broken,
              analysis->judgement.cause == CAUSE_NETWORK
                  ? "That is enough to stall a correct program, so no rank is blamed."
                  : "That is a fault of the network, apart from what the verdict says.",
              findings);
}

/* It tells a suspect that does not read from a network that does not deliver. */
static void add_unread_data(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET ranks = {0};
    uint64_t bytes = 0;
    array_each (link, &analysis->network.unread) {
        if (rankset_contains(&analysis->judgement.suspects, link->row->rank)) {
            rankset_add(&ranks, link->row->rank);
            bytes += link->row->unread;
        }
    }
    if (!ranks.count)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s %s not read ", phrase_subject(&ranks).text,
                  verb_for(&ranks, "has", "have"));
    text_append_bytes(&text, bytes);
    buffer_puts(&text, " that the network has delivered from other hosts.");
    words_add(findings, FINDING_EXPLANATION, &ranks, buffer_take(&text));
}

static void append_port(struct buffer *out, const struct analysis *analysis,
                        const struct rdma_port_row *port)
{
    const struct session *session = analysis->job.session;
    buffer_printf(out, "%sPort %u of %s on %s is %s", out->length ? " " : "", port->number,
                  session_string(session, port->device), host_of(analysis, port->rank),
                  session_string(session, port->state));
    if (!port->is_up && port->times_downed)
        buffer_printf(out, ", and has lost its link %s time%s",
                      phrase_count(port->times_downed).text, text_plural(port->times_downed));
    if (port->growth)
        buffer_printf(out, "; its %s grew by %s while it was observed",
                      session_string(session, port->counter), phrase_count(port->growth).text);
    buffer_putc(out, '.');
}

/* A port that has never been up is just not in use. */
static void add_ports(const struct analysis *analysis, finding_list *findings)
{
    const bool are_dead = analysis->network.dead_ports.count;
    AUTO_ARRAY ARRAY(const struct rdma_port_row *) ports = {0};
    array_each (port, &analysis->network.dead_ports)
        array_push(&ports, *port);
    array_each (port, &analysis->job.sample->rdma_ports)
        if (!are_dead && (port->growth || (!port->is_up && port->times_downed)))
            array_push(&ports, port);
    if (!ports.count)
        return;
    struct buffer text = {0};
    AUTO_RANKSET ranks = {0};
    for (size_t i = 0; i < ports.count; i++) {
        rankset_add(&ranks, ports.items[i]->rank);
        if (i < MOST_EXAMPLES)
            append_port(&text, analysis, ports.items[i]);
    }
    if (ports.count > MOST_EXAMPLES)
        buffer_printf(&text, " That makes %d of %s such ports.", MOST_EXAMPLES,
                      phrase_count(ports.count).text);
    buffer_puts(&text, are_dead
                           ? " The ranks there have no other RDMA port open that is up, and no "
                             "TCP connection between hosts was found."
                           : " Nothing shows whether the job's messages are affected.");
    words_add(findings, FINDING_EXPLANATION, &ranks, buffer_take(&text));
}

static const char *why_unseen(const struct analysis *analysis)
{
    const struct network *network = &analysis->network;
    return network->unseen & UNSEEN_VERBS       ? "Ranks have an RDMA device open"
           : network->unseen & UNSEEN_SLINGSHOT ? "Ranks have a Slingshot device open"
           : network->unseen & UNSEEN_OMNI_PATH ? "Ranks have an Omni-Path device open"
           : network->unseen & UNSEEN_UDP       ? "Ranks have UDP sockets"
           : network->unseen || !analysis->job.sample->endpoints.count
               ? "The ranks' sockets were not all read"
           : !network->uses_tcp ? "No TCP connection between ranks on two hosts was found"
                                : NULL;
}

/* Ranks of one host need no network to reach each other. */
static void add_unseen_transport(const struct analysis *analysis, finding_list *findings)
{
    const char *reason = analysis->network.is_seen ? NULL : why_unseen(analysis);
    array_each (cause, &analysis->judgement.causes) {
        if (!reason || session_format_hosts(NULL, analysis->job.session, &cause->ranks) <= 1)
            continue;
        words_add(findings, FINDING_MISSING, &cause->ranks,
                  xasprintf("%s, so ranktree may not see all that passes between the hosts. A lost "
                            "message would look the same as these waits.",
                            reason));
        return;
    }
}

static void append_exclusion(struct buffer *out, const struct session *session, const char *hosts)
{
    const char *scheduler = session_string(session, session->job.scheduler);
    AUTO_STRING_LIST names = {0};
    if (text_equal(scheduler, "slurm")) {
        buffer_puts(out, "give sbatch or srun --exclude=");
        text_append_quoted(out, hosts);
    } else if (text_equal(scheduler, "lsf") && hostlist_parse(&names, hosts, NULL)) {
        AUTO_BUFFER select = {0};
        array_each (name, &names)
            buffer_printf(&select, "%shname!=%s", select.length ? " && " : "select[", *name);
        buffer_putc(&select, ']');
        buffer_puts(out, "give bsub -R ");
        text_append_quoted(out, buffer_text(&select));
    } else if (*scheduler) {
        buffer_puts(out, "ask for other hosts by name, or tell the administrators");
    } else {
        buffer_puts(out, "change the launcher's host list or host file");
    }
}

static void add_advice(const struct analysis *analysis, finding_list *findings)
{
    const struct rankset *ranks = &analysis->judgement.on_hosts;
    AUTO_BUFFER hosts = {0};
    const size_t count = session_format_hosts(&hosts, analysis->job.session, ranks);
    if (!count || count > MOST_NAMED_HOSTS)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "To leave %s out of the next job, ", buffer_text(&hosts));
    append_exclusion(&text, analysis->job.session, buffer_text(&hosts));
    buffer_putc(&text, '.');
    words_add(findings, FINDING_EXPLANATION, ranks, buffer_take(&text));
}

static void add_silent_host(const struct analysis *analysis, finding_list *findings)
{
    const struct connection_row *row = analysis->network.to_unknown_host;
    struct buffer text = {0};
    if (row) {
        append_connection(&text, analysis, row,
                          session_string(analysis->job.session, row->peer_address));
        buffer_puts(&text, " No host that answers has that address.");
    } else {
        buffer_puts(&text, "A host that is down or cut off would explain a hang. One that is only "
                           "slow may answer with a longer --timeout.");
    }
    words_add(findings, FINDING_EXPLANATION, &analysis->judgement.on_hosts, buffer_take(&text));
}

void words_add_network(const struct analysis *analysis, finding_list *findings)
{
    const struct judgement *judgement = &analysis->judgement;
    if (judgement->cause == CAUSE_HOST)
        add_silent_host(analysis, findings);
    add_broken_links(analysis, findings);
    if (judgement->verdict == VERDICT_PROGRESSING || judgement->verdict == VERDICT_WAITING)
        return;
    if (!judgement->suspects.count && !judgement->on_hosts.count)
        add_links(analysis, &analysis->network.under_way,
                  "That data may yet arrive; a longer --observe can tell.", findings);
    add_unread_data(analysis, findings);
    add_ports(analysis, findings);
    add_advice(analysis, findings);
    if (verdict_is_hang(judgement->verdict))
        add_unseen_transport(analysis, findings);
}

/* NULL for a word that could pass for an option. The caller frees it. */
static char *command_with(const char *command, const char *word)
{
    if (!*word || word[0] == '-')
        return NULL;
    struct buffer text = {0};
    buffer_printf(&text, "%s ", command);
    text_append_quoted(&text, word);
    return buffer_take(&text);
}

/* The address is the one that the job uses, which the host's name may not lead to. */
static char *check_broken_link(const struct analysis *analysis)
{
    const struct network *network = &analysis->network;
    const struct link *link = network->broken.items;
    array_each (other, &network->broken) {
        if (rankset_contains(&network->at_fault, other->row->rank)) {
            link = other;
            break;
        }
    }
    const bool from_sender = rankset_contains(&network->at_fault, link->row->rank);
    AUTO_FREE char *ping = command_with(
        "ping -c 3", from_sender ? session_string(analysis->job.session, link->row->peer_address)
                                 : host_of(analysis, link->row->rank));
    return words_command_on_host(analysis->job.session, from_sender ? link->row->rank : link->peer,
                                 ping);
}

char *words_host_check(const struct analysis *analysis)
{
    const struct session *session = analysis->job.session;
    if (analysis->judgement.cause == CAUSE_HOST)
        return command_with("ping -c 3",
                            host_of(analysis, rankset_first(&analysis->judgement.on_hosts)));
    if (!analysis->network.dead_ports.count)
        return check_broken_link(analysis);
    const struct rdma_port_row *port = analysis->network.dead_ports.items[0];
    AUTO_FREE char *check = command_with("ibv_devinfo -d", session_string(session, port->device));
    return words_command_on_host(session, port->rank, check);
}
