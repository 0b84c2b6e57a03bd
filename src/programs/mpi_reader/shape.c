/*
 * Learns a shape from a set of telltales. They come in groups, and those of a group have the same
 * peer, tag and context. So a number that follows the tag through all of them is the tag, and what
 * is alike within each group but not between groups is a part of the envelope, however encoded.
 */
#include "programs/mpi_reader/shape.h"

#include "programs/mpi_reader/map.h"

enum {
    PEER_GROUPS = 5, /* the first groups differ only in the peer; the last of them has a wildcard */
    GROUPS = 9,      /* the last has a wildcard as its tag */
    ROUNDS = 3,
    TELLTALES = GROUPS * ROUNDS,
    WANTED_PEERS = PEER_GROUPS - 1,
    PEERS_TRIED = 4096,
    FAILURES_ALLOWED = 8,
    REQUEST_WORDS = WINDOW_WORDS - WORDS_BEFORE,
    NO_VALUE = -1,
    SCATTERED = 2, /* each round has its datatype, and this one is not contiguous */
};

struct trial {
    struct shape *shape;
    uint64_t comm, request_size, types[ROUNDS];
    int32_t peers[WANTED_PEERS], candidate;
    size_t peer_count;
    bool has_all_peers, has_wildcard; /* of this route */
    uint8_t tag_bits;
    struct telltale telltales[TELLTALES];
    uint64_t requests[TELLTALES], anchors[TELLTALES];
    int64_t tags[TELLTALES], contexts[TELLTALES];
};

static uint64_t word_at(uint64_t anchor, int word)
{
    uint64_t address = anchor + (uint64_t)word * sizeof(uint64_t);
    return memory_has_data(address) ? AT(uint64_t, address) : 0;
}

static uint64_t bits_of(struct field field)
{
    return UINT64_MAX >> (64 - field.width) << field.shift;
}

uint64_t field_read(struct field field, uint64_t anchor)
{
    return (word_at(anchor, field.word) & bits_of(field)) >> field.shift;
}

/* ---- The telltales ---- */

static bool takes_route(const struct trial *trial, int32_t peer)
{
    const struct shape *shape = trial->shape;
    struct telltale telltale = telltale_with(KIND_RECEIVE, trial->comm, peer);
    struct request request = telltale_make(&telltale);
    telltale_withdraw(request.handle);
    return shape->kind == KIND_PERSISTENT_SEND || request.route == shape->route;
}

/* A send fails where it would have to make a connection. */
static void try_peer(void *argument)
{
    struct trial *trial = argument;
    struct telltale telltale = telltale_with(KIND_SEND, trial->comm, trial->candidate);
    if (!takes_route(trial, trial->candidate))
        return;
    if (trial->shape->kind == KIND_SEND)
        telltale_make(&telltale);
    trial->peers[trial->peer_count++] = trial->candidate;
}

static void choose_peers(struct trial *trial)
{
    const int32_t size = trial->comm == HANDLE(WORLD) ? exchange->world_size : 1;
    int32_t tried = 0, failures = 0;
    while (tried < size && tried < PEERS_TRIED && failures < FAILURES_ALLOWED &&
           trial->peer_count < WANTED_PEERS) {
        trial->candidate = nearest_rank(exchange->world_rank, size, tried++);
        failures += !attempt(try_peer, trial);
    }
    trial->has_all_peers = tried == size && !failures;
}

static uint8_t tag_bits(void)
{
    uint64_t bound = 0;
    int32_t is_set = 0;
    CALL(PMPI_Comm_get_attr, HANDLE(WORLD), (uint64_t)abi->tag_bound_key, ADDRESS(&bound),
         ADDRESS(&is_set));
    uint32_t highest = AT(uint32_t, bound);
    if (highest < INT16_MAX || highest & (highest + 1))
        attempt_abandon();
    return (uint8_t)(32 - __builtin_clz(highest));
}

