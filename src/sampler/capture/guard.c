#include "sampler/capture/guard.h"

#include "arch/registers.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    US = 1000,
    MS = 1000 * US,
    COUNTERS_INTERVAL_NS = 1 * MS,

    /* No call is cut short below this many bytes. */
    SMALL_CALL_BYTES = 256,
    /* More than a log: in one call, or between two readings. */
    LARGE_CALL_BYTES = 8192,
    MANY_BYTES = 1 << 20,
    /* Every program reads and writes some megabytes as it starts. */
    START_UP_BYTES = 32 << 20,

    /* A thread naps if it uses less CPU than this between sleeps, and seldom loses its core. */
    NAP_CPU_NS = 500 * US,
    NAP_PREEMPTIONS = 8,
    /* A thread that gives up its core this often is in no long call. */
    YIELD_CPU_NS = 50 * US,
    LEAST_YIELDS = 4,

    /* How long a sleeper must have been idle: when first met, and after it was seen at work. */
    FIRST_IDLE_NS = 10 * MS,
    IDLE_NS = 250 * MS,

    /* How long a runner must have run without a sleep or a transfer: with a clean record and
       without. */
    QUIET_CPU_NS = 20 * MS,
    LONG_QUIET_CPU_NS = 100 * MS,
    /* A thousand times as long as an interrupt can be late, on a crowded or emulated host. */
    AFTER_TRANSFER_CPU_NS = 2000 * MS,
    /* Three ticks at 250 Hz, so that one stray tick between two long calls proves nothing. */
    LEAST_USER_NS = 10 * MS,
    FREE_GUESSES = 3,
    MOST_WRONG_GUESSES = 12,
    PATIENCE_CPU_NS = 400 * MS,

    /* On a crowded host we seldom have a core at the very tick, and settle for an older one. */
    FRESH_TICK_NS = 500 * US,
    OLD_TICK_AFTER_NS = 50 * MS,
    OLD_TICK_AFTER_KERNEL_NS = 300 * MS,
};

enum peek_result sleep_state_read(int *fd, pid_t pid, pid_t tid, struct sleep_state *state)
{
    char text[256];
    *state = (struct sleep_state){.syscall = NO_SYSCALL};
    if (proc_reread(fd, pid, tid, "syscall", text, sizeof text) <= 0) {
        if (errno == EACCES || errno == EPERM)
            return PEEK_DENIED;
        if (proc_lacked_resources())
            return PEEK_FAILED;
        /* Some sandboxes have no such file, and then every thread must be stopped. */
        return errno == ESRCH ? PEEK_GONE : PEEK_RUNNING;
    }
    char *at;
    long number = strtol(text, &at, 10);
    if (at == text)
        return PEEK_RUNNING;
    if (number >= 0) {
        state->syscall = number;
        for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
            state->arguments[i] = strtoull(at, &at, 16);
    }
    state->sp = strtoull(at, &at, 16);
    state->pc = strtoull(at, &at, 16);
    return PEEK_ASLEEP;
}

/* A read from a pipe or a socket returns as soon as there is anything, so it is never half done. */
static enum stop_effect read_stop_effect(pid_t pid, pid_t tid, int descriptor)
{
    char text[64];
    proc_read_descriptor(pid, tid, descriptor, text, sizeof text);
    if (text_starts_with(text, "socket:"))
        return STOP_RESTARTS;
    bool resumes =
        text_starts_with(text, "pipe:") || text_equal(text, "anon_inode:[eventfd]") ||
        text_equal(text, "anon_inode:[timerfd]") ||
        (proc_read(pid, tid, "wchan", text, sizeof text) > 0 && text_ends_with(text, "pipe_read"));
    return resumes ? STOP_HARMLESS : STOP_SHORTENS;
}

static enum stop_effect sleep_stop_effect(pid_t pid, pid_t tid, const struct sleep_state *state)
{
    const struct syscall_facts *facts = syscall_facts(state->syscall);
    if (facts->receive_flags)
        return syscall_waits_for_all(state->syscall, state->arguments) ? STOP_SHORTENS
                                                                       : STOP_RESTARTS;
    if (facts->stop_effect == STOP_BY_OBJECT)
        return read_stop_effect(pid, tid, (int)state->arguments[0]);
    return facts->stop_effect;
}

