#include "attach/fleet/fleet.h"

#include "attach/fleet/agents.h"
#include "base/clock.h"
#include "base/file.h"
#include "sampler/sampler.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    DESCRIPTORS_PER_HOST = 4,
    SPARE_DESCRIPTORS = 512,
    SILENT_PATIENCE_MS = 1500, /* for a host that has already cost one whole timeout */
    LATE_START_MS = 1000,      /* the least that an agent gets, however late it came up */
    SLOW_MS = 2000,            /* past the time that the work should take */
    BUSY_TIMEOUTS = 30,        /* how many timeouts an agent may work for, if its work moves */
};

struct fleet {
    int64_t timeout;
    struct job job;
    uint32_t job_edition; /* counts calls of fleet_set_job */
    struct host_table hosts;
    struct routing routing;
    struct agents *agents;
    int wake_fd, work_done;
    bool paused;
    uint32_t order_id; /* of the last */
};

/* One order, from asking to the last answer or deadline. */
struct asking {
    struct fleet *fleet;
    const struct fleet_order *order;
    uint32_t asked, answered, waiting, slow;
    int64_t began;
    int64_t limit; /* past this, being busy is no excuse */
};

struct fleet *fleet_create(const struct attach_options *options, int wake_fd, struct error *err)
{
    struct fleet *fleet = xmalloc(sizeof *fleet);
    *fleet = (struct fleet){.timeout = attach_timeout(options),
                            .job = job_blank(),
                            .routing.options = options,
                            .wake_fd = wake_fd,
                            .work_done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    fleet->agents = agents_create(&fleet->routing, &fleet->hosts);
    if (!fleet->agents || fleet->work_done < 0) {
        error_errno(err, "cannot wait for agents (see ulimit -n)");
        fleet_destroy(&fleet);
        return NULL;
    }
    agents_wake_on(fleet->agents, wake_fd, true);
    agents_wake_on(fleet->agents, fleet->work_done, true);
    return fleet;
}

void fleet_destroy(struct fleet *const *pointer)
{
    struct fleet *fleet = *pointer;
    if (!fleet)
        return;
    agents_destroy(fleet->agents);
    array_each (host, &fleet->hosts.all) {
        free(host->detour);
        free(host->last_trouble);
        buffer_free(&host->trouble);
        array_free(&host->ranks);
    }
    array_free(&fleet->hosts.all);
    host_set_free(&fleet->hosts.set);
    job_free(&fleet->job);
    file_close(&fleet->work_done);
    free(fleet);
}

bool fleet_set_job(struct fleet *fleet, const struct job *job, struct error *err)
{
    job_replace(&fleet->job, job);
    fleet->job_edition++;
    AUTO_FREE uint32_t *index_of = xcalloc(job->host_count + 1, sizeof *index_of);
    for (size_t i = 0; i < job->host_count; i++)
        index_of[i] = host_set_add(&fleet->hosts.set, job->hosts[i]);
    while (fleet->hosts.all.count < fleet->hosts.set.names.count)
        array_push(&fleet->hosts.all, (struct host){0});
    array_each (host, &fleet->hosts.all)
        host->ranks.count = 0;
    for (uint32_t i = 0; i < job->ranks.count; i++)
        array_push(&fleet->hosts.all.items[index_of[job->ranks.items[i].host]].ranks, i);
    array_each (host, &fleet->hosts.all) {
        host->is_spare = job->size && job->ranks.count == job->size && host->ranks.count == 0;
        host->ended &= job->spawned.count == 0; /* it may have got new ranks */
    }
    file_raise_limit(fleet->hosts.all.count * DESCRIPTORS_PER_HOST + SPARE_DESCRIPTORS);
    return routing_set_job(&fleet->routing, &fleet->job, err);
}

void fleet_dismiss(struct fleet *fleet)
{
    agents_dismiss(fleet->agents);
}

void fleet_set_paused(struct fleet *fleet, bool paused)
{
    fleet->paused = paused;
}

bool fleet_is_paused(const struct fleet *fleet)
{
    return fleet->paused;
}

uint32_t fleet_host_count(const struct fleet *fleet)
{
    return (uint32_t)fleet->hosts.all.count;
}

int64_t fleet_find_host(const struct fleet *fleet, const char *name)
{
    return host_set_find(&fleet->hosts.set, name);
}

struct fleet_host_status fleet_host(const struct fleet *fleet, uint32_t index)
{
    const struct host *host = &fleet->hosts.all.items[index];
    return (struct fleet_host_status){.name = fleet->hosts.set.names.items[index],
                                      .route = host->history.reached_by,
                                      .connected = host->channel != NULL,
                                      .answered = host->state == HOST_ANSWERED,
                                      .failed = host->state == HOST_FAILED,
                                      .was_busy = host->was_busy,
                                      .ended = host->ended,
                                      .trouble = buffer_text(&host->trouble),
                                      .detour = host->detour};
}

static void report_progress(const struct asking *asking, bool starting)
{
    const struct fleet_order *order = asking->order;
    if (order->progressed)
        order->progressed(order->context, (struct fleet_progress){starting, asking->answered,
                                                                  asking->asked, asking->slow});
}

static void settle(struct asking *asking, struct host *host, enum host_state state)
{
    host->state = state;
    route_history_settle(&host->history, state == HOST_ANSWERED);
    if (state == HOST_ANSWERED) {
        free(host->last_trouble);
        host->last_trouble = NULL;
    }
    asking->waiting--;
    asking->slow -= host->is_slow;
    asking->answered += state == HOST_ANSWERED;
    report_progress(asking, false);
}

/* With NO_HOST, for every host of a step: without ranks, which the key then has to find. */
static void put_selection(const struct fleet *fleet, uint32_t host, struct buffer *frames)
{
    struct job part = fleet->job;
    part.hosts = host != NO_HOST ? &fleet->hosts.set.names.items[host] : NULL;
    part.host_count = host != NO_HOST;
    memset(&part.ranks, 0, sizeof part.ranks);
    if (host != NO_HOST)
        array_each (index, &fleet->hosts.all.items[host].ranks)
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
        link_send(link, NULL, &frames);
    return true;
}

static void ask_host(struct fleet *fleet, const struct fleet_order *order, struct channel *channel)
{
    const uint32_t host = channel->host;
    int64_t *deadline = &fleet->hosts.all.items[host].deadline;
    int64_t least = clock_ms() + MIN(fleet->timeout, LATE_START_MS);
    *deadline = MAX(*deadline, least) + order->work_ms;
    agents_check_by(fleet->agents, *deadline);
    if (!ask_whole_step(fleet, order, channel->link)) {
        AUTO_BUFFER frames = {0};
        if (channel->told_job != fleet->job_edition)
            put_selection(fleet, host, &frames);
        wire_put(&frames, order->type, fleet->order_id,
                 order->payloads ? &order->payloads[host] : order->payload);
        link_send(channel->link, channel, &frames);
    }
    channel->told_job = fleet->job_edition;
}

static void hurry_others(struct asking *asking, enum answer_outcome outcome)
{
    struct fleet *fleet = asking->fleet;
    int64_t soon = clock_ms() + fleet->timeout / 3;
    if (outcome == ANSWER_SOON && soon >= asking->limit)
        return;
    asking->limit = soon;
    agents_check_by(fleet->agents, soon);
    array_each (host, &fleet->hosts.all) {
        if (host->state == HOST_WAITING && outcome == ANSWER_LAST) {
            host->state = HOST_IDLE;
            asking->waiting--;
        }
    }
}

static void take_answer(struct asking *asking, struct host *host, struct wire_frame *frame)
{
    const struct fleet_order *order = asking->order;
    struct error reason;
    enum answer_outcome outcome = ANSWER_TAKEN;
    if (frame->type == MESSAGE_FAILURE) {
        message_get_failure(&frame->payload, &reason);
        host_note_trouble(host, NULL, reason.message);
    } else if (order->answered) {
        outcome = order->answered(order->context, host->channel->host, &frame->payload, &reason);
    }
    bool failed = frame->type == MESSAGE_FAILURE || outcome == ANSWER_REFUSED;
    settle(asking, host, failed ? HOST_FAILED : HOST_ANSWERED);
    if (outcome == ANSWER_REFUSED)
        agents_drop(asking->fleet->agents, host->channel, reason.message);
    else if (outcome != ANSWER_TAKEN)
        hurry_others(asking, outcome);
}

/* The host must neither fall silent nor let its work stand still. */
static void take_busy(struct asking *asking, struct host *host, struct decoder *payload)
{
    const int64_t timeout = asking->fleet->timeout;
    const int64_t now = clock_ms();
    host->busy_at = now;
    host->moved_at = now - (int64_t)codec_get_bounded(payload, INT32_MAX);
    const int64_t silent_at = now + MAX(timeout, 2L * BUSY_MS);
    const int64_t stuck_at = host->moved_at + MAX(timeout, LONGEST_WAIT_MS);
    host->deadline = MAX(host->deadline, MIN(silent_at, stuck_at));
    if (!host->is_slow && now >= asking->began + asking->order->work_ms + SLOW_MS) {
        host->is_slow = true;
        asking->slow++;
        report_progress(asking, false);
    }
}

static void take_frame(struct asking *asking, struct host *host, struct wire_frame *frame)
{
    struct fleet *fleet = asking->fleet;
    if (host->state != HOST_WAITING || !host->channel)
        return;
    if (frame->type == MESSAGE_HELLO) {
        ask_host(fleet, asking->order, host->channel);
        report_progress(asking, false);
    } else if (frame->type == MESSAGE_BUSY) {
        take_busy(asking, host, &frame->payload);
    } else if (frame->id == fleet->order_id && frame->type != MESSAGE_DRAFT) {
        take_answer(asking, host, frame);
    } else if (frame->id == fleet->order_id && asking->order->drafted) {
        asking->order->drafted(asking->order->context, host->channel->host, &frame->payload);
    }
}

static int64_t patience_with(const struct fleet *fleet, const struct host *host)
{
    return host->was_silent ? MIN(fleet->timeout, SILENT_PATIENCE_MS) : fleet->timeout;
}

static void describe_work(struct host *host)
{
    const int64_t still = host->busy_at - host->moved_at;
    if (still < LONGEST_WAIT_MS / 2) {
        buffer_puts(&host->trouble, ", though its agent was at work; raise --timeout");
        return;
    }
    buffer_puts(&host->trouble, ": its agent was stuck for ");
    duration_format(&host->trouble, still);
    buffer_puts(&host->trouble, "; check the file servers there");
}

static void time_out(struct asking *asking, struct host *host, int64_t now)
{
    AUTO_FREE char *before = buffer_take(&host->trouble);
    buffer_puts(&host->trouble, "did not answer in ");
    duration_format(&host->trouble, now - asking->began);
    host->was_busy = host->channel && host->busy_at &&
                     now - host->busy_at < MAX(asking->fleet->timeout / 2, 2L * BUSY_MS);
    if (host->was_busy)
        describe_work(host);
    if (*before)
        buffer_printf(&host->trouble, " (%s)", before);
    host->was_silent = true;
    if (host->channel)
        agents_drop(asking->fleet->agents, host->channel, NULL);
    settle(asking, host, HOST_FAILED);
}

static void reach_host(struct asking *asking, uint32_t index, int64_t now)
{
    struct fleet *fleet = asking->fleet;
    struct host *host = &fleet->hosts.all.items[index];
    const int64_t patience = patience_with(fleet, host);
    enum reach reach =
        agents_plan(fleet->agents, index, now, patience / 3, !asking->order->connected_only);
    if (reach == REACH_QUEUED) { /* time in our own queue does not count against the host */
        host->deadline = MAX(host->deadline, now + patience * 2 / 3);
        asking->limit = MAX(asking->limit, host->deadline + fleet->timeout);
    } else if (reach == REACH_FAILED) {
        const char *before = host->last_trouble ? host->last_trouble : "its agent was lost";
        if (fleet->routing.options->via == &local_route)
            before = "--via local reaches only this host";
        buffer_puts(&host->trouble, host->trouble.length ? "" : before);
        settle(asking, host, HOST_FAILED);
    }
}

static void check_hosts(struct asking *asking)
{
    struct fleet *fleet = asking->fleet;
    const int64_t now = clock_ms();
    if (!agents_check(fleet->agents, now, true))
        return;
    for (uint32_t index = 0; index < fleet->hosts.all.count; index++) {
        struct host *host = &fleet->hosts.all.items[index];
        if (host->state != HOST_WAITING)
            continue;
        const int64_t deadline = MIN(host->deadline, asking->limit);
        agents_check_by(fleet->agents, deadline);
        if (now >= deadline)
            time_out(asking, host, now);
        else if (!host->channel)
            reach_host(asking, index, now);
    }
    agents_start_planned(fleet->agents);
}

/* A launcher starts agents only beside the ranks that it has itself started. */
static unsigned routes_to_ranks_only(void)
{
    unsigned routes = 0;
    for (size_t i = 0; route_types[i]; i++)
        routes |= route_types[i]->needs_launcher ? 1U << i : 0;
    return routes;
}

static struct asking begin_asking(struct fleet *fleet, const struct fleet_order *order)
{
    const int64_t now = clock_ms();
    struct asking asking = {fleet, order, .began = now,
                            .limit = now + BUSY_TIMEOUTS * fleet->timeout + LATE_START_MS +
                                     (int64_t)order->work_ms * SAMPLER_MAX_STRETCH};
    bool starting = false;
    fleet->order_id++;
    array_each (host, &fleet->hosts.all) {
        if (host->state == HOST_FAILED)
            job_set(&host->last_trouble, buffer_text(&host->trouble));
        bool wanted = !order->payloads || order->payloads[host - fleet->hosts.all.items].length;
        host->state = wanted ? HOST_WAITING : HOST_IDLE;
        host->busy_at = 0;
        host->is_slow = host->was_busy = false;
        if (!wanted)
            continue;
        asking.asked++;
        host->deadline = now + patience_with(fleet, host);
        host->history.tried = host->is_spare ? routes_to_ranks_only() : 0;
        buffer_truncate(&host->trouble, 0);
        starting |= !host->channel;
        if (host->channel)
            ask_host(fleet, order, host->channel);
    }
    asking.waiting = asking.asked;
    report_progress(&asking, starting);
    agents_check_by(fleet->agents, 0);
    return asking;
}

bool fleet_ask(struct fleet *fleet, const struct fleet_order *order)
{
    struct asking asking = begin_asking(fleet, order);
    check_hosts(&asking);
    for (bool woken = false; asking.waiting > 0 && !woken; check_hosts(&asking)) {
        woken = agents_wait(fleet->agents);
        struct wire_frame frame;
        for (uint32_t host; agents_next_frame(fleet->agents, &host, &frame);)
            take_frame(&asking, &fleet->hosts.all.items[host], &frame);
    }
    if (asking.waiting > 0)
        agents_broadcast(fleet->agents, MESSAGE_CANCEL, fleet->order_id);
    return asking.waiting == 0;
}

/* True if woken. */
static bool wait_between_orders(struct agents *agents)
{
    bool woken = agents_wait(agents);
    struct wire_frame late;
    for (uint32_t host; agents_next_frame(agents, &host, &late);)
        continue;
    agents_check(agents, clock_ms(), false);
    return woken;
}

bool fleet_idle(struct fleet *fleet)
{
    while (!agents_take_news(fleet->agents))
        if (wait_between_orders(fleet->agents))
            return true;
    return false;
}

static void *keeper_main(void *agents)
{
    while (!wait_between_orders(agents))
        continue;
    return NULL;
}

void fleet_keep_during(struct fleet *fleet, void (*work)(void *context), void *context)
{
    pthread_t keeper;
    agents_wake_on(fleet->agents, fleet->wake_fd, false);
    const bool kept = pthread_create(&keeper, NULL, keeper_main, fleet->agents) == 0;
    work(context);
    if (kept) {
        eventfd_write(fleet->work_done, 1);
        pthread_join(keeper, NULL);
        eventfd_read(fleet->work_done, &(eventfd_t){0});
    }
    agents_wake_on(fleet->agents, fleet->wake_fd, true);
}
