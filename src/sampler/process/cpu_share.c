#include "sampler/process/cpu_share.h"

#include "base/clock.h"

#include <time.h>

enum { NS_PER_MS = 1000 * 1000, STALE_MS = 60 * 1000 };

int64_t cpu_time_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
        return (int64_t)time.tv_sec * 1000 * NS_PER_MS + time.tv_nsec;
    return 0;
}

bool cpu_share_is_stale(const struct process *process)
{
    return !process->cpu_read_at_ns ||
           (clock_ns() - process->cpu_read_at_ns) / NS_PER_MS > STALE_MS;
}

void cpu_share_restart(struct process *process)
{
    int64_t cpu_ns = cpu_time_ns(process->pid);
    process->cpu_ns = cpu_ns ? cpu_ns : process->cpu_ns;
    process->cpu_read_at_ns = clock_ns();
}

/* A sleeper uses nothing, and a runner the share that it has had whenever it wanted a core. */
static uint32_t estimate_permille(const struct process *process)
{
    uint64_t permille = 0;
    array_each (thread, &process->threads) {
        struct proc_usage usage;
        if ((*thread)->snapshot.state != 'R')
            continue;
        bool known = proc_read_schedule(process->pid, (*thread)->snapshot.tid, &usage);
        permille += known ? usage.cpu_ns / ((usage.cpu_ns + usage.queued_ns) / 1000 + 1) : 1000;
    }
    return (uint32_t)permille;
}

void cpu_share_update(struct process *process)
{
    if (process->threads.count == 0) {
        process->cpu_permille = 0;
        return;
    }
    int64_t cpu_before = process->cpu_ns;
    int64_t elapsed = clock_ns() - process->cpu_read_at_ns;
    if (cpu_share_is_stale(process)) {
        cpu_share_restart(process);
        process->cpu_permille = estimate_permille(process);
    } else if (elapsed >= (int64_t)CPU_WINDOW_MS * NS_PER_MS) {
        cpu_share_restart(process);
        process->cpu_permille = (uint32_t)((process->cpu_ns - cpu_before) / (elapsed / 1000));
    }
}
