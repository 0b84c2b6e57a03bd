#include "attach/job.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "runtimes/routes/route.h"

enum { DEFAULT_TIMEOUT_MS = 10000 };

bool route_parse(const char *text, const struct route_type **route)
{
    *route = route_named(text);
    return *route || text_equal(text, "auto");
}

int64_t attach_timeout(const struct attach_options *options)
{
    return options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
}

struct wait_limit attach_limit(const struct attach_options *options, int abort_fd)
{
    return (struct wait_limit){clock_ms() + attach_timeout(options), abort_fd};
}

const char *job_launcher_command(const struct job *job)
{
    return job->launcher && job->launcher->runs_steps ? job->launcher->programs[0] : "mpiexec";
}

bool job_lacks_mpir(const struct job *job)
{
    return job->launcher && job->launcher->table == RANK_TABLE_PMIX;
}

const char *job_pmix_namespace(const struct job *job)
{
    return text_starts_with(job->key, KEY_PMIX) ? job->key + strlen(KEY_PMIX) : "";
}

uint32_t job_rank_count(const struct job *job)
{
    uint32_t count = job->size;
    array_each (world, &job->spawned)
        count += world->size;
    return count;
}

static int compare_worlds(const void *a, const void *b)
{
    return COMPARE(((const struct spawned_world *)a)->number,
                   ((const struct spawned_world *)b)->number);
}

void job_add_spawned(struct job *job, struct spawned_world seen)
{
    array_each (world, &job->spawned) {
        if (world->number == seen.number) {
            world->found += seen.found;
            return;
        }
    }
    if (seen.size && job_rank_count(job) + seen.size <= JOB_SIZE_LIMIT)
        array_push(&job->spawned, seen);
    array_sort(&job->spawned, compare_worlds);
}

world_list job_worlds(const struct job *job)
{
    world_list worlds = {0};
    uint32_t next = job->size;
    if (job->size && job->spawned.count > 0)
        array_push(&worlds, (struct world_row){.size = job->size});
    array_each (world, &job->spawned) {
        array_push(&worlds, (struct world_row){next, world->size, world->number});
        next += world->size;
    }
    return worlds;
}

bool job_needs_its_hosts(const struct job *job)
{
    return text_starts_with(job->key, KEY_PROVISIONAL) ||
           (!job->located && *job->key && job->launcher->starts_tree);
}

bool job_may_have_started(const struct job *job, const struct job *ranks)
{
    return text_starts_with(job->key, KEY_PROVISIONAL) && job->launcher->key_has_pid &&
           !ranks->launcher_pid && job->launcher->key_has_pid(ranks->key, job->launcher_pid);
}

char *job_hosts_text(const struct job *job)
{
    struct buffer text = {0};
    hostlist_format(&text, (const char *const *)job->hosts, job->host_count);
    return buffer_take(&text);
}

char *job_arguments(const struct job *job)
{
    struct buffer text = {0};
    if (job->launcher == &launcher_none)
        buffer_puts(&text, "--processes ");
    else
        buffer_puts(&text, job->id_is_batch ? "--job " : "--pid ");
    text_append_quoted(&text, job->id);
    return buffer_take(&text);
}

struct job job_blank(void)
{
    struct job job = {.launcher = &launcher_none, .age_seconds = -1};
    char **texts[] = JOB_TEXTS(&job);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = xstrdup("");
    return job;
}

void job_set(char **field, const char *text)
{
    char *copy = xstrdup(text ? text : "");
    free(*field);
    *field = copy;
}

void job_set_pid_id(struct job *job, const char *host, pid_t pid)
{
    char *id = host_is_local(host) ? xasprintf("%d", pid) : xasprintf("%s:%d", host, pid);
    free(job->id);
    job->id = id;
    job->id_is_batch = false;
}

