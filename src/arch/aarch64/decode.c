/* No instruction is decoded yet, so MPI calls have no arguments. */
#include "arch/decode.h"

struct decoder *decoder_open(void)
{
    return NULL;
}

void decoder_close(struct decoder *decoder)
{
    (void)decoder;
}

bool decoder_read(struct decoder *decoder, const unsigned char *bytes, size_t size, uint64_t offset,
                  struct instruction *instruction)
{
    (void)decoder, (void)bytes, (void)size, (void)offset, (void)instruction;
    return false;
}

uint64_t linkage_stub_slot(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address)
{
    (void)code, (void)address;
    return 0;
}

bool function_jumps_to(const unsigned char *code, size_t size, uint64_t address,
                       uint64_t destination)
{
    (void)code, (void)size, (void)address, (void)destination;
    return false;
}

bool jump_table_at(const struct operand *operand, struct jump_table *table)
{
    (void)operand, (void)table;
    return false;
}
