#include "collectors/mpi/inquiry.h"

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
#include "base/paths.h"
#include "sampler/snapshot.h"

enum {
    PARALLEL_GHOSTS = 16,
    DEADLINE_MS = 3000,
    DEADLINE_PER_GHOST_MS = 10,
    REAPING_MS = 100,
};

static void list_ranges(struct ghost_exchange *exchange, struct process *process)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    for (size_t i = 0; i < count && exchange->range_count < GHOST_MAX_RANGES; i++) {
        const struct mapping *mapping = mappings[i];
        if (mapping->readable && !mapping->is_device)
            exchange->ranges[exchange->range_count++] = (struct ghost_range){
                mapping->start, mapping->end, mapping->executable && !mapping->writable};
    }
}

static bool open_exchange(struct inquiry *inquiry)
{
    inquiry->fd = (int)syscall(SYS_memfd_create, "ranktree-ghost", MFD_CLOEXEC);
    if (inquiry->fd < 0 || ftruncate(inquiry->fd, sizeof *inquiry->exchange) != 0)
        return false;
    void *shared =
        mmap(NULL, sizeof *inquiry->exchange, PROT_READ | PROT_WRITE, MAP_SHARED, inquiry->fd, 0);
    inquiry->exchange = shared == MAP_FAILED ? NULL : shared;
    return inquiry->exchange != NULL;
}

static const char *prepare(struct inquiry *inquiry, const struct mpi_library *library)
{
    char path[32];
    struct stat owner;
    snprintf(path, sizeof path, "/proc/%d", (int)process_pid(inquiry->process));
    if (!library->module)
        return "the process has no MPI library";
    if (library->family == FAMILY_UNKNOWN)
        return "this MPI is not of the Open MPI or MPICH family";
    if (!process_is_live(inquiry->process))
        return "it takes a live process, not a core file";
    if (stat(path, &owner) != 0)
        return "the process has ended";
    if (!open_exchange(inquiry))
        return "ranktree ran out of memory or file descriptors";
    struct ghost_exchange *exchange = inquiry->exchange;
    exchange->version = GHOST_EXCHANGE_VERSION;
    exchange->family = library->family;
    exchange->pid = process_pid(inquiry->process);
    exchange->uid = owner.st_uid;
    exchange->gid = owner.st_gid;
    exchange->thread_pointer = process_thread_count(inquiry->process)
                                   ? snapshot_thread_pointer(process_thread(inquiry->process, 0))
                                   : 0;
    mpi_library_symbols(library, inquiry->process, exchange->symbols);
    list_ranges(exchange, inquiry->process);
    return NULL;
}

struct inquiry *inquiry_create(struct process *process, const struct mpi_library *library,
                               unsigned tasks)
{
    struct inquiry *inquiry = xmalloc(sizeof *inquiry);
    *inquiry = (struct inquiry){.process = process, .fd = -1};
    inquiry->failure = prepare(inquiry, library);
    if (inquiry->exchange)
        inquiry->exchange->tasks = tasks;
    return inquiry;
}

static void close_descriptor(struct inquiry *inquiry)
{
    if (inquiry->fd >= 0)
        close(inquiry->fd);
    inquiry->fd = -1;
}

void inquiry_destroy(struct inquiry *inquiry)
{
    if (!inquiry)
        return;
    close_descriptor(inquiry);
    if (inquiry->exchange)
        munmap(inquiry->exchange, sizeof *inquiry->exchange);
    free(inquiry);
}

int32_t inquiry_ask(struct inquiry *inquiry, enum ghost_subject subject, uint64_t handle,
                    bool is_fortran)
{
    struct ghost_exchange *exchange = inquiry->exchange;
    if (!exchange || exchange->lookup_count == GHOST_MAX_LOOKUPS)
        return GHOST_NONE;
    exchange->lookups[exchange->lookup_count] = (struct ghost_lookup){
        .subject = subject, .is_fortran = is_fortran, .handle = handle, .result = GHOST_NONE};
    return (int32_t)exchange->lookup_count++;
}

bool inquiry_answers(const struct inquiry *answered, const struct inquiry *fresh)
{
    if (answered->failure || fresh->failure ||
        answered->exchange->lookup_count != fresh->exchange->lookup_count)
        return false;
    for (uint32_t i = 0; i < fresh->exchange->lookup_count; i++) {
        const struct ghost_lookup *a = &answered->exchange->lookups[i],
                                  *b = &fresh->exchange->lookups[i];
        if (a->subject != b->subject || a->handle != b->handle || a->is_fortran != b->is_fortran)
            return false;
    }
    return true;
}

static bool group_is_sound(const struct ghost_exchange *exchange, struct ghost_group *group)
{
    group->name[sizeof group->name - 1] = '\0';
    int64_t total = (int64_t)group->size + group->remote_size;
    return group->size > 0 && group->remote_size >= 0 &&
           (group->first_member == GHOST_NONE ||
            (group->first_member >= 0 && group->first_member + total <= exchange->member_count));
}

