#include "attach/schedulers/batch.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <unistd.h>

/* The batch, extern and interactive steps are numbered from here up. */
#define SPECIAL_STEPS 0xfffffff0U

/* Names come last, since they may hold anything. */
#define JOB_FORMAT "%i|%A|%u|%T|%M|%N|%j"
#define STEP_FORMAT "%i|%A|%M|%N|%j"
#define PAST_FORMAT "JobID,JobIDRaw,User,State,Elapsed,NodeList,JobName"
#define FINAL_STATES                                                                               \
    "COMPLETING COMPLETED CANCELLED FAILED TIMEOUT OUT_OF_MEMORY "                                 \
    "NODE_FAIL BOOT_FAIL PREEMPTED DEADLINE"
enum { JOB_ID, JOB_NUMBER, JOB_OWNER, JOB_STATE, JOB_TIME, JOB_HOSTS, JOB_NAME, JOB_FIELDS };
enum { STEP_ID, STEP_TASKS, STEP_TIME, STEP_HOSTS, STEP_NAME, STEP_FIELDS };

extern const struct scheduler_type slurm_scheduler;

static bool is_configured(void)
{
    static const char *const files[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/run/slurm/conf/slurm.conf"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (access(files[i], F_OK) == 0)
            return true;
    /* Only a distribution's package lies about unused; a site's own build is there to be used. */
    AUTO_FREE char *squeue = program_find("squeue");
    bool packaged =
        squeue && (text_equal(squeue, "/usr/bin/squeue") || text_equal(squeue, "/bin/squeue"));
    return !packaged || getenv("SLURM_CONF") || getenv("SLURM_CONF_SERVER");
}

static void parse_hosts(string_list *hosts, const char *text)
{
    if (*text && !hostlist_parse(hosts, text, NULL))
        string_list_free(hosts);
}

void slurm_parse_jobs(char *text, batch_list *jobs)
{
    char *field[JOB_FIELDS];
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!batch_split(line, field, JOB_FIELDS) || !batch_id_is_numeric(field[JOB_NUMBER]))
            continue;
        struct batch_job *job = batch_list_add(jobs, &slurm_scheduler, field[JOB_ID]);
        job_set(&job->number, field[JOB_NUMBER]);
        job_set(&job->owner, field[JOB_OWNER]);
        /* sacct says "CANCELLED by 1000". */
        batch_job_set_state(job, strsep(&field[JOB_STATE], " "), "RUNNING", FINAL_STATES);
        job_set(&job->name, field[JOB_NAME]);
        job->age_seconds = batch_parse_time(field[JOB_TIME]);
        parse_hosts(&job->hosts, field[JOB_HOSTS]);
    }
}

void slurm_parse_steps(char *text, batch_list *jobs)
{
    char *field[STEP_FIELDS];
    for (char *line; (line = strsep(&text, "\n"));) {
        char *number = batch_split(line, field, STEP_FIELDS) ? field[STEP_ID] : NULL;
        const char *id = strsep(&number, ".");
        uint64_t value;
        if (!number || !text_to_number(number, INT32_MAX, &value))
            continue; /* batch, extern or interactive */
        array_each (job, jobs) {
            if (!text_equal(job->id, id) && !text_equal(job->number, id))
                continue;
            struct batch_step step = {.number = xstrdup(number),
                                      .name = xstrdup(field[STEP_NAME]),
                                      .age_seconds = batch_parse_time(field[STEP_TIME])};
            if (text_to_number(field[STEP_TASKS], JOB_SIZE_LIMIT, &value))
                step.tasks = (uint32_t)value;
            parse_hosts(&step.hosts, field[STEP_HOSTS]);
            array_push(&job->steps, step);
            break;
        }
    }
}

static bool run_squeue(const struct batch_filter *filter, bool steps, struct buffer *output,
                       struct error *err)
{
    AUTO_STRING_LIST command = {0};
    argv_add(&command, "squeue", "--noheader", "--all", NULL);
    if (steps)
        argv_add(&command, "--steps", "--format=" STEP_FORMAT, NULL);
    else
        argv_add(&command, "--format=" JOB_FORMAT, NULL);
    if (filter->id)
        array_push(&command, xasprintf("--jobs=%.*s", (int)strcspn(filter->id, "."), filter->id));
    else
        array_push(&command, xasprintf("--user=%s", filter->user));
    struct error reason;
    bool answered = child_run(&command, NULL, filter->limit, output, &reason) ||
                    strstr(reason.message, "Invalid job id");
    return answered || error_set(err, reason.code, "%s", reason.message);
}

