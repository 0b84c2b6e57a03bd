/* PBS Professional, OpenPBS and Torque, by `qstat -f`, which all three print alike. */
#include "attach/schedulers/batch.h"

#include "base/text.h"

extern const struct scheduler_type pbs_scheduler;

/* A long value goes on in the next line, after a tab. */
static void join_continued_lines(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        if (at[0] == '\n' && at[1] == '\t')
            at++;
        else if (*at != '\r')
            *out++ = *at;
    }
    *out = '\0';
}

/* node1/0*4+node2/0-3 */
static void parse_hosts(struct batch_job *job, char *text)
{
    for (char *chunk; (chunk = strsep(&text, "+"));)
        batch_job_add_host(job, strsep(&chunk, "/:"));
}

static void parse_attribute(struct batch_job *job, const char *name, char *value)
{
    if (text_equal(name, "Job_Name")) {
        job_set(&job->name, value);
    } else if (text_equal(name, "Job_Owner")) {
        job_set(&job->owner, strsep(&value, "@"));
    } else if (text_equal(name, "job_state")) {
        batch_job_set_state(job, text_equal(value, "Q") ? "queued" : value, "R", "C E F X");
    } else if (text_equal(name, "egroup") || (text_equal(name, "group_list") && !*job->group)) {
        job_set(&job->group, strsep(&value, "@,")); /* OpenPBS shows egroup only to managers */
    } else if (text_equal(name, "exec_host")) {
        parse_hosts(job, value);
    } else if (text_equal(name, "resources_used.walltime")) {
        job->age_seconds = batch_parse_time(value);
    }
}

void pbs_parse_jobs(char *text, batch_list *jobs)
{
    static const char heading[] = "Job Id:";
    struct batch_job *job = NULL;
    if (text)
        join_continued_lines(text);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (text_starts_with(line, heading)) {
            job = batch_list_add(jobs, &pbs_scheduler, text_trim(line + strlen(heading)));
            job->number[strcspn(job->number, ".")] = '\0';
            continue;
        }
        char *name = strsep(&line, "=");
        if (job && line)
            parse_attribute(job, text_trim(name), text_trim(line));
    }
}

/* Narrows the listing to the user's jobs: a full one of a large site is tens of megabytes.
 * False if the user has none. */
static bool add_own_ids(const struct batch_filter *filter, string_list *command)
{
    AUTO_STRING_LIST select = {0};
    AUTO_BUFFER ids = {0};
    argv_add(&select, "qselect", "-u", filter->user, NULL);
    bool answered = child_run(&select, NULL, filter->limit, &ids, NULL);
    size_t before = command->count;
    if (answered)
        argv_split(command, buffer_text(&ids));
    return !answered || command->count > before;
}

static bool list_jobs(const struct batch_filter *filter, batch_list *jobs, struct error *err)
{
    AUTO_STRING_LIST command = {0};
    AUTO_BUFFER output = {0};
    struct error reason = {0};
    argv_add(&command, "qstat", "-f", "-t", filter->id, NULL);
    bool answered = (!filter->id && !add_own_ids(filter, &command)) ||
                    child_run(&command, NULL, filter->limit, &output, &reason);
    pbs_parse_jobs(output.data, jobs);
    if (answered || jobs->count > 0 || strcasestr(reason.message, "Unknown Job") ||
        strstr(reason.message, "has finished") || strstr(reason.message, "illegally formed"))
        return true;
    return error_set(err, reason.code, "%s", reason.message);
}

/* OpenPBS shows a finished job only with -x. Torque answers that in XML, which holds no job. */
static void list_past_job(const struct batch_filter *filter, batch_list *jobs)
{
    AUTO_STRING_LIST command = {0};
    AUTO_BUFFER output = {0};
    argv_add(&command, "qstat", "-x", "-f", filter->id, NULL);
    child_run(&command, NULL, filter->limit, &output, NULL);
    pbs_parse_jobs(output.data, jobs);
}

static char *job_of_process(const struct buffer *environment)
{
    const char *id = environment_get(environment, "PBS_JOBID");
    return id ? xstrndup(id, strcspn(id, ".")) : NULL;
}

const struct scheduler_type pbs_scheduler = {
    .name = "pbs",
    .title = "PBS",
    .wire_number = 2,
    .job_of_process = job_of_process,
    .is_job_id = batch_id_is_numeric,
    .after_dot = AFTER_DOT_SERVER,
    .command = "qstat",
    .list_jobs = list_jobs,
    .list_past_job = list_past_job,
};
