/*
 * One ELF file: its identity, load segments, symbols and separate debug file.
 *
 * An "offset" is an address as the file itself gives it: the run-time address minus the load bias.
 * Opening reads the program headers only; everything else is read when it is first asked for.
 * An object is for one thread at a time. What it returns lives until object_close.
 */
#pragma once

#include "base/array.h"

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct error;
struct object;

struct object_segment {
    uint32_t type;  /* PT_LOAD, PT_GNU_EH_FRAME... */
    uint32_t flags; /* PF_R, PF_W, PF_X */
    uint64_t offset;
    uint64_t memory_size;
    uint64_t file_position;
    uint64_t file_size;
};

struct object_symbol {
    const char *name; /* as in the file; symbols/name.h gives the programmer's spelling */
    uint64_t start;
    uint64_t size;
    bool is_thread_local; /* `start` is then a place in each thread's block */
};

/*
 * Each returns NULL and sets `err` unless the input is a 64-bit ELF file. `path` is the name under
 * which the process sees the file; it is copied, and says where a debug file is sought.
 * object_open_fd maps the file and leaves `fd` to the caller. object_open_image copies `bytes`.
 */
struct object *object_open_fd(int fd, const char *path, struct error *err);
struct object *object_open_path(const char *path, struct error *err);
struct object *object_open_image(const void *bytes, size_t size, const char *path,
                                 struct error *err);
void object_close(struct object *object);

/*
 * False when the file at the object's path, or its debug file, has been written to in place since
 * it was opened. Close it then: reading past its new end would raise SIGBUS.
 */
bool object_is_intact(const struct object *object);

/* Debug files are also sought under `root`, such as /proc/PID/root for a rank in a container. */
void object_set_root(struct object *object, const char *root);

const char *object_path(const struct object *object);
/* Lower-case hex, or "" when the file has none. */
const char *object_build_id(struct object *object);
/* Seconds since the epoch; 0 for an image. */
int64_t object_mtime(const struct object *object);
uint64_t object_size(const struct object *object);
/* The whole file, object_size bytes. */
const unsigned char *object_bytes(const struct object *object);
/* Whether the name of a library that the file is linked to starts with `prefix`. */
bool object_needs(struct object *object, const char *prefix);

/* Every program header, in file order. */
const struct object_segment *object_segments(const struct object *object, size_t *count);
/* The first program header of `type`, or NULL. */
const struct object_segment *object_segment_find(const struct object *object, uint32_t type);
/*
 * The load bias, given one line of /proc/PID/maps: its start, file position and x permission.
 * False when no load segment fits that line.
 */
bool object_load_bias(const struct object *object, uint64_t map_start, uint64_t map_position,
                      bool executable, uint64_t *bias);
/* The file's bytes at `offset` and how many follow in that segment; NULL if it stores none. */
const unsigned char *object_bytes_at(const struct object *object, uint64_t offset,
                                     size_t *available);
/* The bytes of a named section as stored, and its offset; NULL when there is no such section. */
const unsigned char *object_section(struct object *object, const char *name, uint64_t *offset,
                                    size_t *size);
bool object_has_section(struct object *object, const char *name); /* accepts NULL */

/* A libelf handle of the file, or NULL when libelf rejects it. */
Elf *object_elf(struct object *object);
/* The separate debug file, by build id or .gnu_debuglink; NULL when there is none that matches. */
struct object *object_debug_file(struct object *object);

/*
 * The function that covers `offset`, under the best of its aliases. False in a gap between
 * symbols, as in stripped code. For a return address, pass offset - 1.
 */
bool object_symbol_at(struct object *object, uint64_t offset, struct object_symbol *symbol);
/* The same in a file that was never linked, whose symbols count from the start of their section. */
bool object_symbol_in_section(struct object *object, size_t section, uint64_t position,
                              struct object_symbol *symbol);
/* A function or variable that the file exports, by its hash table: the cheap way. */
bool object_symbol_exported(struct object *object, const char *name, struct object_symbol *symbol);
/* The same, then the full symbol table of the file or of its debug file, by a scan. */
bool object_symbol_find(struct object *object, const char *name, struct object_symbol *symbol);
/* The name of the variable of this size that starts at `offset`, by a scan; or NULL. */
const char *object_variable_at(struct object *object, uint64_t offset, uint64_t size);

struct thread_symbol {
    const char *name;
    const char *file;  /* the source of a static one; else NULL */
    uint64_t position; /* in each thread's block */
};
typedef ARRAY(struct thread_symbol) thread_symbol_list;
/* The thread-local variables that it defines, by a scan. The caller frees the list. */
thread_symbol_list object_thread_symbols(struct object *object);
