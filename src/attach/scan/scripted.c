/* Launchers that are scripts, as torchrun is. No program's name shows one: it is the parent of its
 * ranks. Its copies may be the tasks of another launcher. The job then stays that launcher's, which
 * knows its hosts and can signal it, but the script's ranks take the place of the tasks. */
#include "attach/scan/scan.h"

#include "attach/scan/proc.h"
#include "base/text.h"

static struct scanned *task_above(const struct scan *scan, const struct scanned *process)
{
    struct scanned *above = scan_ancestor(scan, process, KIND_RANK);
    return above && above->key == process->key ? above : NULL;
}

/* Not so if each task runs a job of its own, or if the task is a person's shell. */
static bool stands_for_tasks(const struct scan *scan, const struct scanned *rank,
                             const struct scanned *script)
{
    if (script->kind != KIND_RANK || script->size > rank->copies)
        return false;
    const struct scanned *task = script;
    for (size_t i = 0; i < scan->processes.count && task_above(scan, task); i++)
        task = task_above(scan, task);
    return !program_is_shell(task->program) || !proc_is_interactive(task->pid);
}

static void join_outer_job(struct scan *scan, const char *key, const struct scanned *script)
{
    array_each (process, &scan->processes) {
        if (process->kind != KIND_RANK)
            continue;
        if (process->key == key) {
            process->inner = process->launcher;
            process->launcher = script->launcher;
            process->key = script->key;
            process->alias = script->alias;
        } else if (process->key == script->key && !process->inner) {
            process->is_superseded = true;
        }
    }
}

void scan_find_scripts(struct scan *scan)
{
    array_each (rank, &scan->processes) {
        if (rank->kind != KIND_RANK || !rank->launcher->copies_variable)
            continue;
        struct scanned *script = scan_find(scan, rank->parent);
        /* If the script has died, the parent is whoever adopts orphans. */
        if (!script || script->launcher == rank->launcher ||
            !text_starts_with(script->program, "python"))
            continue;
        if (stands_for_tasks(scan, rank, script)) {
            join_outer_job(scan, rank->key, script);
        } else if (script->kind == KIND_OTHER) {
            script->kind = rank->copies == 1 ? KIND_LAUNCHER : KIND_DAEMON;
            script->launcher = rank->launcher;
        }
    }
}
