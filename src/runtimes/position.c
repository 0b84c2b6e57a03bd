#include "runtimes/position.h"

#include <stddef.h>

bool position_enter(struct position *position, const struct runtime *owner)
{
    if (position->is_final || owner->role == ROLE_SYSTEM)
        return false;
    if (!position->entry)
        position->entry = owner;
    /* Among native frames, those of an interpreter and its modules stand for the script. */
    if (runtime_holds_application_state(owner)) {
        /* What a call into a runtime leads to is the runtime's, until it calls back. */
        *position = (struct position){.entry = position->entry, .in_application = true};
        return true;
    }
    if (runtime_is_opaque(owner)) {
        position->opaque = position->in_mpi ? NULL : owner;
        /* Linked statically, its inner frames would pass for the application's. */
        position->is_final = true;
    } else if (owner->role == ROLE_OPENMP) {
        position->in_openmp = true;
    } else {
        position->in_mpi = true;
    }
    return false;
}

bool position_is_helper(const struct position *position)
{
    const struct runtime *entry = position->entry;
    return entry && (runtime_is_mpi(entry) || runtime_is_opaque(entry));
}
