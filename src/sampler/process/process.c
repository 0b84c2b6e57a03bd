#include "sampler/process/state.h"

#include "base/argv.h"
#include "base/file.h"
#include "symbols/pc_info.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

enum { COMMAND_LIMIT = 1024 };

static struct slot *slot_find(const slot_list *slots, const void *key)
{
    array_each (slot, slots)
        if (slot->key == key)
            return slot;
    return NULL;
}

void *slot_get(const slot_list *slots, const void *key)
{
    const struct slot *slot = slot_find(slots, key);
    return slot ? slot->value : NULL;
}

void slot_set(slot_list *slots, const void *key, void *value, void (*destroy)(void *))
{
    struct slot *slot = slot_find(slots, key);
    if (!slot)
        slot = array_push(slots, (struct slot){0});
    if (slot->value && slot->value != value && slot->destroy)
        slot->destroy(slot->value);
    *slot = (struct slot){key, value, destroy};
}

static void slots_clear(slot_list *slots)
{
    array_each (slot, slots)
        slot_set(slots, slot->key, NULL, NULL);
    array_free(slots);
}

void host_cache_free(struct host_cache *host)
{
    array_free(&host->worlds);
    slots_clear(&host->slots);
    array_each (file, &host->files) {
        pc_cache_free((*file)->pc_cache);
        object_close((*file)->object);
        free(*file);
    }
    array_free(&host->files);
    free(host->known_code);
    map_free(&host->file_by_identity);
    intern_free(&host->paths);
}

static pthread_mutex_t host_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void host_cache_lock(void)
{
    pthread_mutex_lock(&host_lock);
}

void host_cache_unlock(void)
{
    pthread_mutex_unlock(&host_lock);
}

struct process *process_create(struct host_cache *host, uint32_t rank, pid_t pid)
{
    struct process *process = xmalloc(sizeof *process);
    *process = (struct process){
        .host = host,
        .rank = rank,
        .pid = pid,
        .reader = pid,
        .stat_fd = -1,
        .mappings = {.query_fd = -1, .pagemap_fd = -1},
    };
    return process;
}

static void forget_program(struct process *process)
{
    host_cache_lock(); /* a collector's slot may refer to its host's */
    slots_clear(&process->slots);
    host_cache_unlock();
    mappings_clear(process);
    mappings_close(process);
    buffer_free(&process->environment);
    free(process->command);
    process->command = NULL;
    process->entry_point = 0;
    process->program_changed = false;
}

void process_prepare(struct process *process, bool begins_sample)
{
    if (begins_sample && process->program_changed)
        forget_program(process);
    if (begins_sample)
        mappings_revalidate(process);
    /* Whatever is slow, such as opening a file, must be done before any thread is held. */
    process_executable(process);
    process_command(process);
}

struct snapshot *process_add_thread(struct process *process, pid_t tid)
{
    struct snapshot first = {.process = process,
                             .tid = tid,
                             .is_main = process->threads.count == 0,
                             .syscall = NO_SYSCALL,
                             .finished_syscall = NO_SYSCALL};
    return *array_push(&process->threads, xmemdup(&first, sizeof first));
}

void process_make_main(struct process *process, size_t index)
{
    struct snapshot **threads = process->threads.items;
    struct snapshot *chosen = threads[index];
    threads[index] = threads[0];
    threads[index]->is_main = false;
    threads[0] = chosen;
    chosen->is_main = true;
}

static void thread_destroy(struct snapshot *thread)
{
    slots_clear(&thread->slots);
    free(thread->stack);
    free(thread->frames);
    free(thread);
}

struct snapshot *process_find_thread(const struct process *process, pid_t tid)
{
    array_each (thread, &process->threads)
        if ((*thread)->tid == tid)
            return *thread;
    return NULL;
}

void process_prune_threads(struct process *process)
{
    size_t kept = 0;
    array_each (thread, &process->threads) {
        if ((*thread)->obstacle == OBSTACLE_ENDED) {
            thread_destroy(*thread);
            continue;
        }
        (*thread)->is_main = kept == 0;
        process->threads.items[kept++] = *thread;
    }
    process->threads.count = kept;
}

static void mark_all_ended(struct process *process)
{
    array_each (thread, &process->threads)
        (*thread)->obstacle = OBSTACLE_ENDED;
}

static bool process_end(struct process *process, enum process_condition condition)
{
    process->condition = condition;
    mark_all_ended(process);
    process_prune_threads(process);
    return false;
}

