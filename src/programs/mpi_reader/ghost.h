/*
 * What the parts of the ghost share. The ghost has no libc: the rank's own takes its place, and
 * nearly the whole address space must stay free for the rank's pages.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "programs/mpi_reader/exchange.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

/* The ghost's image ends below the lowest address that linkers give a program. */
#define IMAGE_END 0x200000UL
/* Far from where Linux puts heaps, libraries and stacks. */
#define EXCHANGE_START 0x3a5c00000000UL
#define ARENA_START (EXCHANGE_START + (64UL << 20))
#define ARENA_END (ARENA_START + (256UL << 20))
#define ADDRESS_SPACE_END 0x7ffffffff000UL
#define PAGE_BYTES 4096UL

extern struct ghost_exchange *exchange;

/* The ghost's whole job is to use the rank's addresses as its own. */
static inline void *pointer_to(uint64_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

#define AT(type, address) (*(volatile type *)pointer_to(address))
#define ADDRESS(object) ((uint64_t)(object))
#define SYMBOL(name) (exchange->symbols[SYMBOL_##name])

/* x86_64.c */
long system_call(long number, const uint64_t arguments[6]);
#define SYSTEM(number, ...) system_call(number, (const uint64_t[6]){__VA_ARGS__})
_Noreturn void ghost_exit(void);
bool machine_catch(int signal, void (*handler)(int, void *, void *));
bool machine_set_thread_pointer(uint64_t pointer);
/* Within the handler of a trapped system call: its arguments, and setting its result. */
uint64_t machine_trapped_argument(const void *context, unsigned index);
void machine_trapped_return(void *context, long result);
/* Overwrites what `page` holds of the start of `function`, so that it returns 0 at once. */
void machine_blank_function(uint64_t page, uint64_t function);
extern const uint32_t machine_audit_architecture;

/* main.c */
_Noreturn void ghost_main(void);

/* confine.c: false if any part fails, and then no code of the rank's may run. */
bool confine(void);

/* memory.c */
bool memory_start(void);
/* Forgets every change, so that the next touch sees the rank's memory again. */
void memory_reset(void);
/* False if the address may not be read. */
bool memory_fetch(uint64_t address);
uint64_t memory_allocate(uint64_t size);
/* The next address after `after`, in the writable pages fetched so far, that is a multiple of 4 and
 * holds these bytes; 0 if there is none. Start with 0. */
uint64_t memory_find(const void *bytes, size_t size, uint64_t after);
/* A hash of the changes made since the last reset; pages that were only read do not count. */
uint64_t memory_changes(void);

/* attempt.c */
bool attempts_start(void);
/* Runs a step. If it faults, blocks or spins, the memory is reset and the result is false. */
bool attempt(void (*step)(void *), void *argument);
_Noreturn void attempt_abandon(void);
/* Calls a function of the rank's, and returns its result as an int or as a handle. */
uint64_t rank_call(enum ghost_symbol function, const uint64_t arguments[7]);
#define TRY(name, ...) rank_call(SYMBOL_##name, (const uint64_t[7]){__VA_ARGS__})
/* The same, abandoning the step unless the result is MPI_SUCCESS. */
#define CALL(name, ...) ((int)TRY(name, __VA_ARGS__) == 0 ? (void)0 : attempt_abandon())

/* library.c: what differs between the families of MPI. */
struct library {
    uint64_t world, self, byte;
    int32_t any_source, any_tag;
};
extern struct library library;
bool library_start(void);
/* Makes a fresh copy safe to call: no locks, and errors that return. */
void library_prepare(void);
uint64_t library_handle(const struct ghost_lookup *lookup);
int64_t library_context(uint64_t comm);
/* Calls `visit` with every handle that may be a communicator; it says whether that was one. */
void library_each_comm(bool (*visit)(uint64_t comm));

/* mpich.c */
void mpich_start(void);
void mpich_prepare(void);
int64_t mpich_context(uint64_t comm);
/* The communicator whose structure is at `address`; abandons the step if it is not one. */
uint64_t mpich_comm_at(uint64_t address);

/* groups.c: these return an index into exchange->groups, or abandon the step. */
int32_t group_of_comm(uint64_t comm);
int32_t group_of_window(uint64_t window);
int32_t group_of_file(uint64_t file);
/* Lists the members of the communicators met so far, where that falls to this rank. */
void groups_list_members(void);

/* fingerprint.c */
void fingerprint_take(void);

/* unexpected.c */
void unexpected_list(void);

/* open_mpi_requests.c */
void requests_start(void);
void requests_list(void);
void request_look_up(struct ghost_lookup *lookup);
