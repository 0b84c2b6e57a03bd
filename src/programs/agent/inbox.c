#include "programs/agent/agent.h"

#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "sampler/sampler.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

/* If the work in hand has not ended by then, SIGALRM ends the agent and the kernel lets go. */
enum { LAST_SECONDS = 3 };

struct inbox {
    struct wire_stream *stream;
    struct sampler *sampler;
    pthread_t reader;
    pthread_mutex_t lock, sending;
    pthread_cond_t changed;
    ARRAY(struct message) messages;
    bool busy, closed;
    uint32_t sampling_id; /* of the sample being taken, or 0 */
    struct buffer draft;  /* a whole frame, or empty */
    int64_t draft_due_ms;

    /* The reader's alone. */
    clockid_t worker_clock;
    int64_t worker_used_ns, worker_moved_ms;
};

static void cancel_order(struct inbox *inbox, uint32_t id)
{
    if (inbox->sampling_id == id)
        sampler_cancel(inbox->sampler);
    array_each (message, &inbox->messages)
        if (message->id == id && message->type == MESSAGE_SAMPLE)
            message->type = MESSAGE_CANCEL;
}

static void deliver(struct inbox *inbox, const struct wire_frame *frame)
{
    pthread_mutex_lock(&inbox->lock);
    if (frame->type == MESSAGE_CANCEL) {
        cancel_order(inbox, frame->id);
    } else if (frame->type != MESSAGE_HEARTBEAT) {
        struct message message = {.arrived = true, .type = frame->type, .id = frame->id};
        buffer_append(&message.payload, frame->payload.at, decoder_left(&frame->payload));
        array_push(&inbox->messages, message);
        pthread_cond_signal(&inbox->changed);
    }
    pthread_mutex_unlock(&inbox->lock);
}

/* A worker that waits for a slow file server or for a core runs now and then, or else its helpers
 * do. One that waits for a dead server does not. */
static int64_t worker_still_ms(struct inbox *inbox)
{
    const int64_t used_ns = clock_read_ns(inbox->worker_clock) + parallel_cpu_ns();
    if (used_ns != inbox->worker_used_ns)
        inbox->worker_moved_ms = clock_ms();
    inbox->worker_used_ns = used_ns;
    return clock_ms() - inbox->worker_moved_ms;
}

static void put_progress(struct inbox *inbox, struct buffer *frames)
{
    AUTO_BUFFER still = {0};
    codec_put_number(&still, (uint64_t)worker_still_ms(inbox));
    wire_put(frames, MESSAGE_BUSY, 0, &still);
    if (inbox->draft.length > 0 && clock_ms() >= inbox->draft_due_ms) {
        buffer_append(frames, inbox->draft.data, inbox->draft.length);
        buffer_free(&inbox->draft);
    }
}

static void say_if_busy(struct inbox *inbox)
{
    /* Never wait behind an answer that a dead network holds up. */
    if (pthread_mutex_trylock(&inbox->sending) != 0)
        return;
    AUTO_BUFFER frames = {0};
    pthread_mutex_lock(&inbox->lock);
    if (inbox->busy)
        put_progress(inbox, &frames);
    pthread_mutex_unlock(&inbox->lock);
    if (frames.length > 0)
        wire_stream_send(inbox->stream, &frames);
    pthread_mutex_unlock(&inbox->sending);
}

static void *reader_main(void *argument)
{
    struct inbox *inbox = argument;
    for (int64_t lease = clock_ms() + LEASE_MS; clock_ms() < lease;) {
        struct wire_frame frame;
        enum wire_status status = wire_stream_receive(inbox->stream, clock_ms() + BUSY_MS, &frame);
        if (status == WIRE_BAD || (status == WIRE_WHOLE && frame.type == MESSAGE_BYE))
            break;
        if (status == WIRE_PARTIAL) {
            say_if_busy(inbox);
            continue;
        }
        lease = clock_ms() + LEASE_MS;
        alarm(LEASE_MS / 1000 + LAST_SECONDS); /* in case this thread is blocked by then */
        deliver(inbox, &frame);
    }
    alarm(LAST_SECONDS);
    pthread_mutex_lock(&inbox->lock);
    inbox->closed = true;
    sampler_cancel(inbox->sampler);
    pthread_cond_signal(&inbox->changed);
    pthread_mutex_unlock(&inbox->lock);
    return NULL;
}

struct inbox *inbox_open(struct wire_stream *stream, struct sampler *sampler)
{
    struct inbox *inbox = xmalloc(sizeof *inbox);
    *inbox = (struct inbox){.stream = stream,
                            .sampler = sampler,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .sending = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    pthread_getcpuclockid(pthread_self(), &inbox->worker_clock);
    if (pthread_create(&inbox->reader, NULL, reader_main, inbox) == 0)
        return inbox;
    free(inbox);
    return NULL;
}

void inbox_close(struct inbox *inbox)
{
    pthread_join(inbox->reader, NULL);
    array_each (message, &inbox->messages)
        buffer_free(&message->payload);
    array_free(&inbox->messages);
    free(inbox);
}

bool inbox_wait(struct inbox *inbox, int timeout_ms, struct message *message)
{
    const int64_t until_ms = clock_wall_ms() + timeout_ms;
    const struct timespec until = {until_ms / 1000, until_ms % 1000 * 1000000};
    pthread_mutex_lock(&inbox->lock);
    inbox->busy = false;
    inbox->sampling_id = 0;
    buffer_free(&inbox->draft);
    if (!inbox->closed && inbox->messages.count == 0)
        pthread_cond_timedwait(&inbox->changed, &inbox->lock, &until);
    const bool open = !inbox->closed;
    *message = (struct message){0};
    if (open && inbox->messages.count > 0) {
        *message = inbox->messages.items[0];
        memmove(inbox->messages.items, inbox->messages.items + 1,
                --inbox->messages.count * sizeof *message);
        inbox->busy = true;
        inbox->sampling_id = message->type == MESSAGE_SAMPLE ? message->id : 0;
    }
    pthread_mutex_unlock(&inbox->lock);
    return open;
}

void inbox_leave_draft(struct inbox *inbox, const struct buffer *payload, int64_t due_ms)
{
    pthread_mutex_lock(&inbox->lock);
    wire_put(&inbox->draft, MESSAGE_DRAFT, inbox->sampling_id, payload);
    inbox->draft_due_ms = due_ms;
    pthread_mutex_unlock(&inbox->lock);
}

void inbox_send(struct inbox *inbox, const struct buffer *frames)
{
    pthread_mutex_lock(&inbox->sending);
    wire_stream_send(inbox->stream, frames);
    pthread_mutex_unlock(&inbox->sending);
}
