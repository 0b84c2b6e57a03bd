#include "attach/fleet/fleet.h"

#include "attach/fleet/agents.h"
#include "attach/job.h"
#include "base/clock.h"
#include "base/file.h"
#include "sampler/sampler.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    DESCRIPTORS_PER_HOST = 4,
    SPARE_DESCRIPTORS = 512,
    LATE_START_MS = 1000, /* the least that an agent gets, however late it came up */
    BUSY_TIMEOUTS = 3,    /* how many timeouts an agent may work for, if it keeps saying so */
};

/* A host's share of the job, and of the last order. */
struct member {
    id_array ranks; /* indexes into the job's */
    enum member_state { MEMBER_IDLE, MEMBER_WAITING, MEMBER_ANSWERED, MEMBER_FAILED } state;
    int64_t deadline;
};

struct fleet {
    int64_t timeout;
    struct job job;
    uint32_t job_edition; /* counts calls of fleet_set_job */
    struct host_set hosts;
    ARRAY(struct member) members;
    struct agents *agents;
    int wake_fd, reclaim_fd;
    pthread_t borrower;
    bool lent, paused;
    uint32_t order_id; /* of the last */
};

/* One order, from asking to the last answer or deadline. */
struct asking {
    struct fleet *fleet;
    const struct fleet_order *order;
    uint32_t asked, answered, waiting;
    int64_t limit; /* past this, being busy is no excuse */
};

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

