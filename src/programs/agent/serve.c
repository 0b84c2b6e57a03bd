#include "programs/agent/agent.h"

#include "attach/locate/locate.h"
#include "attach/logs/logs.h"
#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/text.h"
#include "collectors/collectors.h"
#include "sampler/sampler.h"
#include "session/encoding.h"
#include "session/request.h"
#include "session/rows.h"

#include <sys/param.h>
#include <sys/resource.h>

enum { LIFE_CHECK_MS = 500, OVERDUE_MS = 1000, SPAWN_CHECK_MS = 2000 };

struct agent {
    struct sampler *sampler;
    struct inbox *inbox;
    int64_t overdue_ms; /* when the sample in hand will be */
    struct job job;     /* as selected; its ranks are those found on this host so far */
    uint32_t hidden;    /* as in struct host_report */
    const struct launcher_type *inner; /* and these two */
    uint32_t inner_copies;
    bool complete;         /* another scan of /proc would find nothing new */
    world_list worlds;     /* of the job as selected */
    job_rank_list spawned; /* their ranks on this host */
    bool has_spawned;      /* as in struct host_report */
    int64_t scanned_ms;
    int64_t reported_cpu_us; /* 0 before the first sample */
    struct log_finder log_finder;
    bool targets_stale, said_ended;
};

_Static_assert(offsetof(struct job_rank, rank) == 0, "ranks are sorted and found by this field");

static bool all_settled(const struct job *job)
{
    array_each (rank, &job->ranks)
        if (!rank->settled)
            return false;
    return true;
}

/* Adds the ranks of `from` that `job` lacks or has not settled. True if any pid changed. */
static bool take_ranks(struct job *job, const struct job *from, bool settled_only)
{
    bool changed = false;
    struct job sorted = *job; /* what is appended below is not searched */
    array_each (rank, &from->ranks) {
        sorted.ranks.items = job->ranks.items;
        struct job_rank *known = rows_find(&sorted.ranks, rank->rank);
        if ((known && known->settled) || (settled_only && !rank->settled))
            continue;
        changed |= !known || known->pid != rank->pid;
        if (known)
            *known = *rank;
        else
            array_push(&job->ranks, *rank);
    }
    array_sort(&job->ranks, id_compare);
    return changed;
}

/* Ranks that were settled under the same key stay. */
static void select_job(struct agent *agent, struct decoder *in)
{
    AUTO_JOB_LIST jobs = {0};
    if (!message_get_jobs(in, &jobs) || jobs.count != 1)
        return;
    struct job *job = &jobs.items[0];
    array_sort(&job->ranks, id_compare);
    array_each (rank, &job->ranks) { /* --processes means those that are there now */
        struct proc_stat facts;
        if (job->launcher == &launcher_none && !rank->start_ticks &&
            proc_stat_read(rank->pid, 0, &facts))
            rank->start_ticks = facts.start_ticks;
    }
    if (*job->key && text_equal(job->key, agent->job.key))
        take_ranks(job, &agent->job, true);
    job_replace(&agent->job, job);
    log_finder_free(&agent->log_finder);
    array_free(&agent->worlds);
    agent->worlds = job_worlds(job);
    agent->spawned.count = 0;
    agent->said_ended &= job->spawned.count == 0;
    agent->scanned_ms = clock_ms();
    agent->targets_stale = true;
    agent->complete = job->launcher == &launcher_none || job->launcher == &launcher_script ||
                      (job->size && job->ranks.count == job->size && all_settled(job));
}

/* A launcher's table gives pids but no key. */
static void learn_key(struct job *job, const struct scan *scan)
{
    array_each (rank, &job->ranks) {
        const struct scanned *process = scan_find(scan, rank->pid);
        if (!*job->key && process && process->kind == KIND_RANK && process->rank == rank->rank)
            job_set(&job->key, process->key);
    }
}

/* A pid from a table may by now be another process's. Unless it shows the rank's identity, it is
 * believed only while it is a child of the job's runtime. */
static bool drop_doubtful(struct job *job, const struct scan *scan)
{
    size_t kept = 0;
    array_each (rank, &job->ranks) {
        const struct scanned *process = scan_find(scan, rank->pid);
        if (!rank->start_ticks && process && local_is_stray(scan, process))
            rank->start_ticks = process->start_ticks;
        if (rank->start_ticks)
            job->ranks.items[kept++] = *rank;
    }
    bool changed = kept != job->ranks.count;
    job->ranks.count = kept;
    return changed;
}

/* Tasks that have turned out to be launchers. */
static bool drop_superseded(struct job *job, const struct scan *scan)
{
    const size_t count = job->ranks.count;
    job->ranks.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct scanned *process = scan_find(scan, job->ranks.items[i].pid);
        if (!process || !process->is_superseded)
            job->ranks.items[job->ranks.count++] = job->ranks.items[i];
    }
    return job->ranks.count != count;
}

static bool is_hidden_task(const struct scanned *process)
{
    struct proc_stat parent;
    return process->kind == KIND_HIDDEN && proc_stat_read(process->parent, 0, &parent) &&
           launcher_is_system_daemon(parent.name);
}

