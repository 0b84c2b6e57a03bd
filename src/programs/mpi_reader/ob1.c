/*
 * Open MPI's pending sends and receives, read from the pools of its ob1 messaging layer.
 *
 * Packaged libraries carry no types, and the MQD library reports requests under MPI_Waitall as
 * complete. So the reader makes a request with telltale arguments and sees where they land.
 */
#include "programs/mpi_reader/open_mpi_request.h"

enum {
    LIST_SENTINEL = 16,
    ITEM_NEXT = 16,
    POOL_BYTES = 352,
    TOTAL_BEFORE_CLASS = 56,
    SIZE_BEFORE_CLASS = 32,
    ALIGNMENT_BEFORE_CLASS = 24,
    SCANNED_BYTES = 2048,

    TELLTALE_COUNT = 0x12a4b6c,
    TELLTALE_TAG = 0x7a5b,
};

static struct layout {
    bool is_ob1;
    uint64_t classes[2]; /* of sends and of receives */
    uint64_t count, datatype, peer, tag;
} layout;

/* An object starts with its class, and a class with its name. */
static const char *class_name(uint64_t object)
{
    return pointer_to(AT(uint64_t, AT(uint64_t, object)));
}

static void learn_layout(void *unused)
{
    (void)unused;
    uint64_t send = 0, receive = 0;
    CALL(PMPI_Recv_init, ADDRESS(&send), TELLTALE_COUNT, HANDLE(BYTE), (uint64_t)abi->any_source,
         TELLTALE_TAG, HANDLE(SELF), ADDRESS(&receive));
    if (!names_equal("mca_pml_ob1_recv_request_t", class_name(receive)))
        return;
    CALL(PMPI_Send_init, ADDRESS(&send), TELLTALE_COUNT, HANDLE(BYTE), 0, TELLTALE_TAG,
         HANDLE(SELF), ADDRESS(&send));
    for (uint64_t at = REQUEST_HEAD_BYTES; at < SCANNED_BYTES && !layout.tag; at += 4) {
        if (!layout.datatype && AT(uint64_t, receive + at) == HANDLE(BYTE))
            layout.datatype = at;
        if (AT(uint64_t, receive + at) == TELLTALE_COUNT)
            layout.count = at;
        if (layout.count && AT(int32_t, receive + at) == TELLTALE_TAG)
            layout.tag = at;
    }
    layout.peer = layout.tag - sizeof(int32_t);
    layout.classes[QUEUE_SEND] = AT(uint64_t, send);
    layout.classes[QUEUE_RECEIVE] = AT(uint64_t, receive);
    layout.is_ob1 = layout.tag && layout.datatype && open_mpi_request_comm(send) == HANDLE(SELF) &&
                    AT(int32_t, send + layout.tag) == TELLTALE_TAG &&
                    AT(int32_t, send + layout.peer) == 0 &&
                    AT(int32_t, receive + layout.peer) == abi->any_source;
}

static bool learn(void)
{
    return open_mpi_head_is_known() && attempt(learn_layout, NULL) && layout.is_ob1;
}

static struct request inspect(uint64_t address)
{
    struct request request = open_mpi_request_head(address);
    uint64_t class = AT(uint64_t, address);
    if (request.kind == KIND_TRANSFER)
        request.kind = class == layout.classes[QUEUE_SEND]      ? KIND_SEND
                       : class == layout.classes[QUEUE_RECEIVE] ? KIND_RECEIVE
                                                                : KIND_UNKNOWN;
    return request;
}

static struct envelope read_envelope(const struct request *request)
{
    const uint64_t at = request->address;
    int32_t peer = AT(int32_t, at + layout.peer), tag = AT(int32_t, at + layout.tag);
    int64_t count = AT(int64_t, at + layout.count), size = 0;
    if (count)
        CALL(PMPI_Type_size_x, AT(uint64_t, at + layout.datatype), ADDRESS(&size));
    const bool is_step = tag < abi->any_tag;
    return (struct envelope){.comm = request->comm,
                             .bytes = count * size,
                             .peer = peer == abi->any_source ? READER_ANY : peer,
                             .tag = is_step               ? -tag
                                    : tag == abi->any_tag ? READER_ANY
                                                          : tag,
                             .is_step = is_step,
                             .is_placed = true};
}

/* Abandons the step unless `word` is found within `size` bytes. */
static uint64_t find_word(uint64_t start, uint64_t size, uint64_t word)
{
    for (uint64_t at = start; at < start + size; at += sizeof word)
        if (AT(uint64_t, at) == word)
            return at;
    attempt_abandon();
}

/* A pool has a list of blocks, each a short header and then requests at equal distances. The walk
 * must come to as many requests as the pool says it has. */
static void walk_pool(enum queue_kind kind, void (*visit)(uint64_t address))
{
    uint64_t pool = own_symbol(kind == QUEUE_SEND ? "mca_pml_base_send_requests"
                                                  : "mca_pml_base_recv_requests");
    uint64_t class = layout.classes[kind];
    uint64_t end = find_word(pool, POOL_BYTES, own_symbol("opal_list_t_class")) + LIST_SENTINEL;
    uint64_t class_field = find_word(pool, POOL_BYTES, class), seen = 0;
    uint64_t stride = AT(uint64_t, class_field - SIZE_BEFORE_CLASS);
    uint64_t alignment = AT(uint64_t, class_field - ALIGNMENT_BEFORE_CLASS);
    stride = (stride + alignment - 1) / alignment * alignment;
    for (uint64_t block = AT(uint64_t, end + ITEM_NEXT); block != end;
         block = AT(uint64_t, block + ITEM_NEXT))
        for (uint64_t at = find_word(block, SCANNED_BYTES, class); AT(uint64_t, at) == class;
             at += stride, seen++)
            visit(at);
    if (seen != AT(uint64_t, class_field - TOTAL_BEFORE_CLASS))
        attempt_abandon();
}

static bool list(void (*visit)(uint64_t address))
{
    walk_pool(QUEUE_SEND, visit);
    walk_pool(QUEUE_RECEIVE, visit);
    return true;
}

const struct request_reader ob1_request_reader = {
    .abi = &open_mpi_abi,
    .learn = learn,
    .address_of = open_mpi_request_address,
    .inspect = inspect,
    .list = list,
    .read_envelope = read_envelope,
    .lists_blocking_calls = true,
};
