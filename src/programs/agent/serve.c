#include "programs/agent/serve.h"

#include "attach/locate/locate.h"
#include "attach/scan/local_jobs.h"
#include "attach/scan/proc.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "collectors/collectors.h"
#include "programs/agent/inbox.h"
#include "programs/agent/ranks.h"
#include "session/encoding.h"
#include "session/request.h"
#include "symbols/naming.h"

enum { LIFE_CHECK_MS = 500 };

struct agent {
    struct sampler *sampler;
    struct own_ranks own;
    bool targets_stale, said_ended;
};

bool agent_greet(const struct wire_stream *stream, const char *token, const char *node)
{
    AUTO_BUFFER hello = {0};
    AUTO_BUFFER frame = {0};
    message_put_hello(&hello, token, node);
    wire_put(&frame, MESSAGE_HELLO, 0, &hello);
    return wire_stream_send(stream, &frame);
}

static bool bad_order(struct error *err)
{
    return error_set(err, ERROR_FORMAT, "the agent could not read the question");
}

static void select_job(struct agent *agent, struct decoder *in)
{
    struct job_list jobs = {0};
    if (message_get_jobs(in, &jobs) && jobs.count == 1) {
        own_ranks_select(&agent->own, &jobs.items[0]);
        agent->targets_stale = true;
    }
    job_list_free(&jobs);
}

static void refresh_targets(struct agent *agent)
{
    own_ranks_refresh(&agent->own, agent->sampler, agent->targets_stale);
    agent->targets_stale &= sampler_is_paused(agent->sampler);
}

static bool answer_list(struct decoder *in, struct buffer *out, struct error *err)
{
    struct list_order order;
    if (!message_get_list_order(in, &order))
        return bad_order(err);
    AUTO_SCAN scan = scan_take();
    struct job_list jobs = {0};
    local_jobs_list(&scan, order.pid, &jobs);
    struct attach_options options = {.timeout_ms = order.timeout_ms};
    struct wait_limit limit = {clock_ms() + attach_timeout(&options) / 2, -1};
    array_each (job, &jobs)
        if (order.locate && !job->located && job->launcher_pid)
            job_locate(job, &options, limit, NULL);
    message_put_jobs(out, jobs.items, jobs.count);
    job_list_free(&jobs);
    return true;
}

static bool answer_sample(struct agent *agent, struct decoder *in, struct buffer *out,
                          struct error *err)
{
    struct sample_request request = request_decode(in);
    if (!in->failed) {
        refresh_targets(agent);
        AUTO_SESSION *session = sampler_sample(agent->sampler, &request);
        AUTO_BUFFER bytes = {0};
        session_encode(session, 0, &bytes);
        struct host_report report = {agent->own.job.size, agent->own.hidden,
                                     sampler_any_alive(agent->sampler),
                                     decoder_over(bytes.data, bytes.length)};
        message_put_report(out, &report);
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
    naming_answer(agent->sampler, unnamed);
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
        array_each (rank, &agent->own.job.ranks)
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
        return answer_list(in, out, err);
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
    else if (message->type == MESSAGE_CANCEL)
        return;
    else if (answer(agent, message->type, &in, &payload, &reason))
        wire_put(frames, MESSAGE_ANSWER, message->id, &payload);
    else
        message_put_failure(frames, message->id, reason.message);
}

static void check_life(struct agent *agent, struct buffer *frames)
{
    if (agent->said_ended || agent->targets_stale || agent->own.job.ranks.count == 0 ||
        sampler_any_alive(agent->sampler))
        return;
    refresh_targets(agent); /* a wrapper may have moved on to its next program */
    agent->said_ended = !sampler_any_alive(agent->sampler);
    if (agent->said_ended)
        wire_put(frames, MESSAGE_ENDED, 0, NULL);
}

bool agent_serve(struct wire_stream *stream)
{
    struct agent agent = {.sampler = sampler_create_with(this_host(), all_collectors),
                          .own.job = job_blank()};
    struct inbox *inbox = inbox_open(stream, agent.sampler);
    bool opened = inbox != NULL;
    struct message message;
    enum inbox_status status;
    while (opened && (status = inbox_wait(inbox, LIFE_CHECK_MS, &message)) != INBOX_CLOSED) {
        AUTO_BUFFER frames = {0};
        if (status == INBOX_MESSAGE) {
            handle_message(&agent, &message, &frames);
            buffer_free(&message.payload);
        } else {
            check_life(&agent, &frames);
        }
        if (frames.length > 0)
            inbox_send(inbox, &frames);
    }
    if (opened)
        inbox_close(inbox);
    sampler_destroy(agent.sampler);
    job_free(&agent.own.job);
    return opened;
}