static struct telltale design(const struct trial *trial, size_t group, size_t round)
{
    static const uint32_t tags[] = {0x2b6d5a6b, 0x54922594, 0x33337333, 0x4ccc1ccd};
    static const uint32_t contexts[] = {0x1a6, 0x259, 0x333, 0x0cc};
    const bool receives = trial->shape->kind == KIND_RECEIVE;
    const size_t variant = group < PEER_GROUPS ? 0 : (group - PEER_GROUPS + 1) % COUNT_OF(tags);
    struct telltale telltale = {.kind = trial->shape->kind,
                                .comm = trial->comm,
                                .peer = trial->peers[group % trial->peer_count],
                                .tag = (int32_t)(tags[variant] & ((1U << trial->tag_bits) - 1)),
                                .context = telltale_context(trial->shape->kind, contexts[variant]),
                                .count = (uint32_t)(7 + 2 * (group * ROUNDS + round)),
                                .type = trial->types[round]};
    if (trial->has_wildcard && group == PEER_GROUPS - 1)
        telltale.peer = READER_ANY;
    if (receives && group == GROUPS - 1)
        telltale.tag = READER_ANY;
    return telltale;
}

/* Each round takes the groups in another order, so that neighbours in a pool have nothing alike. */
static void post_telltales(struct trial *trial)
{
    static const size_t strides[ROUNDS] = {1, 2, 4};
    trial->types[0] = HANDLE(BYTE);
    trial->types[1] = HANDLE(INT);
    CALL(PMPI_Type_vector, 2, 1, 2, HANDLE(BYTE), ADDRESS(&trial->types[SCATTERED]));
    CALL(PMPI_Type_commit, ADDRESS(&trial->types[SCATTERED]));
    for (size_t posted = 0; posted < TELLTALES; posted++) {
        size_t round = posted / GROUPS, group = posted * strides[round] % GROUPS;
        size_t i = group * ROUNDS + round;
        const struct telltale telltale = trial->telltales[i] = design(trial, group, round);
        struct request request = telltale_make(&telltale);
        trial->requests[i] = request.address;
        trial->request_size = request.size;
        trial->tags[i] = telltale.tag == READER_ANY ? NO_VALUE : telltale.tag;
        trial->contexts[i] = telltale.context;
    }
}

/* ---- Numbers ---- */

static bool fits(struct field field, const uint64_t anchors[], const int64_t values[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != NO_VALUE && field_read(field, anchors[i]) != (uint64_t)values[i])
            return false;
    return true;
}

/* The first field of this width in one word that has the `count` values. */
static struct field fit_in_word(int word, uint8_t width, const uint64_t anchors[],
                                const int64_t values[], size_t count)
{
    const uint64_t first = word_at(anchors[0], word), mask = UINT64_MAX >> (64 - width);
    for (struct field field = {(int16_t)word, 0, width}; field.shift + width <= 64; field.shift++)
        if ((first >> field.shift & mask) == (uint64_t)values[0] &&
            fits(field, anchors, values, count))
            return field;
    return (struct field){0};
}

static struct field fit(uint8_t width, const uint64_t anchors[], const int64_t values[],
                        size_t count)
{
    struct field field = {0};
    for (int word = -WORDS_BEFORE; word < REQUEST_WORDS && !field.width; word++)
        field = fit_in_word(word, width, anchors, values, count);
    return field;
}

/* ---- The anchor ---- */

/* The next word from `*position` on, in the pages that the copy has, that points to one of `size`
 * bytes at `target`; or 0. A telltale has just written its own, so that page is among them. */
static uint64_t next_pointer_to(uint64_t target, uint64_t size, size_t *position)
{
    const size_t words = PAGE_BYTES / sizeof(uint64_t);
    for (uint64_t page; (page = memory_page(*position / words));) {
        const uint64_t *content = pointer_to(page);
        for (size_t i = *position % words; i < words; i++) {
            ++*position;
            if (content[i] - target < size)
                return ADDRESS(&content[i]);
        }
    }
    return 0;
}

