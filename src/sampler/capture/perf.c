#include "sampler/capture/perf.h"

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

void task_clock_start(int clock)
{
    ioctl(clock, PERF_EVENT_IOC_REFRESH, 1);
}

bool task_clock_pace(int clock, uint64_t patience_ns)
{
    uint64_t cpu_ns = 0;
    if (read(clock, &cpu_ns, sizeof cpu_ns) != sizeof cpu_ns || cpu_ns < TRIES * FIRST_PERIOD_NS)
        return true;
    uint64_t period_ns = MIN(cpu_ns / TRIES, LAST_PERIOD_NS);
    /* Each change starts the period anew, so there are none once it has reached the last. */
    if (cpu_ns < 4 * TRIES * LAST_PERIOD_NS)
        ioctl(clock, PERF_EVENT_IOC_PERIOD, &period_ns);
    return cpu_ns < patience_ns;
}

bool task_clock_has_missed(int clock)
{
    uint64_t cpu_ns;
    return read(clock, &cpu_ns, sizeof cpu_ns) == sizeof cpu_ns && cpu_ns > 0;
}

static struct perf_event_attr user_mode_trap(uint64_t address)
{
    struct perf_event_attr event = breakpoint_event(address);
    event.wakeup_events = 1;
    return event;
}

static struct perf_event_attr with_sample(struct perf_event_attr event)
{
    event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = perf_register_mask;
    event.sample_stack_user = STACK_BYTES;
    return event;
}

bool profile_begin(struct profile *profile, pid_t tid)
{
    struct perf_event_attr event = with_sample(user_mode_clock());
    int clock = perf_open(&event, tid);
    void *ring = clock < 0 ? MAP_FAILED
                           : mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, clock, 0);
    if (ring == MAP_FAILED) {
        file_close(&clock);
        return false;
    }
    *profile = (struct profile){.clock = clock, .trap = -1, .ring = ring};
    task_clock_start(clock);
    return true;
}

void profile_add_trap(struct profile *profile, pid_t tid, uint64_t address)
{
    struct perf_event_attr event = with_sample(user_mode_trap(address));
    profile->trap = perf_open(&event, tid);
    if (profile->trap >= 0 && ioctl(profile->trap, PERF_EVENT_IOC_SET_OUTPUT, profile->clock) == 0)
        task_clock_start(profile->trap);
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
    file_close(&profile->trap);
    munmap(profile->ring, ring_bytes());
    close(profile->clock);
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

/* The signal is chosen first, because the default one, SIGIO, would end the process. */
static bool signal_on_firing(int event, pid_t tid, int signal)
{
    return signal > 0 && fcntl(event, F_SETSIG, signal) == 0 &&
           fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
           fcntl(event, F_SETFL, O_ASYNC) == 0;
}

int stop_timer_open(pid_t pid, pid_t tid)
{
    struct perf_event_attr event = user_mode_clock();
    int timer = perf_open(&event, tid);
    int signal = timer < 0 ? 0 : unused_signal(pid, tid);
    if (timer >= 0 && !signal)
        errno = EBUSY;
    if (!signal_on_firing(timer, tid, signal))
        file_close(&timer);
    return timer;
}

int stop_timer_add_trap(int timer, pid_t tid, uint64_t address)
{
    struct perf_event_attr event = user_mode_trap(address);
    int trap = perf_open(&event, tid);
    if (trap >= 0 && signal_on_firing(trap, tid, fcntl(timer, F_GETSIG)))
        task_clock_start(trap);
    return trap;
}
