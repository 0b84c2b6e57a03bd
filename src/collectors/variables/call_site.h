/* What a caller's debug information says about the arguments that it passed. */
#pragma once

#include "collectors/variables/place.h"

/* An argument, by the register that carried it or, where none did, by the callee's parameter. */
struct argument_key {
    unsigned register_operation; /* a DW_OP_regN, or 0 */
    Dwarf_Die parameter;
};

/*
 * The expression, to be run in the caller, for an argument of `frame`. False unless it is certain
 * that this very call began the frame: after a tail call, the arguments were another function's.
 */
bool call_site_argument(const struct frame_view *frame, const struct argument_key *key,
                        Dwarf_Attribute *value);
