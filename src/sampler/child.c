#include "sampler/child.h"

#include "sampler/capture/capture.h"
#include "sampler/process/state.h"
#include "sampler/rows/rows.h"

enum { COMMAND_WIDTH = 60 };

struct process *child_open(const struct process *parent, pid_t pid, uint64_t start_ticks)
{
    struct process *child = process_create(parent->host, parent->rank, pid);
    child->start_ticks = start_ticks;
    capture_round(&child, 1, &(struct capture_options){.no_stop = true, .begins_sample = true});
    return child;
}

void child_close(struct process *child)
{
    process_destroy(child);
}

struct thread_row child_row(struct session *session, struct process *child)
{
    const struct snapshot *main = child->threads.items[0];
    const char *command = *process_command(child) ? process_command(child) : child->stat.name;
    return (struct thread_row){
        .rank = child->rank,
        .tid = (uint32_t)child->pid,
        .stack = rows_add_stack(session, main),
        .flags = THREAD_MAIN | (main->is_complete ? 0 : THREAD_CUT_SHORT),
        .state = (uint8_t)main->state,
        .name = session_add_stringf(session, "%.*s%s", COMMAND_WIDTH, command,
                                    strlen(command) > COMMAND_WIDTH ? "..." : ""),
    };
}