struct fleet *fleet_create(const struct attach_options *options, int wake_fd, struct error *err)
{
    struct fleet *fleet = xmalloc(sizeof *fleet);
    *fleet = (struct fleet){.timeout = attach_timeout(options),
                            .job = job_blank(),
                            .agents = agents_create(options, &fleet->hosts),
                            .wake_fd = wake_fd,
                            .reclaim_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (!fleet->agents || fleet->reclaim_fd < 0) {
        error_errno(err, "cannot wait for agents (see ulimit -n)");
        fleet_destroy(fleet);
        return NULL;
    }
    agents_wake_on(fleet->agents, wake_fd, true);
    agents_wake_on(fleet->agents, fleet->reclaim_fd, true);
    return fleet;
}

void fleet_destroy(struct fleet *fleet)
{
    if (!fleet)
        return;
    agents_destroy(fleet->agents);
    array_each (member, &fleet->members)
        array_free(&member->ranks);
    array_free(&fleet->members);
    host_set_free(&fleet->hosts);
    job_free(&fleet->job);
    file_close(&fleet->reclaim_fd);
    free(fleet);
}

bool fleet_set_job(struct fleet *fleet, const struct job *job, struct error *err)
{
    job_replace(&fleet->job, job);
    fleet->job_edition++;
    AUTO_FREE uint32_t *index_of = xcalloc(job->host_count + 1, sizeof *index_of);
    for (size_t i = 0; i < job->host_count; i++)
        index_of[i] = host_set_add(&fleet->hosts, job->hosts[i]);
    while (fleet->members.count < fleet->hosts.names.count)
        array_push(&fleet->members, (struct member){0});
    array_each (member, &fleet->members)
        member->ranks.count = 0;
    for (uint32_t i = 0; i < job->ranks.count; i++)
        array_push(&fleet->members.items[index_of[job->ranks.items[i].host]].ranks, i);
    file_raise_limit(fleet->members.count * DESCRIPTORS_PER_HOST + SPARE_DESCRIPTORS);
    return agents_set_job(fleet->agents, &fleet->job, err);
}

void fleet_dismiss(struct fleet *fleet)
{
    agents_dismiss(fleet->agents);
}

void fleet_set_paused(struct fleet *fleet, bool paused)
{
    fleet->paused = paused;
}

uint32_t fleet_host_count(const struct fleet *fleet)
{
    return (uint32_t)fleet->members.count;
}

int64_t fleet_find_host(const struct fleet *fleet, const char *name)
{
    return host_set_find(&fleet->hosts, name);
}

struct fleet_host_status fleet_host(const struct fleet *fleet, uint32_t host)
{
    struct fleet_host_status status = agents_status(fleet->agents, host);
    status.answered = fleet->members.items[host].state == MEMBER_ANSWERED;
    status.failed = fleet->members.items[host].state == MEMBER_FAILED;
    return status;
}

static void report_progress(const struct asking *asking, bool starting)
{
    const struct fleet_order *order = asking->order;
    if (order->progressed)
        order->progressed(order->context, starting, asking->answered, asking->asked);
}

static void settle(struct asking *asking, uint32_t host, enum member_state state)
{
    asking->fleet->members.items[host].state = state;
    asking->waiting--;
    asking->answered += state == MEMBER_ANSWERED;
    report_progress(asking, false);
}

/* With NO_HOST, for every host of a step: without ranks, which the key then has to find. */
static void put_selection(const struct fleet *fleet, uint32_t host, struct buffer *frames)
{
    struct job part = fleet->job;
    part.hosts = host != NO_HOST ? &fleet->hosts.names.items[host] : NULL;
    part.host_count = host != NO_HOST;
    memset(&part.ranks, 0, sizeof part.ranks);
    if (host != NO_HOST)
        array_each (index, &fleet->members.items[host].ranks)
            array_push(&part.ranks, fleet->job.ranks.items[*index])->host = 0;
    AUTO_BUFFER payload = {0};
    message_put_jobs(&payload, &part, 1);
    wire_put(frames, MESSAGE_SELECT, 0, &payload);
    if (fleet->paused)
        wire_put(frames, MESSAGE_PAUSE, 0, NULL);
    array_free(&part.ranks);
}

/* srun gives all input to all its hosts, so a message for each would cost their number squared. */
static bool ask_whole_step(struct fleet *fleet, const struct fleet_order *order, struct link *link)
{
    bool needs_ranks = !*fleet->job.key && fleet->job.ranks.count > 0;
    if (link->transport != TRANSPORT_LINES || needs_ranks || order->payloads)
        return false;
    AUTO_BUFFER frames = {0};
    if (link->told_job != fleet->job_edition)
        put_selection(fleet, NO_HOST, &frames);
    if (link->told_order != fleet->order_id)
        wire_put(&frames, order->type, fleet->order_id, order->payload);
    link->told_job = fleet->job_edition;
    link->told_order = fleet->order_id;
    if (frames.length > 0)
        link_send_to_all(link, &frames);
    return true;
}

/* False if it has no agent. */
static bool ask_host(struct fleet *fleet, const struct fleet_order *order, uint32_t host)
{
    struct channel *channel = agents_channel(fleet->agents, host);
    if (!channel)
        return false;
    int64_t *deadline = &fleet->members.items[host].deadline;
    int64_t least = clock_ms() + earlier(fleet->timeout, LATE_START_MS);
    *deadline = later(*deadline, least) + order->work_ms;
    agents_check_by(fleet->agents, *deadline);
    if (!ask_whole_step(fleet, order, channel->link)) {
        AUTO_BUFFER frames = {0};
        if (channel->told_job != fleet->job_edition)
            put_selection(fleet, host, &frames);
        wire_put(&frames, order->type, fleet->order_id,
                 order->payloads ? &order->payloads[host] : order->payload);
        channel_send(channel, &frames);
    }
    channel->told_job = fleet->job_edition;
    return true;
}

static void hurry_others(struct asking *asking, enum answer_outcome outcome)
{
    struct fleet *fleet = asking->fleet;
    int64_t soon = clock_ms() + fleet->timeout / 3;
    if (outcome == ANSWER_SOON && soon >= asking->limit)
        return;
    asking->limit = soon;
    agents_check_by(fleet->agents, soon);
    array_each (member, &fleet->members) {
        if (member->state == MEMBER_WAITING && outcome == ANSWER_LAST) {
            member->state = MEMBER_IDLE;
            asking->waiting--;
        }
    }
}

static void take_answer(struct asking *asking, uint32_t host, struct wire_frame *frame)
{
    const struct fleet_order *order = asking->order;
    struct error reason;
    enum answer_outcome outcome = ANSWER_TAKEN;
    if (frame->type == MESSAGE_FAILURE)
        message_get_failure(&frame->payload, &reason);
    else if (order->answered)
        outcome = order->answered(order->context, host, &frame->payload, &reason);
    if (frame->type == MESSAGE_FAILURE || outcome == ANSWER_REFUSED) {
        agents_fail(asking->fleet->agents, host, reason.message, outcome == ANSWER_REFUSED);
        settle(asking, host, MEMBER_FAILED);
        return;
    }
    agents_succeed(asking->fleet->agents, host);
    settle(asking, host, MEMBER_ANSWERED);
    if (outcome != ANSWER_TAKEN)
        hurry_others(asking, outcome);
}

static void take_event(struct asking *asking, struct agent_event *event)
{
    struct fleet *fleet = asking->fleet;
    struct member *member = &fleet->members.items[event->host];
    if (member->state != MEMBER_WAITING)
        return;
    if (event->kind == AGENT_CONNECTED) {
        ask_host(fleet, asking->order, event->host);
        report_progress(asking, false);
    } else if (event->frame.type == MESSAGE_BUSY) {
        member->deadline =
            later(member->deadline, clock_ms() + later(fleet->timeout, 2L * BUSY_MS));
    } else if (event->frame.id == fleet->order_id) {
        take_answer(asking, event->host, &event->frame);
    }
}

static void check_host(struct asking *asking, uint32_t host, int64_t now)
{
    struct fleet *fleet = asking->fleet;
    struct member *member = &fleet->members.items[host];
    int64_t deadline = earlier(member->deadline, asking->limit);
    agents_check_by(fleet->agents, deadline);
    if (now >= deadline) {
        agents_time_out(fleet->agents, host);
        settle(asking, host, MEMBER_FAILED);
        return;
    }
    if (agents_channel(fleet->agents, host))
        return;
    enum reach reach = agents_plan(fleet->agents, host, now, !asking->order->connected_only);
    if (reach == REACH_FAILED) {
        settle(asking, host, MEMBER_FAILED);
    } else if (reach == REACH_QUEUED) { /* time in our own queue does not count against the host */
        member->deadline =
            later(member->deadline, now + agents_patience(fleet->agents, host) * 2 / 3);
        asking->limit = later(asking->limit, member->deadline + fleet->timeout);
    }
}

static void check_hosts(struct asking *asking)
{
    struct fleet *fleet = asking->fleet;
    int64_t now = clock_ms();
    agents_check(fleet->agents, now, true);
    for (uint32_t host = 0; host < fleet->members.count; host++)
        if (fleet->members.items[host].state == MEMBER_WAITING)
            check_host(asking, host, now);
    agents_start_planned(fleet->agents);
}

static struct asking begin_asking(struct fleet *fleet, const struct fleet_order *order)
{
    int64_t now = clock_ms();
    struct asking asking = {fleet, order,
                            .limit = now + BUSY_TIMEOUTS * fleet->timeout + LATE_START_MS +
                                     (int64_t)order->work_ms * SAMPLER_MAX_STRETCH};
    bool starting = false;
    fleet->order_id++;
    for (uint32_t host = 0; host < fleet->members.count; host++) {
        struct member *member = &fleet->members.items[host];
        bool wanted = !order->payloads || order->payloads[host].length;
        member->state = wanted ? MEMBER_WAITING : MEMBER_IDLE;
        if (!wanted)
            continue;
        asking.asked++;
        member->deadline = now + agents_patience(fleet->agents, host);
        agents_begin(fleet->agents, host);
        starting |= !ask_host(fleet, order, host);
    }
    asking.waiting = asking.asked;
    report_progress(&asking, starting);
    return asking;
}

bool fleet_ask(struct fleet *fleet, const struct fleet_order *order)
{
    struct asking asking = begin_asking(fleet, order);
    check_hosts(&asking);
    for (bool woken = false; asking.waiting > 0 && !woken;) {
        woken = agents_wait(fleet->agents);
        for (struct agent_event event; agents_next_event(fleet->agents, &event);)
            take_event(&asking, &event);
        if (agents_check_is_due(fleet->agents))
            check_hosts(&asking);
    }
    if (asking.waiting > 0)
        agents_broadcast(fleet->agents, MESSAGE_CANCEL, fleet->order_id);
    return asking.waiting == 0;
}

/* True if woken. */
static bool wait_between_orders(struct agents *agents)
{
    bool woken = agents_wait(agents);
    for (struct agent_event late; agents_next_event(agents, &late);)
        continue;
    if (agents_check_is_due(agents))
        agents_check(agents, clock_ms(), false);
    return woken;
}

bool fleet_idle(struct fleet *fleet)
{
    bool woken = false;
    while (!agents_take_news(fleet->agents) && !woken)
        woken = wait_between_orders(fleet->agents);
    return woken;
}

static void *borrower_main(void *agents)
{
    while (!wait_between_orders(agents))
        continue;
    return NULL;
}

void fleet_lend(struct fleet *fleet)
{
    agents_wake_on(fleet->agents, fleet->wake_fd, false);
    fleet->lent = pthread_create(&fleet->borrower, NULL, borrower_main, fleet->agents) == 0;
}

void fleet_reclaim(struct fleet *fleet)
{
    if (fleet->lent) {
        eventfd_t count;
        eventfd_write(fleet->reclaim_fd, 1);
        pthread_join(fleet->borrower, NULL);
        eventfd_read(fleet->reclaim_fd, &count);
        fleet->lent = false;
    }
    agents_wake_on(fleet->agents, fleet->wake_fd, true);
}
