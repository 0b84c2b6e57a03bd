/* Where the integers and truth values inside a native variable are. Types alone tell, so one plan
 * serves every rank. */
#pragma once

#include "collectors/variables/frames.h"

struct counter_place {
    char *suffix; /* "" or "->mesh.cycle", to follow the variable's name */
    Dwarf_Die type;
    bool is_behind_pointer;
    uint64_t pointer_distance; /* from the variable's start */
    uint64_t distance;         /* from there, or from where that pointer leads */
    uint8_t size;
    bool is_signed;
    uint32_t counter; /* for the user of the plan; starts 0 */
};

typedef ARRAY(struct counter_place) counter_plan;

/* Leaves out arrays, text, addresses, MPI's handles and what lies behind a second pointer. */
counter_plan counter_plan_of(Dwarf_Die *variable, bool fortran);
void counter_plan_free(counter_plan *plan);