static uint32_t count_hidden(const struct job *job, const struct scan *scan)
{
    uint32_t count = 0;
    array_each (process, &scan->processes) {
        bool hidden =
            process->state != 'Z' && (local_is_stray(scan, process) || is_hidden_task(process));
        for (size_t i = 0; hidden && i < job->ranks.count; i++)
            hidden = job->ranks.items[i].pid != process->pid;
        count += hidden;
    }
    return count;
}

static bool find_ranks(struct agent *agent, const struct scan *scan)
{
    AUTO_JOB seen = job_blank();
    learn_key(&agent->job, scan);
    local_job_of_key(scan, agent->job.key, &seen);
    bool changed = drop_superseded(&agent->job, scan);
    changed |= take_ranks(&agent->job, &seen, false);
    changed |= drop_doubtful(&agent->job, scan);
    agent->hidden = count_hidden(&agent->job, scan);
    if (seen.size)
        agent->job.size = seen.size;
    const struct scanned *first =
        seen.ranks.count ? scan_find(scan, seen.ranks.items[0].pid) : NULL;
    if (first) {
        agent->inner = first->inner;
        agent->inner_copies = first->copies;
    }
    uint32_t expected = first && first->local_size ? first->local_size : agent->job.size;
    agent->complete = expected && agent->job.ranks.count >= expected && all_settled(&agent->job);
    return changed;
}

/* True if the targets may have changed. */
static bool scan_again(struct agent *agent)
{
    AUTO_SCAN scan = scan_take();
    const bool changed = !agent->complete && find_ranks(agent, &scan);
    agent->spawned.count = 0;
    agent->has_spawned =
        local_spawned_ranks(&scan, agent->job.key, &agent->worlds, &agent->spawned);
    agent->scanned_ms = clock_ms();
    return changed || agent->worlds.count > 0;
}

static bool may_have_new_ranks(const struct agent *agent)
{
    return !agent->complete || agent->worlds.count > 0 ||
           (agent->job.launcher->world_of_rank && clock_ms() - agent->scanned_ms >= SPAWN_CHECK_MS);
}

/* Finds the ranks that have started or left their wrappers, if there may be any, and gives the
 * sampler its targets if they have changed. */
static void refresh_targets(struct agent *agent)
{
    if (sampler_is_paused(agent->sampler)) /* new targets would release the job */
        return;
    bool changed = may_have_new_ranks(agent) && scan_again(agent);
    if (!changed && !agent->targets_stale)
        return;
    agent->targets_stale = false;
    AUTO_ARRAY ARRAY(struct sampler_target) targets = {0};
    array_each (rank, &agent->job.ranks)
        array_push(&targets, (struct sampler_target){rank->rank, rank->pid, rank->start_ticks});
    array_each (rank, &agent->spawned)
        array_push(&targets, (struct sampler_target){rank->rank, rank->pid, rank->start_ticks});
    sampler_set_worlds(agent->sampler, agent->worlds.items, agent->worlds.count);
    sampler_set_targets(agent->sampler, targets.items, targets.count);
}

static bool bad_order(struct error *err)
{
    return error_set(err, ERROR_FORMAT, "the agent could not read the question");
}

static bool answer_list(const struct agent *agent, struct decoder *in, struct buffer *out,
                        struct error *err)
{
    struct list_order order;
    if (!message_get_list_order(in, &order))
        return bad_order(err);
    AUTO_SCAN scan = scan_take();
    AUTO_JOB_LIST jobs = {0};
    if (order.script)
        local_script_of(&scan, &agent->job, array_push(&jobs, job_blank()));
    else
        local_jobs_list(&scan, order.pid, &jobs);
    struct attach_options options = {.timeout_ms = order.timeout_ms};
    struct wait_limit limit = {clock_ms() + attach_timeout(&options) / 2, -1};
    array_each (job, &jobs) {
        if (order.locate && !job->located && job->launcher_pid)
            job_locate(job, &options, limit, NULL);
        else if (!job->located)
            job_add_hosts_below(&scan, job);
        if (order.all_hosts)
            job_add_daemon_hosts(&scan, job);
    }
    message_put_jobs(out, jobs.items, jobs.count);
    return true;
}

static void put_report(const struct agent *agent, const struct session *session, struct buffer *out)
{
    AUTO_BUFFER bytes = {0};
    session_encode(session, 0, &bytes);
    struct host_report report = {.job_size = agent->job.size,
                                 .hidden = agent->hidden,
                                 .alive = sampler_any_alive(agent->sampler),
                                 .has_spawned = agent->has_spawned,
                                 .session = decoder_over(bytes.data, bytes.length),
                                 .inner = agent->inner,
                                 .inner_copies = agent->inner_copies};
    message_put_report(out, &report);
}

static void take_first_stacks(void *context, const struct session *stacks)
{
    struct agent *agent = context;
    AUTO_BUFFER payload = {0};
    put_report(agent, stacks, &payload);
    inbox_leave_draft(agent->inbox, &payload, agent->overdue_ms);
    if (session_last_sample(stacks)->contents & SAMPLE_LOGS)
        logs_prepare(&agent->log_finder);
}

