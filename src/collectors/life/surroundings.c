#include "collectors/life/surroundings.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "sampler/process/cpu_share.h"

#include <dirent.h>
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

struct search {
    pid_t parent;
    descendant_list *list;
};

static bool add_thread_children(int tid, void *context)
{
    const struct search *search = context;
    AUTO_FREE char *text = proc_read_all(search->parent, tid, "children", NULL);
    char *end = text;
    for (long pid; text && (pid = strtol(end, &end, 10)) > 0;)
        add_descendant(search->list, (pid_t)pid);
    return true;
}

static void take_census(struct census *census)
{
    census->is_taken = true;
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct descendant found = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};
        if (found.pid > 0 && proc_stat_read(found.pid, 0, &found.stat))
            array_push(&census->processes, found);
    }
    if (folder)
        closedir(folder);
}

static void add_children(descendant_list *list, pid_t parent, struct census *census)
{
    if (!census->is_taken && access("/proc/thread-self/children", F_OK) == 0) {
        proc_list(parent, 0, "task", add_thread_children, &(struct search){parent, list});
        return;
    }
    if (!census->is_taken)
        take_census(census);
    array_each (other, &census->processes)
        if (other->stat.parent == parent)
            add_descendant(list, other->pid);
}

descendant_list descendants_list(const struct process *process, struct census *census)
{
    descendant_list list = {0};
    add_children(&list, process->pid, census);
    for (size_t i = 0; i < list.count; i++)
        add_children(&list, list.items[i].pid, census);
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

uint64_t descendants_fingerprint(const struct process *process)
{
    struct census census = {0};
    descendant_list list = descendants_list(process, &census);
    uint64_t sum = process->stat.reaped_faults;
    array_each (descendant, &list)
        sum += hash_mix((uint64_t)descendant->pid, (uint64_t)cpu_time_ns(descendant->pid));
    array_free(&list);
    array_free(&census.processes);
    return sum;
}

static bool cgroup_file_has(const char *mount, const char *group, const char *name,
                            const char *word)
{
    AUTO_FREE char *path = xasprintf("/sys/fs/cgroup%s%s/%s", mount, group, name);
    AUTO_BUFFER text = {0};
    return file_read(path, 4096, &text, NULL) && strstr(buffer_text(&text), word);
}

bool process_is_frozen(const struct process *process)
{
    static const char version_1[] = ":freezer:";
    AUTO_FREE char *groups = proc_read_all(process->pid, 0, "cgroup", NULL);
    for (char *rest = groups; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *freezer = strstr(line, version_1);
        if (freezer &&
            cgroup_file_has("/freezer", freezer + strlen(version_1), "freezer.state", "FROZEN"))
            return true;
        if (text_starts_with(line, "0::") &&
            cgroup_file_has("", line + 3, "cgroup.events", "frozen 1"))
            return true;
    }
    return false;
}