static bool list_jobs(const struct batch_filter *filter, batch_list *jobs, struct error *err)
{
    AUTO_BUFFER listing = {0};
    AUTO_BUFFER steps = {0};
    if (!run_squeue(filter, false, &listing, err))
        return false;
    slurm_parse_jobs(listing.data, jobs);
    if (jobs->count > 0 && !run_squeue(filter, true, &steps, err))
        return false;
    slurm_parse_steps(steps.data, jobs);
    return true;
}

/* The controller remembers a job for some minutes, and the site may keep accounts. */
static void list_past_job(const struct batch_filter *filter, batch_list *jobs)
{
    AUTO_FREE char *id = xasprintf("--jobs=%.*s", (int)strcspn(filter->id, "."), filter->id);
    AUTO_STRING_LIST recent = {0};
    AUTO_STRING_LIST older = {0};
    argv_add(&recent, "squeue", "--noheader", "--all", "--states=all", "--format=" JOB_FORMAT, id,
             NULL);
    argv_add(&older, "sacct", "--noheader", "--allocations", "--parsable2", "--format=" PAST_FORMAT,
             id, NULL);
    const string_list *const commands[] = {&recent, &older};
    for (size_t i = 0; i < COUNT_OF(commands) && jobs->count == 0; i++) {
        AUTO_BUFFER output = {0};
        child_run(commands[i], NULL, filter->limit, &output, NULL);
        slurm_parse_jobs(output.data, jobs);
    }
}

/* A line of `scontrol --oneliner show step` has "StepId=12.0 ... SrunHost:Pid=login:8844". */
static char *step_if_run_by(char *line, const char *host, pid_t srun)
{
    static const char label[] = "SrunHost:Pid=";
    char *field = strstr(line, label);
    const char *step = strchr(line, '.');
    if (!field || !step)
        return NULL;
    field += strlen(label);
    const char *srun_host = strsep(&field, ":");
    if (!field || strtol(field, NULL, 10) != srun || !host_same(host, srun_host))
        return NULL;
    return xstrndup(step + 1, strcspn(step + 1, " "));
}

static char *step_of_srun(const struct batch_job *batch, const char *host, pid_t srun,
                          struct wait_limit limit)
{
    AUTO_STRING_LIST command = {0};
    AUTO_BUFFER output = {0};
    argv_add(&command, "scontrol", "--oneliner", "show", "step", batch->number, NULL);
    child_run(&command, NULL, limit, &output, NULL);
    char *step = NULL;
    char *rest = output.data;
    for (char *line; !step && (line = strsep(&rest, "\n"));)
        step = step_if_run_by(line, host, srun);
    return step;
}

static bool signal_step(const char *batch_id, const char *step, int signal, struct wait_limit limit)
{
    AUTO_STRING_LIST command = {0};
    AUTO_BUFFER output = {0};
    argv_add(&command, "scancel", NULL);
    array_push(&command, xasprintf("--signal=%d", signal));
    array_push(&command, xasprintf("%s.%s", batch_id, step));
    return child_run(&command, NULL, limit, &output, NULL);
}

static char *job_of_process(const struct buffer *environment)
{
    const char *id = environment_get(environment, "SLURM_JOB_ID");
    return id ? xstrdup(id) : NULL;
}

static char *step_of_process(const struct buffer *environment)
{
    const char *step = environment_text(environment, "SLURM_STEP_ID");
    uint64_t number;
    return text_to_number(step, SPECIAL_STEPS - 1, &number) ? xstrdup(step) : NULL;
}

const struct scheduler_type slurm_scheduler = {
    .name = "slurm",
    .title = "Slurm",
    .wire_number = 1,
    .job_of_process = job_of_process,
    .is_job_id = batch_id_is_numeric,
    .after_dot = AFTER_DOT_STEP,
    .command = "squeue",
    .is_configured = is_configured,
    .list_jobs = list_jobs,
    .list_past_job = list_past_job,
    .step_of_process = step_of_process,
    .step_of_launcher = step_of_srun,
    .signal_step = signal_step,
    .step_launcher = &srun_launcher,
};
