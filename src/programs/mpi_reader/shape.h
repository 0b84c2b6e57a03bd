/* A *shape* says where the requests of one kind and route keep their envelope. */
#pragma once

#include "programs/mpi_reader/telltale.h"

/* The words around an *anchor* that are looked at. UCX puts its own part before a request. */
enum { WORDS_BEFORE = 40, WINDOW_WORDS = 168, CONTEXT_BITS = 16 };

enum anchor_kind {
    ANCHOR_REQUEST,      /* the request itself */
    ANCHOR_POINTED_TO,   /* where the pointer at `offset` in the request leads */
    ANCHOR_POINTING_BACK /* a word elsewhere that points to `offset` in the request */
};

/* A number within one word. A zeroed one is not there. */
struct field {
    int16_t word; /* counted from the anchor */
    uint8_t shift, width;
};

/* Bits that are alike in two requests with one peer, one communicator and the same wildcards. */
struct key_part {
    int16_t word;
    bool depends_on_peer;
    uint64_t mask;
};

struct shape {
    enum request_kind kind;
    enum route route;
    bool is_known;
    bool tells_peers; /* the key is not the same for any two */
    enum anchor_kind anchor;
    int64_t offset;
    struct field tag, context, peer, bytes;
    struct field count, type_size; /* these two are counted from the request */
    struct key_part key[16];
    size_t key_length;
};

/* Learns it the first time, in attempts of its own, and so changes the copy. */
const struct shape *shape_of(enum request_kind kind, enum route route);

/* The rest runs in a step. */

uint64_t field_read(struct field field, uint64_t anchor);
/* The anchor of a telltale that has just been posted, or of any request unless the anchor points
 * back. 0 if there is none. */
uint64_t shape_anchor(const struct shape *shape, uint64_t request, const struct telltale *telltale);
/* A hash of all parts of the key, or only of those that do not depend on the peer. */
uint64_t shape_key(const struct shape *shape, uint64_t anchor, bool with_peer);

/* The ranks of a communicator of `size`, nearest to `own` first: neighbours are likely peers. */
static inline int32_t nearest_rank(int32_t own, int32_t size, int32_t index)
{
    int64_t distance = index % 2 ? (index + 1) / 2 : -(index / 2);
    return (int32_t)((own % size + size + distance) % size);
}
