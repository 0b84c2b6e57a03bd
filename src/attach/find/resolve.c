/* From what the user typed to the jobs that it can mean. */
#include "attach/find/find.h"

#include "attach/fleet/orders.h"
#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

static bool add_process(struct job *job, char *text, struct error *err)
{
    const char *host;
    pid_t pid;
    if (!find_parse_process(text, &host, &pid, err))
        return false;
    struct job_rank rank = {
        job->size++, job_add_host(job, host_is_local(host) ? this_host() : host), pid, 0, true};
    array_each (other, &job->ranks)
        if (other->pid == pid && other->host == rank.host)
            return error_set(err, ERROR_USAGE, "--processes lists pid %d twice", pid);
    struct proc_stat facts = {0};
    if (host_is_local(host) && proc_stat_read(pid, 0, &facts) && !*job->name)
        job_set(&job->name, facts.name);
    rank.start_ticks = facts.start_ticks;
    array_push(&job->ranks, rank);
    return true;
}

static bool resolve_processes(const char *text, struct job_list *jobs, struct error *err)
{
    struct job *job = array_push(jobs, job_blank());
    job->located = true;
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_BUFFER id = {0};
    char *rest = copy;
    for (char *item; (item = strsep(&rest, PROCESS_SEPARATORS));) {
        if (*item)
            buffer_printf(&id, "%s%s", id.length ? "," : "", item);
        if (*item && !add_process(job, item, err))
            return false;
    }
    job_set(&job->id, buffer_text(&id));
    return job->size > 0 || error_set(err, ERROR_USAGE, "--processes needs [HOST:]PID,...");
}

static bool explain_local_pid(pid_t pid, struct error *err)
{
    uid_t owner;
    struct proc_stat facts;
    if (!proc_owner(pid, &owner) || !proc_stat_read(pid, 0, &facts))
        return error_set(
            err, ERROR_NOT_FOUND,
            "there is no process %d on %s; for one on another host give --pid HOST:%d, "
            "or see `ranktree jobs`",
            pid, this_host(), pid);
    if (owner != geteuid()) {
        const struct passwd *entry = getpwuid(owner);
        return error_set(
            err, ERROR_FAILED,
            "process %d belongs to another user (%s); run ranktree as that user or as root", pid,
            entry ? entry->pw_name : "unnamed");
    }
    return error_set(err, ERROR_NOT_FOUND,
                     "process %d (%s) is neither a launcher nor a rank of a running job; to sample "
                     "it alone, give --processes %d",
                     pid, facts.name, pid);
}

static void find_local_pid(pid_t pid, const struct attach_options *options, struct job_list *jobs)
{
    uid_t owner;
    if (proc_owner(pid, &owner) && owner == geteuid())
        find_jobs_of_process(pid, options, jobs);
}

static bool resolve_pid(const struct job_target *target, struct job_list *jobs, struct error *err)
{
    AUTO_FREE char *text = xstrdup(target->text);
    const char *host;
    pid_t pid;
    if (!find_parse_process(text, &host, &pid, err))
        return false;
    if (host_is_local(host)) {
        find_local_pid(pid, &target->options, jobs);
        return jobs->count > 0 || explain_local_pid(pid, err);
    }
    AUTO_FREE char *name = xstrdup(host);
    if (!hosts_list_jobs(&(string_list){&name, 1, 1}, pid, &target->options, -1, jobs, err))
        return false;
    if (jobs->count == 0)
        find_steps_of_launcher(host, pid, "", &target->options, jobs);
    return jobs->count > 0 ||
           error_set(err, ERROR_NOT_FOUND,
                     "you have no launcher or rank with pid %d on %s; see `ranktree jobs --hosts "
                     "%s`, or give --processes %s:%d (root: add --user NAME)",
                     pid, host, host, host, pid);
}

static bool explain_batch(const batch_list *batches, const char *id, const char *user,
                          struct error *err)
{
    const struct batch_job *ended = NULL;
    array_each (batch, batches) {
        const char *step;
        if (!batch_job_matches(batch, id, &step))
            continue;
        if (batch->ended) { /* another element of an array may be yet to run */
            ended = text_equal(batch->owner, user) || geteuid() == 0 ? batch : ended;
            continue;
        }
        if (!text_equal(batch->owner, user))
            return error_set(err, ERROR_FAILED,
                             "job %s belongs to %s; run ranktree as that user or as root", id,
                             batch->owner);
        if (!batch->running)
            return error_set(err, ERROR_FAILED,
                             "job %s is not running (its state is %s); try again when it is", id,
                             batch->state);
        return error_set(err, ERROR_FAILED, "job %s has no running step %s; see `ranktree jobs`",
                         batch->id, step ? step : "");
    }
    if (ended)
        return error_set(err, ERROR_FAILED,
                         "job %s has ended (its state is %s), so there is nothing left to sample; "
                         "to catch a hang next time, start the job with `ranktree run`",
                         id, ended->state);
    return error_set(err, ERROR_NOT_FOUND,
                     "there is no batch job %s, or it ended some time ago; see `ranktree jobs`",
                     id);
}

