#include "programs/agent/ranks.h"

#include "attach/scan/local_jobs.h"
#include "attach/scan/proc.h"
#include "base/text.h"
#include "session/rows.h"

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(((const struct job_rank *)a)->rank, ((const struct job_rank *)b)->rank);
}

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
    array_sort(&job->ranks, compare_ranks);
    return changed;
}

void own_ranks_select(struct own_ranks *own, struct job *job)
{
    array_sort(&job->ranks, compare_ranks);
    array_each (rank, &job->ranks) { /* --processes means those that are there now */
        struct proc_stat facts;
        if (job->launcher == &launcher_none && !rank->start_ticks &&
            proc_stat_read(rank->pid, 0, &facts))
            rank->start_ticks = facts.start_ticks;
    }
    if (*job->key && text_equal(job->key, own->job.key))
        take_ranks(job, &own->job, true);
    job_free(&own->job);
    own->job = *job;
    *job = (struct job){0};
    own->complete =
        own->job.launcher == &launcher_none ||
        (own->job.size && own->job.ranks.count == own->job.size && all_settled(&own->job));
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

static bool scan_again(struct own_ranks *own)
{
    AUTO_SCAN scan = scan_take();
    struct job seen = job_blank();
    learn_key(&own->job, &scan);
    local_job_of_key(&scan, own->job.key, &seen);
    bool changed = take_ranks(&own->job, &seen, false);
    changed |= drop_doubtful(&own->job, &scan);
    own->hidden = count_hidden(&own->job, &scan);
    if (seen.size)
        own->job.size = seen.size;
    const struct scanned *first =
        seen.ranks.count ? scan_find(&scan, seen.ranks.items[0].pid) : NULL;
    uint32_t expected = first && first->local_size ? first->local_size : own->job.size;
    own->complete = expected && own->job.ranks.count >= expected && all_settled(&own->job);
    job_free(&seen);
    return changed;
}

void own_ranks_refresh(struct own_ranks *own, struct sampler *sampler, bool force)
{
    if (sampler_is_paused(sampler)) /* new targets would release the job */
        return;
    bool changed = !own->complete && scan_again(own);
    if (!changed && !force)
        return;
    ARRAY(struct sampler_target) targets = {0};
    array_each (rank, &own->job.ranks)
        array_push(&targets, (struct sampler_target){rank->rank, rank->pid, rank->start_ticks});
    sampler_set_targets(sampler, targets.items, targets.count);
    array_free(&targets);
}
