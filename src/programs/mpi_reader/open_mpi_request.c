/* Open MPI's requests under any layer. Their head has stood still since version 2, and is checked
 * against MPI_REQUEST_NULL. */
#include "programs/mpi_reader/open_mpi_request.h"

#include "programs/mpi_reader/telltale.h"

enum {
    AT_TYPE = 56,
    AT_COMPLETE = 88, /* 1 when complete; else 0, or the address of whoever waits for it */
    AT_STATE = 96,
    AT_COMM = 152,
    TYPE_TRANSFER = 0,
    TYPE_COLLECTIVE = 4,
    TYPE_NULL = 5,
    STATE_INACTIVE = 1,
    STATE_ACTIVE = 2,
    SCANNED_BYTES = 128,
};

static uint64_t persistent_class, carrier_offset, owner_offset;
static bool has_pool;

static void check_head(void *unused)
{
    (void)unused;
    const uint64_t null = HANDLE(NULL_REQUEST);
    if (AT(int32_t, null + AT_TYPE) != TYPE_NULL || AT(uint64_t, null + AT_COMPLETE) != 1 ||
        AT(int32_t, null + AT_STATE) != STATE_INACTIVE)
        attempt_abandon();
}

bool open_mpi_head_is_known(void)
{
    return attempt(check_head, NULL);
}

uint64_t open_mpi_request_address(uint64_t handle)
{
    if (!handle)
        attempt_abandon();
    return handle;
}

uint64_t open_mpi_request_comm(uint64_t address)
{
    return AT(uint64_t, address + AT_COMM);
}

struct request open_mpi_request_head(uint64_t address)
{
    struct request request = {.address = address, .handle = address, .route = ROUTE_USUAL};
    const uint32_t type = AT(uint32_t, address + AT_TYPE);
    const uint64_t complete = AT(uint64_t, address + AT_COMPLETE);
    if (!memory_has_data(AT(uint64_t, address))) /* its class */
        return request;
    if (complete == 1 || AT(int32_t, address + AT_STATE) != STATE_ACTIVE) {
        request.kind = KIND_DONE;
    } else if (type == TYPE_TRANSFER || type == TYPE_COLLECTIVE) {
        request.kind = type == TYPE_TRANSFER ? KIND_TRANSFER : KIND_COLLECTIVE;
        request.comm = open_mpi_request_comm(address);
        request.waiter = complete;
    } else {
        request.kind = KIND_OTHER;
    }
    return request;
}

/* Under UCX a persistent request has an ordinary one do its work. */
static void find_carrier(void *unused)
{
    (void)unused;
    struct telltale receive = telltale_with(KIND_RECEIVE, HANDLE(SELF), 0);
    const uint64_t class = AT(uint64_t, telltale_post(&receive));
    const uint32_t context = comm_swap_context(HANDLE(SELF), QUEUE_RECEIVE, receive.context);
    uint64_t persistent = 0;
    CALL(PMPI_Recv_init, ADDRESS(&receive), 0, HANDLE(BYTE), 0, 0, HANDLE(SELF),
         ADDRESS(&persistent));
    CALL(PMPI_Start, ADDRESS(&persistent));
    comm_swap_context(HANDLE(SELF), QUEUE_RECEIVE, context);
    for (uint64_t at = REQUEST_HEAD_BYTES; at < REQUEST_HEAD_BYTES + SCANNED_BYTES; at += 8) {
        uint64_t word = AT(uint64_t, persistent + at);
        if (!carrier_offset && memory_has_data(word) && AT(uint64_t, word) == class) {
            persistent_class = AT(uint64_t, persistent);
            carrier_offset = at;
        }
    }
    for (uint64_t at = 0; carrier_offset && at < REQUEST_HEAD_BYTES; at += 8)
        if (AT(uint64_t, AT(uint64_t, persistent + carrier_offset) + at) == persistent)
            owner_offset = at;
}

static bool learn(void)
{
    if (!open_mpi_head_is_known())
        return false;
    has_pool = ucx_pool_find();
    if (has_pool)
        attempt(find_carrier, NULL);
    return true;
}

static struct request inspect(uint64_t address)
{
    struct request request = open_mpi_request_head(address);
    if (request.kind != KIND_TRANSFER)
        return request;
    request.comm = 0; /* it may be left over from the last use */
    if (AT(uint64_t, address) == persistent_class)
        request.carrier = AT(uint64_t, address + carrier_offset);
    /* A carrier is freed as it completes, so only its owner shows that it was cancelled. */
    const uint64_t owner = owner_offset ? AT(uint64_t, address + owner_offset) : 0;
    if (memory_has_data(owner) && AT(uint64_t, owner) == persistent_class)
        request.handle = owner;
    return request;
}

static bool list(void (*visit)(uint64_t address))
{
    if (has_pool)
        ucx_pool_list(visit);
    return has_pool;
}

const struct request_reader open_mpi_request_reader = {
    .abi = &open_mpi_abi,
    .learn = learn,
    .address_of = open_mpi_request_address,
    .inspect = inspect,
    .list = list,
};