static enum process_condition condition_after_failure(const struct process *process)
{
    if (proc_lacked_resources())
        return PROCESS_UNREAD;
    /* A /proc that is mounted with hidepid has no entry for a process that we may not read. */
    bool is_hidden = errno != ESRCH && (kill(process->pid, 0) == 0 || errno == EPERM);
    return is_hidden ? PROCESS_DENIED : PROCESS_GONE;
}

bool process_check(struct process *process)
{
    struct proc_stat stat;
    if (process->condition == PROCESS_GONE || process->pid <= 0)
        return process_end(process, PROCESS_GONE);
    if (!proc_stat_reread(&process->stat_fd, process->pid, 0, &stat))
        return process_end(process, condition_after_failure(process));
    if (process->start_ticks && process->start_ticks != stat.start_ticks)
        return process_end(process, PROCESS_GONE);
    if (stat.stack_start != process->stat.stack_start ||
        stat.code_start != process->stat.code_start) {
        mappings_distrust(process);
        process->program_changed = true;
    }
    process->start_ticks = stat.start_ticks;
    process->stat = stat;
    if (stat.state == 'X' || (stat.state == 'Z' && stat.threads <= 1))
        return process_end(process, PROCESS_ZOMBIE);
    process->condition = PROCESS_READABLE;
    return true;
}

static void list_threads(struct process *process)
{
    AUTO_ARRAY id_array tids = {0};
    proc_numbers(process->pid, "task", &tids);
    mark_all_ended(process);
    array_each (tid, &tids) {
        if ((pid_t)*tid == process->pid && process->stat.state == 'Z')
            continue; /* the leader has called pthread_exit */
        struct snapshot *thread = process_find_thread(process, (pid_t)*tid);
        if (thread)
            thread->obstacle = OBSTACLE_NONE;
        else
            process_add_thread(process, (pid_t)*tid);
    }
    process_prune_threads(process);
}

bool process_refresh(struct process *process)
{
    descriptors_forget(process);
    if (!process_check(process))
        return false;
    process->mappings.is_fresh = false;
    /* A thread that replaces another goes unseen only until the capture misses the old one. */
    if (process->threads.count != process->stat.threads || process->stat.state == 'Z')
        list_threads(process);
    if (process->threads.count == 0)
        return process_check(process) && process_end(process, PROCESS_UNREAD);
    if (process->reader != process->threads.items[0]->tid) {
        process->reader = process->threads.items[0]->tid;
        mappings_close(process);
    }
    return true;
}

void process_destroy(struct process *process)
{
    if (!process)
        return;
    forget_program(process);
    process_end(process, PROCESS_GONE);
    descriptors_forget(process);
    array_free(&process->threads);
    file_close(&process->stat_fd);
    free(process);
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

const world_list *process_worlds(const struct process *process)
{
    return &process->host->worlds;
}

uint32_t process_world_start(const struct process *process)
{
    const struct world_row *world = world_of_rank(process_worlds(process), process->rank);
    return world ? world->rank : 0;
}

uint32_t process_rank(const struct process *process)
{
    return process->rank;
}

pid_t process_reader(const struct process *process)
{
    return process->reader;
}

const struct proc_stat *process_stat(const struct process *process)
{
    return &process->stat;
}

bool process_is_live(const struct process *process)
{
    return !process->image;
}

size_t process_thread_count(const struct process *process)
{
    return process->threads.count;
}

struct snapshot *process_thread(const struct process *process, size_t index)
{
    return process->threads.items[index];
}

const char *process_environment(struct process *process, const char *name)
{
    if (!process->environment.data && !process->image) {
        size_t size = 0;
        AUTO_FREE char *text = proc_read_all(process->pid, process->reader, "environ", &size);
        if (text)
            buffer_append(&process->environment, text, size);
    }
    return environment_get(&process->environment, name);
}

const char *process_command(struct process *process)
{
    if (process->command || process->image || process->condition == PROCESS_GONE)
        return process->command ? process->command : "";
    char text[COMMAND_LIMIT];
    if (proc_read_command(process->pid, process->reader, text, sizeof text) <= 0)
        return process->stat.name;
    return process->command = xstrdup(text);
}

void *process_slot(const struct process *process, const void *key)
{
    return slot_get(&process->slots, key);
}

void process_set_slot(struct process *process, const void *key, void *value,
                      void (*destroy)(void *))
{
    slot_set(&process->slots, key, value, destroy);
}

void *process_host_slot(const struct process *process, const void *key)
{
    return slot_get(&process->host->slots, key);
}

void process_set_host_slot(struct process *process, const void *key, void *value,
                           void (*destroy)(void *))
{
    slot_set(&process->host->slots, key, value, destroy);
}
