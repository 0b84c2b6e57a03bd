#include "programs/mpi_reader/envelope.h"

#include "programs/mpi_reader/map.h"

/* A send cannot be withdrawn, and may have to open a connection. */
enum { RECEIVE_TWINS = 1 << 15, SEND_TWINS = 512, RECENT_PEERS = 32, AMBIGUOUS = 1, ANY_KEY = 2 };

/* Of a blocking receive: its own frames, and those of all that it calls. */
enum { RECEIVE_FRAME_BYTES = 1024, STACK_BYTES = 65536 };
enum { FREED_ENTRIES = 16, NEARBY_BYTES = 1 << 17 };

static struct map comms;   /* by queue and context */
static struct map anchors; /* by request and number, from 0 on */
static struct map twins;   /* by shape, communicator and key: a struct twin */
static struct map tried;   /* by shape, communicator and peer */
static struct map taken;   /* by address and copy: the requests and anchors of twins */

/* ---- Communicators ---- */

static void note_if_comm(void *argument)
{
    uint64_t *comm = argument;
    if (!comm_exists(*comm))
        *comm = 0;
    for (enum queue_kind queue = QUEUE_SEND; *comm && queue <= QUEUE_RECEIVE; queue++) {
        uint64_t key = map_mix(queue, comm_context(*comm, queue));
        map_put(&comms, key, map_get(&comms, key) ? AMBIGUOUS : *comm);
    }
}

static bool try_to_note(uint64_t comm)
{
    return attempt(note_if_comm, &comm) && comm;
}

void envelopes_prepare(void)
{
    static bool is_prepared;
    if (!is_prepared)
        library_each_comm(try_to_note);
    is_prepared = true;
}

/* Sets the communicator, and whether the context is that of its collectives. */
static bool read_context(const struct shape *shape, const struct request *request, uint64_t anchor,
                         struct envelope *envelope)
{
    envelope->comm = request->comm;
    if (!shape->context.width)
        return request->comm;
    const enum queue_kind queue = shape->kind == KIND_RECEIVE ? QUEUE_RECEIVE : QUEUE_SEND;
    uint64_t context = field_read(shape->context, anchor);
    envelope->is_step = context & abi->step_context_bit;
    context &= ~(uint64_t)abi->step_context_bit;
    if (!request->comm || comm_context(request->comm, queue) != context)
        envelope->comm = map_get(&comms, map_mix(queue, context));
    return envelope->comm > AMBIGUOUS;
}

/* ---- Twins ---- */

union twin {
    uint64_t word;
    struct {
        int32_t peer;
        bool has_any_tag, exists;
    };
};

struct search {
    const struct shape *shape;
    uint64_t comm, key;
    int32_t size; /* of the group of peers */
};

static uint64_t entry_of(const struct search *search, uint64_t what)
{
    return map_mix(map_mix(ADDRESS(search->shape), search->comm), what);
}

static union twin twin_with(const struct search *search, uint64_t key)
{
    return (union twin){map_get(&twins, entry_of(search, key))};
}

/* A rank that moves may free a request while it is read, and a twin then takes its place. */
static uint64_t place_of(uint64_t address)
{
    return map_mix(address, memory_copy_number());
}

static void make_twin(const struct search *search, int32_t peer, bool has_any_tag)
{
    const struct shape *shape = search->shape;
    struct telltale telltale = telltale_with(shape->kind, search->comm, peer);
    if (has_any_tag)
        telltale.tag = READER_ANY;
    const struct request request = telltale_make(&telltale);
    const uint64_t anchor =
        request.route == shape->route ? shape_anchor(shape, request.address, &telltale) : 0;
    union twin twin = {0};
    twin.peer = peer;
    twin.has_any_tag = has_any_tag;
    twin.exists = true;
    map_put(&taken, place_of(request.address), true);
    if (anchor) {
        map_put(&taken, place_of(anchor), true);
        map_put(&twins, entry_of(search, shape_key(shape, anchor, true)), twin.word);
        map_put(&twins, entry_of(search, shape_key(shape, anchor, false)), twin.word);
        map_put(&twins, entry_of(search, ANY_KEY), twin.word);
    }
    if (shape->kind == KIND_RECEIVE)
        telltale_withdraw(request.handle);
}

