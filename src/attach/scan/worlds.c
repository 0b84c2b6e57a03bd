/* What the environments of spawned ranks leave open: their world, and their parent. */
#include "attach/scan/scan.h"

#include "attach/scan/proc.h"
#include "base/hash.h"

enum { ORDINAL_BITS = 16, HOST_BITS = 22 };

typedef ARRAY(struct scanned *) process_list;

static int compare_ages(const void *left, const void *right)
{
    const struct scanned *a = *(struct scanned *const *)left, *b = *(struct scanned *const *)right;
    return a->start_ticks != b->start_ticks ? COMPARE(a->start_ticks, b->start_ticks)
                                            : COMPARE(a->pid, b->pid);
}

/* What the ranks of a world agree on: its size, and their host if they have only one. */
static uint64_t kind_of_world(const struct scanned *process)
{
    const uint64_t hash = hash_bytes(0, this_host(), strlen(this_host()));
    const uint64_t host = process->local_size == process->size ? hash >> (64 - HOST_BITS) : 0;
    return (uint64_t)process->size << HOST_BITS | host;
}

/* The rank that this process wraps or is a child of, if that has been numbered. */
static const struct scanned *same_rank_above(const struct scan *scan, const struct scanned *process)
{
    const struct scanned *above = scan_ancestor(scan, process, KIND_RANK);
    const bool is_same = above && above->key == process->key && above->rank == process->rank;
    return is_same && above->world && above->world != WORLD_UNNUMBERED ? above : NULL;
}

/* Worlds of one kind are told apart only by age: the nth process with a given rank number goes with
 * the nth of every other. If two such processes are on two hosts, both are the first, and the world
 * is found to have too many ranks. */
static void number_by_age(struct scan *scan)
{
    AUTO_ARRAY process_list unnumbered = {0};
    AUTO_ARRAY process_list earlier = {0};
    array_each (process, &scan->processes)
        if (process->world == WORLD_UNNUMBERED)
            array_push(&unnumbered, process);
    array_sort(&unnumbered, compare_ages);
    array_each (item, &unnumbered) {
        struct scanned *process = *item;
        const struct scanned *above = same_rank_above(scan, process);
        const uint64_t kind = kind_of_world(process);
        if (above) {
            process->world = above->world;
            continue;
        }
        process->world = kind << ORDINAL_BITS | 1;
        array_each (other, &earlier)
            process->world += (*other)->key == process->key && (*other)->rank == process->rank &&
                              (*other)->world >> ORDINAL_BITS == kind;
        array_push(&earlier, process);
    }
}

static void adopt_singleton(const struct scan *scan, const struct scanned *spawned)
{
    const struct scanned *runtime = scan_ancestor(scan, spawned, KIND_LAUNCHER);
    if (!runtime || runtime->launcher != spawned->launcher)
        runtime = scan_ancestor(scan, spawned, KIND_DAEMON);
    struct scanned *parent = runtime ? scan_find(scan, runtime->parent) : NULL;
    if (!parent || parent->kind != KIND_OTHER || !spawned->launcher->singleton_option)
        return;
    AUTO_STRING_LIST words = proc_words(runtime->pid);
    if (!argv_has(&words, spawned->launcher->singleton_option))
        return;
    parent->kind = KIND_RANK;
    parent->launcher = spawned->launcher;
    parent->key = spawned->key;
    parent->rank = 0;
    parent->size = parent->local_size = 1;
}

void scan_settle_worlds(struct scan *scan)
{
    number_by_age(scan);
    array_each (process, &scan->processes)
        if (process->world && process->rank == 0)
            adopt_singleton(scan, process);
}
