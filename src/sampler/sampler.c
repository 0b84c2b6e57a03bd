#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/pause.h"
#include "sampler/process/state.h"
#include "sampler/rows/rows.h"
#include "symbols/naming.h"
#include "symbols/object.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    FIRST_ROUND_WITH_EXTRAS = 4,
    EXTRA_GAP_MS = 12,
    OVERTIME_GAP_MS = 40,
    LIFE_CHECK_MS = 250,
    /* The shortest time over which the kernel's tick-by-tick accounts give a fair figure. */
    CPU_WINDOW_MS = 100,
    CPU_STALE_MS = 60 * 1000,
    NS_PER_MS = 1000 * 1000,
};

typedef ARRAY(struct process *) process_list;

struct sampler {
    char *host_name;
    struct host_cache host;
    process_list processes; /* in rank order */
    struct pause *pause;
    int cancel_fd;
    stacks_listener *listener;
    void *listener_context;
};

struct sampler *sampler_create(const char *host, const struct collector *const *collectors)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    proc_reserve_descriptors();
    sampler->host_name = xstrdup(host);
    sampler->host.collectors = collectors;
    sampler->host.lacks_map_query = getenv("RANKTREE_NO_PROCMAP_QUERY") != NULL;
    sampler->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_set_targets(sampler, NULL, 0); /* resumes, and drops the processes */
    host_cache_free(&sampler->host);
    file_close(&sampler->cancel_fd);
    free(sampler->host_name);
    free(sampler);
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(struct process *const *)a)->rank, (*(struct process *const *)b)->rank);
}

/* Takes the target's process out of `old` if it is there. */
static struct process *process_for(struct sampler *sampler, process_list *old,
                                   const struct sampler_target *target)
{
    array_each (slot, old) {
        struct process *known = *slot;
        if (known && known->pid == target->pid && known->rank == target->rank &&
            (!target->start_ticks || target->start_ticks == known->start_ticks)) {
            *slot = NULL;
            return known;
        }
    }
    struct process *process = process_create(&sampler->host, target->rank, target->pid);
    process->start_ticks = target->start_ticks;
    if (!process->start_ticks)
        process_check(process);
    return process;
}

static void destroy_process(void *processes, size_t index)
{
    process_destroy(((struct process **)processes)[index]);
}

void sampler_set_targets(struct sampler *sampler, const struct sampler_target *targets,
                         size_t count)
{
    sampler_resume(sampler);
    AUTO_ARRAY process_list old = sampler->processes;
    sampler->processes = (process_list){0};
    for (size_t i = 0; i < count; i++)
        array_push(&sampler->processes, process_for(sampler, &old, &targets[i]));
    parallel_each(old.count, destroy_process, old.items);
    array_sort(&sampler->processes, compare_ranks);
}

void sampler_set_worlds(struct sampler *sampler, const struct world_row *worlds, size_t count)
{
    sampler->host.worlds.count = 0;
    for (size_t i = 0; i < count; i++)
        array_push(&sampler->host.worlds, worlds[i]);
}

bool sampler_any_alive(struct sampler *sampler)
{
    array_each (process, &sampler->processes)
        if (process_check(*process) || (*process)->condition < PROCESS_ZOMBIE)
            return true;
    return false;
}

/* Whether the last reading is missing, or too old to say anything about the present. */
static bool cpu_share_is_stale(const struct process *process)
{
    return !process->cpu_read_at_ns ||
           (clock_ns() - process->cpu_read_at_ns) / NS_PER_MS > CPU_STALE_MS;
}

static void cpu_share_restart(struct process *process)
{
    int64_t cpu_ns = proc_cpu_ns(process->pid);
    process->cpu_ns = cpu_ns ? cpu_ns : process->cpu_ns;
    process->cpu_read_at_ns = clock_ns();
}

/* A sleeper uses nothing, and a runner the share that it has had whenever it wanted a core. */
static uint32_t estimate_permille(const struct process *process)
{
    uint64_t permille = 0;
    array_each (thread, &process->threads) {
        struct proc_usage usage;
        if ((*thread)->state != 'R')
            continue;
        bool known = proc_read_schedule(process->pid, (*thread)->tid, &usage);
        permille += known ? usage.cpu_ns / ((usage.cpu_ns + usage.queued_ns) / 1000 + 1) : 1000;
    }
    return (uint32_t)permille;
}