static bool answer_is_sound(struct ghost_exchange *exchange)
{
    bool sound = exchange->lookup_count <= GHOST_MAX_LOOKUPS &&
                 exchange->group_count <= GHOST_MAX_GROUPS &&
                 exchange->member_count <= GHOST_MAX_MEMBERS && exchange->world_rank >= 0 &&
                 exchange->world_rank < exchange->world_size && exchange->world_size < INT32_MAX;
    for (size_t kind = 0; kind < GHOST_QUEUE_COUNT; kind++)
        sound &= exchange->queues[kind].count <= GHOST_MAX_OPERATIONS;
    for (uint32_t i = 0; sound && i < exchange->group_count; i++)
        sound = group_is_sound(exchange, &exchange->groups[i]);
    return sound;
}

static const char *failure_of(struct ghost_exchange *exchange)
{
    switch (exchange->stage) {
    case STAGE_NOT_STARTED:
        return "ranktree-ghost did not start; reinstall ranktree";
    case STAGE_NOT_CONFINED:
        return "this host does not let ranktree-ghost confine itself (seccomp)";
    case STAGE_CONFINED:
        return "the MPI library did not answer: it is not initialised, or is being finalised";
    default:
        return answer_is_sound(exchange) ? NULL : "the MPI library's answer made no sense";
    }
}

struct running {
    struct inquiry *inquiry;
    pid_t pid;
    int lifeline; /* a pipe that only the ghost holds open */
};

static bool start_ghost(struct running *ghost, const char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ghost->inquiry->fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);
    char name[] = "ranktree-ghost";
    char *const arguments[] = {name, NULL};
    bool started = posix_spawn(&ghost->pid, program, &actions, NULL, arguments, arguments + 1) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    ghost->lifeline = ends[0];
    if (!started)
        close(ends[0]);
    return started;
}

/* A ghost can be stuck in the kernel on a page of a dead file server; that one is left behind. */
static void end_ghost(const struct running *ghost, bool has_exited, int64_t reaping_deadline)
{
    struct pollfd lifeline = {.fd = ghost->lifeline};
    if (!has_exited)
        kill(ghost->pid, SIGKILL);
    bool is_gone = has_exited || poll(&lifeline, 1, clock_remaining_ms(reaping_deadline)) == 1;
    while (is_gone && waitpid(ghost->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(ghost->lifeline);
    struct ghost_exchange *exchange = ghost->inquiry->exchange;
    if (has_exited || (is_gone && exchange->stage == STAGE_LIBRARY_ANSWERS))
        ghost->inquiry->failure = failure_of(exchange);
}

/* Waits until some have ended, and returns how many are left. */
static size_t reap_ghosts(struct running *ghosts, size_t count, int64_t deadline)
{
    struct pollfd lifelines[PARALLEL_GHOSTS];
    for (size_t i = 0; i < count; i++)
        lifelines[i] = (struct pollfd){.fd = ghosts[i].lifeline};
    bool is_late = poll(lifelines, count, clock_remaining_ms(deadline)) == 0;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        if (lifelines[i].revents || is_late)
            end_ghost(&ghosts[i], !is_late, deadline + REAPING_MS);
        else
            ghosts[left++] = ghosts[i];
    }
    return left;
}

void inquiries_run(const inquiry_list *inquiries)
{
    struct error err = {0};
    AUTO_FREE char *program = path_installed("libexec/ranktree/ranktree-ghost", &err);
    int64_t deadline = clock_ms() + DEADLINE_MS + (int64_t)inquiries->count * DEADLINE_PER_GHOST_MS;
    struct running ghosts[PARALLEL_GHOSTS];
    size_t count = 0;
    array_each (next, inquiries) {
        struct inquiry *inquiry = *next;
        if (inquiry->failure)
            continue;
        while (count == PARALLEL_GHOSTS)
            count = reap_ghosts(ghosts, count, deadline);
        inquiry->failure = "reading the MPI library took too long";
        ghosts[count].inquiry = inquiry;
        if (clock_ms() < deadline && program && start_ghost(&ghosts[count], program))
            count++;
        else if (clock_ms() < deadline)
            inquiry->failure = failure_of(inquiry->exchange);
        close_descriptor(inquiry);
    }
    while (count)
        count = reap_ghosts(ghosts, count, deadline);
}

const struct ghost_lookup *inquiry_lookup(const struct inquiry *inquiry, int32_t index)
{
    if (!inquiry || inquiry->failure || index < 0 ||
        (uint32_t)index >= inquiry->exchange->lookup_count)
        return NULL;
    return &inquiry->exchange->lookups[index];
}

const struct ghost_group *inquiry_group(const struct inquiry *inquiry, int64_t index)
{
    if (!inquiry || inquiry->failure || index < 0 || index >= inquiry->exchange->group_count)
        return NULL;
    return &inquiry->exchange->groups[index];
}
