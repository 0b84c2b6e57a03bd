#include "attach/wire/messages.h"

#include "attach/schedulers/schedulers.h"
#include "base/hostlist.h"

#include <limits.h>
#include <signal.h>
#include <string.h>

enum { JOB_COUNT_LIMIT = 4096 };

bool token_equal(const char *expected, const char *given)
{
    if (strlen(expected) != TOKEN_LENGTH || strlen(given) != TOKEN_LENGTH)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        difference |= (unsigned char)(expected[i] ^ given[i]);
    return difference == 0;
}

void message_put_hello(struct buffer *out, const char *token, const char *node)
{
    codec_put_number(out, PROTOCOL_VERSION);
    codec_put_text(out, RANKTREE_VERSION);
    codec_put_text(out, token);
    codec_put_text(out, this_host());
    codec_put_text(out, node);
}

static char *get_text(struct decoder *in)
{
    char *text = codec_get_text(in);
    return text ? text : xstrdup("");
}

bool message_get_hello(struct decoder *in, struct hello *hello)
{
    hello->protocol = codec_get_number(in);
    hello->version = get_text(in);
    bool has_version = !in->failed;
    hello->token = get_text(in);
    hello->host = get_text(in);
    hello->node = get_text(in);
    return hello->protocol == PROTOCOL_VERSION ? !in->failed : has_version;
}

void hello_free(struct hello *hello)
{
    free(hello->version);
    free(hello->token);
    free(hello->host);
    free(hello->node);
}

static void put_job(struct buffer *out, const struct job *job)
{
    char *const *texts[] = JOB_TEXTS(job);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        codec_put_text(out, *texts[i]);
    codec_put_number(out, job->launcher->wire_number);
    codec_put_number(out, job->scheduler ? job->scheduler->wire_number : 0);
    codec_put_number(out, job->size);
    codec_put_number(out, (uint64_t)(job->age_seconds + 1));
    codec_put_number(out, (uint64_t)job->launcher_pid);
    codec_put_number(out, job->launcher_start_ticks);
    codec_put_number(out, job->located);
    codec_put_number(out, job->host_count);
    for (size_t i = 0; i < job->host_count; i++)
        codec_put_text(out, job->hosts[i]);
    codec_put_number(out, job->ranks.count);
    array_each (rank, &job->ranks) {
        codec_put_number(out, rank->rank);
        codec_put_number(out, rank->host);
        codec_put_number(out, (uint64_t)rank->pid);
        codec_put_number(out, rank->start_ticks);
        codec_put_number(out, rank->settled);
    }
    codec_put_number(out, job->spawned.count);
    array_each (world, &job->spawned) {
        codec_put_number(out, world->number);
        codec_put_number(out, world->size);
        codec_put_number(out, world->found);
    }
}

void message_put_jobs(struct buffer *out, const struct job *jobs, size_t count)
{
    codec_put_number(out, count);
    for (size_t i = 0; i < count; i++)
        put_job(out, &jobs[i]);
}

static void get_hosts_and_ranks(struct decoder *in, struct job *job)
{
    for (uint64_t left = codec_get_bounded(in, HOSTLIST_MAX); left > 0 && !in->failed; left--) {
        AUTO_FREE char *host = get_text(in);
        if (!host_is_valid(host))
            decoder_fail(in);
        job_append_host(job, host);
    }
    for (uint64_t left = codec_get_bounded(in, JOB_SIZE_LIMIT); left > 0 && !in->failed; left--) {
        struct job_rank rank;
        rank.rank = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT - 1);
        rank.host = (uint32_t)codec_get_bounded(in, HOSTLIST_MAX);
        rank.pid = (pid_t)codec_get_bounded(in, INT_MAX);
        rank.start_ticks = codec_get_number(in);
        rank.settled = codec_get_bounded(in, 1);
        if (rank.host >= job->host_count)
            decoder_fail(in);
        array_push(&job->ranks, rank);
    }
}

static void get_spawned(struct decoder *in, struct job *job)
{
    for (uint64_t left = codec_get_bounded(in, JOB_COUNT_LIMIT); left > 0 && !in->failed; left--) {
        struct spawned_world world;
        world.number = codec_get_number(in);
        world.size = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT);
        world.found = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT);
        job_add_spawned(job, world);
    }
}