/* The share of a core that it uses now, which its average since it started would hide. */
static void cpu_share_update(struct process *process)
{
    int64_t cpu_before = process->cpu_ns;
    int64_t elapsed = clock_ns() - process->cpu_read_at_ns;
    if (process->threads.count == 0) {
        process->cpu_permille = 0;
    } else if (cpu_share_is_stale(process)) {
        cpu_share_restart(process);
        process->cpu_permille = estimate_permille(process);
    } else if (elapsed >= (int64_t)CPU_WINDOW_MS * NS_PER_MS) {
        cpu_share_restart(process);
        process->cpu_permille = (uint32_t)((process->cpu_ns - cpu_before) / (elapsed / 1000));
    }
}

static void open_cpu_window(const process_list *processes, const struct sample_request *request)
{
    bool opened = false;
    array_each (process, processes) {
        if (request->observe_ms || (request->measure_cpu && cpu_share_is_stale(*process))) {
            cpu_share_restart(*process);
            opened = true;
        }
    }
    if (opened && !request->observe_ms)
        wait_for_descriptor(-1, 0, clock_ms() + CPU_WINDOW_MS + 1);
}

struct observation {
    const struct reply *reply;
    struct capture_options options;
    int cancel_fd; /* readable when it is to end */
    bool is_over;
};

static bool is_unsettled(const struct reply *reply, size_t index)
{
    bool unsettled = false;
    reply_each (active, reply, is_unsettled)
        unsettled |= active->hooks->is_unsettled(reply->common.processes[index]);
    return unsettled;
}

static bool any_unsettled(const struct reply *reply)
{
    for (size_t i = 0; i < reply->common.count; i++)
        if (is_unsettled(reply, i))
            return true;
    return false;
}

static void take_snapshots(const struct observation *observation, bool only_unsettled)
{
    const struct reply *reply = observation->reply;
    AUTO_ARRAY process_list processes = {0};
    AUTO_ARRAY id_array indexes = {0};
    for (uint32_t i = 0; i < reply->common.count; i++) {
        if (only_unsettled && !is_unsettled(reply, i))
            continue;
        array_push(&processes, reply->common.processes[i]);
        array_push(&indexes, i);
        reply_each (active, reply, make_room)
            active->hooks->make_room(&active->collection, i);
    }
    capture_round(processes.items, processes.count, &observation->options);
    array_each (index, &indexes)
        reply_each (active, reply, observe)
            active->hooks->observe(&active->collection, *index);
}

static bool any_has_threads(const struct reply *reply)
{
    for (size_t i = 0; i < reply->common.count; i++)
        if (process_check(reply->common.processes[i]))
            return true;
    return false;
}

/* Ends the observation when it is cancelled, or when there is nothing left to observe. */
static void sleep_until(struct observation *observation, int64_t time_ms)
{
    do {
        int64_t next_check = clock_ms() + LIFE_CHECK_MS;
        observation->is_over |=
            !any_has_threads(observation->reply) ||
            wait_for_descriptor(observation->cancel_fd, POLLIN, MIN(time_ms, next_check));
    } while (!observation->is_over && clock_ms() < time_ms);
}

/* For the few ranks whose loops have not yet shown whether they repeat. */
static void take_extra_snapshots(struct observation *observation, int64_t until_ms)
{
    while (clock_ms() + (int64_t)2 * EXTRA_GAP_MS < until_ms && any_unsettled(observation->reply)) {
        sleep_until(observation, clock_ms() + EXTRA_GAP_MS);
        if (observation->is_over)
            return;
        take_snapshots(observation, true);
    }
}

/* The processes had their first snapshots by `first_ms`, and are left with their last. Returns how
 * many milliseconds that took. */
static uint32_t observe(const struct reply *reply, struct capture_options options, int cancel_fd,
                        int64_t first_ms)
{
    options.begins_sample = false;
    struct observation observation = {reply, options, cancel_fd, false};
    int64_t window = reply->common.request->observe_ms;
    /* The collectors' beginning may fill the wait for the first round, but no more. */
    int64_t start = MAX(first_ms, clock_ms() - window / OBSERVATION_ROUNDS);
    int64_t limit = start + window * SAMPLER_MAX_STRETCH;
    for (unsigned round = 1; !observation.is_over; round++) {
        bool is_overtime = round > OBSERVATION_ROUNDS;
        if (round > 1 && (clock_ms() >= limit || (is_overtime && !any_unsettled(reply))))
            break;
        reply_each (active, reply, round)
            active->hooks->round(&active->collection, round);
        int64_t due = is_overtime ? clock_ms() + OVERTIME_GAP_MS
                                  : start + window * round / OBSERVATION_ROUNDS;
        if (round >= FIRST_ROUND_WITH_EXTRAS)
            take_extra_snapshots(&observation, due);
        sleep_until(&observation, due);
        take_snapshots(&observation, false);
    }
    return (uint32_t)(clock_ms() - start);
}

