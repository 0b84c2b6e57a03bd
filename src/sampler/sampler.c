#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collectors/life/observation.h"
#include "sampler/capture/pause.h"
#include "sampler/process/cpu_share.h"
#include "sampler/rows/rows.h"
#include "symbols/object.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

typedef ARRAY(struct process *) process_list;

struct sampler {
    char *host_name;
    struct host_cache host;
    process_list processes; /* in rank order */
    struct pause *pause;
    int cancel_fd;
};

struct sampler *sampler_create(const char *host)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    proc_reserve_descriptors();
    sampler->host_name = xstrdup(host);
    sampler->host.lacks_map_query = getenv("RANKTREE_NO_PROCMAP_QUERY") != NULL;
    sampler->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_resume(sampler);
    array_each (process, &sampler->processes)
        process_destroy(*process);
    array_free(&sampler->processes);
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

void sampler_set_targets(struct sampler *sampler, const struct sampler_target *targets,
                         size_t count)
{
    sampler_resume(sampler);
    process_list old = sampler->processes;
    sampler->processes = (process_list){0};
    for (size_t i = 0; i < count; i++)
        array_push(&sampler->processes, process_for(sampler, &old, &targets[i]));
    array_each (process, &old)
        process_destroy(*process);
    array_free(&old);
    array_sort(&sampler->processes, compare_ranks);
}

bool sampler_any_alive(struct sampler *sampler)
{
    array_each (process, &sampler->processes)
        if (process_check(*process) || (*process)->condition < PROCESS_ZOMBIE)
            return true;
    return false;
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
    int64_t until = clock_ms() + CPU_WINDOW_MS + 1;
    while (opened && !request->observe_ms && clock_ms() < until)
        poll(NULL, 0, clock_remaining_ms(until));
}

static struct capture_options options_for(const struct sampler *sampler,
                                          const struct sample_request *request)
{
    bool reads_values = request->contents & (SAMPLE_CALLS | SAMPLE_QUEUES | SAMPLE_VARIABLES);
    return (struct capture_options){
        .no_stop = request->no_stop,
        .all_registers = reads_values || request->observe_ms,
        .variables = request->contents & SAMPLE_VARIABLES,
        .begins_sample = true,
        .pause = sampler->pause,
    };
}

static struct session *build_reply(struct sampler *sampler, const process_list *processes,
                                   const struct sample_request *request,
                                   struct observation *observation, struct mpi_observer *mpi)
{
    struct session *session = session_create();
    struct sample *sample = session_add_sample(session);
    sample->time_ms = clock_wall_ms();
    sample->contents = request->contents;
    sample->observed_ms = observation ? observation_length_ms(observation) : 0;
    double load;
    bool has_load = request->measure_cpu && getloadavg(&load, 1) == 1;
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = processes->items[i];
        cpu_share_update(process);
        struct process_row *row = rows_add_process(session, sample, process, sampler->host_name);
        row->load_centi = has_load ? (uint32_t)(load * 100 + 1.5) : 0;
        if (sampler->pause && process->threads.count)
            row->flags |= PROCESS_PAUSED;
        if (observation)
            observation_add_rows(observation, i, session, sample, row);
    }
    rows_add_extras(session, sample, processes->items, processes->count, mpi);
    session_sort(session);
    return session;
}

struct session *sampler_sample(struct sampler *sampler, const struct sample_request *request)
{
    eventfd_t stale_cancels;
    eventfd_read(sampler->cancel_fd, &stale_cancels);
    process_list chosen = {0};
    array_each (process, &sampler->processes)
        if (request_wants_rank(request, (*process)->rank))
            array_push(&chosen, *process);
    rows_begin(&sampler->host);
    open_cpu_window(&chosen, request);

    struct observation_plan plan = {
        .request = request,
        .capture = options_for(sampler, request),
        .cancel_fd = sampler->cancel_fd,
    };
    capture_round(chosen.items, chosen.count, &plan.capture);
    plan.mpi = rows_observer_create(request, chosen.items, chosen.count);
    struct observation *observation =
        request->observe_ms ? observation_run(chosen.items, chosen.count, &plan) : NULL;
    struct session *session = build_reply(sampler, &chosen, request, observation, plan.mpi);

    observation_free(observation);
    array_each (process, &chosen)
        capture_trim(*process);
    array_free(&chosen);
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

struct object *sampler_find_object(struct sampler *sampler, const char *build_id, const char *path)
{
    array_each (file, &sampler->host.files) {
        struct object *object = (*file)->object;
        if (object && (*build_id ? text_equal(object_build_id(object), build_id)
                                 : text_equal((*file)->path, path)))
            return object;
    }
    return NULL;
}