uint64_t shape_anchor(const struct shape *shape, uint64_t request, const struct telltale *telltale)
{
    uint64_t target = request + (uint64_t)shape->offset, anchor;
    if (shape->anchor != ANCHOR_POINTING_BACK)
        return shape->anchor == ANCHOR_REQUEST ? request : word_at(target, 0);
    /* A telltale is nearly always in the page of the one before, or in a later one. */
    static size_t last_position;
    for (size_t pass = 0; pass < 2; pass++) {
        size_t position = pass ? 0 : last_position;
        while ((anchor = next_pointer_to(target, 1, &position))) {
            last_position = (position - 1) & ~(PAGE_BYTES / sizeof(uint64_t) - 1);
            if (field_read(shape->context, anchor) == telltale->context)
                return anchor;
        }
    }
    return 0;
}

static bool try_anchor(struct trial *trial, enum anchor_kind anchor, int64_t offset)
{
    struct shape *shape = trial->shape;
    shape->anchor = anchor;
    shape->offset = offset;
    for (size_t i = 0; i < TELLTALES; i++) {
        trial->anchors[i] = shape_anchor(shape, trial->requests[i], &trial->telltales[i]);
        if (trial->anchors[i] % sizeof(uint64_t) || !memory_has_data(trial->anchors[i]))
            return false;
    }
    shape->tag = fit(trial->tag_bits, trial->anchors, trial->tags, TELLTALES);
    shape->context = fit(CONTEXT_BITS, trial->anchors, trial->contexts, TELLTALES);
    return shape->tag.width && (shape->context.width || shape->kind == KIND_PERSISTENT_SEND);
}

static bool find_anchor(struct trial *trial)
{
    struct shape *shape = trial->shape;
    const uint64_t first = trial->requests[0], size = REQUEST_WORDS * sizeof(uint64_t);
    if (try_anchor(trial, ANCHOR_REQUEST, 0))
        return true;
    for (int64_t offset = 0; offset < (int64_t)size; offset += sizeof(uint64_t))
        if (try_anchor(trial, ANCHOR_POINTED_TO, offset))
            return true;
    /* Only of a receive can it be tried out whether such a pointer is left over from another. */
    size_t position = 0;
    for (uint64_t at;
         shape->kind == KIND_RECEIVE && (at = next_pointer_to(first, size, &position));) {
        shape->context = fit(CONTEXT_BITS, &at, trial->contexts, 1);
        if (shape->context.width &&
            try_anchor(trial, ANCHOR_POINTING_BACK, (int64_t)(AT(uint64_t, at) - first)))
            return true;
    }
    return false;
}

/* ---- The key ---- */

/* Splits the first `count` telltales into runs, and gives the bits that differ within a run. */
static uint64_t differences(const struct trial *trial, int word, size_t count, size_t run)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= word_at(trial->anchors[i], word) ^ word_at(trial->anchors[i - i % run], word);
    return bits;
}

/* Each half of the word in which any of `bits` lies. */
static uint64_t halves_with(uint64_t bits)
{
    return (bits & UINT32_MAX ? UINT32_MAX : 0) | (bits >> 32 ? (uint64_t)UINT32_MAX << 32 : 0);
}

static struct key_part key_part_of(const struct trial *trial, int word)
{
    const size_t by_peer = (size_t)PEER_GROUPS * ROUNDS;
    const uint64_t noise = halves_with(differences(trial, word, TELLTALES, ROUNDS));
    uint64_t mask = halves_with(differences(trial, word, TELLTALES, TELLTALES)) & ~noise;
    for (size_t i = 0; noise && i < TELLTALES; i++)
        if (memory_has_data(word_at(trial->anchors[i], word))) /* half of a pointer */
            mask = 0;
    struct field tag = fit_in_word(word, trial->tag_bits, trial->anchors, trial->tags, TELLTALES);
    struct field context =
        fit_in_word(word, CONTEXT_BITS, trial->anchors, trial->contexts, TELLTALES);
    if (tag.width) {
        tag.width += !abi->step_context_bit; /* its sign */
        mask &= ~bits_of(tag);
    }
    if (context.width)
        mask &= ~bits_of(context);
    return (struct key_part){(int16_t)word, differences(trial, word, by_peer, by_peer) & mask,
                             mask};
}

