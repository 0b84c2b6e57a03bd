#include "programs/mpi_reader/telltale.h"

/* MPICH never sets both of these bits, and Open MPI counts its contexts from 0. */
enum { UNUSED_CONTEXT = 0x4006, OF_A_SEND = 0x8, CONTEXTS = 1024, USUAL_TAG = 0x3c5a };

enum { SPARE_COMMS = 4 }; /* for receives, and as many for sends */

bool telltales_need_comms;

static uint32_t spare_context(size_t index)
{
    static struct {
        uint64_t copy; /* of the rank, in which the communicator was made */
        uint32_t context;
    } spares[2 * SPARE_COMMS];
    if (spares[index].copy != memory_copy_number()) {
        uint64_t comm = 0;
        CALL(PMPI_Comm_dup, HANDLE(SELF), ADDRESS(&comm));
        spares[index].context = comm_context(comm, QUEUE_RECEIVE);
        spares[index].copy = memory_copy_number();
    }
    return spares[index].context;
}

uint32_t telltale_context(enum request_kind kind, uint32_t number)
{
    if (telltales_need_comms)
        return spare_context(number % SPARE_COMMS + (kind == KIND_RECEIVE ? 0 : SPARE_COMMS));
    return UNUSED_CONTEXT | number % CONTEXTS << 4 | (kind == KIND_RECEIVE ? 0 : OF_A_SEND);
}

struct telltale telltale_with(enum request_kind kind, uint64_t comm, int32_t peer)
{
    static uint32_t made;
    return (struct telltale){kind, comm,        peer, USUAL_TAG, telltale_context(kind, made++),
                             1,    HANDLE(BYTE)};
}

uint64_t telltale_post(const struct telltale *telltale)
{
    static int32_t buffer[TELLTALE_MAX_COUNT];
    const enum request_kind kind = telltale->kind;
    const enum reader_symbol function = kind == KIND_RECEIVE ? SYMBOL_PMPI_Irecv
                                        : kind == KIND_SEND  ? SYMBOL_PMPI_Issend
                                                             : SYMBOL_PMPI_Send_init;
    const enum queue_kind queue = kind == KIND_RECEIVE ? QUEUE_RECEIVE : QUEUE_SEND;
    uint64_t handle = 0;
    const uint64_t arguments[7] = {
        ADDRESS(buffer),
        telltale->count,
        telltale->type,
        (uint64_t)(telltale->peer == READER_ANY ? abi->any_source : telltale->peer),
        (uint64_t)(telltale->tag == READER_ANY ? abi->any_tag : telltale->tag),
        telltale->comm,
        ADDRESS(&handle)};
    uint32_t context = comm_swap_context(telltale->comm, queue, telltale->context);
    if ((int)rank_call(function, arguments) != 0)
        attempt_abandon();
    comm_swap_context(telltale->comm, queue, context);
    return handle;
}

struct request telltale_make(const struct telltale *telltale)
{
    uint64_t address = layer->address_of(telltale_post(telltale));
    if (!address)
        attempt_abandon();
    return layer->inspect(address);
}

void telltale_withdraw(uint64_t handle)
{
    uint64_t status[MPI_STATUS_WORDS];
    if (!receive_cancel(handle))
        attempt_abandon();
    CALL(PMPI_Wait, ADDRESS(&handle), ADDRESS(status));
}

bool receive_cancel(uint64_t handle)
{
    uint64_t status[MPI_STATUS_WORDS] = {0};
    int32_t is_complete = 0, is_cancelled = 0;
    CALL(PMPI_Cancel, ADDRESS(&handle));
    CALL(PMPI_Request_get_status, handle, ADDRESS(&is_complete), ADDRESS(status));
    if (is_complete)
        CALL(PMPI_Test_cancelled, ADDRESS(status), ADDRESS(&is_cancelled));
    return is_cancelled;
}
