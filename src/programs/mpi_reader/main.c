/* The MPI reader answers one query about one rank, part by part, and exits. */
#include "programs/mpi_reader/library.h"

static void look_up(void *argument)
{
    struct reader_lookup *lookup = argument;
    int64_t size;
    switch (lookup->subject) {
    case SUBJECT_COMM:
    case SUBJECT_COMM_OBJECT:
        lookup->result = group_of_comm(library_handle(lookup));
        break;
    case SUBJECT_WINDOW:
        lookup->result = group_of_window(library_handle(lookup));
        break;
    case SUBJECT_FILE:
        lookup->result = group_of_file(library_handle(lookup));
        break;
    case SUBJECT_DATATYPE:
        CALL(PMPI_Type_size_x, library_handle(lookup), ADDRESS(&size));
        lookup->result = size;
        break;
    default:
        request_look_up(lookup);
    }
}

static void answer(void)
{
    if (exchange->tasks & TASK_FINGERPRINT)
        fingerprint_take();
    if (exchange->tasks & TASK_QUEUES)
        requests_learn();
    for (uint32_t i = 0; i < exchange->lookup_count; i++)
        attempt(look_up, &exchange->lookups[i]);
    if (exchange->tasks & TASK_QUEUES)
        queues_list();
    groups_list_members();
}

static void run(void)
{
    if (!exchange_open())
        sandbox_exit();
    exchange->stage = STAGE_NOT_CONFINED;
    if (!sandbox_enter())
        sandbox_exit();
    exchange->stage = STAGE_CONFINED;
    if (memory_start() && library_start()) {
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
