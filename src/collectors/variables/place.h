/* Where a value is: in memory, or gathered from registers and constants. */
#pragma once

#include "sampler/snapshot.h"
#include "symbols/debug_info.h"

/* A native frame that has debug information. */
struct frame_view {
    const struct snapshot *snapshot;
    size_t index;
    struct registers registers;
    struct debug_scopes *scopes;
    const struct frame_view *caller; /* NULL unless it is the very next frame */
};

static inline const struct native_frame *frame_view_native(const struct frame_view *frame)
{
    return &frame->snapshot->frames[frame->index];
}

/* The offset at which location lists are consulted. */
static inline uint64_t frame_view_offset(const struct frame_view *frame)
{
    return frame_view_native(frame)->lookup_pc - frame_view_native(frame)->module->bias;
}

enum access { ACCESS_OK, ACCESS_OPTIMISED_OUT, ACCESS_UNREADABLE };

enum { PLACE_BYTES_MAX = 128 };

/* A zeroed place holds nothing: all of it is optimised out. */
struct place {
    bool in_memory;
    uint64_t address; /* or, when not in memory, the position in `bytes` */
    unsigned char bytes[PLACE_BYTES_MAX];
    bool known[PLACE_BYTES_MAX];
};

static inline struct place place_in_memory(uint64_t address)
{
    return (struct place){.in_memory = true, .address = address};
}

/* The part of `place` that starts `distance` bytes on. */
static inline struct place place_moved(const struct place *place, uint64_t distance)
{
    struct place part = *place;
    part.address += distance;
    return part;
}

/* Stores what fits of `size` bytes at a position of a place that is not in memory. */
void place_store(struct place *place, uint64_t position, const void *bytes, size_t size);
enum access place_read(const struct frame_view *frame, const struct place *place, void *bytes,
                       size_t size);
/* An integer of at most 8 bytes, extended to 64 bits. */
enum access place_read_integer(const struct frame_view *frame, const struct place *place,
                               size_t size, bool is_signed, uint64_t *value);

static inline uint64_t integer_extend(uint64_t value, size_t bits, bool is_signed)
{
    if (bits == 0 || bits >= 64)
        return value;
    uint64_t mask = ((uint64_t)1 << bits) - 1;
    return is_signed && (value >> (bits - 1) & 1) ? value | ~mask : value & mask;
}
