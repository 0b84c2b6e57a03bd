/* What a program without libc needs of the processor. Only the MPI reader is linked to this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

extern const struct standalone_machine {
    uint32_t audit_architecture; /* as seccomp gives it */
    uint64_t unused_address;     /* far from where Linux puts heaps, libraries and stacks */
    uint64_t address_space_end;
} standalone_machine;

/* Calls `body`, which must not return, on a stack within the program's own image. The caller may be
 * the program's entry point. Also here: memcpy and memset, which the compiler calls at will. */
_Noreturn void standalone_run(void (*body)(void));

/* As setjmp and longjmp. Not every compiler has those built in for every processor. */
struct standalone_place {
    uint64_t registers[22];
};
__attribute__((returns_twice)) bool standalone_mark(struct standalone_place *place);
_Noreturn void standalone_jump(const struct standalone_place *place);

/* Returns the kernel's own result: an error is its negated number. */
long system_call(long number, const uint64_t arguments[6]);
#define SYSTEM(number, ...) system_call(number, (const uint64_t[6]){__VA_ARGS__})

/* Whether it is poll or epoll_wait, as this processor's libc makes them. */
bool system_call_is_poll(long number);

/* A handler may fault in its turn, and may leave by a long jump, so no signal is ever blocked. */
bool standalone_catch(int signal, void (*handler)(int, void *, void *));
bool standalone_set_thread_pointer(uint64_t pointer);

/* Within the handler of a trapped system call: its arguments, and setting its result. */
uint64_t trapped_call_argument(const void *context, unsigned index);
void trapped_call_return(void *context, long result);

/* Overwrites what `page` holds of the start of `function`, so that it returns 0 at once. */
void standalone_blank_function(void *page, uint64_t page_bytes, uint64_t function);
