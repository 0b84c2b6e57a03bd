/* Runs the rank's code so that whatever goes wrong in it costs one step and no more. */
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "programs/mpi_reader/ghost.h"

/* CPU time. Listing a huge communicator is quadratic in Open MPI, so it gets a run of its own. */
enum { STEP_MICROSECONDS = 250000, MEMBERS_STEP_SECONDS = 2 };

static void *recovery[5];
static volatile bool attempting;

_Noreturn void attempt_abandon(void)
{
    if (!attempting)
        ghost_exit();
    __builtin_longjmp(recovery, 1);
}

static void on_fault(int signal, void *information, void *context)
{
    (void)context;
    const siginfo_t *fault = information;
    if (signal != SIGSEGV || fault->si_code != SEGV_MAPERR ||
        !memory_fetch(ADDRESS(fault->si_addr)))
        attempt_abandon();
}

static void on_timer(int signal, void *information, void *context)
{
    (void)signal, (void)information, (void)context;
    if (attempting)
        attempt_abandon();
}

static long pretend_system_call(int number, const void *context)
{
    switch (number) {
    case SYS_mmap:
        if (!(machine_trapped_argument(context, 3) & MAP_ANONYMOUS) ||
            machine_trapped_argument(context, 3) & MAP_FIXED)
            return -ENOMEM;
        return (long)memory_allocate(machine_trapped_argument(context, 1));
    case SYS_getpid:
    case SYS_gettid:
        return exchange->pid;
    case SYS_futex:
        if ((machine_trapped_argument(context, 1) & (uint64_t)FUTEX_CMD_MASK) != FUTEX_WAKE)
            attempt_abandon();
        return 0;
    case SYS_brk: /* 0 is a refusal, after which malloc turns to mmap */
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_sched_yield:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_epoll_wait:
    case SYS_poll:
        return 0;
    default:
        attempt_abandon();
    }
}

static void on_system_call(int signal, void *information, void *context)
{
    (void)signal;
    const siginfo_t *trap = information;
    machine_trapped_return(context, pretend_system_call(trap->si_syscall, context));
}

bool attempts_start(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < LENGTH_OF(faults); i++)
        if (!machine_catch(faults[i], on_fault))
            return false;
    uint64_t none = 0;
    return machine_catch(SIGPROF, on_timer) && machine_catch(SIGSYS, on_system_call) &&
           SYSTEM(SYS_rt_sigprocmask, SIG_SETMASK, ADDRESS(&none), 0, sizeof none) == 0;
}

bool attempt(void (*step)(void *), void *argument)
{
    struct itimerval budget = {.it_value.tv_usec = STEP_MICROSECONDS};
    if (exchange->tasks & TASK_MEMBERS)
        budget.it_value.tv_sec = MEMBERS_STEP_SECONDS;
    SYSTEM(SYS_setitimer, ITIMER_PROF, ADDRESS(&budget));
    if (__builtin_setjmp(recovery)) {
        attempting = false;
        memory_reset();
        return false;
    }
    attempting = true;
    library_prepare();
    step(argument);
    attempting = false;
    return true;
}

uint64_t rank_call(enum ghost_symbol function, const uint64_t arguments[7])
{
    typedef uint64_t any_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                  uint64_t);
    any_function *code = (any_function *)pointer_to(exchange->symbols[function]);
    if (!code)
        attempt_abandon();
    return code(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5],
                arguments[6]);
}