uint64_t shape_key(const struct shape *shape, uint64_t anchor, bool with_peer)
{
    uint64_t key = with_peer;
    for (const struct key_part *part = shape->key; part < shape->key + shape->key_length; part++)
        if (with_peer || !part->depends_on_peer)
            key = map_mix(key, word_at(anchor, part->word) & part->mask);
    return key;
}

/* Two telltales must have one key just if they have one peer, and both or neither any tag. */
static void find_key(struct trial *trial)
{
    struct shape *shape = trial->shape;
    const bool has_bounds = shape->anchor == ANCHOR_REQUEST && trial->request_size;
    const int end = has_bounds ? (int)(trial->request_size / sizeof(uint64_t)) : REQUEST_WORDS;
    for (int word = has_bounds ? 0 : -WORDS_BEFORE; word < end; word++) {
        struct key_part part = key_part_of(trial, word);
        if (part.mask && shape->key_length == COUNT_OF(shape->key))
            attempt_abandon();
        if (part.mask)
            shape->key[shape->key_length++] = part;
    }
    shape->tells_peers = trial->peer_count > 1 || trial->has_all_peers;
    for (size_t a = 0; a < TELLTALES; a += ROUNDS) {
        for (size_t b = 0; b < a; b += ROUNDS) {
            bool same_key = shape_key(shape, trial->anchors[a], true) ==
                            shape_key(shape, trial->anchors[b], true);
            bool same_peer = trial->telltales[a].peer == trial->telltales[b].peer;
            bool same_wildcard = (trial->tags[a] == NO_VALUE) == (trial->tags[b] == NO_VALUE);
            if (same_key ? !same_wildcard : same_wildcard && same_peer)
                attempt_abandon();
            shape->tells_peers &= same_peer || !same_key;
        }
    }
}

/* ---- The rest ---- */

static struct field fit_either(uint8_t wide, uint8_t narrow, const uint64_t anchors[],
                               const int64_t values[])
{
    struct field field = fit(wide, anchors, values, TELLTALES);
    return field.width ? field : fit(narrow, anchors, values, TELLTALES);
}

static void find_peer_and_size(struct trial *trial)
{
    struct shape *shape = trial->shape;
    static const int64_t type_sizes[ROUNDS] = {1, sizeof(int32_t), 2};
    int64_t peers[TELLTALES], counts[TELLTALES], sizes[TELLTALES], bytes[TELLTALES];
    for (size_t i = 0; i < TELLTALES; i++) {
        const struct telltale *telltale = &trial->telltales[i];
        peers[i] = telltale->peer == READER_ANY ? NO_VALUE : telltale->peer;
        counts[i] = telltale->count;
        sizes[i] = i % ROUNDS == SCATTERED ? NO_VALUE : type_sizes[i % ROUNDS];
        bytes[i] = counts[i] * type_sizes[i % ROUNDS];
    }
    shape->peer = fit_either(20, 16, trial->anchors, peers);
    shape->bytes = fit_either(64, 32, trial->anchors, bytes);
    if (abi->sized_type.mask && shape->kind != KIND_SEND) {
        shape->count = fit_either(64, 32, trial->requests, counts);
        shape->type_size = fit(8, trial->requests, sizes, TELLTALES);
    }
}

static void learn(void *argument)
{
    struct trial *trial = argument;
    trial->tag_bits = tag_bits();
    trial->has_wildcard = trial->shape->kind == KIND_RECEIVE && takes_route(trial, READER_ANY);
    post_telltales(trial);
    if (!find_anchor(trial))
        return;
    find_key(trial);
    find_peer_and_size(trial);
    trial->shape->is_known = true;
}

const struct shape *shape_of(enum request_kind kind, enum route route)
{
    static struct shape shapes[KIND_TRANSFER][ROUTE_COUNT];
    struct shape *shape = &shapes[kind][route];
    if (shape->kind)
        return shape;
    *shape = (struct shape){.kind = kind, .route = route};
    struct trial trial = {.shape = shape,
                          .comm = route == ROUTE_ALONE ? HANDLE(SELF) : HANDLE(WORLD)};
    choose_peers(&trial);
    if (trial.peer_count)
        attempt(learn, &trial);
    return shape;
}
