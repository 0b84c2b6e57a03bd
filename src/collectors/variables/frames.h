/* The parameters and local variables of a thread's native frames, from DWARF. */
#pragma once

#include "collectors/variables/value.h"

/* Of a deep recursion, the two ends are read. */
enum { INNERMOST_FRAMES = 48, OUTERMOST_FRAMES = 16 };

struct scope_variable {
    Dwarf_Die die;
    const char *name;
    const char *function;
    bool is_parameter;
    uint8_t inlined_below; /* as in struct variable_row */
    bool may_be_unassigned;
};

/* The variables that are in scope at one instruction. */
struct scope {
    struct debug_scopes scopes;
    bool fortran;
    bool knows_unassigned;                  /* see assignment.h */
    ARRAY(struct scope_variable) variables; /* in the order of their rows */
};

struct chosen_frame {
    struct debug_frame debug;
    struct scope *scope;
    stack_id stack;
};

/* Innermost first. They point at each other, and last until the next frames_choose. */
struct chosen_frames {
    struct chosen_frame items[INNERMOST_FRAMES + OUTERMOST_FRAMES];
    size_t count;
};

/* The application's frames that have debug information. `stacks` is as a collector gets it. It and
 * the last argument may be NULL. */
void frames_choose(struct chosen_frames *chosen, const struct snapshot *snapshot,
                   const stack_id *stacks, bool (*is_worth_reading)(struct object *object));

struct variable frame_variable(const struct chosen_frame *frame, struct scope_variable *found);
void frames_each_variable(const struct chosen_frames *chosen,
                          const struct variable_visitor *visitor);

/* Whether its variables are the user's concern. Accepts NULL. */
bool module_is_application(const struct loaded_module *module);
