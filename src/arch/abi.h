/* What a processor's ABI says about DWARF's register numbers and about data in memory. */
#pragma once

#include "cpu.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* This divides every page size, so an aligned block of it is mapped whole or not at all. */
enum { SMALLEST_PAGE = 4096 };

/* The column of the unwind tables that holds the return address. */
int abi_return_address_column(void);
/* Where a saved return address leads: without the signature that some processors add. */
static inline uint64_t abi_code_address(uint64_t return_address)
{
    return return_address & (UINT64_MAX >> (64 - CODE_ADDRESS_BITS));
}
/* Which vector register has this DWARF number. False for any other register. */
bool abi_vector_register(uint64_t number, size_t *index);

/* All `size` bytes of a process's memory, or false. */
struct process;
typedef bool memory_reader(struct process *process, uint64_t address, void *buffer, size_t size);

/* From the address of a thread's robust list, which glibc keeps in its pthread_t; or 0. */
uint64_t abi_find_thread_pointer(memory_reader *read, struct process *process,
                                 uint64_t robust_list);
/* The pthread_t of the thread that has this thread pointer, or 0. */
uint64_t abi_pthread_of(memory_reader *read, struct process *process, uint64_t thread_pointer);

/* Where a thread has the thread-local variables of the module with this number. False if it has
 * not used them yet. */
bool abi_thread_block(memory_reader *read, struct process *process, uint64_t thread_pointer,
                      uint64_t module, uint64_t *address);

/*
 * A floating-point type is known by its size and, where two formats share one, by its name, which
 * may be NULL. The first gives how many of its bytes are not padding, which a constant may lack.
 */
size_t abi_real_significant_size(size_t size, const char *type_name);
/* False for a size that no format has. */
bool abi_real_decode(const void *bytes, size_t size, const char *type_name, long double *value);
