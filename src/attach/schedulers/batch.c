#include "attach/schedulers/batch.h"

#include "attach/job_name.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtimes/routes/route.h"

#include <ctype.h>

struct batch_job *batch_list_add(batch_list *jobs, const struct scheduler_type *scheduler,
                                 const char *id)
{
    return array_push(jobs, (struct batch_job){.scheduler = scheduler,
                                               .id = xstrdup(id),
                                               .number = xstrdup(id),
                                               .name = xstrdup(""),
                                               .owner = xstrdup(""),
                                               .group = xstrdup(""),
                                               .allocation = xstrdup(""),
                                               .state = xstrdup(""),
                                               .age_seconds = -1});
}

void batch_job_add_host(struct batch_job *job, const char *host)
{
    if (!argv_has(&job->hosts, host) && host_is_valid(host))
        array_push(&job->hosts, xstrdup(host));
}

void batch_job_set_state(struct batch_job *job, const char *state, const char *running,
                         const char *final_states)
{
    AUTO_STRING_LIST final = {0};
    argv_split(&final, final_states);
    job_set(&job->state, state);
    job->running = text_equal(state, running);
    job->ended = argv_has(&final, state);
}

void batch_list_free(batch_list *jobs)
{
    array_each (job, jobs) {
        array_each (step, &job->steps) {
            free(step->number);
            free(step->name);
            string_list_free(&step->hosts);
        }
        array_free(&job->steps);
        string_list_free(&job->hosts);
        free(job->id);
        free(job->number);
        free(job->name);
        free(job->owner);
        free(job->group);
        free(job->allocation);
        free(job->state);
    }
    array_free(jobs);
}

bool batch_split(char *line, char **fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!line)
            return false;
        fields[i] = text_trim(i + 1 < count ? strsep(&line, "|") : line);
    }
    return true;
}

int64_t batch_parse_time(const char *text)
{
    int64_t days = 0;
    int64_t seconds = 0;
    for (int part = 0; part < 4 && isdigit((unsigned char)*text); part++) {
        char *end;
        int64_t number = strtoll(text, &end, 10);
        if (number > INT32_MAX)
            return -1;
        if (*end == '-')
            days = number;
        else
            seconds = seconds * 60 + number;
        if (*end != '-' && *end != ':')
            return days * 86400 + seconds;
        text = end + 1;
    }
    return -1;
}

bool batch_id_is_numeric(const char *text)
{
    if (!isdigit((unsigned char)*text))
        return false;
    const char *rest = text + strspn(text, "0123456789_+[]");
    if (*rest == '\0')
        return true;
    return *rest == '.' && host_is_valid(rest + 1);
}

static bool is_or_holds(const char *id, size_t length, const char *whole)
{
    return strncmp(whole, id, length) == 0 && strchr("._+[", whole[length]); /* or its NUL */
}

bool batch_job_matches(const struct batch_job *batch, const char *id, const char **step)
{
    *step = NULL;
    if (batch->scheduler->plain_id) {
        AUTO_FREE char *plain = batch->scheduler->plain_id(id);
        return plain && text_equal(plain, batch->id);
    }
    size_t length = strcspn(id, ".");
    *step = batch->scheduler->after_dot == AFTER_DOT_STEP && id[length] ? id + length + 1 : NULL;
    if (batch->scheduler->after_dot == AFTER_DOT_NOTHING && id[length])
        return false;
    if (length > 2 && strncmp(id + length - 2, "[]", 2) == 0)
        length -= 2;
    return is_or_holds(id, length, batch->id) || is_or_holds(id, length, batch->number);
}

bool job_is_in_batch(const struct job *seen, const struct scheduler_type *scheduler,
                     const char *number)
{
    return (seen->scheduler == scheduler && text_equal(seen->batch_id, number)) ||
           (scheduler && scheduler->key_has_id && scheduler->key_has_id(seen->key, number));
}

/* Leaves out our own agents and the shell of `srun --pty bash`. */
static bool runs_application(const struct batch_step *step)
{
    return !(step->tasks == 1 && program_is_shell(step->name)) &&
           !text_equal(step->name, AGENT_STEP_NAME);
}

/* With several tasks, that shell looks like `srun bash script`. Only its hosts can tell. */
static bool may_be_prompt(const struct batch_step *step)
{
    return step->tasks > 1 && program_is_shell(step->name) && text_equal(step->number, "0");
}

/* `step` may be NULL. `named` is the step that the job's id is to name, or NULL. */
static void add_job(const struct batch_job *batch, const struct batch_step *step, const char *named,
                    struct job_list *jobs)
{
    struct job *job = array_push(jobs, job_blank());
    const struct launcher_type *of_daemons = step ? launcher_of_daemon(step->name) : NULL;
    bool direct = step && !of_daemons;
    job->launcher = direct ? batch->scheduler->step_launcher : step ? of_daemons : &launcher_unseen;
    job->scheduler = batch->scheduler;
    job->age_seconds = step ? step->age_seconds : batch->age_seconds;
    job->id_is_batch = true;
    job->located = !strchr(batch->id, '+'); /* a heterogeneous job goes on in other components */
    AUTO_FREE char *id = named ? xasprintf("%s.%s", batch->id, named) : xstrdup(batch->id);
    job_set(&job->id, id);
    job_set(&job->step, direct ? step->number : named);
    job_set(&job->batch_id, batch->number);
    job_set(&job->group, batch->group);
    job_set(&job->allocation, batch->allocation);
    /* Of several steps, only their own names tell which is which. */
    job_set(&job->name,
            direct && (named || !job_name_is_chosen(batch->name)) ? step->name : batch->name);
    job->size = direct ? step->tasks : 0;
    /* A step of daemons leaves out the batch host, whose ranks mpirun starts itself. */
    array_each (host, direct ? &step->hosts : &batch->hosts)
        job_append_host(job, *host);
}

void batch_job_expand(const struct batch_job *batch, const char *wanted, struct job_list *jobs)
{
    size_t applications = 0;
    bool doubtful = false;
    array_each (step, &batch->steps) {
        applications += runs_application(step);
        doubtful |= may_be_prompt(step);
    }
    if (!wanted && doubtful && applications == 2) {
        add_job(batch, NULL, NULL, jobs);
        return;
    }
    array_each (step, &batch->steps)
        if (wanted ? text_equal(step->number, wanted) : runs_application(step))
            add_job(batch, step, wanted || applications > 1 ? step->number : NULL, jobs);
    if (wanted ? text_equal(wanted, "batch") : applications == 0)
        add_job(batch, NULL, NULL, jobs);
    /* squeue does not list the steps of a job that manages its own, so let the agents look. */
    if (wanted && batch->steps.count == 0 && isdigit((unsigned char)*wanted))
        add_job(batch, NULL, wanted, jobs);
}
