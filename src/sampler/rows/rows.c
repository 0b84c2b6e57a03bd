#include "sampler/rows/rows.h"

#include "collectors/life/life.h"
#include "collectors/life/waits.h"
#include "collectors/mpi/observer.h"
#include "collectors/python/python.h"
#include "collectors/recorder/recorder.h"
#include "collectors/variables/variables.h"
#include "sampler/unwind/unwind.h"

static uint16_t gil_flags(const struct snapshot *snapshot)
{
    pid_t holder;
    enum python_gil gil = python_thread_gil(snapshot, &holder);
    if (gil == PYTHON_GIL_HELD)
        return THREAD_HOLDS_GIL;
    return gil == PYTHON_GIL_AWAITED ? THREAD_AWAITS_GIL : 0;
}

static stack_id add_stack_and_variables(struct session *session, const struct sample *sample,
                                        const struct snapshot *snapshot)
{
    if (!(sample->contents & SAMPLE_VARIABLES))
        return rows_add_stack(session, snapshot, NULL);
    AUTO_FREE stack_id *ends = xcalloc(snapshot->frame_count, sizeof *ends);
    stack_id stack = rows_add_stack(session, snapshot, ends);
    variables_add(session, snapshot, ends);
    return stack;
}

static void add_thread(struct session *session, struct sample *sample, struct thread *thread,
                       bool has_problem)
{
    const struct snapshot *snapshot = &thread->snapshot;
    struct thread_position position = thread_position(snapshot);
    struct thread_row row = {
        .rank = snapshot->process->rank,
        .tid = (uint32_t)snapshot->tid,
        .state = (uint8_t)snapshot->state,
        .name = session_add_string(session, thread->stat.name),
        .flags = snapshot->is_main ? THREAD_MAIN : 0,
    };
    if (snapshot->frame_count) {
        row.stack = add_stack_and_variables(session, sample, snapshot);
        row.flags |= gil_flags(snapshot) | (snapshot->is_complete ? 0 : THREAD_CUT_SHORT) |
                     (position.is_helper ? THREAD_MPI_HELPER : 0) |
                     (position.in_mpi && !position.is_helper ? THREAD_IN_MPI : 0);
    } else if (!has_problem) {
        row.stack = rows_add_marker(session, obstacle_words(thread->obstacle));
    }
    /* Naming a socket is slow, so it is left to observations of the application's own waits. */
    wait_describe(session, snapshot, thread->life && !position.in_runtime, &row);
    if (thread->life && !life_wait_lasted(thread)) {
        row.wait_kind = THREAD_WAIT_NONE;
        row.waits_for_tid = 0;
    }
    array_push(&sample->threads, row);
}

/* When the first thread has called pthread_exit, an application thread stands in for it. */
static void choose_main_thread(struct process *process)
{
    struct thread **threads = process->threads.items;
    if (process->image || process->threads.count == 0 || threads[0]->snapshot.tid == process->pid)
        return;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct thread *chosen = threads[i];
        if (thread_position(&chosen->snapshot).is_helper)
            continue;
        threads[i] = threads[0];
        threads[i]->snapshot.is_main = false;
        threads[0] = chosen;
        chosen->snapshot.is_main = true;
        return;
    }
}

static void set_figures(const struct process *process, struct process_row *row)
{
    const struct proc_stat *stat = &process->stat;
    if (process->condition == PROCESS_GONE || !stat->state)
        return;
    row->state = (uint8_t)stat->state;
    row->flags |= PROCESS_HAS_FIGURES;
    row->cpu_permille = process->cpu_permille;
    row->core = (uint32_t)stat->processor;
    row->resident_kb = (uint32_t)(stat->resident_bytes / 1024);
    row->virtual_kb = stat->virtual_bytes / 1024;
}

static void note_python(struct session *session, struct process *process, struct process_row *row)
{
    const struct python_info *python = row->problem ? NULL : python_process_info(process);
    if (!python)
        return;
    row->flags |= PROCESS_PYTHON | (python->exiting ? PROCESS_PYTHON_EXITING : 0);
    if (!python->readable)
        session_add_note(session,
                         "This build of Python %s is not one that ranktree knows, so its native "
                         "frames are shown.",
                         python->version);
}

struct process_row *rows_add_process(struct session *session, struct sample *sample,
                                     struct process *process, const char *host)
{
    array_push(&session->ranks,
               (struct rank_row){process->rank, session_add_string(session, host),
                                 (uint32_t)process->pid,
                                 session_add_string(session, process_command(process))});
    choose_main_thread(process);
    struct process_row row = {.rank = process->rank,
                              .thread_count = (uint32_t)process->threads.count};
    set_figures(process, &row);
    problem_describe(session, process, &row);
    note_python(session, process, &row);
    array_each (item, &process->threads) {
        struct thread *thread = *item;
        add_thread(session, sample, thread, row.problem != PROBLEM_NONE);
        if (thread->snapshot.is_main)
            row.state = (uint8_t)thread->snapshot.state;
        if (thread->is_paused)
            row.flags |= PROCESS_PAUSED;
        else if (thread->tracer)
            row.tracer = (uint32_t)thread->tracer;
    }
    return array_push(&sample->processes, row);
}

struct mpi_observer *rows_observer_create(const struct sample_request *request,
                                          struct process *const *processes, size_t count)
{
    bool wanted = request->contents & (SAMPLE_CALLS | SAMPLE_QUEUES);
    return wanted ? mpi_observer_create(processes, count) : NULL;
}

void rows_add_extras(struct session *session, struct sample *sample,
                     struct process *const *processes, size_t count, struct mpi_observer *observer)
{
    if (observer)
        mpi_observer_finish(observer, session, sample);
    if (sample->contents & SAMPLE_RECORDER)
        recorder_add_rows(session, sample, processes, count);
}
