#include "attach/schedulers/batch.h"

#include "base/text.h"

#define FORMAT "jobid jobindex user stat run_time exec_host job_name delimiter='|'"
enum { ID, INDEX, OWNER, STATE, TIME, HOSTS, NAME, FIELDS };

extern const struct scheduler_type lsf_scheduler;

/* A job that is in no array has index 0. */
static char *id_of_element(const char *id, const char *index)
{
    uint64_t number;
    bool in_array = text_to_number(index, UINT32_MAX, &number) && number > 0;
    return in_array ? xasprintf("%s[%s]", id, index) : xstrdup(id);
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
        if (!batch_split(line, field, FIELDS) || !batch_id_is_numeric(field[ID]))
            continue;
        AUTO_FREE char *id = id_of_element(field[ID], field[INDEX]);
        struct batch_job *job = batch_list_add(jobs, &lsf_scheduler, id);
        job_set(&job->owner, field[OWNER]);
        batch_job_set_state(job, field[STATE], "RUN", "DONE EXIT");
        job_set(&job->name, field[NAME]);
        job->age_seconds = batch_parse_time(field[TIME]); /* "125 second(s)" */
        if (!job->ended)                                  /* it keeps its list */
            parse_hosts(job, field[HOSTS]);
    }
}

static bool list_jobs(const struct batch_filter *filter, batch_list *jobs, struct error *err)
{
    AUTO_STRING_LIST command = {0};
    AUTO_BUFFER output = {0};
    struct error reason = {0};
    argv_add(&command, "bjobs", "-noheader", "-o", FORMAT, "-u", filter->id ? "all" : filter->user,
             filter->id, NULL);
    bool answered = child_run(&command, NULL, filter->limit, &output, &reason);
    lsf_parse_jobs(output.data, jobs);
    /* "No unfinished job found", "Job <7> is not found", "7.x: Illegal job ID" */
    if (answered || strstr(reason.message, " found") || strstr(reason.message, "Illegal job"))
        return true;
    return error_set(err, reason.code, "%s", reason.message);
}

static char *job_of_process(const struct buffer *environment)
{
    const char *id = environment_get(environment, "LSB_JOBID");
    return id ? id_of_element(id, environment_text(environment, "LSB_JOBINDEX")) : NULL;
}

const struct scheduler_type lsf_scheduler = {
    .name = "lsf",
    .title = "LSF",
    .wire_number = 3,
    .job_of_process = job_of_process,
    .is_job_id = batch_id_is_numeric,
    .command = "bjobs",
    .list_jobs = list_jobs,
};
