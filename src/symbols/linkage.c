#include "symbols/linkage.h"

#include <dwarf.h>

#include "arch/registers.h"
#include "base/map.h"
#include "symbols/object.h"

static void find_slots(struct object *object, const struct map *by_symbol, import_list *imports)
{
    uint64_t offset;
    size_t size;
    const unsigned char *table = object_section(object, ".rela.plt", &offset, &size);
    for (size_t at = 0; table && at + sizeof(Elf64_Rela) <= size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, table + at, sizeof relocation);
        const uint64_t *index = map_find(by_symbol, ELF64_R_SYM(relocation.r_info));
        if (index)
            imports->items[*index].slot = relocation.r_offset;
    }
}

import_list object_imports(struct object *object, bool (*is_wanted)(const char *name))
{
    import_list imports = {0};
    uint64_t offset;
    size_t size, names_size;
    const unsigned char *table = object_section(object, ".dynsym", &offset, &size);
    const char *names = (const char *)object_section(object, ".dynstr", &offset, &names_size);
    if (!table || !names || !names_size || names[names_size - 1])
        return imports;
    struct map by_symbol = {0};
    for (size_t number = 0; number < size / sizeof(Elf64_Sym); number++) {
        Elf64_Sym symbol;
        memcpy(&symbol, table + number * sizeof symbol, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF || symbol.st_name >= names_size ||
            !is_wanted(names + symbol.st_name))
            continue;
        *map_slot(&by_symbol, number) = imports.count;
        array_push(&imports, (struct import){.name = names + symbol.st_name});
    }
    if (imports.count)
        find_slots(object, &by_symbol, &imports);
    map_free(&by_symbol);
    return imports;
}

static bool read_at(const struct object *object, uint64_t offset, void *value, size_t size)
{
    size_t available;
    const unsigned char *bytes = object_bytes_at(object, offset, &available);
    return bytes && available >= size && memcpy(value, bytes, size);
}

/* Stripped code has no symbols, but the sorted table of .eh_frame_hdr lists every function. */
static bool bounds_from_unwind_table(const struct object *object, uint64_t offset, uint64_t *start,
                                     uint64_t *size)
{
    const struct object_segment *segment = object_segment_find(object, PT_GNU_EH_FRAME);
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        uint32_t pointer, count;
    } header;
    if (!segment || !read_at(object, segment->offset, &header, sizeof header) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    struct {
        int32_t start, description;
    } best;
    uint64_t table = segment->offset + sizeof header;
    size_t after = binary_search(i, header.count,
                                 read_at(object, table + i * sizeof best, &best, sizeof best) &&
                                     segment->offset + (uint64_t)best.start <= offset);
    if (!after || !read_at(object, table + (after - 1) * sizeof best, &best, sizeof best))
        return false;
    struct {
        uint32_t length, common_entry, start, size;
    } description;
    uint64_t position = segment->offset + (uint64_t)best.description;
    if (!read_at(object, position, &description, sizeof description))
        return false;
    *start = segment->offset + (uint64_t)best.start;
    *size = description.size;
    return offset - *start < *size;
}

bool object_function_around(struct object *object, uint64_t offset, uint64_t *start, uint64_t *size)
{
    if (bounds_from_unwind_table(object, offset, start, size))
        return true;
    struct object_symbol symbol;
    if (!object_symbol_at(object, offset, &symbol))
        return false;
    *start = symbol.start;
    *size = symbol.size;
    return true;
}

bool object_is_linkage_stub(struct object *object, uint64_t offset)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        uint64_t start;
        size_t size;
        if (object_section(object, sections[i], &start, &size) && offset - start < size)
            return true;
    }
    return false;
}

static bool find_thread_slot(struct object *object, const char *section, struct thread_slot *slot)
{
    uint64_t offset;
    size_t size, symbols_size;
    const unsigned char *table = object_section(object, section, &offset, &size);
    const unsigned char *symbols = object_section(object, ".dynsym", &offset, &symbols_size);
    for (size_t at = 0; table && symbols && at + sizeof(Elf64_Rela) <= size;
         at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, table + at, sizeof relocation);
        const uint32_t type = ELF64_R_TYPE(relocation.r_info);
        const size_t number = ELF64_R_SYM(relocation.r_info);
        Elf64_Sym symbol;
        if ((type != RELOCATION_THREAD_MODULE && type != RELOCATION_THREAD_DISTANCE &&
             type != RELOCATION_THREAD_DESCRIPTOR) ||
            number >= symbols_size / sizeof symbol)
            continue;
        memcpy(&symbol, symbols + number * sizeof symbol, sizeof symbol);
        *slot = (struct thread_slot){relocation.r_offset,
                                     type == RELOCATION_THREAD_MODULE ? SLOT_HOLDS_MODULE
                                                                      : SLOT_HOLDS_DISTANCE,
                                     symbol.st_value + (uint64_t)relocation.r_addend};
        if (type == RELOCATION_THREAD_DESCRIPTOR) { /* its first word is a function */
            slot->offset += sizeof(uint64_t);
            slot->kind = SLOT_HOLDS_EITHER;
        }
        if (number == STN_UNDEF || symbol.st_shndx != SHN_UNDEF)
            return true;
    }
    return false;
}

bool object_thread_slot(struct object *object, struct thread_slot *slot)
{
    return find_thread_slot(object, ".rela.dyn", slot) ||
           find_thread_slot(object, ".rela.plt", slot);
}
