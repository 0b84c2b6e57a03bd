/*
 * Any Python object, from a rank's memory: its type, its text and its contents. No Python code
 * runs, so properties and __repr__ play no part. What cannot be read is false, or an empty list.
 */
#pragma once

#include "base/buffer.h"
#include "collectors/python/objects.h"

/* A subclass has the kind of its base. */
enum python_kind {
    PYTHON_OTHER,
    PYTHON_NONE,
    PYTHON_BOOL,
    PYTHON_INT,
    PYTHON_FLOAT,
    PYTHON_COMPLEX,
    PYTHON_STR,
    PYTHON_BYTES,
    PYTHON_TUPLE,
    PYTHON_LIST,
    PYTHON_SET,
    PYTHON_DICT,
    PYTHON_CELL,
    PYTHON_ARRAY,  /* NumPy's */
    PYTHON_TENSOR, /* PyTorch's */
    PYTHON_MODULE,
    PYTHON_ROUTINE, /* a function or a class */
};

struct python_object {
    const struct python_memory *memory;
    uint64_t address;
    uint64_t body; /* its first field after the header that all objects share */
    uint64_t type;
    enum python_kind kind;
    char type_name[64]; /* "KeyError", "numpy.ndarray" */
};

bool python_object_at(const struct python_memory *memory, uint64_t address,
                      struct python_object *object);

/* The name of the class at `type`, cut to fit. */
bool python_type_name(const struct python_memory *memory, uint64_t type, char *name, size_t size);

/* Appends a str as UTF-8, up to `limit` characters. False for another object. */
bool python_object_text(const struct python_object *object, size_t limit, struct buffer *out);

/* The same for what is known to be a str. */
bool python_read_text(const struct python_memory *memory, uint64_t str, size_t limit,
                      struct buffer *out);

/* What len() gives for text and containers; else 0. */
uint64_t python_object_length(const struct python_object *object);

/* False for another object, and for a number that does not fit. Takes NumPy's integers too. */
bool python_object_integer(const struct python_object *object, int64_t *number);

/* Appends an integer of up to 240 bits. False for a larger one, and for another object. */
bool python_object_decimal(const struct python_object *object, struct buffer *out);

struct python_item {
    uint64_t key; /* 0 unless it is of a dict */
    uint64_t value;
};

typedef ARRAY(struct python_item) python_item_list;

/* Up to `limit` items of a tuple, a list, a set or a dict; a tuple's or list's from `first` on.
 * The caller frees the array. */
python_item_list python_object_items(const struct python_object *object, uint64_t first,
                                     size_t limit);

/* The last `limit` entries of what is known to be a module's dict, less those that were deleted.
 * The caller frees the array. */
python_item_list python_latest_globals(const struct python_memory *memory, uint64_t dict,
                                       size_t limit);

/* Whether its class has this name, or is derived from one that has, by first bases. */
bool python_object_is_a(const struct python_object *object, const char *class_name);

/* The entry of a dict, or the attribute of another object, that has this name; or 0. */
uint64_t python_lookup(const struct python_object *object, const char *name);

/* Returns false to end the walk. */
typedef bool python_name_visitor(void *context, const char *name, uint64_t value);

/* The entries of a dict whose keys are text. */
bool python_dict_each(const struct python_object *dict, python_name_visitor *visit, void *context);

/* What an instance or a module stores itself, in its __dict__ or its __slots__. */
bool python_attributes_each(const struct python_object *object, python_name_visitor *visit,
                            void *context);
