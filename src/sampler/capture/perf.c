#include "sampler/capture/perf.h"

#include "arch/breakpoint.h"
#include "arch/perf.h"
#include "base/file.h"
#include "sampler/process/state.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { STACK_BYTES = 63 << 10, RECORD_ROOM = 64 << 10 };
enum {
    FIRST_PERIOD_NS = 20 * 1000,
    LAST_PERIOD_NS = 200 * 1000,
    TRIES = 16, /* at each period, roughly */
};

/* What profile_begin asks for. */
struct record {
    struct perf_event_header header;
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_room;
    unsigned char stack[STACK_BYTES];
    uint64_t stack_size;
};

/* A page of control data comes first. */
static size_t ring_bytes(void)
{
    return (size_t)getpagesize() + RECORD_ROOM;
}

static struct perf_event_attr user_mode_clock(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = FIRST_PERIOD_NS,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .wakeup_events = 1,
    };
}

static struct perf_event_attr with_sample(struct perf_event_attr event)
{
    event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = perf_register_mask;
    event.sample_stack_user = STACK_BYTES;
    return event;
}

/* The signal is chosen first, because the default one, SIGIO, would end the process. */
static bool signal_on_firing(int event, pid_t tid, int signal)
{
    return signal > 0 && fcntl(event, F_SETSIG, signal) == 0 &&
           fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
           fcntl(event, F_SETFL, O_ASYNC) == 0;
}

static struct task_clock task_clock_open(struct perf_event_attr event, pid_t tid)
{
    const int fd = perf_open(&event, tid);
    return (struct task_clock){.is_open = fd >= 0, .fd = fd, .tid = tid, .trap = -1};
}

void task_clock_close(struct task_clock *clock)
{
    if (clock->is_open) {
        file_close(&clock->trap);
        file_close(&clock->fd);
    }
    *clock = (struct task_clock){0};
}

void task_clock_start(const struct task_clock *clock)
{
    ioctl(clock->fd, PERF_EVENT_IOC_REFRESH, 1);
}

uint64_t task_clock_trap_address(struct process *process)
{
    static const char key;
    if (breakpoints_are_declined())
        return 0;
    if (!process_slot(process, &key)) {
        const struct loaded_module *libc = process_module_named(process, "libc.so");
        libc = libc ? libc : process_module_named(process, "libc-2.");
        const uint64_t address = libc ? process_symbol_address(process, libc, "sched_yield") : 0;
        process_set_slot(process, &key, xmemdup(&address, sizeof address), free);
    }
    return *(const uint64_t *)process_slot(process, &key);
}

/* It does what the clock would: send the same signal, or put a sample into the same ring. */
static void add_trap(struct task_clock *clock)
{
    const int signal = fcntl(clock->fd, F_GETSIG);
    struct perf_event_attr event = breakpoint_event(clock->trap_address);
    event.wakeup_events = 1;
    event = signal ? event : with_sample(event);
    clock->tried_trap = true;
    clock->trap = perf_open(&event, clock->tid);
    if (clock->trap >= 0 &&
        (signal ? signal_on_firing(clock->trap, clock->tid, signal)
                : ioctl(clock->trap, PERF_EVENT_IOC_SET_OUTPUT, clock->fd) == 0))
        ioctl(clock->trap, PERF_EVENT_IOC_REFRESH, 1);
}

bool task_clock_pace(struct task_clock *clock, uint64_t patience_ns)
{
    uint64_t cpu_ns = 0;
    clock->has_missed = read(clock->fd, &cpu_ns, sizeof cpu_ns) == sizeof cpu_ns && cpu_ns > 0;
    if (clock->has_missed && clock->trap_address && !clock->tried_trap)
        add_trap(clock);
    if (cpu_ns < TRIES * FIRST_PERIOD_NS)
        return true;
    uint64_t period_ns = MIN(cpu_ns / TRIES, LAST_PERIOD_NS);
    /* Each change starts the period anew, so there are none once it has reached the last. */
    if (cpu_ns < 4 * TRIES * LAST_PERIOD_NS)
        ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
    return cpu_ns < patience_ns;
}

bool profile_begin(struct profile *profile, pid_t tid)
{
    struct task_clock clock = task_clock_open(with_sample(user_mode_clock()), tid);
    void *ring = clock.is_open
                     ? mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, clock.fd, 0)
                     : MAP_FAILED;
    if (ring == MAP_FAILED) {
        task_clock_close(&clock);
        return false;
    }
    *profile = (struct profile){clock, ring};
    task_clock_start(&clock);
    return true;
}

bool profile_read(const struct profile *profile, struct snapshot *snapshot)
{
    const struct perf_event_mmap_page *control = profile->ring;
    const struct record *record = (const struct record *)((const char *)control + getpagesize());
    if (__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) < sizeof *record ||
        record->header.type != PERF_RECORD_SAMPLE || record->header.size != sizeof *record ||
        record->abi != PERF_SAMPLE_REGS_ABI_64 || record->stack_size > STACK_BYTES)
        return false;
    struct registers registers = perf_registers(record->registers);
    snapshot_set_profiled(snapshot, &registers, record->stack, record->stack_size);
    return true;
}

void profile_end(struct profile *profile)
{
    if (!profile->ring)
        return;
    munmap(profile->ring, ring_bytes());
    task_clock_close(&profile->clock);
    *profile = (struct profile){0};
}

/* One that is ignored by default, and that the thread neither handles nor blocks; or 0. */
static int unused_signal(pid_t pid, pid_t tid)
{
    static const int ignored[] = {SIGURG, SIGWINCH, SIGCHLD};
    char status[PROC_STATUS_SIZE];
    proc_read(pid, tid, "status", status, sizeof status);
    const char *handled = proc_field(status, "SigCgt");
    const char *blocked = proc_field(status, "SigBlk");
    if (!handled || !blocked)
        return 0;
    uint64_t used = strtoull(handled, NULL, 16) | strtoull(blocked, NULL, 16);
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        if (!(used >> (ignored[i] - 1) & 1))
            return ignored[i];
    return 0;
}

struct task_clock stop_timer_open(pid_t pid, pid_t tid)
{
    struct task_clock timer = task_clock_open(user_mode_clock(), tid);
    const int signal = timer.is_open ? unused_signal(pid, tid) : 0;
    if (timer.is_open && !signal)
        errno = EBUSY;
    if (!signal_on_firing(timer.fd, tid, signal))
        task_clock_close(&timer);
    return timer;
}
