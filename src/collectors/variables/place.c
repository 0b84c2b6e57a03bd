#include "collectors/variables/place.h"

#include <string.h>

void place_store(struct place *place, uint64_t position, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size && position < PLACE_BYTES_MAX && position + i < PLACE_BYTES_MAX;
         i++) {
        place->bytes[position + i] = ((const unsigned char *)bytes)[i];
        place->known[position + i] = true;
    }
}

enum access place_read(const struct frame_view *frame, const struct place *place, void *bytes,
                       size_t size)
{
    if (place->in_memory)
        return size == 0 || snapshot_read(frame->snapshot, place->address, bytes, size)
                   ? ACCESS_OK
                   : ACCESS_UNREADABLE;
    if (place->address > PLACE_BYTES_MAX || size > PLACE_BYTES_MAX - place->address ||
        memchr(place->known + place->address, false, size))
        return ACCESS_OPTIMISED_OUT;
    memcpy(bytes, place->bytes + place->address, size);
    return ACCESS_OK;
}

enum access place_read_integer(const struct frame_view *frame, const struct place *place,
                               size_t size, bool is_signed, uint64_t *value)
{
    *value = 0;
    if (size == 0 || size > sizeof *value)
        return ACCESS_OPTIMISED_OUT;
    enum access access = place_read(frame, place, value, size);
    *value = integer_extend(*value, 8 * size, is_signed);
    return access;
}