uint32_t job_append_host(struct job *job, const char *host)
{
    job->hosts = xreallocarray(job->hosts, job->host_count + 1, sizeof *job->hosts);
    job->hosts[job->host_count] = xstrdup(host);
    return (uint32_t)job->host_count++;
}

uint32_t job_add_host(struct job *job, const char *host)
{
    /* Backwards, because consecutive ranks mostly share a host. */
    for (size_t i = job->host_count; i-- > 0;)
        if (host_same(job->hosts[i], host))
            return (uint32_t)i;
    return job_append_host(job, host);
}

void job_clear_hosts(struct job *job)
{
    for (size_t i = 0; i < job->host_count; i++)
        free(job->hosts[i]);
    free(job->hosts);
    job->hosts = NULL;
    job->host_count = 0;
    array_free(&job->ranks);
}

void job_copy_hosts(struct job *job, const struct job *other)
{
    job_clear_hosts(job);
    job->hosts = xcalloc(other->host_count + 1, sizeof *job->hosts);
    for (; job->host_count < other->host_count; job->host_count++)
        job->hosts[job->host_count] = xstrdup(other->hosts[job->host_count]);
    array_each (rank, &other->ranks)
        array_push(&job->ranks, *rank);
}

struct job job_on_host(const struct job *job, const char *host)
{
    struct job copy = *job;
    char **texts[] = JOB_TEXTS(&copy);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = xstrdup(*texts[i]);
    copy.hosts = NULL;
    copy.host_count = 0;
    memset(&copy.ranks, 0, sizeof copy.ranks);
    memset(&copy.spawned, 0, sizeof copy.spawned);
    array_each (world, &job->spawned)
        array_push(&copy.spawned, *world);
    if (host)
        job_append_host(&copy, host);
    return copy;
}

void job_copy(struct job *copy, const struct job *job)
{
    *copy = job_on_host(job, NULL);
    job_copy_hosts(copy, job);
}

void job_free(struct job *job)
{
    job_clear_hosts(job);
    array_free(&job->spawned);
    char **texts[] = JOB_TEXTS(job);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(*texts[i]);
    *job = (struct job){0};
}

void job_replace(struct job *job, const struct job *other)
{
    job_free(job);
    job_copy(job, other);
}

void job_list_free(struct job_list *jobs)
{
    array_each (job, jobs)
        job_free(job);
    array_free(jobs);
}

void job_list_remove(struct job_list *jobs, size_t index)
{
    job_free(&jobs->items[index]);
    jobs->count--;
    memmove(&jobs->items[index], &jobs->items[index + 1],
            (jobs->count - index) * sizeof *jobs->items);
}

static void job_merge(struct job *job, const struct job *part)
{
    if (!job->launcher_pid && part->launcher_pid) {
        job_set(&job->id, part->id);
        job_set(&job->launcher_host, part->launcher_host);
        job->launcher_pid = part->launcher_pid;
        job->launcher_start_ticks = part->launcher_start_ticks;
    }
    if (!job->scheduler) {
        job->scheduler = part->scheduler;
        job_set(&job->batch_id, part->batch_id);
    }
    if (!*job->name)
        job_set(&job->name, part->name);
    if (!*job->step)
        job_set(&job->step, part->step);
    job->size = job->size > part->size ? job->size : part->size;
    job->age_seconds = job->age_seconds > part->age_seconds ? job->age_seconds : part->age_seconds;
    job->located |= part->located;
    array_each (world, &part->spawned)
        job_add_spawned(job, *world);
}

void job_list_merge(struct job_list *jobs, struct job *part)
{
    array_each (job, jobs) {
        if (job_may_have_started(job, part))
            job_set(&job->key, part->key);
        if ((*part->key && text_equal(job->key, part->key)) || job_may_have_started(part, job)) {
            job_merge(job, part);
            for (size_t i = 0; i < part->host_count; i++)
                job_add_host(job, part->hosts[i]);
            job_free(part);
            return;
        }
    }
    array_push(jobs, *part);
    *part = (struct job){0};
}