enum peek_result sleep_examine(int *fd, pid_t pid, pid_t tid, enum stop_effect *effect)
{
    struct sleep_state state;
    struct sleep_state again;
    enum peek_result result = sleep_state_read(fd, pid, tid, &state);
    if (result != PEEK_ASLEEP)
        return result;
    *effect = sleep_stop_effect(pid, tid, &state);
    if (*effect == STOP_RESTARTS && !CPU_HIDES_INTERRUPTIONS)
        *effect = STOP_SHORTENS;
    result = sleep_state_read(fd, pid, tid, &again);
    return result == PEEK_ASLEEP && memcmp(&state, &again, sizeof state) != 0 ? PEEK_RUNNING
                                                                              : result;
}

struct stop_guard guard_create(pid_t pid, pid_t tid)
{
    return (struct stop_guard){.pid = pid, .tid = tid, .schedule_fd = -1};
}

void guard_end_attempt(struct stop_guard *guard)
{
    task_clock_close(&guard->timer);
    file_close(&guard->schedule_fd);
    guard->at_begin.time_ns = 0;
    guard->user_at_begin_ns = 0;
    guard->tried_timer = guard->is_guess = false;
}

struct proc_usage guard_read_usage(const struct stop_guard *guard)
{
    struct proc_usage usage = proc_read_usage(guard->pid, guard->tid);
    usage.sleeps = usage.sleeps > guard->own_sleeps ? usage.sleeps - guard->own_sleeps : 0;
    return usage;
}

static uint64_t bytes_passed(const struct proc_usage *usage)
{
    return usage->bytes_read + usage->bytes_written;
}

static void note_data_moved(struct stop_guard *guard)
{
    guard->quiet_since_ns = guard->last.cpu_ns;
    guard->idle_from_ns = clock_ns() + IDLE_NS;
    guard->has_transferred = true;
}

void guard_note_transfer(struct stop_guard *guard)
{
    note_data_moved(guard);
    guard->is_after_transfer = true;
}

void guard_note_polling(struct stop_guard *guard)
{
    guard->was_polling = true;
    guard->is_after_transfer = false;
    guard->wrong_guesses = 0;
    guard->next_guess_ns = 0;
}

/* After a few wrong guesses each further one waits twice as long, since each is a risk. */
void guard_note_stop(struct stop_guard *guard, enum stop_finding finding)
{
    guard->own_sleeps += finding == FOUND_ASLEEP ? 2 : 1;
    guard->was_polling = false;
    guard->is_after_transfer |=
        finding == FOUND_TRANSFER && !guard->timer.is_open && !guard->is_guess;
    if (finding == FOUND_POLLING)
        guard_note_polling(guard);
    if (finding == FOUND_POLLING || finding == FOUND_ASLEEP || !guard->is_guess)
        return;
    guard->wrong_guesses += finding == FOUND_TRANSFER ? MOST_WRONG_GUESSES : 1;
    if (guard->wrong_guesses > MOST_WRONG_GUESSES)
        guard->wrong_guesses = MOST_WRONG_GUESSES;
    if (guard->wrong_guesses >= FREE_GUESSES)
        guard->next_guess_ns =
            clock_ns() + ((int64_t)1000 * MS << (guard->wrong_guesses - FREE_GUESSES));
}

