#include "attach/job.h"
#include "attach/schedulers/schedulers.h"
#include "base/text.h"

#define FORMAT "jobid jobindex user stat run_time exec_host job_name delimiter='|'"
enum { ID, INDEX, OWNER, STATE, TIME, HOSTS, NAME, FIELDS };

static bool lsf_is_configured(void)
{
    return true;
}

/* 4*node1:4*node2, or a name for each slot. */
static void parse_hosts(struct batch_job *job, char *text)
{
    for (char *chunk; (chunk = strsep(&text, ":"));)
        batch_job_add_host(job, strchr(chunk, '*') ? strchr(chunk, '*') + 1 : chunk);
}

void lsf_parse_jobs(char *text, batch_list *jobs)
{
    char *field[FIELDS];
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!batch_split(line, field, FIELDS) || !job_id_is_plausible(field[ID]))
            continue;
        uint64_t index;
        bool in_array = text_to_number(field[INDEX], UINT32_MAX, &index) && index > 0;
        AUTO_FREE char *id =
            in_array ? xasprintf("%s[%s]", field[ID], field[INDEX]) : xstrdup(field[ID]);
        struct batch_job *job = batch_list_add(jobs, SCHEDULER_LSF, id);
        job_set(&job->owner, field[OWNER]);
        job_set(&job->state, field[STATE]);
        job_set(&job->name, field[NAME]);
        job->running = text_equal(job->state, "RUN");
        job->age_seconds = batch_parse_time(field[TIME]); /* "125 second(s)" */
        parse_hosts(job, field[HOSTS]);
    }
}

static bool lsf_query(const struct batch_query *query, batch_list *jobs, struct error *err)
{
    string_list command = {0};
    AUTO_BUFFER output = {0};
    struct error reason = {0};
    argv_add(&command, "bjobs", "-noheader", "-o", FORMAT, "-u", query->id ? "all" : query->user,
             query->id, NULL);
    bool answered = child_run(&command, NULL, query->limit, &output, &reason);
    string_list_free(&command);
    lsf_parse_jobs(output.data, jobs);
    /* "No unfinished job found", "Job <7> is not found", "7.x: Illegal job ID" */
    if (answered || strstr(reason.message, " found") || strstr(reason.message, "Illegal job"))
        return true;
    return error_set(err, reason.code, "%s", reason.message);
}

const struct batch_system lsf_system = {SCHEDULER_LSF, "LSF", "bjobs", lsf_is_configured,
                                        lsf_query};