static void add_processes(const struct sampler *sampler, struct reply *reply)
{
    reply->common.sample->time_ms = clock_wall_ms();
    double load;
    bool has_load = reply->common.request->measure_cpu && getloadavg(&load, 1) == 1;
    for (size_t i = 0; i < reply->common.count; i++) {
        struct process *process = reply->common.processes[i];
        cpu_share_update(process);
        struct process_row *row = reply_add_process(reply, i, sampler->host_name);
        row->load_centi = has_load ? (uint32_t)(load * 100 + 1.5) : 0;
        if (sampler->pause && process->threads.count)
            row->flags |= PROCESS_PAUSED;
    }
}

void sampler_listen_for_stacks(struct sampler *sampler, stacks_listener *listener, void *context)
{
    sampler->listener = listener;
    sampler->listener_context = context;
}

/* The rows are made in the reply's own session, whose ids the files have cached. */
static void lend_stacks(const struct sampler *sampler, const struct reply *reply)
{
    struct reply bare = {.common = reply->common};
    add_processes(sampler, &bare);
    sampler->listener(sampler->listener_context, reply_finish(&bare));
    bare.common.session->ranks.count = 0;
    bare.common.sample->processes.count = bare.common.sample->threads.count = 0;
}

static void read_mappings(void *processes, size_t index)
{
    struct process *process = ((struct process **)processes)[index];
    size_t count;
    if (process->threads.count)
        process_mappings(process, &count);
}

struct session *sampler_sample(struct sampler *sampler, const struct sample_request *request)
{
    eventfd_t stale_cancels;
    eventfd_read(sampler->cancel_fd, &stale_cancels);
    AUTO_ARRAY process_list chosen = {0};
    array_each (process, &sampler->processes)
        if (request_wants_rank(request, (*process)->rank))
            array_push(&chosen, *process);
    struct reply reply = reply_create(&sampler->host, request, chosen.items, chosen.count);
    open_cpu_window(&chosen, request);

    struct capture_options options = {
        .no_stop = request->no_stop, .begins_sample = true, .pause = sampler->pause};
    array_each (active, &reply.collectors)
        options.registers = MAX(options.registers, active->hooks->registers);
    capture_round(chosen.items, chosen.count, &options);
    const int64_t first_ms = clock_ms();
    if (sampler->listener && (request->observe_ms || request->contents & ~SAMPLE_SYSTEM_LINES))
        lend_stacks(sampler, &reply);
    /* The collectors of an observation will want them, but would read one process at a time. */
    if (request->observe_ms)
        parallel_each(chosen.count, read_mappings, chosen.items);
    reply_begin(&reply);
    if (request->observe_ms)
        reply.common.sample->observed_ms = observe(&reply, options, sampler->cancel_fd, first_ms);
    add_processes(sampler, &reply);
    struct session *session = reply_finish(&reply);

    array_each (process, &chosen)
        array_each (thread, &(*process)->threads)
            snapshot_trim(*thread);
    return session;
}

void sampler_cancel(struct sampler *sampler)
{
    int cause = errno;
    eventfd_write(sampler->cancel_fd, 1);
    errno = cause;
}

bool sampler_pause(struct sampler *sampler, struct error *err)
{
    if (!sampler->pause)
        sampler->pause = pause_begin(sampler->processes.items, sampler->processes.count, err);
    return sampler->pause != NULL;
}

void sampler_resume(struct sampler *sampler)
{
    pause_end(sampler->pause);
    sampler->pause = NULL;
}

bool sampler_is_paused(const struct sampler *sampler)
{
    return sampler->pause != NULL;
}

void sampler_resolve_frames(struct sampler *sampler, struct session *unresolved)
{
    AUTO_ARRAY object_list objects = {0};
    array_each (file, &sampler->host.files)
        if ((*file)->object)
            array_push(&objects, (*file)->object);
    naming_resolve(unresolved, &objects);
}