/* The first reading is compared with zero, and so tells of the thread's whole life. */
static void learn_habits(struct stop_guard *guard)
{
    const struct proc_usage before = guard->last;
    const struct proc_usage *now = &guard->last;
    guard->last = guard_read_usage(guard);
    uint64_t cpu_ns = now->cpu_ns - before.cpu_ns;
    uint64_t sleeps = now->sleeps > before.sleeps ? now->sleeps - before.sleeps : 0;
    uint64_t bytes = bytes_passed(now) - bytes_passed(&before);
    uint64_t calls = now->io_calls - before.io_calls;

    if (sleeps && cpu_ns < sleeps * NAP_CPU_NS &&
        now->preemptions - before.preemptions < sleeps * 4) {
        guard->naps = true;
        guard->at_last_nap = *now;
    }
    guard->naps &= now->cpu_ns - guard->at_last_nap.cpu_ns < NAP_CPU_NS &&
                   now->preemptions - guard->at_last_nap.preemptions < NAP_PREEMPTIONS;
    if (sleeps || !before.time_ns)
        guard->quiet_since_ns = now->cpu_ns;
    if (!before.time_ns) {
        guard->has_transferred |= bytes > START_UP_BYTES;
        if (!guard->idle_from_ns)
            guard->idle_from_ns = now->time_ns + FIRST_IDLE_NS;
    } else if (bytes > SMALL_CALL_BYTES * calls) {
        note_data_moved(guard);
        guard->is_after_transfer |= bytes > LARGE_CALL_BYTES * calls || bytes > MANY_BYTES;
        guard->user_since_ns = now->cpu_ns;
    } else if (cpu_ns > (sleeps + 1) * NAP_CPU_NS) {
        guard->idle_from_ns = now->time_ns + IDLE_NS;
    }
    if (guard->is_after_transfer)
        guard->safe_from_ns = now->cpu_ns + AFTER_TRANSFER_CPU_NS;
    guard->is_after_transfer = false;
}

static void update(struct stop_guard *guard)
{
    bool begins = !guard->at_begin.time_ns;
    if (!begins && clock_ns() - guard->last.time_ns < COUNTERS_INTERVAL_NS)
        return;
    learn_habits(guard);
    if (begins)
        guard->at_begin = guard->last;
}

bool guard_expects_nap(struct stop_guard *guard)
{
    update(guard);
    return guard->naps;
}

enum stop_way guard_sleeper(struct stop_guard *guard)
{
    update(guard);
    if (guard->last.time_ns >= guard->idle_from_ns)
        return WAY_INTERRUPT;
    return guard_is_wary(guard) ? WAY_LEAVE : WAY_LATER;
}

bool guard_is_wary(const struct stop_guard *guard)
{
    return guard->idle_from_ns - clock_ns() > FIRST_IDLE_NS;
}

bool guard_open_timer(struct stop_guard *guard)
{
    if (!guard->tried_timer) {
        guard->timer = stop_timer_open(guard->pid, guard->tid);
        guard->lacks_signal = !guard->timer.is_open && errno == EBUSY;
        guard->timer.trap_address = guard->trap_address;
    }
    guard->tried_timer = true;
    return guard->timer.is_open;
}

/* The kernel's numbers for a process's CPU clocks. These two move tick by tick. */
enum account { ACCOUNT_USER_AND_SYSTEM, ACCOUNT_USER };

static uint64_t read_account(pid_t pid, enum account account)
{
    return (uint64_t)clock_read_ns((clockid_t)(~(unsigned)pid << 3 | account));
}

enum tick { TICK_NONE, TICK_KERNEL, TICK_BOTH, TICK_USER, TICK_FIRST_IN_USER };

/* Where the ticks since the last call found the thread. The accounts are those of its whole
 * process, so another thread's tick in the kernel counts against it too. */
static enum tick read_ticks(struct stop_guard *guard)
{
    char schedule[96];
    proc_reread(&guard->schedule_fd, guard->pid, guard->tid, "schedstat", schedule,
                sizeof schedule);
    uint64_t cpu_ns = strtoull(schedule, NULL, 10);
    if (cpu_ns == guard->tick_cpu_ns)
        return TICK_NONE;
    guard->tick_cpu_ns = cpu_ns;
    uint64_t user_ns = read_account(guard->pid, ACCOUNT_USER);
    uint64_t system_ns = read_account(guard->pid, ACCOUNT_USER_AND_SYSTEM) - user_ns;
    bool in_user = user_ns != guard->tick_user_ns;
    bool in_kernel = system_ns != guard->tick_system_ns;
    enum tick tick = in_kernel              ? (in_user ? TICK_BOTH : TICK_KERNEL)
                     : !in_user             ? TICK_NONE
                     : guard->was_in_kernel ? TICK_FIRST_IN_USER
                                            : TICK_USER;
    /* Where nothing polls, a long time in the kernel is a transfer that no counter shows. */
    if (in_user && !in_kernel)
        guard->kernel_ns = 0;
    else if (guard->tick_user_ns)
        guard->kernel_ns += system_ns - guard->tick_system_ns;
    guard->is_after_transfer |=
        !guard->has_runtime && in_kernel && guard->kernel_ns >= QUIET_CPU_NS;
    guard->tick_user_ns = user_ns;
    guard->tick_system_ns = system_ns;
    if (in_kernel)
        guard->user_since_ns = cpu_ns;
    if (tick != TICK_NONE)
        guard->was_in_kernel = in_kernel;
    return tick;
}

