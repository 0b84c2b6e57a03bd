#include "attach/fleet/orders.h"

#include "attach/job_name.h"
#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "attach/schedulers/batch.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "runtimes/routes/route.h"

#include <signal.h>

struct listing {
    struct fleet *fleet;
    struct job_list *jobs;
    const struct job *batch; /* the batch job or step that is sought, or NULL */
    bool keeps_parts;        /* each host's view stays an entry of its own */
    string_list *keys;       /* of the jobs that some host has seen inside it */
};

static bool note_if_sought(struct listing *listing, const struct job *part)
{
    const struct job *batch = listing->batch;
    bool sought = *part->key && job_is_in_batch(part, batch->scheduler, batch->batch_id) &&
                  (!*batch->step || text_equal(part->step, batch->step));
    if (sought && !argv_has(listing->keys, part->key))
        array_push(listing->keys, xstrdup(part->key));
    return sought;
}

/* An agent calls its host by gethostname, which may not be a name that reaches it from here. */
static void use_our_name(struct job *part, const char *host)
{
    if ((part->ranks.count > 0 || part->spawned.count > 0) &&
        (!part->launcher_pid ||
         (part->host_count == 1 && host_same(part->hosts[0], part->launcher_host))))
        job_set(&part->hosts[0], host);
    if (part->launcher_pid)
        job_set(&part->launcher_host, host);
    uint64_t pid;
    if (text_to_number(part->id, INT32_MAX, &pid))
        job_set_pid_id(part, host, (pid_t)pid);
}

static enum answer_outcome take_jobs(void *context, uint32_t host, struct decoder *payload,
                                     struct error *err)
{
    struct listing *listing = context;
    AUTO_JOB_LIST parts = {0};
    enum answer_outcome outcome = ANSWER_TAKEN;
    if (!message_get_jobs(payload, &parts)) {
        error_set(err, ERROR_FORMAT, "the agent sent a list of jobs that cannot be read");
        return ANSWER_REFUSED;
    }
    array_each (part, &parts) {
        use_our_name(part, fleet_host(listing->fleet, host).name);
        if (listing->keeps_parts) {
            job_copy(array_push(listing->jobs, (struct job){0}), part);
            continue;
        }
        if (listing->batch && note_if_sought(listing, part))
            outcome = ANSWER_SOON;
        if (listing->batch) /* its caller knows the hosts, and merging them is quadratic */
            job_clear_hosts(part);
        job_list_merge(listing->jobs, part);
    }
    return outcome;
}

/* Gives the fleet the job's hosts first. A fleet that could not be created is a failure. */
static bool ask_for_jobs(struct listing *listing, const struct job *job,
                         struct list_order list_order, struct error *err)
{
    struct fleet *fleet = listing->fleet;
    if (!fleet || !fleet_set_job(fleet, job, err))
        return false;
    AUTO_BUFFER payload = {0};
    message_put_list_order(&payload, &list_order);
    struct fleet_order order = {
        .type = MESSAGE_LIST, .payload = &payload, .answered = take_jobs, .context = listing};
    if (!fleet_ask(fleet, &order))
        return error_set(err, ERROR_CANCELLED, "cancelled");
    for (uint32_t host = 0; host < fleet_host_count(fleet); host++)
        if (fleet_host(fleet, host).answered)
            return true;
    if (fleet_host_count(fleet) == 0)
        return error_set(err, ERROR_NOT_FOUND, "the job has no hosts");
    struct fleet_host_status first = fleet_host(fleet, 0);
    return error_set(err, ERROR_FAILED, "cannot reach %s%s: %s", first.name,
                     fleet_host_count(fleet) > 1 ? " or any other host" : "", first.trouble);
}