/* Whether the search is over, because the twin is known or no more may be made. */
static bool try_peer(const struct search *search, int32_t peer)
{
    static uint32_t made[2];
    const bool receives = search->shape->kind == KIND_RECEIVE;
    const bool costs_much = search->shape->kind == KIND_SEND;
    if (twin_with(search, search->key).exists ||
        made[costs_much] >= (costs_much ? SEND_TWINS : RECEIVE_TWINS))
        return true;
    const uint64_t entry = entry_of(search, (uint64_t)peer);
    if (peer >= search->size || (peer == READER_ANY && !receives) || map_get(&tried, entry))
        return false;
    map_put(&tried, entry, true);
    made[costs_much]++;
    make_twin(search, peer, false);
    if (receives)
        make_twin(search, peer, true);
    return false;
}

/* The peer may be kept as its rank, but also as an address in the network or a pointer. */
static union twin find_twin(struct search *search, uint64_t anchor)
{
    static int32_t recent[RECENT_PEERS];
    static size_t found;
    union twin twin = twin_with(search, search->key);
    if (twin.exists)
        return twin;
    int32_t own = 0, is_inter = 0;
    CALL(PMPI_Comm_rank, search->comm, ADDRESS(&own));
    CALL(PMPI_Comm_size, search->comm, ADDRESS(&search->size));
    CALL(PMPI_Comm_test_inter, search->comm, ADDRESS(&is_inter));
    if (is_inter)
        CALL(PMPI_Comm_remote_size, search->comm, ADDRESS(&search->size));
    if (search->shape->peer.width)
        try_peer(search, (int32_t)field_read(search->shape->peer, anchor));
    try_peer(search, READER_ANY);
    for (size_t i = 0; i < RECENT_PEERS; i++)
        try_peer(search, recent[i]);
    for (int32_t i = 0; i < search->size; i++)
        if (try_peer(search, nearest_rank(own, search->size, i)))
            break;
    twin = twin_with(search, search->key);
    if (twin.exists && twin.peer != READER_ANY)
        recent[found++ % RECENT_PEERS] = twin.peer;
    return twin;
}

/* ---- Envelopes ---- */

static int64_t read_bytes(const struct shape *shape, uint64_t request, uint64_t anchor)
{
    if (!shape->count.width || shape->type_size.shift % 32 != 8)
        return shape->bytes.width ? (int64_t)field_read(shape->bytes, anchor) : READER_NONE;
    /* The size is the second byte of a built-in type's handle. */
    const struct field handle = {shape->type_size.word, (uint8_t)(shape->type_size.shift - 8), 32};
    const uint64_t type = field_read(handle, request), count = field_read(shape->count, request);
    int64_t size = (int64_t)field_read(shape->type_size, request);
    if (!handle_matches(abi->sized_type, type) && (int)TRY(PMPI_Type_size_x, type, ADDRESS(&size)))
        return READER_NONE;
    return (int64_t)(count * (uint64_t)size);
}

static void read_tag(const struct shape *shape, uint64_t anchor, struct envelope *envelope)
{
    const struct field sign = {shape->tag.word, shape->tag.shift + shape->tag.width, 1};
    int64_t tag = (int64_t)field_read(shape->tag, anchor);
    if (!abi->step_context_bit && field_read(sign, anchor)) {
        envelope->is_step = true;
        tag = (1L << shape->tag.width) - tag;
    }
    envelope->tag = (int32_t)tag;
}

static enum fit read_at(const struct shape *shape, const struct request *request, uint64_t anchor,
                        struct envelope *result)
{
    struct envelope envelope = UNKNOWN_ENVELOPE;
    if (!memory_has_data(anchor) || !read_context(shape, request, anchor, &envelope))
        return FIT_NO;
    struct search search = {shape, envelope.comm, shape_key(shape, anchor, true), 0};
    const union twin twin = find_twin(&search, anchor);
    if (map_get(&taken, place_of(request->address)) || map_get(&taken, place_of(anchor)))
        return FIT_UNTESTED;
    /* The destination of a send may be beyond the reader's reach. */
    if (!twin.exists &&
        (shape->kind != KIND_SEND || !twin_with(&search, shape_key(shape, anchor, false)).exists))
        return twin_with(&search, ANY_KEY).exists ? FIT_NO : FIT_UNTESTED;
    if (twin.exists && shape->tells_peers)
        envelope.peer = twin.peer;
    if (twin.has_any_tag)
        envelope.tag = READER_ANY;
    else
        read_tag(shape, anchor, &envelope);
    envelope.bytes = read_bytes(shape, request->address, anchor);
    envelope.is_placed = true;
    *result = envelope;
    return FIT_YES;
}

static uint64_t anchor_of(uint64_t request, uint64_t number)
{
    return map_get(&anchors, map_mix(request, number));
}

