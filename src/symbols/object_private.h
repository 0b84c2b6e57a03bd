/* What the readers of an object's symbols and DWARF need of it beyond symbols/object.h. */
#pragma once

#include "symbols/object.h"

#include <elfutils/libdw.h>

/* `size` bytes at a position in the file; NULL when they lie outside it or are misaligned. */
const void *object_range(const struct object *object, uint64_t position, uint64_t size,
                         size_t alignment);
/* NULL past the last section. */
const Elf64_Shdr *object_section_header(const struct object *object, size_t index);
/* NULL unless that section holds strings, and ends with a NUL. */
const char *object_string_section(const struct object *object, size_t index, size_t *size);
/* libdw's handle of the file, which the caller ends. NULL without DWARF, and for a NULL object. */
Dwarf *object_begin_dwarf(struct object *object);
/* Opens the file into which dwz moved shared DWARF; NULL if it is not found. The caller closes. */
struct object *object_open_supplement(const struct object *object, const char *link,
                                      const void *build_id, size_t build_id_size);

/* The file inside .gnu_debugdata; NULL if there is none that can be read. The caller closes it. */
struct object *object_open_mini_debug(struct object *object);

/* An ELF symbol table and its strings, both inside a mapped file. */
struct symbol_list {
    const Elf64_Sym *symbols;
    size_t count;
    const char *strings; /* ends with a NUL */
    size_t strings_size;
};

/* The table in the first section of `type`, SHT_SYMTAB or SHT_DYNSYM. False if there is none. */
bool object_symbol_list(const struct object *object, uint32_t type, struct symbol_list *list);
/* "" when it lies outside the strings. */
const char *symbol_list_name(const struct symbol_list *list, const Elf64_Sym *symbol);

/* Where a reader keeps what it has parsed. It starts zeroed; object_close calls `destroy`. */
struct object_index {
    void *data;
    void (*destroy)(void *data);
};
enum object_index_kind {
    INDEX_DWARF,
    INDEX_DYNAMIC,
    INDEX_SYMBOLS,
    INDEX_GLOBALS,
    INDEX_KIND_COUNT
};
struct object_index *object_index(struct object *object, enum object_index_kind kind);
