#include "collectors/mpi/query.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/paths.h"
#include "sampler/process/procfs.h"

enum {
    PARALLEL_READERS = 16,
    DEADLINE_MS = 3000,
    DEADLINE_PER_READER_MS = 10,
    STRETCH = 4, /* for a reader that is not stuck, but short of CPU time */
    REAPING_MS = 100,
};

static void list_ranges(struct reader_exchange *exchange, struct process *process)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    for (size_t i = 0; i < count && exchange->range_count < READER_MAX_RANGES; i++) {
        const struct mapping *mapping = mappings[i];
        enum reader_range_kind kind = mapping->is_device                          ? RANGE_DEVICE
                                      : mapping->executable && !mapping->writable ? RANGE_CODE
                                                                                  : RANGE_DATA;
        if (mapping->is_device ? mapping->writable : mapping->readable)
            exchange->ranges[exchange->range_count++] =
                (struct reader_range){mapping->start, mapping->end, kind};
    }
}

static bool open_exchange(struct query *query)
{
    query->fd = (int)syscall(SYS_memfd_create, "ranktree-mpi-reader", MFD_CLOEXEC);
    if (query->fd < 0 || ftruncate(query->fd, sizeof *query->exchange) != 0)
        return false;
    void *shared =
        mmap(NULL, sizeof *query->exchange, PROT_READ | PROT_WRITE, MAP_SHARED, query->fd, 0);
    query->exchange = shared == MAP_FAILED ? NULL : shared;
    return query->exchange != NULL;
}

static const char *prepare(struct query *query, unsigned tasks)
{
    const struct mpi_library *library = &query->library;
    char path[32];
    struct stat owner;
    snprintf(path, sizeof path, "/proc/%d", (int)process_pid(query->process));
    if (!library->module)
        return "the process has no MPI library";
    if (!library->abi->name)
        return "this MPI is not of the Open MPI or MPICH family";
    if (!process_is_live(query->process))
        return "it takes a live process, not a core file";
    if (stat(path, &owner) != 0)
        return "the process has ended";
    if (!open_exchange(query))
        return "ranktree ran out of memory or file descriptors";
    struct reader_exchange *exchange = query->exchange;
    exchange->version = READER_EXCHANGE_VERSION;
    exchange->tasks = tasks;
    exchange->pid = process_pid(query->process);
    exchange->uid = owner.st_uid;
    exchange->gid = owner.st_gid;
    exchange->page_bytes = (uint64_t)getpagesize();
    return NULL;
}

/* Left until the query is run: most are made only to be compared with an earlier one. */
static void describe_process(struct query *query)
{
    struct reader_exchange *exchange = query->exchange;
    exchange->thread_pointer = process_thread_count(query->process)
                                   ? snapshot_thread_pointer(process_thread(query->process, 0))
                                   : 0;
    mpi_library_describe(&query->library, query->process, exchange);
    list_ranges(exchange, query->process);
    exchange->world_start = process_world_start(query->process);
    array_each (world, process_worlds(query->process))
        if (exchange->world_count < READER_MAX_WORLDS)
            exchange->worlds[exchange->world_count++] = *world;
}

struct query *query_create(struct process *process, const struct mpi_library *library,
                           unsigned tasks)
{
    struct query *query = xmalloc(sizeof *query);
    *query = (struct query){.process = process, .library = *library, .fd = -1};
    query->failure = prepare(query, tasks);
    return query;
}

static void close_descriptor(struct query *query)
{
    if (query->fd >= 0)
        close(query->fd);
    query->fd = -1;
}

void query_destroy(struct query *query)
{
    if (!query)
        return;
    close_descriptor(query);
    if (query->exchange)
        munmap(query->exchange, sizeof *query->exchange);
    free(query);
}

int32_t query_ask(struct query *query, enum reader_subject subject, uint64_t handle,
                  bool is_fortran)
{
    struct reader_exchange *exchange = query->exchange;
    if (!exchange || exchange->lookup_count == READER_MAX_LOOKUPS)
        return READER_NONE;
    exchange->lookups[exchange->lookup_count] = (struct reader_lookup){
        .subject = subject, .is_fortran = is_fortran, .handle = handle, .result = READER_NONE};
    return (int32_t)exchange->lookup_count++;
}

bool query_answers(const struct query *answered, const struct query *fresh)
{
    if (answered->failure || fresh->failure ||
        answered->exchange->lookup_count != fresh->exchange->lookup_count)
        return false;
    for (uint32_t i = 0; i < fresh->exchange->lookup_count; i++) {
        const struct reader_lookup *a = &answered->exchange->lookups[i],
                                   *b = &fresh->exchange->lookups[i];
        if (a->subject != b->subject || a->handle != b->handle || a->is_fortran != b->is_fortran)
            return false;
    }
    return true;
}

static bool group_is_sound(const struct reader_exchange *exchange, struct reader_group *group)
{
    group->name[sizeof group->name - 1] = '\0';
    int64_t total = (int64_t)group->size + group->remote_size;
    return group->size > 0 && group->remote_size >= 0 &&
           (group->first_member == READER_NONE ||
            (group->first_member >= 0 && group->first_member + total <= exchange->member_count));
}

