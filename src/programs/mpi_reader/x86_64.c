/* The ghost's start-up, system calls and signal frames on x86-64. */
#include <asm/prctl.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "programs/mpi_reader/ghost.h"

enum { KERNEL_SA_RESTORER = 0x04000000 };

const uint32_t machine_audit_architecture = AUDIT_ARCH_X86_64;

void machine_signal_return(void);

/* The kernel's stack may lie where the rank's does, so the ghost moves to one in its own image.
 * The compiler may call memcpy and memset wherever it likes. */
__asm__(".lcomm ghost_stack, 0x80000\n"
        ".text\n"
        ".globl _start, machine_signal_return, memcpy, memset\n"
        "_start: lea ghost_stack+0x80000(%rip), %rsp\n"
        "    and $-16, %rsp\n"
        "    call ghost_main\n"
        "machine_signal_return: mov $15, %eax\n"
        "    syscall\n"
        "memcpy: mov %rdi, %rax\n"
        "    mov %rdx, %rcx\n"
        "    rep movsb\n"
        "    ret\n"
        "memset: mov %rdi, %r8\n"
        "    mov %esi, %eax\n"
        "    mov %rdx, %rcx\n"
        "    rep stosb\n"
        "    mov %r8, %rax\n"
        "    ret\n");

long system_call(long number, const uint64_t arguments[6])
{
    register uint64_t r10 __asm__("r10") = arguments[3];
    register uint64_t r8 __asm__("r8") = arguments[4];
    register uint64_t r9 __asm__("r9") = arguments[5];
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                       "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

_Noreturn void ghost_exit(void)
{
    for (;;)
        SYSTEM(SYS_exit_group, 0);
}

/* A handler may fault in its turn, and may leave by a long jump, so no signal is ever blocked. */
bool machine_catch(int signal, void (*handler)(int, void *, void *))
{
    const uint64_t action[] = {ADDRESS(handler), SA_SIGINFO | SA_NODEFER | KERNEL_SA_RESTORER,
                               ADDRESS(machine_signal_return), 0};
    return SYSTEM(SYS_rt_sigaction, (uint64_t)signal, ADDRESS(action), 0, sizeof(uint64_t)) == 0;
}

bool machine_set_thread_pointer(uint64_t pointer)
{
    return SYSTEM(SYS_arch_prctl, ARCH_SET_FS, pointer) == 0;
}

uint64_t machine_trapped_argument(const void *context, unsigned index)
{
    static const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    return (uint64_t)((const ucontext_t *)context)->uc_mcontext.gregs[registers[index]];
}

void machine_trapped_return(void *context, long result)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = result;
}

void machine_blank_function(uint64_t page, uint64_t function)
{
    static const uint8_t return_zero[] = {0x31, 0xc0, 0xc3};
    for (size_t i = 0; i < sizeof return_zero; i++)
        if (function + i - page < PAGE_BYTES)
            AT(uint8_t, function + i) = return_zero[i];
}
