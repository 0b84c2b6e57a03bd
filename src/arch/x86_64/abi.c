#include "arch/abi.h"

#include "arch/registers.h"

#include <string.h>

enum { DWARF_XMM0 = 17, X87_BYTES = 10 };

int abi_return_address_column(void)
{
    return DWARF_RIP;
}

bool abi_vector_register(uint64_t number, size_t *index)
{
    *index = number - DWARF_XMM0;
    return *index < VECTOR_REGISTER_COUNT;
}

/* The first and third words of the control block point to itself. */
uint64_t abi_find_thread_pointer(memory_reader *read, struct process *process, uint64_t robust_list)
{
    enum { THREAD_BLOCK_BYTES = 2048 };
    uint64_t words[3];
    for (uint64_t at = robust_list & ~UINT64_C(15); robust_list - at < THREAD_BLOCK_BYTES; at -= 16)
        if (read(process, at, words, sizeof words) && words[0] == at && words[2] == at)
            return at;
    return 0;
}

uint64_t abi_pthread_of(memory_reader *read, struct process *process, uint64_t thread_pointer)
{
    (void)read, (void)process;
    return thread_pointer;
}

/* The control block's second word points into glibc's vector of blocks, just past its length. */
bool abi_thread_block(memory_reader *read, struct process *process, uint64_t thread_pointer,
                      uint64_t module, uint64_t *address)
{
    enum { ENTRY = 16 };
    uint64_t vector = 0;
    uint64_t length = 0;
    return read(process, thread_pointer + sizeof vector, &vector, sizeof vector) &&
           read(process, vector - ENTRY, &length, sizeof length) && module > 0 &&
           module <= length && read(process, vector + module * ENTRY, address, sizeof *address) &&
           *address != 0 && *address != UINT64_MAX;
}

/* Both this and the x87 format take 16 bytes. */
static bool is_quadruple(size_t size, const char *name)
{
    return size == sizeof(__float128) && name && (strstr(name, "128") || strstr(name, "16"));
}

size_t abi_real_significant_size(size_t size, const char *type_name)
{
    return size == sizeof(long double) && !is_quadruple(size, type_name) ? X87_BYTES : size;
}

bool abi_real_decode(const void *bytes, size_t size, const char *type_name, long double *value)
{
    union {
        float single;
        double twice;
        long double extended;
        __float128 quadruple;
    } real = {0};
    if (size != sizeof real.single && size != sizeof real.twice && size != sizeof real.extended)
        return false;
    memcpy(&real, bytes, size);
    *value = size == sizeof real.single      ? real.single
             : size == sizeof real.twice     ? real.twice
             : is_quadruple(size, type_name) ? (long double)real.quadruple
                                             : real.extended;
    return true;
}
