/* The MPI reader answers one query about one rank, part by part, and exits. */
#include "programs/mpi_reader/library.h"

static void answer(void)
{
    if (exchange->tasks & TASK_FINGERPRINT)
        fingerprint_take();
    for (uint32_t i = 0; i < exchange->lookup_count; i++)
        if (exchange->lookups[i].subject == SUBJECT_ORIGINS)
            origins_look_up(&exchange->lookups[i]);
        else if (exchange->lookups[i].subject < SUBJECT_ORIGINS)
            attempt(library_look_up, &exchange->lookups[i]);
    if (exchange->tasks & TASK_QUEUES) {
        unexpected_list();
        requests_read();
    }
    groups_list_members();
}

static void run(void)
{
    if (exchange_open() && sandbox_enter() && memory_start() && library_start()) {
        exchange->stage = STAGE_LIBRARY_ANSWERS;
        answer();
    }
    sandbox_exit();
}

/* The entry point. The kernel's stack may lie where the rank's does, so the reader leaves it. */
_Noreturn void reader_start(void);
_Noreturn void reader_start(void)
{
    standalone_run(run);
}
