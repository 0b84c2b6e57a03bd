/* Stands in for srun and for the agents of all its hosts, speaking the real protocol.
 *
 * Each host has 128 ranks of three threads. Their stacks are made up: 16 classes interleaved over
 * the ranks, each 12 frames deep. With SIMULATED_HANG set there are 20,000 classes instead, which
 * wait in a barrier for rank 1. Nothing is sampled and there is no network. */
#include "attach/schedulers/schedulers.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "session/encoding.h"
#include "session/request.h"

#include <unistd.h>

enum { RANKS_PER_HOST = 128, THREADS = 3, CLASSES = 16, DEPTH = 12, SHARED_DEPTH = 6 };
enum { HANG_CLASSES = 20000, FAN = 12, FAN_LEVELS = 4, TAIL = 3, FUNCTIONS = 5000, SLEEPER = 1 };

static stack_id make_stack(struct session *session, uint32_t kind)
{
    struct module module = {.path = session_add_string(session, "/simulated/ocean"),
                            .flags = MODULE_EXECUTABLE};
    stack_id stack = 0;
    for (uint32_t depth = 0; depth < DEPTH; depth++) {
        uint32_t number = depth < SHARED_DEPTH && kind < CLASSES ? depth : 100 * (kind + 1) + depth;
        struct frame frame = {.offset = 0x1000 + 64 * (uint64_t)number,
                              .module = session_add_module(session, &module),
                              .function = session_add_stringf(session, "routine_%u", number)};
        stack = session_add_stack(session, stack, session_add_frame(session, &frame));
    }
    return stack;
}

/* Without a module no host is asked for its line: only the first host's own orders are read. */
static stack_id push(struct session *session, stack_id caller, uint32_t number, uint32_t flags)
{
    const struct frame frame = {.offset = 0x1000 + 64 * (uint64_t)number,
                                .function =
                                    flags ? session_add_string(session, "MPI_Barrier")
                                          : session_add_stringf(session, "solver_step_%u", number),
                                .flags = flags};
    return session_add_stack(session, caller, session_add_frame(session, &frame));
}

static stack_id make_hung_stack(struct session *session, uint32_t rank)
{
    const uint32_t path = rank % HANG_CLASSES;
    stack_id stack = push(session, 0, 0, 0);
    for (uint32_t level = 0, rest = path; level < FAN_LEVELS; level++, rest /= FAN)
        stack = push(session, stack, 1 + level * FAN + rest % FAN, 0);
    for (uint32_t level = 0; level < TAIL; level++)
        stack = push(session, stack, 100 + (uint32_t)(hash_mix(path, level) % FUNCTIONS), 0);
    return rank == SLEEPER ? stack : push(session, stack, 99, FRAME_MPI | FRAME_MPI_CALL);
}

static uint32_t pid_of(uint32_t rank)
{
    return 1000 + rank % 30000;
}

static void add_observation(struct session *session, uint32_t rank, uint32_t size)
{
    struct sample *sample = session_last_sample(session);
    struct activity_row row = {.rank = rank, .life = LIFE_STILL, .window_ms = sample->observed_ms};
    array_push(&sample->activity, row);
    array_push(&sample->activity, row)->tid = pid_of(rank);
    if (rank == SLEEPER)
        return;
    const struct rankset all = {&(struct rank_range){0, size - 1}, 1, 0};
    const struct comm world = {.members = session_add_rankset(session, &all),
                               .flags = COMM_HAS_CONTEXT | COMM_WORLD};
    array_push(&sample->calls, (struct call_row){.rank = rank,
                                                 .tid = pid_of(rank),
                                                 .name = session_add_string(session, "MPI_Barrier"),
                                                 .comm = session_add_comm(session, &world),
                                                 .progress = PROGRESS_BLOCKED,
                                                 .flags = CALL_IS_CURRENT});
}

static void add_rank(struct session *session, uint32_t rank, const stack_id *stacks)
{
    struct sample *sample = session_last_sample(session);
    uint32_t pid = pid_of(rank);
    string_id name = session_add_string(session, "ocean");
    array_push(&session->ranks, (struct rank_row){.rank = rank, .pid = pid, .command = name});
    array_push(&sample->processes, (struct process_row){.rank = rank,
                                                        .state = 'R',
                                                        .flags = PROCESS_HAS_FIGURES,
                                                        .thread_count = THREADS,
                                                        .core = rank % RANKS_PER_HOST,
                                                        .resident_kb = 900000 + rank * 37 % 5000});
    for (uint32_t thread = 0; thread < THREADS; thread++)
        array_push(
            &sample->threads,
            (struct thread_row){.rank = rank,
                                .tid = pid + 200 * thread,
                                .stack = stacks[thread ? CLASSES + thread - 1 : rank % CLASSES],
                                .flags = thread ? THREAD_MPI_HELPER : THREAD_MAIN,
                                .state = thread ? 'S' : 'R',
                                .name = name});
}

