/* What a batch job runs while it has no ranks. */
#include "attach/scan/scan.h"

#include "attach/scan/proc.h"
#include "attach/schedulers/batch.h"
#include "base/paths.h"
#include "base/text.h"

#include <unistd.h>

static bool has_id_of(const struct scanned *process, const struct job *batch)
{
    return process->scheduler && process->scheduler == batch->scheduler &&
           text_equal(process->batch_id, batch->batch_id);
}

/* A Flux instance inside another job counts as part of that, but has an id of its own too. */
static bool is_instance_of(const struct scanned *process, const struct job *batch)
{
    AUTO_BUFFER environment = {0};
    if (process->kind != KIND_DAEMON || !process->launcher->hides_batch_job || !batch->scheduler ||
        !proc_load_in_state(process->pid, process->state, "environ", &environment))
        return false;
    AUTO_FREE char *id = batch->scheduler->job_of_process(&environment);
    return id && text_equal(id, batch->batch_id);
}

/* A child may have cleared its environment, or be in a disk wait that hides it. */
static bool is_in_batch(const struct scan *scan, const struct scanned *process,
                        const struct job *batch)
{
    if (has_id_of(process, batch))
        return true;
    array_each (other, &scan->processes) {
        bool may_hold = other->kind == KIND_DAEMON || (!process->scheduler && other->scheduler);
        if (may_hold && scan_descends_from(scan, process, other->pid) &&
            ((!process->scheduler && has_id_of(other, batch)) || is_instance_of(other, batch)))
            return true;
    }
    return false;
}

/* With the rest of its pipeline, as in `ranktree report | less`. */
static bool is_ours(const struct scan *scan, const struct scanned *process)
{
    const struct scanned *leader = scan_find(scan, getpgid(process->pid));
    return process->kind == KIND_OURS || (leader && leader->kind == KIND_OURS);
}

/* Such as `python3 py-runner.py flux-module-python-exec.py`. */
static bool runs_part_of(const struct scanned *process, const struct launcher_type *launcher)
{
    AUTO_FREE char *prefix = xasprintf("%s-", launcher->name);
    AUTO_STRING_LIST words = proc_words(process->pid);
    array_each (word, &words)
        if (text_starts_with(text_basename(*word), prefix))
            return true;
    return false;
}

/* A prompt, the srun that gives one, or a part of a Flux instance. */
static bool only_serves_job(const struct scan *scan, const struct scanned *process,
                            const struct job *batch)
{
    if (program_is_shell(process->program))
        return proc_is_interactive(process->pid);
    if (process->kind == KIND_DAEMON)
        return process->launcher->hides_batch_job || process->launcher->runs_steps;
    const struct scanned *parent = scan_find(scan, process->parent);
    if (parent && parent->kind == KIND_DAEMON && parent->launcher->hides_batch_job)
        return runs_part_of(process, parent->launcher);
    return process->kind == KIND_LAUNCHER && process->launcher->runs_steps &&
           !(parent && has_id_of(parent, batch));
}

static int compare_ages(const void *left, const void *right)
{
    const struct job_rank *a = left, *b = right;
    return a->start_ticks != b->start_ticks ? COMPARE(a->start_ticks, b->start_ticks)
                                            : COMPARE(a->pid, b->pid);
}

void local_script_of(const struct scan *scan, const struct job *batch, struct job *part)
{
    part->launcher = &launcher_script;
    job_append_host(part, this_host());
    array_each (process, &scan->processes)
        if (process->state != 'Z' && is_in_batch(scan, process, batch) && !is_ours(scan, process) &&
            !only_serves_job(scan, process, batch))
            array_push(&part->ranks,
                       (struct job_rank){0, 0, process->pid, process->start_ticks, true});
    array_sort(&part->ranks, compare_ages);
}
