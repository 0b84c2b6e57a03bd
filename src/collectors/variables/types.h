/* How DWARF's types lie in memory: arrays with their descriptors, members, and library wrappers. */
#pragma once

#include "base/buffer.h"
#include "collectors/variables/location.h"

enum { DIMENSIONS_MAX = 15, BASES_MAX = 6 };

struct dimension {
    int64_t lower;
    uint64_t extent;
    uint64_t stride; /* in bytes, modulo 2^64 */
    bool open;       /* a(*) or a[]: the program alone knows where it ends */
};

/* An array or a std::vector, as it is now. */
struct elements {
    Dwarf_Die holder; /* declares the type of each */
    Dwarf_Die type;
    struct location data;
    struct dimension dimensions[DIMENSIONS_MAX]; /* as they are declared */
    size_t count;                                /* of dimensions */
    bool fortran;
    const char *absence; /* "not allocated" or "not associated", and then the rest is not set */
};

bool type_is_record(Dwarf_Die *type);
bool type_is_pointer(Dwarf_Die *type); /* or a reference */
/* A reference, or a Fortran scalar that is a pointer or allocatable, stands for its target. */
bool pointer_is_transparent(Dwarf_Die *type, bool fortran);
/* An array or a std::vector. Text is neither. */
bool type_has_elements(Dwarf_Die *type);

/* Of such a type. The first `indices_used` dimensions are left out. */
enum access elements_read(const struct debug_frame *frame, Dwarf_Die *type,
                          const struct location *location, bool fortran, size_t indices_used,
                          struct elements *elements);
/* The element with this number in the language's own order, and its indices unless they are NULL.
 * False past the last that is sure. */
bool elements_locate(const struct elements *elements, uint64_t number, struct location *location,
                     int64_t *indices);

/* False for what takes no room in the object, and for a virtual base, whose offset varies. */
bool member_distance(Dwarf_Die *member, uint64_t *distance);
/* Where the member is that lies `distance` into a record. A bit field gives a copy. */
struct location member_location(const struct debug_frame *frame, Dwarf_Die *member,
                                const struct location *record, uint64_t distance);

/* The member that a smart pointer, a std::array, a std::atomic or a Fortran class stands for. */
bool wrapper_member(Dwarf_Die *type, Dwarf_Die *member, uint64_t *distance);

/* The characters of a std::string. False for another type, and else `*access` is set. */
bool string_read(const struct debug_frame *frame, Dwarf_Die *type, const struct location *location,
                 struct location *text, uint64_t *length, enum access *access);

/* The type that a variable, a member, a pointer or an array declares, about as its language would.
 */
void type_append_name(struct buffer *out, Dwarf_Die *holder, bool fortran, size_t indices_used);