/* It has never moved much data, and has spent nearly all of its life in user mode. */
static bool has_clean_record(const struct stop_guard *guard)
{
    return !guard->has_transferred && guard->tick_system_ns * 20 < guard->tick_user_ns;
}

static bool only_yields(const struct stop_guard *guard)
{
    uint64_t yields = guard->last.preemptions - guard->at_begin.preemptions;
    return yields >= LEAST_YIELDS && bytes_passed(&guard->last) == bytes_passed(&guard->at_begin) &&
           guard->last.sleeps <= guard->at_begin.sleeps &&
           guard->last.cpu_ns - guard->at_begin.cpu_ns < yields * YIELD_CPU_NS;
}

/*
 * The interrupt must land before the thread next enters the kernel. That is likeliest just after a
 * tick in user mode that is one of a long stretch, or else the first of its stretch.
 */
static enum stop_way await_tick(struct stop_guard *guard, bool is_polled, bool may_poll)
{
    enum tick tick = read_ticks(guard);
    int64_t now = clock_ns();
    bool is_fresh = now - guard->polled_ns < FRESH_TICK_NS;
    guard->polled_ns = now;
    if (!guard->user_at_begin_ns)
        guard->user_at_begin_ns = guard->tick_user_ns + 1;
    uint64_t quiet_ns = has_clean_record(guard) ? QUIET_CPU_NS : LONG_QUIET_CPU_NS;
    bool was_quiet = guard->last.cpu_ns - guard->quiet_since_ns >= quiet_ns;
    bool computes = guard->tick_cpu_ns - guard->user_since_ns >= quiet_ns;
    if (!computes && !(was_quiet && may_poll))
        return WAY_LATER;

    guard->is_guess = !computes;
    bool is_late = now - guard->at_begin.time_ns > OLD_TICK_AFTER_NS;
    bool is_very_late = now - guard->at_begin.time_ns > OLD_TICK_AFTER_KERNEL_NS;
    bool is_right;
    if (computes)
        is_right = tick >= TICK_USER && (is_fresh || is_late);
    else if (guard->was_polling) /* it needs to show only that it is not in one long call */
        is_right = is_late ? tick >= TICK_BOTH : tick >= TICK_USER && is_fresh;
    else
        is_right = tick == TICK_FIRST_IN_USER && (is_fresh || is_very_late) &&
                   guard->tick_user_ns > guard->user_at_begin_ns + LEAST_USER_NS;
    return is_polled && is_right ? WAY_INTERRUPT : WAY_POLL;
}

enum stop_way guard_runner(struct stop_guard *guard, bool is_polled)
{
    if (guard_open_timer(guard))
        return WAY_TIMER;
    if (guard->lacks_signal && guard->need != STOP_IS_REQUIRED)
        return WAY_LEAVE;
    update(guard);
    uint64_t used_ns = guard->last.cpu_ns - guard->at_begin.cpu_ns;
    /* It may yet be caught asleep. */
    if (guard->last.cpu_ns < guard->safe_from_ns)
        return used_ns < QUIET_CPU_NS ? WAY_LATER : WAY_LEAVE;
    bool may_poll = guard->has_runtime && guard->last.time_ns >= guard->next_guess_ns;
    guard->is_guess = may_poll && only_yields(guard);
    if (guard->is_guess)
        return WAY_INTERRUPT;
    if (used_ns > PATIENCE_CPU_NS)
        return WAY_LEAVE;
    return await_tick(guard, is_polled, may_poll);
}