bool hosts_list_jobs(const string_list *hosts, pid_t pid, const struct attach_options *options,
                     int wake_fd, struct job_list *jobs, struct error *err)
{
    /* With no job to go through yet, the remote shell is the only way. */
    struct attach_options plain = *options;
    plain.via = options->via == &local_route ? &local_route : NULL;
    struct list_order order = {
        .pid = pid, .locate = true, .timeout_ms = (uint32_t)attach_timeout(options)};
    AUTO_JOB unknown = job_blank();
    array_each (host, hosts)
        job_append_host(&unknown, *host);
    AUTO_FLEET *fleet = fleet_create(&plain, wake_fd, err);
    return ask_for_jobs(&(struct listing){fleet, .jobs = jobs}, &unknown, order, err);
}

/* Ranks started by ssh may lack the batch job's variables, but share a key with their launcher,
 * which has them. */
static void keep_sought(const struct listing *listing, struct job_list *jobs)
{
    for (size_t i = jobs->count; i-- > 0;)
        if (!argv_has(listing->keys, jobs->items[i].key))
            job_list_remove(jobs, i);
    /* A launcher that has no ranks yet is no rival to a job that has. */
    for (size_t i = jobs->count; i-- > 0 && jobs->count > 1;)
        if (!*jobs->items[i].name)
            job_list_remove(jobs, i);
}

static bool refuse_several(const struct job *batch, const struct job_list *jobs, struct error *err)
{
    AUTO_BUFFER choices = {0};
    array_each (job, jobs) {
        AUTO_FREE char *arguments = job_arguments(job);
        buffer_printf(&choices, "\n  %s    %s, %u ranks", arguments, job->name,
                      job_rank_count(job));
    }
    return error_set(err, ERROR_USAGE, "job %s runs %zu programs; choose one:%s", batch->id,
                     jobs->count, buffer_text(&choices));
}

static void adopt_identity(struct job *job, const struct job *found)
{
    job->launcher = found->launcher;
    job->launcher_pid = found->launcher_pid;
    job->launcher_start_ticks = found->launcher_start_ticks;
    job->size = found->size;
    array_each (world, &found->spawned)
        job_add_spawned(job, *world);
    job->age_seconds = found->age_seconds;
    job_set(&job->key, found->key);
    if (found->launcher->runs_steps)
        job_set(&job->step, found->step);
    job_set(&job->launcher_host, found->launcher_host);
    if (*found->name && !(job->id_is_batch && job_name_is_chosen(job->name)))
        job_set(&job->name, found->name);
}

char *fleet_describe_silence(const struct fleet *fleet)
{
    AUTO_ARRAY ARRAY(const char *) names = {0};
    const char *trouble = NULL;
    for (uint32_t i = 0; i < fleet_host_count(fleet); i++) {
        struct fleet_host_status host = fleet_host(fleet, i);
        if (host.failed) {
            trouble = host.trouble;
            array_push(&names, host.name);
        }
    }
    if (!trouble)
        return NULL;
    struct buffer text = {0};
    hostlist_format(&text, names.items, names.count);
    buffer_printf(&text, " could not be searched, and may have ranks: %s", trouble);
    return buffer_take(&text);
}

static bool explain_no_ranks(const struct fleet *fleet, const struct job *job, struct error *err)
{
    AUTO_FREE char *hosts = job_hosts_text(job);
    AUTO_FREE char *silence = fleet_describe_silence(fleet);
    if (silence)
        return error_set(err, ERROR_NOT_FOUND, "no MPI rank of job %s was found; %s", job->id,
                         silence);
    return error_set(err, ERROR_NOT_FOUND,
                     "job %s runs no MPI ranks at the moment on %s; try again once it does, or "
                     "name its processes with --processes HOST:PID,...",
                     job->id, hosts);
}

static void append_processes(struct job *job, const struct job *part, const char *host)
{
    array_each (process, &part->ranks)
        array_push(&job->ranks, (struct job_rank){job->size++, job_add_host(job, host),
                                                  process->pid, process->start_ticks, true});
}

