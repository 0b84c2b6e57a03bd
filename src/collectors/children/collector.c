/* The collector of what the descendants of a sleeping rank are doing, since it may wait for them.
 */
#include "sampler/collector.h"
#include "base/text.h"
#include "collectors/collectors.h"
#include "collectors/life/children.h"
#include "sampler/child.h"
#include "sampler/unwind/unwind.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MOST_FOR_RANK = 32, MOST_FOR_HOST = 256, MOST_DESCRIPTORS = 1024 };

/* One end of a pipe. */
struct pipe_end {
    char name[40]; /* "pipe:[7]"; "" for none */
    bool writes;
};

static struct pipe_end pipe_end_at(pid_t pid, int descriptor)
{
    struct pipe_end end = {0};
    char path[PROC_PATH_SIZE];
    AUTO_FREE char *link = xasprintf("fd/%d", descriptor);
    proc_path(path, pid, 0, link);
    struct stat status; /* the link's own mode says how the file was opened */
    if (!proc_read_descriptor(pid, 0, descriptor, end.name, sizeof end.name) ||
        !text_starts_with(end.name, "pipe:") || lstat(path, &status) != 0)
        return (struct pipe_end){0};
    end.writes = status.st_mode & S_IWUSR;
    return end;
}

/* The pipe that a thread is blocked reading or writing. */
static struct pipe_end awaited_pipe(const struct snapshot *thread)
{
    const unsigned position = syscall_facts(thread->syscall)->descriptor;
    return position ? pipe_end_at(process_pid(thread->process),
                                  (int)thread->syscall_arguments[position - 1])
                    : (struct pipe_end){0};
}

static bool holds_other_end(pid_t pid, const struct pipe_end *end)
{
    AUTO_ARRAY id_array descriptors = {0};
    if (*end->name)
        proc_numbers(pid, "fd", &descriptors);
    for (size_t i = 0; i < descriptors.count && i < MOST_DESCRIPTORS; i++) {
        const struct pipe_end other = pipe_end_at(pid, (int)descriptors.items[i]);
        if (text_equal(other.name, end->name) && other.writes != end->writes)
            return true;
    }
    return false;
}

static bool is_reaping(const struct snapshot *thread)
{
    return thread->syscall == SYS_wait4 || thread->syscall == SYS_waitid;
}

/* Whether the thread's system call would end if this child of its process ended. */
static bool reaps(const struct snapshot *thread, pid_t child)
{
    const uint64_t *arguments = thread->syscall_arguments;
    const pid_t named = thread->syscall == SYS_wait4 ? (pid_t)arguments[0]
                        : arguments[0] == P_PID      ? (pid_t)arguments[1]
                                                     : 0;
    return is_reaping(thread) && (named <= 0 || named == child);
}

static bool is_awaited(const struct snapshot *main, const descendant_list *family,
                       const struct descendant *member)
{
    const struct pipe_end end = awaited_pipe(main);
    if (holds_other_end(member->pid, &end))
        return true;
    /* A parent comes before its children in the list. */
    for (const struct descendant *above = member; above-- > family->items;)
        if (above->pid == member->stat.parent)
            member = above;
    return reaps(main, member->pid);
}

static bool only_rank_holds_other_end(pid_t rank, const descendant_list *family,
                                      const struct snapshot *thread)
{
    const struct pipe_end end = awaited_pipe(thread);
    array_each (member, family)
        if (holds_other_end(member->pid, &end))
            return false;
    return holds_other_end(rank, &end);
}

static void add_child(struct collection *collection, const struct snapshot *main,
                      const descendant_list *family, const struct descendant *member)
{
    struct process *child = child_open(main->process, member->pid, member->stat.start_ticks);
    /* A shell that waits for its command says nothing that the command does not. */
    if (process_thread_count(child) && !is_reaping(process_thread(child, 0))) {
        const struct snapshot *thread = process_thread(child, 0);
        struct thread_row row = child_row(collection->session, child);
        waits_collector.describe_thread(collection, thread, NULL, &row);
        if (is_awaited(main, family, member))
            row.flags |= THREAD_AWAITED_CHILD;
        if (only_rank_holds_other_end(process_pid(main->process), family, thread))
            row.flags |= THREAD_ON_PIPE_OF_RANK;
        array_push(&collection->sample->children, row);
    }
    child_close(child);
}

static void finish(struct collection *collection)
{
    AUTO_ARRAY descendant_list listed = {0};
    size_t looks = 0;
    for (size_t i = 0; i < collection->count; i++) {
        const struct process *process = collection->processes[i];
        const struct snapshot *main =
            process_thread_count(process) ? process_thread(process, 0) : NULL;
        if (!main || main->state != 'S' || thread_position(main).in_runtime)
            continue;
        AUTO_ARRAY descendant_list family = descendants_list(process, &listed);
        for (size_t k = 0; k < family.count && k < MOST_FOR_RANK && looks++ < MOST_FOR_HOST; k++)
            add_child(collection, main, &family, &family.items[k]);
    }
}

const struct collector children_collector = {.needs_observation = true, .finish = finish};
