#include "collectors/life/memory_signs.h"

#include "collectors/python/python.h"

/* An interpreter's memory changes with every turn of a loop, and its variables are hashed apart. */
static enum memory_scope scope_for(struct process *process)
{
    bool in_mpi = false;
    array_each (thread, &process->threads) {
        const struct thread_life *life = (*thread)->life;
        if (life_is_evident(*thread))
            return MEMORY_NONE;
        in_mpi |= !life->is_helper && life->row.in_mpi;
    }
    return in_mpi ? MEMORY_SHARED : python_process_info(process) ? MEMORY_NONE : MEMORY_ALL;
}

void memory_signs_begin(struct memory_signs *signs, struct process *process,
                        enum memory_scope scope, int64_t *budget)
{
    if (*budget <= 0 || process->threads.count == 0 || scope != scope_for(process))
        return;
    signs->scan = memory_scan_create(process, scope);
    if (scope == MEMORY_ALL)
        memory_scan_follow_threads(&signs->scan, process);
    signs->cost = *budget;
    signs->has_whole_baseline = memory_scan_advance(&signs->scan, process, budget);
    signs->cost -= *budget;
    memory_scan_rewind(&signs->scan);
}

void memory_signs_compare(struct memory_signs *signs, struct process *process)
{
    int64_t budget = signs->has_whole_baseline ? 2 * signs->cost + 1 : signs->cost;
    signs->is_whole = process->threads.count &&
                      memory_scan_advance(&signs->scan, process, &budget) &&
                      signs->has_whole_baseline;
}

static bool runtime_has_run(const struct process *process)
{
    array_each (thread, &process->threads) {
        const struct thread_life *life = (*thread)->life;
        if ((life->is_helper || life->row.in_mpi || life_was_in_runtime(life)) &&
            life_has_run(*thread))
            return true;
    }
    return false;
}

uint32_t memory_signs_flags(const struct memory_signs *signs, const struct process *process)
{
    const struct memory_changes *changes = &signs->scan.changes;
    if (changes->in_application || (changes->elsewhere && !runtime_has_run(process)))
        return ACTIVITY_MEMORY;
    if (changes->in_shared || signs->scan.scope == MEMORY_SHARED)
        return changes->in_shared ? ACTIVITY_SHARED_MEMORY : 0;
    return signs->is_whole && !changes->elsewhere && !changes->is_unreadable ? ACTIVITY_SAME_MEMORY
                                                                             : 0;
}