bool fleet_list_script(struct fleet *fleet, struct job *job)
{
    AUTO_JOB_LIST parts = {0};
    AUTO_JOB script = job_on_host(job, NULL);
    job_copy_hosts(&script, job);
    script.launcher = &launcher_script;
    script.size = 0;
    struct listing listing = {fleet, &parts, .keeps_parts = true};
    if (!ask_for_jobs(&listing, job, (struct list_order){.script = true}, NULL))
        return false;
    /* The command of salloc runs where that was typed, which is none of the job's hosts. */
    bool is_here = false;
    for (size_t i = 0; i < job->host_count; i++)
        is_here |= host_is_local(job->hosts[i]);
    if (!is_here) {
        AUTO_SCAN scan = scan_take();
        AUTO_JOB here = job_blank();
        local_script_of(&scan, job, &here);
        append_processes(&script, &here, this_host());
    }
    /* In the order of the hosts, and not of their answers. */
    for (size_t i = 0; i < job->host_count; i++)
        array_each (part, &parts)
            if (part->ranks.count && text_equal(part->hosts[0], job->hosts[i]))
                append_processes(&script, part, job->hosts[i]);
    if (script.size > 0)
        job_replace(job, &script);
    return script.size > 0;
}

bool fleet_identify_job(struct fleet *fleet, struct job *job, struct error *err)
{
    AUTO_JOB_LIST found = {0};
    AUTO_STRING_LIST keys = {0};
    struct listing listing = {fleet, &found, job, .keys = &keys};
    if (!ask_for_jobs(&listing, job, (struct list_order){0}, err))
        return false;
    keep_sought(&listing, &found);
    if (found.count > 1)
        return refuse_several(job, &found, err);
    if (found.count == 0)
        return explain_no_ranks(fleet, job, err);
    adopt_identity(job, &found.items[0]);
    return true;
}

/* Launchers on two hosts can have one pid. Their ranks are then not told apart, but refused. */
static bool settle_key(struct job *job, const struct job_list *parts, struct error *err)
{
    const char *key = NULL;
    array_each (part, parts) {
        if (!job_may_have_started(job, part))
            continue;
        if (key && !text_equal(key, part->key))
            return error_set(err, ERROR_FAILED,
                             "the ranks of two jobs could be those of process %d; name one of "
                             "the ranks with --pid HOST:PID, and the job's hosts with --hosts",
                             job->launcher_pid);
        key = part->key;
    }
    if (key)
        job_set(&job->key, key);
    return true;
}

static void adopt_parts(struct job *job, const struct job_list *parts)
{
    size_t ranks = 0;
    array_each (part, parts) {
        if (!text_equal(part->key, job->key))
            continue;
        for (size_t i = 0; i < part->host_count; i++)
            job_add_host(job, part->hosts[i]);
        ranks += part->ranks.count;
        job->size = part->size ? part->size : job->size;
        if (!*job->name)
            job_set(&job->name, part->name);
    }
    job->located |= job->size && ranks == job->size;
}

bool fleet_complete_job(struct fleet *fleet, struct job *job, struct error *err)
{
    for (size_t known = 0; known < job->host_count && job_needs_its_hosts(job);) {
        known = job->host_count;
        AUTO_JOB_LIST parts = {0};
        struct listing listing = {fleet, &parts, .keeps_parts = true};
        ask_for_jobs(&listing, job, (struct list_order){0}, NULL);
        if (!settle_key(job, &parts, err))
            return false;
        adopt_parts(job, &parts);
    }
    return true;
}

static bool any_host_failed(const struct fleet *fleet)
{
    for (uint32_t host = 0; host < fleet_host_count(fleet); host++)
        if (fleet_host(fleet, host).failed)
            return true;
    return false;
}

static void adopt_worlds(struct job *job, const struct job_list *parts, bool keeps_unseen)
{
    if (!keeps_unseen)
        job->spawned.count = 0;
    array_each (world, &job->spawned)
        world->found = 0;
    array_each (part, parts)
        if (text_equal(part->key, job->key))
            array_each (world, &part->spawned)
                job_add_spawned(job, *world);
}

