#include "collectors/life/children.h"

#include "base/hash.h"
#include "runtimes/launchers/launcher.h"

#include <unistd.h>

enum { MOST_DESCENDANTS = 256, ACTIVE_TICKS = 2 };

static void add_descendant(descendant_list *list, pid_t pid)
{
    struct descendant found = {.pid = pid};
    struct proc_usage usage = {0};
    if (list->count == MOST_DESCENDANTS || !proc_stat_read(pid, 0, &found.stat))
        return;
    proc_read_io(pid, 0, &usage);
    found.io_bytes = proc_usage_bytes(&usage);
    array_push(list, found);
}

static void add_children(descendant_list *list, pid_t parent, descendant_list *listed)
{
    AUTO_ARRAY id_array ids = {0};
    if (!listed->count && access("/proc/thread-self/children", F_OK) == 0) {
        proc_numbers(parent, "task", &ids);
        array_each (tid, &ids) {
            AUTO_FREE char *text = proc_read_all(parent, (pid_t)*tid, "children", NULL);
            char *end = text;
            for (long pid; text && (pid = strtol(end, &end, 10)) > 0;)
                add_descendant(list, (pid_t)pid);
        }
        return;
    }
    if (!listed->count)
        proc_numbers(getpid(), "..", &ids);
    array_each (pid, &ids) {
        struct descendant found = {.pid = (pid_t)*pid};
        if (proc_stat_read(found.pid, 0, &found.stat))
            array_push(listed, found);
    }
    array_each (other, listed)
        if (other->stat.parent == parent)
            add_descendant(list, other->pid);
}

/* The ranks below a singleton's launcher are judged by themselves. */
static void drop_own_launcher(descendant_list *children)
{
    size_t kept = 0;
    array_each (child, children) {
        size_t length = 0;
        AUTO_FREE char *words = proc_read_all(child->pid, 0, "cmdline", &length);
        bool is_launcher = false;
        for (size_t at = 0; words && at < length; at += strlen(words + at) + 1)
            is_launcher |= launcher_is_singleton_option(words + at);
        if (!is_launcher)
            children->items[kept++] = *child;
    }
    children->count = kept;
}

descendant_list descendants_list(const struct process *process, descendant_list *listed)
{
    descendant_list list = {0};
    add_children(&list, process_pid(process), listed);
    if (process_worlds(process)->count > 1)
        drop_own_launcher(&list);
    for (size_t i = 0; i < list.count; i++)
        add_children(&list, list.items[i].pid, listed);
    return list;
}

static const struct descendant *find_descendant(const descendant_list *list, pid_t pid)
{
    array_each (descendant, list)
        if (descendant->pid == pid)
            return descendant;
    return NULL;
}

/* 0 if it did nothing. One that is runnable is at work, however little CPU it is given. */
static uint64_t activity_score(const struct descendant *before, const struct descendant *after)
{
    if (!before)
        return 1;
    uint64_t ticks = after->stat.user_ticks + after->stat.system_ticks - before->stat.user_ticks -
                     before->stat.system_ticks;
    bool active = ticks >= ACTIVE_TICKS || after->io_bytes != before->io_bytes ||
                  after->stat.reaped_faults != before->stat.reaped_faults ||
                  (before->stat.state == 'R' && after->stat.state == 'R');
    return active ? ticks + 2 : 0;
}

const struct descendant *descendants_most_active(const descendant_list *before,
                                                 const descendant_list *after)
{
    const struct descendant *best = NULL;
    uint64_t best_score = 0;
    array_each (descendant, after) {
        uint64_t score = activity_score(find_descendant(before, descendant->pid), descendant);
        if (score > best_score) {
            best = descendant;
            best_score = score;
        }
    }
    array_each (descendant, before)
        if (!best && !find_descendant(after, descendant->pid))
            best = descendant;
    return best;
}

bool descendants_only_tick(const descendant_list *before, const descendant_list *after,
                           uint32_t window_ms)
{
    enum { TICK_SHARE = 10, TICK_BYTES = 1 << 20 }; /* starting a command reads its libraries */
    uint64_t ticks = 0, bytes = 0;
    array_each (now, after) {
        const struct descendant *then = find_descendant(before, now->pid);
        if (then && then->stat.state == 'R' && now->stat.state == 'R')
            return false;
        ticks += now->stat.user_ticks + now->stat.system_ticks + now->stat.reaped_ticks;
        ticks -=
            then ? then->stat.user_ticks + then->stat.system_ticks + then->stat.reaped_ticks : 0;
        bytes += now->io_bytes - (then ? then->io_bytes : 0);
    }
    return after->count && bytes < TICK_BYTES &&
           TICK_SHARE * ticks * 1000 < (uint64_t)sysconf(_SC_CLK_TCK) * window_ms;
}

uint64_t descendants_fingerprint(const struct process *process)
{
    AUTO_ARRAY descendant_list listed = {0};
    AUTO_ARRAY descendant_list list = descendants_list(process, &listed);
    uint64_t sum = process_stat(process)->reaped_faults;
    array_each (descendant, &list)
        sum += hash_mix((uint64_t)descendant->pid, (uint64_t)proc_cpu_ns(descendant->pid));
    return sum;
}