static bool answer_is_sound(struct reader_exchange *exchange)
{
    bool sound = exchange->lookup_count <= READER_MAX_LOOKUPS &&
                 exchange->group_count <= READER_MAX_GROUPS &&
                 exchange->operation_count <= READER_MAX_OPERATIONS &&
                 exchange->member_count <= READER_MAX_MEMBERS && exchange->world_rank >= 0 &&
                 exchange->world_rank < exchange->world_size && exchange->world_size < INT32_MAX;
    for (uint32_t i = 0; sound && i < exchange->operation_count; i++)
        sound = exchange->operations[i].queue < MESSAGE_QUEUE_COUNT;
    for (uint32_t i = 0; sound && i < exchange->group_count; i++)
        sound = group_is_sound(exchange, &exchange->groups[i]);
    return sound;
}

static const char *failure_of(struct reader_exchange *exchange)
{
    switch (exchange->stage) {
    case STAGE_NOT_STARTED:
        return "ranktree-mpi-reader did not start; reinstall ranktree";
    case STAGE_NOT_CONFINED:
        return "this host does not let ranktree-mpi-reader confine itself (seccomp)";
    case STAGE_CONFINED:
        return "the MPI library did not answer: it is not initialised, or is being finalised";
    default:
        return answer_is_sound(exchange) ? NULL : "the MPI library's answer made no sense";
    }
}

struct running {
    struct query *query;
    pid_t pid;
    int lifeline; /* a pipe that only the reader holds open */
};

static bool start_reader(struct running *reader, const char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, reader->query->fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);
    char name[] = "ranktree-mpi-reader";
    char *const arguments[] = {name, NULL};
    bool started =
        posix_spawn(&reader->pid, program, &actions, NULL, arguments, arguments + 1) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    reader->lifeline = ends[0];
    if (!started)
        close(ends[0]);
    return started;
}

/* A reader can be stuck in the kernel on a page of a dead file server; that one is left behind. */
static void end_reader(const struct running *reader, bool has_exited, int64_t reaping_deadline)
{
    if (!has_exited)
        kill(reader->pid, SIGKILL);
    bool is_gone = has_exited || wait_for_descriptor(reader->lifeline, 0, reaping_deadline);
    while (is_gone && waitpid(reader->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(reader->lifeline);
    struct reader_exchange *exchange = reader->query->exchange;
    if (has_exited || (is_gone && exchange->stage == STAGE_LIBRARY_ANSWERS))
        reader->query->failure = failure_of(exchange);
}

static bool is_runnable(pid_t pid)
{
    struct proc_stat facts;
    return proc_stat_read(pid, 0, &facts) && facts.state == 'R';
}

/* Waits until some have ended or are late, and returns how many are left. */
static size_t reap_readers(struct running *readers, size_t count, int64_t deadline,
                           int64_t last_deadline)
{
    struct pollfd lifelines[PARALLEL_READERS];
    for (size_t i = 0; i < count; i++)
        lifelines[i] = (struct pollfd){.fd = readers[i].lifeline};
    const bool is_late = poll(lifelines, count, clock_remaining_ms(deadline) + REAPING_MS) == 0;
    const int64_t now = clock_ms();
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        if (lifelines[i].revents ||
            (is_late && (now >= last_deadline || !is_runnable(readers[i].pid))))
            end_reader(&readers[i], !is_late, now + REAPING_MS);
        else
            readers[left++] = readers[i];
    }
    return left;
}

void queries_run(const query_list *queries)
{
    struct error err = {0};
    AUTO_FREE char *program = path_installed("libexec/ranktree/ranktree-mpi-reader", &err);
    const int64_t allowed = DEADLINE_MS + (int64_t)queries->count * DEADLINE_PER_READER_MS;
    const int64_t deadline = clock_ms() + allowed, last_deadline = clock_ms() + STRETCH * allowed;
    struct running readers[PARALLEL_READERS];
    size_t count = 0;
    array_each (next, queries) {
        struct query *query = *next;
        if (query->failure)
            continue;
        describe_process(query);
        while (count == PARALLEL_READERS)
            count = reap_readers(readers, count, deadline, last_deadline);
        query->failure = "reading the MPI library took too long";
        readers[count].query = query;
        if (clock_ms() < last_deadline && program && start_reader(&readers[count], program))
            count++;
        else if (clock_ms() < last_deadline)
            query->failure = failure_of(query->exchange);
        close_descriptor(query);
    }
    while (count)
        count = reap_readers(readers, count, deadline, last_deadline);
}

const struct reader_lookup *query_lookup(const struct query *query, int32_t index)
{
    if (!query || query->failure || index < 0 || (uint32_t)index >= query->exchange->lookup_count)
        return NULL;
    return &query->exchange->lookups[index];
}

int64_t query_result(const struct query *query, int32_t index)
{
    const struct reader_lookup *lookup = query_lookup(query, index);
    return lookup ? lookup->result : READER_NONE;
}

const struct reader_group *query_group(const struct query *query, int64_t index)
{
    if (!query || query->failure || index < 0 || index >= query->exchange->group_count)
        return NULL;
    return &query->exchange->groups[index];
}