bool fleet_list_worlds(struct fleet *fleet, struct job *job)
{
    for (size_t known = 0; known < job->host_count;) {
        known = job->host_count;
        AUTO_JOB_LIST parts = {0};
        struct listing listing = {fleet, &parts, .keeps_parts = true};
        if (!ask_for_jobs(&listing, job, (struct list_order){.all_hosts = true}, NULL))
            return true;
        adopt_parts(job, &parts);
        adopt_worlds(job, &parts, any_host_failed(fleet));
    }
    array_each (world, &job->spawned) {
        if (world->found > world->size) {
            job->spawned.count = 0;
            return false;
        }
    }
    return true;
}

void job_ask_one_host(struct job *job, const struct attach_options *options)
{
    /* A batch script runs on the first host, whose ranks are not in the step of daemons. */
    AUTO_JOB probe = job_on_host(job, job->hosts[*job->step ? job->host_count - 1 : 0]);
    AUTO_JOB_LIST seen = {0};
    AUTO_FLEET *fleet = fleet_create(options, -1, NULL);
    if (*job->key)
        ask_for_jobs(&(struct listing){fleet, .jobs = &seen}, &probe, (struct list_order){0}, NULL);
    else
        fleet_identify_job(fleet, &probe, NULL);
    const struct job *found = &probe;
    array_each (part, &seen)
        if (text_equal(part->key, job->key))
            found = part;
    job->launcher = probe.launcher;
    job->size = found->size;
    if (!*job->name)
        job_set(&job->name, found->name);
}

static enum answer_outcome add_count(void *context, uint32_t host, struct decoder *payload,
                                     struct error *err)
{
    (void)host;
    (void)err;
    *(uint64_t *)context += codec_get_bounded(payload, JOB_SIZE_LIMIT);
    return ANSWER_TAKEN;
}

static bool ask_to_signal(struct fleet *fleet, struct signal_order order)
{
    uint64_t count = 0;
    AUTO_BUFFER payload = {0};
    message_put_signal_order(&payload, &order);
    struct fleet_order fleet_order = {
        .type = MESSAGE_SIGNAL, .payload = &payload, .answered = add_count, .context = &count};
    fleet_ask(fleet, &fleet_order);
    return count > 0;
}

static bool signal_launcher(const struct job *job, const struct attach_options *options, int signal)
{
    if (host_is_local(job->launcher_host))
        return proc_signal(job->launcher_pid, job->launcher_start_ticks, signal);
    struct attach_options plain = *options;
    plain.via = NULL;
    AUTO_JOB there = job_on_host(job, job->launcher_host);
    there.launcher_pid = 0; /* so that no route goes through it */
    AUTO_FLEET *fleet = fleet_create(&plain, -1, NULL);
    struct signal_order order = {signal, job->launcher_pid, job->launcher_start_ticks};
    return fleet && fleet_set_job(fleet, &there, NULL) && ask_to_signal(fleet, order);
}

bool fleet_signal_job(struct fleet *fleet, const struct job *job,
                      const struct attach_options *options, int signal, struct error *err)
{
    struct signal_order to_ranks = {.signal = signal};
    /* First, because the agents may go with the launcher. */
    bool sent = signal == SIGKILL && ask_to_signal(fleet, to_ranks);
    bool shared = job->launcher->is_shared && job->launcher->is_shared(job->key);
    bool is_step = job->launcher->runs_steps && *job->step && job->scheduler &&
                   job->scheduler->signal_step && job->scheduler->is_job_id(job->batch_id);
    if (job->launcher_pid && !shared)
        sent |= signal_launcher(job, options, signal);
    else if (is_step)
        sent |= job->scheduler->signal_step(job->batch_id, job->step, signal,
                                            attach_limit(options, -1));
    if (!sent && signal != SIGKILL)
        sent = ask_to_signal(fleet, to_ranks);
    return sent || error_set(err, ERROR_FAILED, "no process of job %s could be signalled", job->id);
}
