#include "arch/abi.h"

#include "arch/registers.h"

#include <string.h>

enum { DWARF_V0 = 64 };

/* glibc's struct pthread lies just below the thread pointer, and its size depends on the release.
 * These places in it do not. */
enum { PTHREAD_ROBUST_LIST = 0xe0, PTHREAD_FIRST_KEYS = 0x110, PTHREAD_KEYS = 0x310 };
enum { PTHREAD_LEAST_BYTES = 0x600, PTHREAD_MOST_BYTES = 0xa00, PTHREAD_ALIGNMENT = 16 };

int abi_return_address_column(void)
{
    return DWARF_X30;
}

bool abi_vector_register(uint64_t number, size_t *index)
{
    *index = number - DWARF_V0;
    return *index < VECTOR_REGISTER_COUNT;
}

/* It is known by its pointer to its own first block of keys. */
uint64_t abi_pthread_of(memory_reader *read, struct process *process, uint64_t thread_pointer)
{
    uint64_t words[(PTHREAD_MOST_BYTES - PTHREAD_LEAST_BYTES) / sizeof(uint64_t) + 1];
    const uint64_t lowest = thread_pointer - PTHREAD_MOST_BYTES;
    if (!read(process, lowest + PTHREAD_KEYS, words, sizeof words))
        return 0;
    for (size_t i = sizeof words / sizeof *words; i-- > 0;)
        if (words[i] == lowest + i * sizeof *words + PTHREAD_FIRST_KEYS)
            return lowest + i * sizeof *words;
    return 0;
}

/* The thread pointer is known by the first module's block, which follows it closely. */
uint64_t abi_find_thread_pointer(memory_reader *read, struct process *process, uint64_t robust_list)
{
    enum { CONTROL_BLOCK_BYTES = 16, MOST_ALIGNMENT = 1 << 16 };
    const uint64_t pthread = robust_list - PTHREAD_ROBUST_LIST;
    uint64_t block;
    for (uint64_t size = PTHREAD_LEAST_BYTES; size <= PTHREAD_MOST_BYTES; size += PTHREAD_ALIGNMENT)
        if (abi_thread_block(read, process, pthread + size, 1, &block) &&
            block - (pthread + size + CONTROL_BLOCK_BYTES) <= MOST_ALIGNMENT)
            return pthread + size;
    return 0;
}

/* The control block's first word points into glibc's vector of blocks, just past its length. */
bool abi_thread_block(memory_reader *read, struct process *process, uint64_t thread_pointer,
                      uint64_t module, uint64_t *address)
{
    enum { ENTRY = 16 };
    uint64_t vector = 0;
    uint64_t length = 0;
    return read(process, thread_pointer, &vector, sizeof vector) && vector &&
           read(process, vector - ENTRY, &length, sizeof length) && module > 0 &&
           module <= length && read(process, vector + module * ENTRY, address, sizeof *address) &&
           *address != 0 && *address != UINT64_MAX;
}

size_t abi_real_significant_size(size_t size, const char *type_name)
{
    (void)type_name;
    return size;
}

/* long double is the only format of 16 bytes. */
bool abi_real_decode(const void *bytes, size_t size, const char *type_name, long double *value)
{
    (void)type_name;
    union {
        float single;
        double twice;
        long double quadruple;
    } real = {0};
    if (size != sizeof real.single && size != sizeof real.twice && size != sizeof real.quadruple)
        return false;
    memcpy(&real, bytes, size);
    *value = size == sizeof real.single  ? real.single
             : size == sizeof real.twice ? real.twice
                                         : real.quadruple;
    return true;
}
