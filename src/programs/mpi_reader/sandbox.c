/* Runs the rank's code so that whatever goes wrong in it costs one step and no more. */
#include "programs/mpi_reader/sandbox.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

/* CPU time. Listing a huge communicator is quadratic in Open MPI, so it gets a run of its own. */
enum { STEP_MICROSECONDS = 500000, MEMBERS_STEP_SECONDS = 2, CPU_LIMIT_SECONDS = 10 };

/* Nothing ever arrives in the copy, so a call that polls this often would never return. */
enum { MAX_POLLS = 256 };

static unsigned polls;
static struct standalone_place recovery;
static volatile bool attempting;
void (*prepare_attempt)(void);

_Noreturn void sandbox_exit(void)
{
    for (;;)
        SYSTEM(SYS_exit_group, 0);
}

_Noreturn void attempt_abandon(void)
{
    if (!attempting)
        sandbox_exit();
    standalone_jump(&recovery);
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

static long pretend_mmap(uint64_t size, uint64_t flags)
{
    if (!(flags & MAP_ANONYMOUS) || flags & MAP_FIXED)
        return -ENOMEM;
    uint64_t address = memory_allocate(size);
    if (!address)
        attempt_abandon();
    return (long)address;
}

static long pretend_system_call(int number, const void *context)
{
    switch (number) {
    case SYS_mmap:
        return pretend_mmap(trapped_call_argument(context, 1), trapped_call_argument(context, 3));
    case SYS_getpid:
    case SYS_gettid:
        return exchange->pid;
    case SYS_sched_getaffinity: /* one processor */
        AT(uint64_t, trapped_call_argument(context, 2)) = 1;
        return sizeof(uint64_t);
    case SYS_futex:
        if ((trapped_call_argument(context, 1) & (uint64_t)FUTEX_CMD_MASK) != FUTEX_WAKE)
            attempt_abandon();
        return 0;
    case SYS_sendto: /* the network is busy, so the library queues what it has to send */
    case SYS_sendmsg:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return -EAGAIN;
    case SYS_brk: /* 0 is a refusal, after which malloc turns to mmap */
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_epoll_ctl:
    case SYS_sched_yield:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return 0;
    default:
        if (!system_call_is_poll(number) || ++polls > MAX_POLLS)
            attempt_abandon();
        return 0;
    }
}

static void on_system_call(int signal, void *information, void *context)
{
    (void)signal;
    const siginfo_t *trap = information;
    trapped_call_return(context, pretend_system_call(trap->si_syscall, context));
}

static bool catch_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (!standalone_catch(faults[i], on_fault))
            return false;
    uint64_t none = 0;
    return standalone_catch(SIGPROF, on_timer) && standalone_catch(SIGSYS, on_system_call) &&
           SYSTEM(SYS_rt_sigprocmask, SIG_SETMASK, ADDRESS(&none), 0, sizeof none) == 0;
}

#define LOAD(field, half)                                                                          \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS,                                                             \
             offsetof(struct seccomp_data, field) + sizeof(uint32_t) * (half))
#define SKIP_IF(test, value, yes, no) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define REQUIRE(test, value) SKIP_IF(test, value, 1, 0), RETURN(SECCOMP_RET_TRAP)
#define ALLOW(number) SKIP_IF(BPF_JEQ, number, 0, 1), RETURN(SECCOMP_RET_ALLOW)

static bool filter_system_calls(void)
{
    struct sock_filter program[] = {
        LOAD(arch, 0),
        REQUIRE(BPF_JEQ, standalone_machine.audit_architecture),
        /* The rank's code gets no system call at all: pretend_system_call answers a few. */
        LOAD(instruction_pointer, 1),
        REQUIRE(BPF_JEQ, 0),
        LOAD(instruction_pointer, 0),
        SKIP_IF(BPF_JGE, IMAGE_END, 0, 1),
        RETURN(SECCOMP_RET_TRAP),
        LOAD(nr, 0),
        ALLOW(SYS_rt_sigreturn),
        ALLOW(SYS_mprotect),
        ALLOW(SYS_munmap),
        ALLOW(SYS_setitimer),
        ALLOW(SYS_clock_gettime),
        ALLOW(SYS_exit_group),
        SKIP_IF(BPF_JEQ, SYS_mmap, 0, 4),
        LOAD(args[3], 0),
        REQUIRE(BPF_JSET, MAP_ANONYMOUS),
        RETURN(SECCOMP_RET_ALLOW),
        REQUIRE(BPF_JEQ, SYS_process_vm_readv),
        LOAD(args[0], 0),
        REQUIRE(BPF_JEQ, (uint32_t)exchange->pid),
        RETURN(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(program), program};
    return SYSTEM(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) == 0 &&
           SYSTEM(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ADDRESS(&filter)) == 0;
}

static bool become_owner(void)
{
    uint64_t uid = exchange->uid, gid = exchange->gid;
    if (SYSTEM(SYS_geteuid, 0) == (long)uid)
        return true;
    return SYSTEM(SYS_setgroups, 0) == 0 && SYSTEM(SYS_setresgid, gid, gid, gid) == 0 &&
           SYSTEM(SYS_setresuid, uid, uid, uid) == 0;
}

static void limit(int resource, rlim_t value)
{
    struct rlimit bounds = {value, value};
    SYSTEM(SYS_setrlimit, (uint64_t)resource, ADDRESS(&bounds)); /* fails only if already lower */
}

/* After this, the reader can read one process, change its own memory, and exit. Nothing else. */
static bool confine(void)
{
    if (!become_owner())
        return false;
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_CPU, CPU_LIMIT_SECONDS);
    /* A change of user clears the first; the second keeps a crash from any core-dump handler. */
    return SYSTEM(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           SYSTEM(SYS_prctl, PR_SET_DUMPABLE, 0) == 0 && filter_system_calls();
}

bool sandbox_enter(void)
{
    exchange->stage = STAGE_NOT_CONFINED;
    if (!catch_signals() || !standalone_set_thread_pointer(exchange->thread_pointer) || !confine())
        return false;
    exchange->stage = STAGE_CONFINED;
    return true;
}

int64_t sandbox_cpu_ms(void)
{
    struct timespec used = {0};
    SYSTEM(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, ADDRESS(&used));
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

bool attempt(void (*step)(void *), void *argument)
{
    struct itimerval budget = {.it_value.tv_usec = STEP_MICROSECONDS};
    if (exchange->tasks & TASK_MEMBERS)
        budget.it_value.tv_sec = MEMBERS_STEP_SECONDS;
    SYSTEM(SYS_setitimer, ITIMER_PROF, ADDRESS(&budget));
    if (standalone_mark(&recovery)) {
        attempting = false;
        memory_reset();
        return false;
    }
    attempting = true;
    if (prepare_attempt)
        prepare_attempt();
    step(argument);
    attempting = false;
    return true;
}

uint64_t rank_call(enum reader_symbol function, const uint64_t arguments[7])
{
    typedef uint64_t any_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                  uint64_t);
    any_function *code = (any_function *)pointer_to(exchange->symbols[function]);
    if (!code)
        attempt_abandon();
    polls = 0;
    return code(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5],
                arguments[6]);
}
