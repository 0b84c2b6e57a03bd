#include "attach/locate/locate.h"

#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "attach/schedulers/schedulers.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtimes/routes/route.h"

/* The destination of a command line in the manner of ssh, rsh, blaunch or pbs_tmrsh, which may be
 * a script: the last plain word before the remote command. */
static const char *destination_of(const string_list *words)
{
    const char *host = NULL;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (word[0] == '-') {
            i += word[1] && !word[2] && strchr("BbcDEeFIiJLlmOoPpRSWw", word[1]);
            continue;
        }
        bool is_command =
            host && (strpbrk(word, "=;(/") || text_equal(word, "test") || text_equal(word, "set") ||
                     text_equal(word, "if") || text_equal(word, "cd"));
        if (is_command || launcher_of_daemon(text_basename(word)))
            return host;
        const char *name = strchr(word, '@') ? strchr(word, '@') + 1 : word;
        if (host_is_valid(name))
            host = name;
    }
    return NULL;
}

struct shells {
    size_t count;
    bool start_tree; /* the daemons that they start hold further ones */
};

/* Adds the hosts to which `holder`, or a daemon below it, holds a remote shell. */
static struct shells add_hosts_of_shells(const struct scan *scan, pid_t holder, struct job *job)
{
    struct shells shells = {0};
    array_each (process, &scan->processes) {
        const struct scanned *parent = scan_find(scan, process->parent);
        bool held = process->parent == holder || (parent && parent->kind == KIND_DAEMON &&
                                                  scan_descends_from(scan, parent, holder));
        const struct launcher_type *launcher = launcher_of_program(process->program);
        if (!held || process->kind == KIND_DAEMON || (launcher && launcher->runs_steps) ||
            (process->kind == KIND_RANK && process->launcher == job->launcher))
            continue;
        AUTO_STRING_LIST words = proc_words(process->pid);
        AUTO_FREE char *key = launcher_key_of_daemon(&words);
        const char *host = key ? destination_of(&words) : NULL;
        if (!host)
            continue;
        job_add_host(job, host);
        shells.count++;
        shells.start_tree |=
            job->launcher->starts_tree && job->launcher->starts_tree(&words, shells.count);
    }
    return shells;
}

void job_add_hosts_below(const struct scan *scan, struct job *job)
{
    const struct scanned *rank = job->ranks.count ? scan_find(scan, job->ranks.items[0].pid) : NULL;
    const struct scanned *daemon = rank ? scan_ancestor(scan, rank, KIND_DAEMON) : NULL;
    if (daemon && job->launcher->starts_tree)
        add_hosts_of_shells(scan, daemon->pid, job);
}

void job_add_daemon_hosts(const struct scan *scan, struct job *job)
{
    array_each (process, &scan->processes) {
        const struct scanned *parent = scan_find(scan, process->parent);
        if (process->kind != KIND_OTHER || !parent ||
            (parent->kind != KIND_DAEMON && parent->kind != KIND_LAUNCHER))
            continue;
        AUTO_STRING_LIST words = proc_words(process->pid);
        AUTO_FREE char *key = launcher_key_of_daemon(&words);
        const bool is_ours = key && (parent->pid == job->launcher_pid || text_equal(key, job->key));
        const char *host = is_ours ? destination_of(&words) : NULL;
        if (host)
            job_add_host(job, host);
    }
}

/* With every rank in hiding there is no identity to go by, only the order of their forks. */
static void number_hidden_ranks(const struct scan *scan, struct job *job)
{
    array_each (process, &scan->processes) {
        if (process->kind != KIND_HIDDEN || !local_is_stray(scan, process) ||
            !scan_descends_from(scan, process, job->launcher_pid))
            continue;
        array_push(&job->ranks, (struct job_rank){job->size++, job_add_host(job, this_host()),
                                                  process->pid, process->start_ticks, true});
        job_set(&job->name, process->program);
        job->located = true;
    }
}

static struct shells learn_from_children(struct job *job)
{
    AUTO_SCAN scan = scan_take();
    AUTO_JOB_LIST jobs = {0};
    local_jobs_list(&scan, 0, &jobs);
    array_each (seen, &jobs) {
        bool same = !*job->key || text_equal(job->key, seen->key);
        if (seen->launcher_pid == job->launcher_pid && same) {
            job_set(&seen->id, job->id);
            seen->id_is_batch = job->id_is_batch;
            if (job->id_is_batch && *job->name)
                job_set(&seen->name, job->name);
            job_replace(job, seen);
            break;
        }
    }
    struct shells shells = add_hosts_of_shells(&scan, job->launcher_pid, job);
    if (job->launcher->forks_in_rank_order && job->host_count == 0 && !job->scheduler)
        number_hidden_ranks(&scan, job);
    return shells;
}

static bool read_table(struct job *job, const struct attach_options *options,
                       struct wait_limit limit, struct error *err)
{
    if (job->launcher->table == RANK_TABLE_MPIR)
        return mpir_read_table(job, err);
    if (job->launcher->table != RANK_TABLE_PMIX)
        return error_set(err, ERROR_NOT_FOUND, "the launcher has not started any ranks yet");
    /* Most of the time must be left for the other ways. */
    int64_t soon = clock_ms() + attach_timeout(options) / 3;
    limit.deadline = soon < limit.deadline ? soon : limit.deadline;
    return pmix_read_table(job, limit, err);
}

bool job_locate(struct job *job, const struct attach_options *options, struct wait_limit limit,
                struct error *err)
{
    if (!job->launcher_pid || !host_is_local(job->launcher_host)) {
        if (job->scheduler)
            return scheduler_add_hosts(job, limit, err);
        return error_set(err, ERROR_NOT_FOUND, "its launcher is not running on this host");
    }
    struct shells shells = learn_from_children(job);
    if (job->located)
        return true;
    /* Where the batch system can tell, a launcher that a tool can upset is left alone. */
    bool ask_scheduler = job->scheduler && (shells.count == 0 || shells.start_tree) && *job->key;
    bool by_pmix = job->launcher->table == RANK_TABLE_PMIX;
    bool forced = options->via && options->via->needs_launcher;
    if (ask_scheduler && by_pmix && !forced && scheduler_add_hosts(job, limit, NULL))
        return true;
    bool starting = by_pmix && pmix_job_is_starting(job->launcher_pid);
    if (read_table(job, options, limit, err))
        return true;
    if (ask_scheduler && scheduler_add_hosts(job, limit, err))
        return true;
    /* While it starts, it may have ranks of its own later. */
    job->located = shells.count > 0 && !shells.start_tree && !starting;
    return shells.count > 0;
}
