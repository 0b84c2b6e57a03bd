#include "arch/standalone.h"

#include <asm/prctl.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { KERNEL_SA_RESTORER = 0x04000000 };

const struct standalone_machine standalone_machine = {
    .audit_architecture = AUDIT_ARCH_X86_64,
    .unused_address = 0x3a5c00000000,
    .address_space_end = 0x7ffffffff000,
};

void signal_return(void);

__asm__(".lcomm own_stack, 0x80000\n"
        ".text\n"
        ".globl standalone_run, standalone_mark, standalone_jump, signal_return, memcpy, memset\n"
        "standalone_run: lea own_stack+0x80000(%rip), %rsp\n"
        "    and $-16, %rsp\n"
        "    call *%rdi\n"
        "signal_return: mov $15, %eax\n"
        "    syscall\n"
        "standalone_mark: mov (%rsp), %rdx\n"
        "    .irp kept, rbx, rbp, r12, r13, r14, r15, rsp, rdx\n"
        "    mov %\\kept, (%rdi)\n"
        "    add $8, %rdi\n"
        "    .endr\n"
        "    xor %eax, %eax\n"
        "    ret\n"
        "standalone_jump:\n"
        "    .irp kept, rbx, rbp, r12, r13, r14, r15, rsp, rdx\n"
        "    mov (%rdi), %\\kept\n"
        "    add $8, %rdi\n"
        "    .endr\n"
        "    mov %rdx, (%rsp)\n"
        "    mov $1, %eax\n"
        "    ret\n"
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

bool system_call_is_poll(long number)
{
    return number == SYS_poll || number == SYS_epoll_wait;
}

bool standalone_catch(int signal, void (*handler)(int, void *, void *))
{
    const uint64_t action[] = {(uint64_t)handler, SA_SIGINFO | SA_NODEFER | KERNEL_SA_RESTORER,
                               (uint64_t)signal_return, 0};
    return SYSTEM(SYS_rt_sigaction, (uint64_t)signal, (uint64_t)action, 0, sizeof(uint64_t)) == 0;
}

bool standalone_set_thread_pointer(uint64_t pointer)
{
    return SYSTEM(SYS_arch_prctl, ARCH_SET_FS, pointer) == 0;
}

uint64_t trapped_call_argument(const void *context, unsigned index)
{
    static const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    return (uint64_t)((const ucontext_t *)context)->uc_mcontext.gregs[registers[index]];
}

void trapped_call_return(void *context, long result)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = result;
}

void standalone_blank_function(void *page, uint64_t page_bytes, uint64_t function)
{
    static const uint8_t return_zero[] = {0x31, 0xc0, 0xc3};
    for (size_t i = 0; i < sizeof return_zero; i++) {
        uint64_t offset = function + i - (uint64_t)page;
        if (offset < page_bytes)
            ((volatile uint8_t *)page)[offset] = return_zero[i];
    }
}