static void put_sample(struct buffer *payload, uint32_t host, uint32_t size, struct decoder order)
{
    const bool hangs = getenv("SIMULATED_HANG");
    struct sample_request request = request_decode(&order);
    AUTO_SESSION *session = session_create();
    *session_add_sample(session) = (struct sample){.number = 1,
                                                   .time_ms = clock_wall_ms(),
                                                   .observed_ms = request.observe_ms,
                                                   .contents = request.contents};
    stack_id stacks[CLASSES + THREADS - 1];
    for (uint32_t kind = 0; kind < COUNT_OF(stacks); kind++)
        stacks[kind] = make_stack(session, kind);
    for (uint32_t rank = host * RANKS_PER_HOST; rank < (host + 1) * RANKS_PER_HOST; rank++) {
        if (hangs)
            stacks[rank % CLASSES] = make_hung_stack(session, rank);
        add_rank(session, rank, stacks);
        if (request.observe_ms)
            add_observation(session, rank, size);
    }
    request_free(&request);
    AUTO_BUFFER bytes = {0};
    session_encode(session, 0, &bytes);
    message_put_report(payload,
                       &(struct host_report){.job_size = size,
                                             .alive = true,
                                             .session = decoder_over(bytes.data, bytes.length)});
}

enum { SLURM_WIRE_NUMBER = 1 };

static void put_listing(struct buffer *payload, const char *name, uint32_t host, uint32_t size)
{
    struct job job = job_blank();
    job.launcher = &srun_launcher;
    job.scheduler = scheduler_of_number(SLURM_WIRE_NUMBER);
    job.size = size;
    job_set(&job.key, "slurm:1.0");
    job_set(&job.batch_id, "1");
    job_set(&job.step, "0");
    job_append_host(&job, name);
    for (uint32_t i = 0; i < RANKS_PER_HOST; i++)
        array_push(&job.ranks, (struct job_rank){host * RANKS_PER_HOST + i, 0, 1000, 1, true});
    message_put_jobs(payload, &job, 1);
    job_free(&job);
}

static void send_as(const char *host, uint32_t type, uint32_t id, const struct buffer *payload)
{
    AUTO_BUFFER frame = {0};
    wire_put(&frame, type, id, payload);
    if (!wire_stream_send(&(struct wire_stream){.out = STDOUT_FILENO, .host = host}, &frame))
        _exit(1);
}

static void answer(const string_list *hosts, const struct wire_frame *order)
{
    uint32_t size = (uint32_t)hosts->count * RANKS_PER_HOST;
    /* Hosts answer in no particular order. This step is prime, so it visits each once. */
    for (uint64_t turn = 0; turn < hosts->count; turn++) {
        uint32_t host = (uint32_t)(turn * 1000003 % hosts->count);
        AUTO_BUFFER payload = {0};
        if (order->type == MESSAGE_LIST)
            put_listing(&payload, hosts->items[host], host, size);
        else if (order->type == MESSAGE_SAMPLE)
            put_sample(&payload, host, size, order->payload);
        else if (order->type == MESSAGE_NAME && turn == 0) /* asked of the first to answer */
            buffer_append(&payload, order->payload.at, decoder_left(&order->payload));
        else
            return;
        send_as(hosts->items[host], MESSAGE_ANSWER, order->id, &payload);
    }
}

int main(int argc, char **argv)
{
    static const char option[] = "--nodelist=";
    string_list hosts = {0};
    for (int i = 1; i < argc; i++)
        if (text_starts_with(argv[i], option))
            hostlist_parse(&hosts, argv[i] + strlen(option), NULL);
    /* An orphan's CPU time and memory are not counted as the front end's. */
    if (hosts.count > 0 && fork() == 0) {
        array_each (host, &hosts) {
            AUTO_BUFFER hello = {0};
            message_put_hello(&hello, "", *host);
            send_as(*host, MESSAGE_HELLO, 0, &hello);
        }
        struct wire_stream stream = {.in = STDIN_FILENO, .host = hosts.items[0]};
        struct wire_frame frame;
        while (wire_stream_receive(&stream, clock_ms() + 60000, &frame) == WIRE_WHOLE)
            answer(&hosts, &frame);
        wire_stream_free(&stream);
    }
    string_list_free(&hosts);
    return 0;
}
