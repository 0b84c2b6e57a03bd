/* The Flux instance that the `flux` command reaches: the system's, or the one that we run in. */
#include "attach/schedulers/batch.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "runtimes/launchers/flux.h"

#include <unistd.h>

#define FORMAT "{id.f58}|{username}|{status}|{runtime:.0f}|{nodelist}|{name}"
enum { ID, OWNER, STATE, TIME, HOSTS, NAME, FIELDS };

extern const struct scheduler_type flux_scheduler;

/* Other programs are called flux too. */
static bool is_configured(void)
{
    return getenv("FLUX_URI") || access("/run/flux/local", F_OK) == 0;
}

static bool is_job_id(const char *text)
{
    AUTO_FREE char *id = flux_plain_id(text);
    return id != NULL;
}

/* A host may have several brokers, and is then listed for each. */
static void parse_hosts(struct batch_job *job, const char *text)
{
    AUTO_STRING_LIST nodes = {0};
    if (!*text || !hostlist_parse(&nodes, text, NULL))
        return;
    struct host_set distinct = {0};
    array_each (node, &nodes)
        if (host_is_valid(*node) && host_set_add(&distinct, *node) == job->hosts.count)
            argv_add(&job->hosts, *node, NULL);
    host_set_free(&distinct);
    job_set(&job->allocation, text);
}

void flux_parse_jobs(char *text, batch_list *jobs)
{
    char *field[FIELDS];
    for (char *line; (line = strsep(&text, "\n"));) {
        AUTO_FREE char *id = batch_split(line, field, FIELDS) ? flux_plain_id(field[ID]) : NULL;
        if (!id)
            continue;
        struct batch_job *job = batch_list_add(jobs, &flux_scheduler, id);
        job_set(&job->owner, field[OWNER]);
        batch_job_set_state(job, field[STATE], "RUN", "CLEANUP COMPLETED FAILED CANCELED TIMEOUT");
        job_set(&job->name, field[NAME]);
        job->age_seconds = batch_parse_time(field[TIME]);
        if (job->running) /* one that has ended keeps its list */
            parse_hosts(job, field[HOSTS]);
    }
}

static bool list_jobs(const struct batch_filter *filter, batch_list *jobs, struct error *err)
{
    AUTO_STRING_LIST command = {0};
    AUTO_BUFFER output = {0};
    struct error reason = {0};
    if (!is_configured())
        return error_set(err, ERROR_FAILED, "no Flux instance runs here, and FLUX_URI is not set");
    argv_add(&command, "flux", "jobs", "--no-header", "--format=" FORMAT, NULL);
    array_push(&command,
               filter->id ? flux_plain_id(filter->id) : xasprintf("--user=%s", filter->user));
    bool answered = child_run(&command, NULL, filter->limit, &output, &reason);
    flux_parse_jobs(output.data, jobs);
    return answered || strstr(reason.message, " unknown") ||
           error_set(err, reason.code, "%s", reason.message);
}

static char *job_of_process(const struct buffer *environment)
{
    return flux_plain_id(environment_get(environment, "FLUX_JOB_ID"));
}

const struct scheduler_type flux_scheduler = {
    .name = "flux",
    .title = "Flux",
    .wire_number = 4,
    .job_of_process = job_of_process,
    .key_has_id = flux_key_has_id,
    .is_job_id = is_job_id,
    .plain_id = flux_plain_id,
    .command = "flux",
    .is_configured = is_configured,
    .list_jobs = list_jobs,
};
