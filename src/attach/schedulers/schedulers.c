#include "attach/schedulers/schedulers.h"

#include "base/hostlist.h"
#include "base/text.h"

extern const struct scheduler_type flux_scheduler, slurm_scheduler, pbs_scheduler, lsf_scheduler;

const struct scheduler_type *const scheduler_types[] = {
    &flux_scheduler,  /* first, since it may run inside any other */
    &slurm_scheduler, /* before the next two, since it ships a qstat and a bjobs of its own */
    &pbs_scheduler,   &lsf_scheduler, NULL,
};

const struct scheduler_type *scheduler_of_number(uint64_t wire_number)
{
    const struct scheduler_type *const *type = scheduler_types;
    while (*type && (*type)->wire_number != wire_number)
        type++;
    return *type;
}

const char *job_launcher_name(const struct job *job)
{
    return job->launcher == &launcher_unseen && job->scheduler ? job->scheduler->name
                                                               : job->launcher->name;
}

enum presence { ABSENT, INSTALLED, CONFIGURED };

static enum presence presence_of(const struct scheduler_type *type)
{
    AUTO_FREE char *command = program_find(type->command);
    if (!command)
        return ABSENT;
    return !type->is_configured || type->is_configured() ? CONFIGURED : INSTALLED;
}

/* An id that is not a number could be any word, so it counts only where its system runs. */
bool job_id_is_plausible(const char *text)
{
    for (size_t i = 0; scheduler_types[i]; i++)
        if (scheduler_types[i]->is_job_id(text) &&
            (batch_id_is_numeric(text) || presence_of(scheduler_types[i]) == CONFIGURED))
            return true;
    return false;
}

char *schedulers_commands(void)
{
    struct buffer text = {0};
    for (size_t i = 0; scheduler_types[i]; i++) {
        if (i > 0)
            buffer_puts(&text, scheduler_types[i + 1] ? ", " : " or ");
        buffer_puts(&text, scheduler_types[i]->command);
    }
    return buffer_take(&text);
}

bool schedulers_are_configured(void)
{
    for (size_t i = 0; scheduler_types[i]; i++)
        if (presence_of(scheduler_types[i]) == CONFIGURED)
            return true;
    return false;
}

bool schedulers_list_jobs(const struct batch_filter *filter, bool thorough, batch_list *jobs,
                          struct buffer *asked, struct error *err)
{
    bool failed = false;
    for (size_t i = 0; scheduler_types[i] && jobs->count == 0; i++) {
        const struct scheduler_type *type = scheduler_types[i];
        enum presence presence = presence_of(type);
        if (presence < (thorough ? INSTALLED : CONFIGURED) ||
            (filter->id && !type->is_job_id(filter->id)))
            continue;
        struct error reason;
        if (type->list_jobs(filter, jobs, &reason)) {
            if (asked)
                buffer_printf(asked, " and in %s (%s)", type->title, type->command);
        } else if (presence == CONFIGURED && !failed) {
            failed = true;
            error_set(err, ERROR_FAILED, "cannot ask %s: %s", type->title, reason.message);
        }
    }
    return !failed || jobs->count > 0;
}

void schedulers_list_past_job(const struct batch_filter *filter, batch_list *jobs)
{
    for (size_t i = 0; scheduler_types[i] && jobs->count == 0; i++) {
        const struct scheduler_type *type = scheduler_types[i];
        if (type->list_past_job && presence_of(type) == CONFIGURED && type->is_job_id(filter->id))
            type->list_past_job(filter, jobs);
    }
}

bool scheduler_add_hosts(struct job *job, struct wait_limit limit, struct error *err)
{
    AUTO_BATCH_LIST found = {0};
    struct batch_filter filter = {.id = job->batch_id, .limit = limit};
    bool answered = job->scheduler->is_job_id(job->batch_id)
                        ? job->scheduler->list_jobs(&filter, &found, err)
                        : error_set(err, ERROR_FAILED, "'%s' is not a job id", job->batch_id);
    bool running = false;
    array_each (batch, &found) {
        if (!text_equal(batch->number, job->batch_id) || batch->hosts.count == 0)
            continue;
        size_t known = job->host_count;
        array_each (host, &batch->hosts) {
            string_list earlier = {job->hosts, known, known};
            if (!hostlist_contains(&earlier, *host))
                job_append_host(job, *host);
        }
        job->located = !strchr(batch->id, '+');
        if (*batch->group)
            job_set(&job->group, batch->group);
        job_set(&job->allocation, batch->allocation);
        running = true;
    }
    if (!answered && err)
        err->code = ERROR_FAILED;
    if (answered && !running)
        return error_set(err, ERROR_NOT_FOUND, "batch job %s is not running", job->batch_id);
    return answered;
}
