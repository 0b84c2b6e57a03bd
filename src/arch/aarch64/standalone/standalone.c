#include "arch/standalone.h"

#include <linux/audit.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { KERNEL_SA_RESTORER = 0x04000000 };

const struct standalone_machine standalone_machine = {
    .audit_architecture = AUDIT_ARCH_AARCH64,
    .unused_address = 0x3a5c00000000,
    .address_space_end = UINT64_C(1) << 48,
};

void signal_return(void);

/* The kernel's own trampoline is in the vDSO, which the reader unmaps. */
__asm__(".lcomm own_stack, 0x80000\n"
        ".text\n"
        ".balign 4\n"
        ".globl standalone_run, standalone_mark, standalone_jump, signal_return, memcpy, memset\n"
        "standalone_run: adrp x1, own_stack+0x80000\n"
        "    mov sp, x1\n"
        "    blr x0\n"
        "signal_return: mov x8, #139\n"
        "    svc #0\n"
        ".macro kept_registers pair\n"
        "    \\pair x19, x20, [x0]\n"
        "    \\pair x21, x22, [x0, #16]\n"
        "    \\pair x23, x24, [x0, #32]\n"
        "    \\pair x25, x26, [x0, #48]\n"
        "    \\pair x27, x28, [x0, #64]\n"
        "    \\pair x29, x30, [x0, #80]\n"
        "    \\pair d8, d9, [x0, #96]\n"
        "    \\pair d10, d11, [x0, #112]\n"
        "    \\pair d12, d13, [x0, #128]\n"
        "    \\pair d14, d15, [x0, #144]\n"
        "    \\pair x1, x2, [x0, #160]\n"
        ".endm\n"
        "standalone_mark: mov x1, sp\n"
        "    kept_registers stp\n"
        "    mov x0, #0\n"
        "    ret\n"
        "standalone_jump: kept_registers ldp\n"
        "    mov sp, x1\n"
        "    mov x0, #1\n"
        "    ret\n"
        "memcpy: cbz x2, 1f\n"
        "    sub x2, x2, #1\n"
        "    ldrb w3, [x1, x2]\n"
        "    strb w3, [x0, x2]\n"
        "    b memcpy\n"
        "memset: cbz x2, 1f\n"
        "    sub x2, x2, #1\n"
        "    strb w1, [x0, x2]\n"
        "    b memset\n"
        "1:  ret\n");

long system_call(long number, const uint64_t arguments[6])
{
    register uint64_t x0 __asm__("x0") = arguments[0];
    register uint64_t x1 __asm__("x1") = arguments[1];
    register uint64_t x2 __asm__("x2") = arguments[2];
    register uint64_t x3 __asm__("x3") = arguments[3];
    register uint64_t x4 __asm__("x4") = arguments[4];
    register uint64_t x5 __asm__("x5") = arguments[5];
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return (long)x0;
}

bool system_call_is_poll(long number)
{
    return number == SYS_ppoll || number == SYS_epoll_pwait;
}

bool standalone_catch(int signal, void (*handler)(int, void *, void *))
{
    const uint64_t action[] = {(uint64_t)handler, SA_SIGINFO | SA_NODEFER | KERNEL_SA_RESTORER,
                               (uint64_t)signal_return, 0};
    return SYSTEM(SYS_rt_sigaction, (uint64_t)signal, (uint64_t)action, 0, sizeof(uint64_t)) == 0;
}

bool standalone_set_thread_pointer(uint64_t pointer)
{
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer));
    return true;
}

uint64_t trapped_call_argument(const void *context, unsigned index)
{
    return ((const ucontext_t *)context)->uc_mcontext.regs[index];
}

void trapped_call_return(void *context, long result)
{
    ((ucontext_t *)context)->uc_mcontext.regs[0] = (uint64_t)result;
}

/* The kernel brings the instruction cache up to date when the page is made executable. */
void standalone_blank_function(void *page, uint64_t page_bytes, uint64_t function)
{
    static const uint32_t return_zero[] = {0xd2800000, 0xd65f03c0};
    for (size_t i = 0; i < sizeof return_zero / sizeof *return_zero; i++) {
        uint64_t offset = function + i * sizeof *return_zero - (uint64_t)page;
        if (offset < page_bytes)
            ((volatile uint32_t *)page)[offset / sizeof *return_zero] = return_zero[i];
    }
}
