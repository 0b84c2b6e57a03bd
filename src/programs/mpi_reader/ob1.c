/*
 * Open MPI's pending sends and receives, read from the pools of its ob1 messaging layer.
 *
 * Packaged libraries carry no types, and the MQD library reports requests under MPI_Waitall as
 * complete. So the reader makes a request with telltale arguments and sees where they land. The
 * head of a request has stood still since version 2, and is checked against MPI_REQUEST_NULL.
 */
#include "programs/mpi_reader/library.h"

enum {
    AT_TYPE = 56,
    AT_COMPLETE = 88, /* 1 when complete; else 0, or the address of whoever waits for it */
    AT_STATE = 96,
    AT_COMM = 152,
    TYPE_COLLECTIVE = 4,
    TYPE_NULL = 5,
    STATE_INACTIVE = 1,
    STATE_ACTIVE = 2,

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
    bool head_is_known, is_ob1;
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
    uint64_t null = HANDLE(NULL_REQUEST), send = 0, receive = 0;
    layout.head_is_known = AT(int32_t, null + AT_TYPE) == TYPE_NULL &&
                           AT(uint64_t, null + AT_COMPLETE) == 1 &&
                           AT(int32_t, null + AT_STATE) == STATE_INACTIVE;
    CALL(PMPI_Recv_init, ADDRESS(&send), TELLTALE_COUNT, HANDLE(BYTE), (uint64_t)abi->any_source,
         TELLTALE_TAG, HANDLE(SELF), ADDRESS(&receive));
    if (!layout.head_is_known || !names_equal("mca_pml_ob1_recv_request_t", class_name(receive)))
        return;
    CALL(PMPI_Send_init, ADDRESS(&send), TELLTALE_COUNT, HANDLE(BYTE), 0, TELLTALE_TAG,
         HANDLE(SELF), ADDRESS(&send));
    for (uint64_t at = AT_COMM; at < SCANNED_BYTES && !layout.tag; at += 4) {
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
    layout.is_ob1 = layout.tag && layout.datatype && AT(uint64_t, send + AT_COMM) == HANDLE(SELF) &&
                    AT(int32_t, send + layout.tag) == TELLTALE_TAG &&
                    AT(int32_t, send + layout.peer) == 0 &&
                    AT(int32_t, receive + layout.peer) == abi->any_source;
}

static bool learn(void)
{
    attempt(learn_layout, NULL);
    return layout.is_ob1;
}

static bool is_pending(uint64_t request)
{
    return AT(int32_t, request + AT_STATE) == STATE_ACTIVE &&
           AT(uint64_t, request + AT_COMPLETE) != 1;
}

static int32_t group_of_request(uint64_t request)
{
    struct reader_lookup comm = {.subject = SUBJECT_COMM,
                                 .handle = AT(uint64_t, request + AT_COMM)};
    return group_of_comm(library_handle(&comm));
}

static void add_request(struct reader_queue *queue, uint64_t request)
{
    int32_t peer = AT(int32_t, request + layout.peer), tag = AT(int32_t, request + layout.tag);
    /* Collectives use the negative tags. */
    if (!is_pending(request) || tag < abi->any_tag || !queue_has_room(queue))
        return;
    int64_t count = AT(int64_t, request + layout.count), size = 0;
    if (count)
        CALL(PMPI_Type_size_x, AT(uint64_t, request + layout.datatype), ADDRESS(&size));
    struct reader_operation operation = {.address = request,
                                         .waiter = AT(uint64_t, request + AT_COMPLETE),
                                         .bytes = count * size,
                                         .group = group_of_request(request),
                                         .peer = peer == abi->any_source ? READER_ANY : peer,
                                         .tag = tag == abi->any_tag ? READER_ANY : tag};
    queue->operations[queue->count++] = operation;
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
static void walk_pool(enum queue_kind kind)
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
            add_request(&exchange->queues[kind], at);
    if (seen != AT(uint64_t, class_field - TOTAL_BEFORE_CLASS))
        attempt_abandon();
}

/* The head is the same under every layer, so it tells of null and collective requests there too. */
static void look_up(struct reader_lookup *lookup)
{
    if (!layout.head_is_known)
        return;
    uint64_t request = library_handle(lookup), class = AT(uint64_t, request);
    bool transfer = layout.is_ob1 && (class == layout.classes[0] || class == layout.classes[1]);
    bool collective = AT(int32_t, request + AT_TYPE) == TYPE_COLLECTIVE;
    if (!transfer && !collective && class != AT(uint64_t, HANDLE(NULL_REQUEST)))
        return;
    if (!is_pending(request)) {
        lookup->request_state = REQUEST_DONE;
    } else if (transfer) {
        lookup->result = (int64_t)request;
        lookup->request_state = REQUEST_TRANSFER;
    } else if (collective) {
        lookup->result = group_of_request(request);
        lookup->request_state = REQUEST_COLLECTIVE;
    }
}

const struct request_reader ob1_request_reader = {
    .abi = &open_mpi_abi,
    .learn = learn,
    .list = walk_pool,
    .look_up = look_up,
};
