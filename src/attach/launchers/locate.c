#include "attach/job.h"
#include "attach/launchers/launchers.h"
#include "attach/scan/survey.h"
#include "attach/schedulers/schedulers.h"
#include "base/clock.h"
#include "base/text.h"

/* Open MPI starts its daemons as a tree, so past this many the launcher holds only some shells. */
enum { OPENMPI_TREE_WIDTH = 64, INTEL_TREE_WIDTH = 16 };

/* With every rank in hiding there is no identity to go by, but Hydra forks in rank order. */
static void number_hidden_ranks(const struct scan *scan, struct job *job)
{
    array_each (process, &scan->processes) {
        if (process->role != ROLE_HIDDEN || !survey_is_stray(scan, process) ||
            !scan_descends_from(scan, process, job->launcher_pid))
            continue;
        array_push(&job->ranks, (struct job_rank){job->size++, job_add_host(job, this_host()),
                                                  process->pid, process->start_ticks, true});
        job_set(&job->name, process->program);
        job->located = true;
    }
}

/* Returns how many remote shells the launcher holds. */
static size_t look_at_children(struct job *job)
{
    struct scan scan;
    scan_take(&scan);
    struct job_list jobs = {0};
    survey_jobs(&scan, &jobs);
    array_each (seen, &jobs) {
        bool same = !*job->key || text_equal(job->key, seen->key);
        if (seen->launcher_pid == job->launcher_pid && same) {
            job_set(&seen->id, job->id);
            seen->id_is_batch = job->id_is_batch;
            job_free(job);
            job_copy(job, seen);
            break;
        }
    }
    size_t shells = daemons_add_hosts(&scan, job->launcher_pid, job);
    if (job->launcher == LAUNCHER_HYDRA && job->host_count == 0 && !job->scheduler)
        number_hidden_ranks(&scan, job);
    job_list_free(&jobs);
    scan_free(&scan);
    return shells;
}

static bool read_table(struct job *job, const struct attach_options *options,
                       struct wait_limit limit, struct error *err)
{
    if (job->launcher == LAUNCHER_OPENMPI4)
        return mpir_read_table(job, err);
    if (job->launcher != LAUNCHER_OPENMPI5)
        return error_set(err, ERROR_NOT_FOUND, "the launcher has not started any ranks yet");
    /* Most of the time must be left for the other ways. */
    int64_t soon = clock_ms() + attach_timeout(options) / 3;
    limit.deadline = soon < limit.deadline ? soon : limit.deadline;
    return pmix_read_table(job, limit, err);
}

bool launcher_locate(struct job *job, const struct attach_options *options, struct wait_limit limit,
                     struct error *err)
{
    if (!job->launcher_pid || !host_is_local(job->launcher_host)) {
        if (job->scheduler)
            return scheduler_add_hosts(job, limit, err);
        return error_set(err, ERROR_NOT_FOUND, "its launcher is not running on this host");
    }
    size_t shells = look_at_children(job);
    if (job->located)
        return true;
    /* Where the batch system can tell, a launcher that a tool can upset is left alone. */
    bool ask_scheduler = job->scheduler && shells == 0 && *job->key;
    bool spare = ask_scheduler && job->launcher == LAUNCHER_OPENMPI5 && options->via != ROUTE_PMIX;
    if (spare && scheduler_add_hosts(job, limit, NULL))
        return true;
    bool starting = job->launcher == LAUNCHER_OPENMPI5 && openmpi5_is_starting(job->launcher_pid);
    if (read_table(job, options, limit, err))
        return true;
    if (ask_scheduler)
        return scheduler_add_hosts(job, limit, err);
    bool flat =
        job->launcher == LAUNCHER_HYDRA ? shells != INTEL_TREE_WIDTH : shells < OPENMPI_TREE_WIDTH;
    job->located = shells > 0 && flat && !starting; /* it may have ranks of its own later */
    return shells > 0;
}