static void get_job(struct decoder *in, struct job *job)
{
    char **texts[] = JOB_TEXTS(job);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = get_text(in);
    job->launcher = launcher_of_number(codec_get_number(in));
    const uint64_t scheduler = codec_get_number(in);
    job->scheduler = scheduler_of_number(scheduler);
    if (!job->launcher || (scheduler && !job->scheduler)) {
        job->launcher = &launcher_none;
        decoder_fail(in);
    }
    job->size = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT);
    job->age_seconds = (int64_t)codec_get_bounded(in, UINT32_MAX) - 1;
    job->launcher_pid = (pid_t)codec_get_bounded(in, INT_MAX);
    job->launcher_start_ticks = codec_get_number(in);
    job->located = codec_get_bounded(in, 1);
    if (*job->launcher_host && !host_is_valid(job->launcher_host))
        decoder_fail(in);
    get_hosts_and_ranks(in, job);
    get_spawned(in, job);
}

bool message_get_jobs(struct decoder *in, struct job_list *jobs)
{
    for (uint64_t left = codec_get_bounded(in, JOB_COUNT_LIMIT); left > 0 && !in->failed; left--)
        get_job(in, array_push(jobs, (struct job){0}));
    return !in->failed;
}

void message_put_list_order(struct buffer *out, const struct list_order *order)
{
    codec_put_number(out, (uint64_t)order->pid);
    codec_put_number(out, order->locate);
    codec_put_number(out, order->all_hosts);
    codec_put_number(out, order->timeout_ms);
    codec_put_number(out, order->script);
}

bool message_get_list_order(struct decoder *in, struct list_order *order)
{
    order->pid = (pid_t)codec_get_bounded(in, INT_MAX);
    order->locate = codec_get_bounded(in, 1);
    order->all_hosts = codec_get_bounded(in, 1);
    order->timeout_ms = (uint32_t)codec_get_bounded(in, UINT32_MAX);
    order->script = codec_get_bounded(in, 1);
    return !in->failed;
}

void message_put_signal_order(struct buffer *out, const struct signal_order *order)
{
    codec_put_number(out, (uint64_t)order->signal);
    codec_put_number(out, (uint64_t)order->pid);
    codec_put_number(out, order->start_ticks);
}

bool message_get_signal_order(struct decoder *in, struct signal_order *order)
{
    order->signal = (int)codec_get_bounded(in, NSIG - 1);
    order->pid = (pid_t)codec_get_bounded(in, INT_MAX);
    order->start_ticks = codec_get_number(in);
    return !in->failed;
}

void message_put_report(struct buffer *out, const struct host_report *report)
{
    codec_put_number(out, report->job_size);
    codec_put_number(out, report->hidden);
    codec_put_number(out, report->alive);
    codec_put_number(out, report->inner ? report->inner->wire_number : 0);
    codec_put_number(out, report->inner_copies);
    codec_put_number(out, report->has_spawned);
    codec_put_bytes(out, report->session.at, decoder_left(&report->session));
}

bool message_get_report(struct decoder *in, struct host_report *report)
{
    report->job_size = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT);
    report->hidden = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT);
    report->alive = codec_get_bounded(in, 1);
    const uint64_t inner = codec_get_bounded(in, UINT32_MAX);
    report->inner = inner ? launcher_of_number(inner) : NULL;
    report->inner_copies = (uint32_t)codec_get_bounded(in, JOB_SIZE_LIMIT);
    report->has_spawned = codec_get_bounded(in, 1);
    report->session = codec_get_bytes(in);
    return !in->failed;
}

void message_put_pmix_order(struct buffer *out, pid_t launcher, uint32_t timeout_ms,
                            const char *namespace, const char *agent, const char *contact)
{
    AUTO_BUFFER payload = {0};
    codec_put_number(&payload, (uint64_t)launcher);
    codec_put_number(&payload, timeout_ms);
    codec_put_text(&payload, namespace);
    codec_put_text(&payload, agent);
    codec_put_text(&payload, contact);
    wire_put(out, MESSAGE_PMIX, 0, &payload);
}

bool message_get_pmix_order(struct decoder *in, struct pmix_order *order)
{
    order->launcher = (pid_t)codec_get_bounded(in, INT_MAX);
    order->timeout_ms = (uint32_t)codec_get_bounded(in, UINT32_MAX);
    order->namespace = get_text(in);
    order->agent = get_text(in);
    order->contact = get_text(in);
    return !in->failed;
}

void pmix_order_free(struct pmix_order *order)
{
    free(order->namespace);
    free(order->agent);
    free(order->contact);
}

void message_put_failure(struct buffer *out, uint32_t id, const char *text)
{
    AUTO_BUFFER payload = {0};
    codec_put_text(&payload, text);
    wire_put(out, MESSAGE_FAILURE, id, &payload);
}

bool message_get_failure(struct decoder *in, struct error *err)
{
    AUTO_FREE char *text = get_text(in);
    return error_set(err, ERROR_FAILED, "%s", in->failed ? "it failed, and gave no reason" : text);
}