/* A launcher on this host inside that batch job, as under salloc, is on none of its hosts. */
static void find_local_part(const batch_list *batches, const char *user, const char *id,
                            struct job_list *jobs)
{
    AUTO_SCAN scan = scan_take();
    local_jobs_list(&scan, 0, jobs);
    for (size_t i = jobs->count; i-- > 0;) {
        const struct job *job = &jobs->items[i];
        bool inside = false;
        array_each (batch, batches) {
            const char *step;
            inside |= batch->running && text_equal(batch->owner, user) &&
                      batch_job_matches(batch, id, &step) && !step &&
                      job_is_in_batch(job, batch->scheduler, batch->number);
        }
        if (!inside)
            job_list_remove(jobs, i);
    }
}

static bool resolve_batch(const struct job_target *target, bool thorough, struct job_list *jobs,
                          struct error *err)
{
    const char *id = target->text;
    if (!job_id_is_plausible(id))
        return error_set(err, ERROR_USAGE,
                         "'%s' is not a job id such as 81734, 81734.0, 81734_2 or 81734[2].server",
                         id);
    AUTO_BATCH_LIST batches = {0};
    AUTO_BUFFER asked = {0};
    struct batch_filter filter = {.id = id, .limit = attach_limit(&target->options, -1)};
    if (!schedulers_list_jobs(&filter, thorough, &batches, &asked, err))
        return false;
    AUTO_FREE char *commands = schedulers_commands();
    if (asked.length == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "cannot look for job %s: no %s answers here; name its launcher with "
                         "--pid [HOST:]PID",
                         id, commands);
    AUTO_FREE char *user = find_user_name();
    if (batches.count > 0)
        find_local_part(&batches, user, id, jobs);
    find_add_batch_jobs(&batches, user, id, jobs);
    if (batches.count == 0 && thorough)
        schedulers_list_past_job(&filter, &batches);
    return jobs->count > 0 || explain_batch(&batches, id, user, err);
}

static bool resolve_bare(const struct job_target *target, struct job_list *jobs, struct error *err)
{
    uint64_t pid;
    if (strchr(target->text, ':'))
        return resolve_pid(target, jobs, err);
    if (!text_to_number(target->text, INT_MAX, &pid))
        return resolve_batch(target, true, jobs, err);
    find_local_pid((pid_t)pid, &target->options, jobs);
    const bool is_process = jobs->count > 0;
    AUTO_JOB_LIST also = {0};
    struct error reason;
    if (resolve_batch(target, !is_process, is_process ? &also : jobs, &reason) && is_process)
        return error_set(err, ERROR_USAGE,
                         "%s is both a batch job and a process; give --job %s or --pid %s",
                         target->text, target->text, target->text);
    if (jobs->count > 0)
        return true;
    if (reason.code != ERROR_NOT_FOUND)
        return error_set(err, reason.code, "%s", reason.message);
    explain_local_pid((pid_t)pid, err);
    return error_prefix(err, "no batch job %s was found", target->text);
}

static bool resolve_by_kind(const struct job_target *target, struct job_list *jobs,
                            struct error *err)
{
    AUTO_FREE char *note = NULL;
    switch (target->kind) {
    case JOB_TARGET_ID:
        return resolve_bare(target, jobs, err);
    case JOB_TARGET_BATCH:
        return resolve_batch(target, true, jobs, err);
    case JOB_TARGET_PID:
        return resolve_pid(target, jobs, err);
    case JOB_TARGET_PROCESSES:
        return resolve_processes(target->text, jobs, err);
    default:
        return find_all(target, jobs, &note, err) &&
               (jobs->count > 0 || error_set(err, ERROR_NOT_FOUND, "%s", note));
    }
}

bool jobs_resolve(const struct job_target *target, struct job_list *candidates, struct error *err)
{
    *candidates = (struct job_list){0};
    if (!resolve_by_kind(target, candidates, err)) {
        job_list_free(candidates);
        return false;
    }
    if (candidates->count > 1)
        find_details(candidates, &target->options);
    /* With its launcher dead, a job's other hosts are known only to the user. */
    AUTO_STRING_LIST hosts = {0};
    if (!target->hosts || !hostlist_parse(&hosts, target->hosts, NULL))
        return true;
    array_each (job, candidates)
        for (size_t i = 0; !job->launcher_pid && !job->located && i < hosts.count; i++)
            job_add_host(job, hosts.items[i]);
    return true;
}