static int64_t cpu_us_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
}

/* The first sample counts as free: it reads the programs' files, which no later one has to. */
static void note_cost(struct agent *agent, struct sample *sample)
{
    const int64_t used_us = cpu_us_of(RUSAGE_SELF) + cpu_us_of(RUSAGE_CHILDREN);
    if (agent->reported_cpu_us)
        sample->cost_us = (uint32_t)MIN(used_us - agent->reported_cpu_us, UINT32_MAX);
    agent->reported_cpu_us = used_us;
}

static bool answer_sample(struct agent *agent, struct decoder *in, struct buffer *out,
                          struct error *err)
{
    struct sample_request request = request_decode(in);
    if (!in->failed) {
        refresh_targets(agent);
        agent->overdue_ms = clock_ms() + request.observe_ms + OVERDUE_MS;
        AUTO_SESSION *session = sampler_sample(agent->sampler, &request);
        if (request.contents & SAMPLE_LOGS && session->ranks.count)
            logs_add(&agent->log_finder, &agent->job, true, session);
        note_cost(agent, session_last_sample(session));
        put_report(agent, session, out);
    }
    request_free(&request);
    return !in->failed || bad_order(err);
}

static bool answer_names(struct agent *agent, struct decoder *in, struct buffer *out,
                         struct error *err)
{
    AUTO_SESSION *unnamed = session_decode(in->at, decoder_left(in), WIRE_LIMIT, err);
    if (!unnamed)
        return false;
    sampler_resolve_frames(agent->sampler, unnamed);
    session_encode(unnamed, 0, out);
    return true;
}

static bool answer_signal(struct agent *agent, struct decoder *in, struct buffer *out,
                          struct error *err)
{
    struct signal_order order;
    if (!message_get_signal_order(in, &order))
        return bad_order(err);
    uint64_t count = proc_signal(order.pid, order.start_ticks, order.signal);
    if (!order.pid) {
        refresh_targets(agent);
        array_each (rank, &agent->job.ranks)
            count += proc_signal(rank->pid, rank->start_ticks, order.signal);
        array_each (rank, &agent->spawned)
            count += proc_signal(rank->pid, rank->start_ticks, order.signal);
    }
    codec_put_number(out, count);
    return true;
}

static bool answer(struct agent *agent, uint32_t type, struct decoder *in, struct buffer *out,
                   struct error *err)
{
    switch (type) {
    case MESSAGE_LIST:
        return answer_list(agent, in, out, err);
    case MESSAGE_SAMPLE:
        return answer_sample(agent, in, out, err);
    case MESSAGE_NAME:
        return answer_names(agent, in, out, err);
    case MESSAGE_SIGNAL:
        return answer_signal(agent, in, out, err);
    case MESSAGE_PAUSE:
        refresh_targets(agent);
        return sampler_is_paused(agent->sampler) || sampler_pause(agent->sampler, err);
    case MESSAGE_RESUME:
        sampler_resume(agent->sampler);
        return true;
    default:
        return bad_order(err);
    }
}

static void handle_message(struct agent *agent, const struct message *message,
                           struct buffer *frames)
{
    struct decoder in = decoder_over(buffer_text(&message->payload), message->payload.length);
    AUTO_BUFFER payload = {0};
    struct error reason;
    if (message->type == MESSAGE_SELECT)
        select_job(agent, &in);
    else if (answer(agent, message->type, &in, &payload, &reason))
        wire_put(frames, MESSAGE_ANSWER, message->id, &payload);
    else
        message_put_failure(frames, message->id, reason.message);
}

static void check_life(struct agent *agent, struct buffer *frames)
{
    if (agent->said_ended || agent->targets_stale ||
        agent->job.ranks.count + agent->spawned.count == 0 ||
        agent->job.launcher == &launcher_script || sampler_any_alive(agent->sampler))
        return;
    refresh_targets(agent); /* a wrapper may have moved on to its next program */
    agent->said_ended = !sampler_any_alive(agent->sampler);
    if (agent->said_ended)
        wire_put(frames, MESSAGE_ENDED, 0, NULL);
}

bool agent_serve(struct wire_stream *stream)
{
    struct agent agent = {.sampler = sampler_create(this_host(), all_collectors),
                          .job = job_blank()};
    struct inbox *inbox = agent.inbox = inbox_open(stream, agent.sampler);
    sampler_listen_for_stacks(agent.sampler, take_first_stacks, &agent);
    for (struct message message; inbox && inbox_wait(inbox, LIFE_CHECK_MS, &message);) {
        AUTO_BUFFER frames = {0};
        if (!message.arrived)
            check_life(&agent, &frames);
        else if (message.type != MESSAGE_CANCEL)
            handle_message(&agent, &message, &frames);
        buffer_free(&message.payload);
        if (frames.length > 0)
            inbox_send(inbox, &frames);
    }
    const bool opened = inbox != NULL;
    if (opened)
        inbox_close(inbox);
    sampler_destroy(agent.sampler);
    log_finder_free(&agent.log_finder);
    job_free(&agent.job);
    array_free(&agent.worlds);
    array_free(&agent.spawned);
    return opened;
}
