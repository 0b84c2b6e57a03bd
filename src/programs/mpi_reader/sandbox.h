/*
 * The MPI reader's private copy of a rank, and how it runs the rank's code there. The reader has no
 * libc: the rank's own serves, and nearly the whole address space must stay free for its pages.
 */
#pragma once

#include "arch/standalone.h"
#include "base/array.h"
#include "collectors/mpi/exchange.h"

/* The reader's image ends below the lowest address that linkers give a program. */
#define IMAGE_END 0x200000UL

/* The reader's whole job is to use the rank's addresses as its own. */
static inline void *pointer_to(uint64_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

#define AT(type, address) (*(volatile type *)pointer_to(address))
#define ADDRESS(object) ((uint64_t)(object))
#define SYMBOL(name) (exchange->symbols[SYMBOL_##name])
#define HANDLE(name) (exchange->handles[HANDLE_##name])
#define PAGE_BYTES (exchange->page_bytes)

/* ---- memory.c ---- */

/* Maps the exchange and sets these two. False if it is not one that this program understands. */
bool exchange_open(void);
extern struct reader_exchange *exchange;
extern const struct mpi_abi *abi;

/* The address of one of the ABI's own_symbols, or 0. */
uint64_t own_symbol(const char *name);
bool names_equal(const char *a, const char *b);

/* False if the rank has memory where the reader has its own. */
bool memory_start(void);
/* Forgets every change, so that the next touch sees the rank's memory again. */
void memory_reset(void);
/* The same, but the pages fetched so far stay fetched if they can. */
void memory_restore(void);
/* Goes up with each of these two, from 1. */
uint64_t memory_copy_number(void);
/* False if the address may not be read. */
bool memory_fetch(uint64_t address);
/* Whether the copy has data there, whether or not it has been fetched. */
bool memory_has_data(uint64_t address);
/* Zeroed pages for the rank's code, or 0. */
uint64_t memory_allocate(uint64_t size);
/* Zeroed pages for the reader itself, which no reset touches. It exits if there are none. */
void *memory_reserve(uint64_t size);
/* Page `index` of those with data that the copy has so far, or 0 past the last. */
uint64_t memory_page(size_t index);
/* The next address after `after`, in the pages that memory_page() lists, that is a multiple of 4
 * and holds these bytes; 0 if there is none. Start with 0. */
uint64_t memory_find(const void *bytes, size_t size, uint64_t after);
/* A hash of the changes made since the last reset; pages that were only read do not count. */
uint64_t memory_changes(void);

/* ---- sandbox.c ---- */

/* Confines the reader, and sets the stage. False if any part fails, and then no code of the rank's
 * may run. */
bool sandbox_enter(void);
_Noreturn void sandbox_exit(void);
/* The CPU time that the reader has used. */
int64_t sandbox_cpu_ms(void);

/* Runs at the start of each attempt, unless it is NULL. */
extern void (*prepare_attempt)(void);
/* Runs a step. If it faults, blocks or spins, the memory is reset and the result is false. */
bool attempt(void (*step)(void *), void *argument);
_Noreturn void attempt_abandon(void);
/* Calls a function of the rank's, and returns its result as an int or as a handle. */
uint64_t rank_call(enum reader_symbol function, const uint64_t arguments[7]);
#define TRY(name, ...) rank_call(SYMBOL_##name, (const uint64_t[7]){__VA_ARGS__})
/* The same, abandoning the step unless the result is MPI_SUCCESS. */
#define CALL(name, ...) ((int)TRY(name, __VA_ARGS__) == 0 ? (void)0 : attempt_abandon())
