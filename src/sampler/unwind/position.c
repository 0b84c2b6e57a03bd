/* Tells the application's frames from those of the libraries that wait on its behalf. */
#include "sampler/unwind/unwind.h"

enum frame_owner {
    OWNER_APPLICATION,
    OWNER_SYSTEM,
    OWNER_OPENMP,
    OWNER_TRANSPORT,
    OWNER_DEVICE,
    OWNER_MPI
};

/* `mpi_file` has the MPI call that the frame is below, if it is below one. */
static enum frame_owner frame_owner(const struct native_frame *frame,
                                    const struct module_file *mpi_file)
{
    const struct frame_rule *rule = frame_rule_of(frame);
    if (!rule)
        return OWNER_APPLICATION;
    const struct module_file *file = frame->module->file;
    if (rule->is_mpi_call || file->role == LIBRARY_MPI || file == mpi_file)
        return OWNER_MPI;
    if (rule->is_device_call || file->role == LIBRARY_DEVICE)
        return OWNER_DEVICE;
    if (file->role == LIBRARY_TRANSPORT)
        return OWNER_TRANSPORT;
    if (file->is_openmp)
        return OWNER_OPENMP;
    return file->is_system || (mpi_file && rule->stands_in_for_runtime) ? OWNER_SYSTEM
                                                                        : OWNER_APPLICATION;
}

struct thread_position thread_position(const struct snapshot *snapshot)
{
    struct thread_position position = {.first_own = snapshot->frame_count};
    const struct module_file *mpi_file = NULL;
    bool seen_entry = false;
    /* From the outside in. What a call into MPI leads to is MPI's, until it calls back. */
    for (size_t i = snapshot->frame_count; i-- > 0;) {
        enum frame_owner owner = frame_owner(&snapshot->frames[i], mpi_file);
        if (owner == OWNER_APPLICATION) {
            position = (struct thread_position){.first_own = i};
            mpi_file = NULL;
        } else if (owner != OWNER_SYSTEM && !mpi_file) {
            position.in_runtime = true;
            position.in_mpi = owner == OWNER_MPI || owner == OWNER_TRANSPORT;
            position.is_helper =
                owner != OWNER_OPENMP && !seen_entry && snapshot->tid != snapshot->process->pid;
            mpi_file = position.in_mpi ? snapshot->frames[i].module->file : NULL;
        }
        if (position.is_helper || owner == OWNER_DEVICE)
            break;
        seen_entry |= owner != OWNER_SYSTEM;
    }
    return position;
}
