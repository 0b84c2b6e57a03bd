/* No frame is recovered yet, so stacks end where the unwind tables do. */
#include "arch/recover.h"

bool recover_cfa(const struct frame_recovery *frame, uint64_t saved_bytes, uint64_t *cfa)
{
    (void)frame, (void)saved_bytes, (void)cfa;
    return false;
}

bool recover_caller(const struct frame_recovery *frame, struct registers *registers)
{
    (void)frame, (void)registers;
    return false;
}

bool recover_is_return_address(const struct frame_recovery *frame, uint64_t address)
{
    (void)frame, (void)address;
    return false;
}
