#include "arch/breakpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/abi.h"
#include "arch/perf.h"

struct record {
    struct perf_event_header header;
    uint64_t time_ns, abi;
    uint64_t registers[PERF_CALL_REGISTERS];
    uint64_t stack_size;
    unsigned char stack[sizeof((struct call_entry *)0)->stack];
    uint64_t stack_copied;
};
_Static_assert(BREAKPOINT_BURST * sizeof(struct record) < SMALLEST_PAGE,
               "a burst must fit in the ring");

/* A page of control data, and one of records. */
static size_t ring_bytes(void)
{
    return 2 * (size_t)getpagesize();
}

struct perf_event_attr breakpoint_event(uint64_t address)
{
    return (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .bp_type = HW_BREAKPOINT_X,
                                    .bp_addr = address,
                                    .bp_len = sizeof(long),
                                    .sample_period = 1,
                                    .disabled = 1,
                                    .exclude_kernel = 1, /* or it would take privileges */
                                    .exclude_hv = 1};
}

int breakpoint_set(struct breakpoint *breakpoint, pid_t tid, uint64_t address, bool record)
{
    struct perf_event_attr event = breakpoint_event(address);
    if (record) {
        event.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        event.sample_regs_user = perf_call_mask;
        event.sample_stack_user = sizeof((struct record *)0)->stack;
    }
    int fd = perf_open(&event, tid);
    if (fd < 0)
        return errno;
    /* The ring counts against a limit on locked memory; without it, hits are still counted. */
    void *ring =
        record ? mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : NULL;
    *breakpoint = (struct breakpoint){true, fd, ring == MAP_FAILED ? NULL : ring};
    if (ioctl(fd, PERF_EVENT_IOC_REFRESH, record ? BREAKPOINT_BURST : 1) == 0)
        return 0;
    int cause = errno;
    breakpoint_clear(breakpoint);
    return cause;
}

uint64_t breakpoint_hits(const struct breakpoint *breakpoint)
{
    uint64_t hits;
    return breakpoint->is_set && read(breakpoint->fd, &hits, sizeof hits) == sizeof hits ? hits : 0;
}

size_t breakpoint_entries(const struct breakpoint *breakpoint,
                          struct call_entry entries[BREAKPOINT_BURST])
{
    const struct perf_event_mmap_page *control = breakpoint->ring;
    if (!control)
        return 0;
    uint64_t end = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    size_t count = 0;
    struct record record;
    for (uint64_t at = 0;
         at < end && at + sizeof record <= SMALLEST_PAGE && count < BREAKPOINT_BURST;
         at += record.header.size) {
        memcpy(&record, (const char *)control + getpagesize() + at, sizeof record);
        if (record.header.size == 0)
            break;
        if (record.header.type != PERF_RECORD_SAMPLE || record.header.size != sizeof record ||
            record.stack_copied != sizeof record.stack)
            continue;
        entries[count].time_ns = record.time_ns;
        entries[count].sp = perf_call_registers(record.registers, entries[count].arguments);
        memcpy(entries[count++].stack, record.stack, sizeof record.stack);
    }
    return count;
}

void breakpoint_clear(struct breakpoint *breakpoint)
{
    if (breakpoint->ring)
        munmap(breakpoint->ring, ring_bytes());
    if (breakpoint->is_set)
        close(breakpoint->fd);
    *breakpoint = (struct breakpoint){0};
}

static void landmark(void)
{
}

bool breakpoints_are_declined(void)
{
    return getenv("RANKTREE_NO_BREAKPOINTS") != NULL;
}

int breakpoints_check(void)
{
    if (breakpoints_are_declined())
        return ECANCELED;
    void (*volatile call)(void) = landmark;
    struct breakpoint probe = {0};
    int cause = breakpoint_set(&probe, 0, (uint64_t)landmark, false);
    call();
    if (!cause && !breakpoint_hits(&probe))
        cause = ENODEV;
    breakpoint_clear(&probe);
    return cause;
}
