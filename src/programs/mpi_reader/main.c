/* The ghost answers one question about one rank, part by part, and exits. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "programs/mpi_reader/ghost.h"

struct ghost_exchange *exchange;

static void look_up(void *argument)
{
    struct ghost_lookup *lookup = argument;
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
        requests_start();
    for (uint32_t i = 0; i < exchange->lookup_count; i++)
        attempt(look_up, &exchange->lookups[i]);
    if (exchange->tasks & TASK_QUEUES) {
        requests_list();
        unexpected_list();
    }
    groups_list_members();
}

_Noreturn void ghost_main(void)
{
    if (SYSTEM(SYS_mmap, EXCHANGE_START, sizeof *exchange, PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED, 0) != (long)EXCHANGE_START)
        ghost_exit();
    exchange = pointer_to(EXCHANGE_START);
    if (exchange->version != GHOST_EXCHANGE_VERSION)
        ghost_exit();
    exchange->stage = STAGE_NOT_CONFINED;
    if (!attempts_start() || !machine_set_thread_pointer(exchange->thread_pointer) || !confine())
        ghost_exit();
    exchange->stage = STAGE_CONFINED;
    if (memory_start() && library_start()) {
        exchange->stage = STAGE_LIBRARY_ANSWERS;
        answer();
    }
    ghost_exit();
}