void envelopes_find_anchors(const struct shape *shape, bool (*is_wanted)(uint64_t request))
{
    uint64_t page;
    for (size_t i = 0; (page = memory_page(i)); i++) {
        for (uint64_t at = page; at < page + PAGE_BYTES; at += sizeof(uint64_t)) {
            const uint64_t request = AT(uint64_t, at) - (uint64_t)shape->offset;
            if (request % sizeof(uint64_t) || !AT(uint64_t, at) || !is_wanted(request))
                continue;
            uint64_t number = 0;
            while (anchor_of(request, number))
                number++;
            map_put(&anchors, map_mix(request, number), at);
        }
    }
}

/* Entries that the network layer has freed still point to the request that they were for. The one
 * in use is that by which alone the request can be cancelled. */
static bool is_in_use(const struct request *request, uint64_t anchor)
{
    const uint64_t pointer = AT(uint64_t, anchor);
    uint64_t other;
    for (uint64_t i = 0; (other = anchor_of(request->address, i)); i++)
        if (other != anchor && AT(uint64_t, other) == pointer)
            AT(uint64_t, other) = ~pointer;
    const bool is_cancelled = receive_cancel(request->handle);
    for (uint64_t i = 0; (other = anchor_of(request->address, i)); i++)
        if (AT(uint64_t, other) == ~pointer)
            AT(uint64_t, other) = pointer;
    return is_cancelled;
}

enum fit envelope_read(const struct shape *shape, const struct request *request,
                       struct envelope *envelope)
{
    if (!shape->is_known)
        return FIT_UNTESTED;
    if (shape->anchor != ANCHOR_POINTING_BACK)
        return read_at(shape, request, shape_anchor(shape, request->address, NULL), envelope);
    uint64_t anchor;
    for (uint64_t i = 0; (anchor = anchor_of(request->address, i)); i++) {
        struct envelope candidate;
        if (read_at(shape, request, anchor, &candidate) == FIT_YES && is_in_use(request, anchor)) {
            *envelope = candidate;
            return FIT_YES;
        }
    }
    return FIT_UNTESTED;
}

/* ---- Requests on the stack ---- */

/* The first fit from the top, as scraps of earlier calls may lie deeper. */
static uint64_t find_in_frames(const struct shape *shape, uint64_t top, struct envelope *envelope)
{
    struct request request = {.address = top};
    for (; request.address > top - RECEIVE_FRAME_BYTES; request.address -= sizeof(uint64_t))
        if (read_at(shape, &request, request.address, envelope) == FIT_YES && !envelope->is_step)
            return request.address;
    return 0;
}

/* Entries that earlier calls have left are the next to be used, so a few telltales overwrite them.
 * Those in use lie nearby, and are fetched into the copy. */
static void uncover_entries(const struct shape *shape)
{
    const struct telltale telltale = telltale_with(KIND_RECEIVE, HANDLE(WORLD), READER_ANY);
    const uint64_t anchor = shape_anchor(shape, telltale_make(&telltale).address, &telltale);
    for (int i = 0; i < FREED_ENTRIES; i++)
        telltale_post(&telltale);
    for (uint64_t at = anchor - NEARBY_BYTES; anchor && at < anchor + NEARBY_BYTES;
         at += PAGE_BYTES)
        if (memory_has_data(at))
            (void)AT(uint8_t, at);
}

/* It cannot be cancelled, so it is unknown unless all entries that point to its frames agree. */
static uint64_t find_pointing_back(const struct shape *shape, uint64_t top, struct envelope *result)
{
    struct shape without_size = *shape; /* what is on the stack is only a part of a request */
    without_size.count = without_size.bytes = (struct field){0};
    uncover_entries(shape);
    uint64_t found = 0, page;
    for (size_t i = 0; (page = memory_page(i)); i++) {
        for (uint64_t at = page; at < page + PAGE_BYTES; at += sizeof(uint64_t)) {
            const struct request request = {.address = AT(uint64_t, at)};
            struct envelope envelope;
            if (top - request.address > RECEIVE_FRAME_BYTES || top - at < STACK_BYTES ||
                read_at(&without_size, &request, at, &envelope) != FIT_YES || envelope.is_step)
                continue;
            if (found && (envelope.comm != result->comm || envelope.peer != result->peer ||
                          envelope.tag != result->tag))
                return 0;
            found = request.address;
            *result = envelope;
        }
    }
    return found;
}

uint64_t envelope_find_on_stack(const struct shape *shape, uint64_t top, struct envelope *envelope)
{
    if (shape->anchor == ANCHOR_POINTING_BACK)
        return find_pointing_back(shape, top, envelope);
    return shape->anchor == ANCHOR_REQUEST ? find_in_frames(shape, top, envelope) : 0;
}
