/*
 * Hides the EINTR that a stop has caused. The kernel has decided against a restart before the stop
 * (do_signal in arch/arm64/kernel/signal.c), so the thread is put back to just before its call.
 */
#include "interruption.h"

#include "arch/abi.h"
#include "arch/machine.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

/* The result has overwritten x0. The kernel keeps the argument, and /proc shows it while the thread
 * is marked as being in a call. But recent kernels answer that mark by replacing it with x0. */
static bool read_first_argument(pid_t tid, int number, uint64_t *argument)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/task/%d/syscall", tid, tid);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    register_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    const ssize_t size = read(fd, text, sizeof text - 1);
    register_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(int){NO_SYSCALL}, sizeof(int));
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    char *rest;
    if (strtol(text, &rest, 10) != number || *rest != ' ')
        return false;
    *argument = strtoull(rest, NULL, 16);
    return (long)*argument != -EINTR;
}

/* A thread that is just back from a signal handler has the same registers, but its EINTR is real
 * and the kernel's copy of the argument is gone. The signal's frame is still below its stack. */
static bool has_left_handler(pid_t tid, const struct user_regs_struct *general)
{
    enum { BLOCKS = 5 };
    unsigned char below[BLOCKS][SMALLEST_PAGE] = {{0}};
    struct iovec here[BLOCKS], there[BLOCKS];
    /* From the top down, since the read ends at the first block that is not mapped. */
    for (uint64_t i = 0; i < BLOCKS; i++) {
        const uint64_t block = (general->sp / SMALLEST_PAGE - i) * SMALLEST_PAGE;
        here[i] = (struct iovec){below[BLOCKS - 1 - i], SMALLEST_PAGE};
        there[i] =
            (struct iovec){(void *)block, SMALLEST_PAGE}; // NOLINT(performance-no-int-to-ptr)
    }
    process_vm_readv(tid, here, BLOCKS, there, BLOCKS, 0);
    return memmem(below, sizeof below, general, offsetof(struct user_regs_struct, pstate)) != NULL;
}

/* A call such as epoll_pwait has its own signal mask in force. Reading gives the program's mask,
 * and writing puts that back now, so that a signal waits until the call is made again. */
static void restore_signal_mask(pid_t tid)
{
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

/* The argument can be wrong after a handler on another stack. So no call is repeated that could
 * then move data or take something, and epoll only on a descriptor of its kind. */
static bool is_epoll_call(long number)
{
    enum { EPOLL_PWAIT2 = 441 };
    return number == SYS_epoll_pwait || number == EPOLL_PWAIT2;
}

static bool is_epoll_descriptor(pid_t tid, uint64_t descriptor)
{
    char path[64];
    char target[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)descriptor);
    return readlink(path, target, sizeof target - 1) > 0 &&
           strcmp(target, "anon_inode:[eventpoll]") == 0;
}

void machine_hide_interruption(pid_t tid, struct machine_state *state)
{
    struct user_regs_struct general;
    uint64_t argument;
    if ((long)state->registers.value[DWARF_X0] != -EINTR || !is_epoll_call(state->syscall) ||
        !register_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &general, sizeof general) ||
        general.pc != state->registers.value[DWARF_PC] || has_left_handler(tid, &general) ||
        !read_first_argument(tid, (int)state->syscall, &argument) ||
        !is_epoll_descriptor(tid, argument))
        return;
    general.regs[0] = state->registers.value[DWARF_X0] = argument;
    general.pc -= INSTRUCTION_BYTES;
    state->is_rewound = register_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, &general, sizeof general);
    restore_signal_mask(tid);
}

void machine_show_interruption(pid_t tid)
{
    struct user_regs_struct general;
    if (!register_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &general, sizeof general))
        return;
    general.regs[0] = (uint64_t)-EINTR;
    general.pc += INSTRUCTION_BYTES;
    register_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, &general, sizeof general);
}
