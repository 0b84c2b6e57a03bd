/*
 * libdw's own look-ups are not used. dwarf_addrdie finds nothing without .debug_aranges, which
 * clang leaves out, and dwarf_getscopes does not look inside Fortran modules or nested functions.
 */
#include "symbols/debug_info.h"

#include "base/array.h"
#include "base/map.h"
#include "symbols/die.h"
#include "symbols/object_private.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>

enum { NESTING_MAX = 64 };

/* Code that belongs to a unit (by the position of its header) or to a function (by its DIE's). */
struct code_range {
    uint64_t start;
    uint64_t end;
    uint64_t owner;
};

typedef ARRAY(struct code_range) range_list;
typedef ARRAY(Dwarf_Die) die_list;

struct unit {
    Dwarf_Die die;
    Dwarf_Die line_die;
    range_list functions;
};

struct debug_info {
    Dwarf *dwarf;
    struct object *supplement;
    Dwarf *supplement_dwarf;
    uint64_t first_code; /* the linker moves the ranges of discarded functions below this */
    bool indexed;
    range_list unit_ranges;
    ARRAY(struct unit) units;
    struct map unit_by_position;
};

static void attach_supplement(struct debug_info *info, const struct object *file)
{
    const char *link = NULL;
    const void *id = NULL;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &id);
    if (id_size <= 0)
        return;
    info->supplement = object_open_supplement(file, link, id, (size_t)id_size);
    info->supplement_dwarf = object_begin_dwarf(info->supplement);
    if (info->supplement_dwarf)
        dwarf_setalt(info->dwarf, info->supplement_dwarf);
}

static void debug_info_destroy(void *data)
{
    struct debug_info *info = data;
    array_each (unit, &info->units)
        array_free(&unit->functions);
    array_free(&info->units);
    array_free(&info->unit_ranges);
    map_free(&info->unit_by_position);
    dwarf_end(info->dwarf);
    dwarf_end(info->supplement_dwarf);
    object_close(info->supplement);
    free(info);
}

static bool holds_dwarf(struct object *object)
{
    return object_has_section(object, ".debug_info") || object_has_section(object, ".zdebug_info");
}

static struct debug_info *debug_info_create(struct object *object)
{
    struct debug_info *info = xcalloc(1, sizeof *info);
    size_t segment_count = 0;
    object_segments(object, &segment_count);
    info->first_code = segment_count * sizeof(Elf64_Phdr) + sizeof(Elf64_Ehdr);
    struct object *file = holds_dwarf(object) ? object : object_debug_file(object);
    info->dwarf = holds_dwarf(file) ? object_begin_dwarf(file) : NULL;
    if (info->dwarf)
        attach_supplement(info, file);
    return info;
}

struct debug_info *object_debug_info(struct object *object)
{
    struct object_index *index = object_index(object, INDEX_DWARF);
    if (!index->data)
        *index = (struct object_index){debug_info_create(object), debug_info_destroy};
    struct debug_info *info = index->data;
    return info->dwarf ? info : NULL;
}

bool object_debug_info_is_at_hand(struct object *object)
{
    enum { COMPRESSED_BYTES_MAX = 4 << 20 };
    if (object_index(object, INDEX_DWARF)->data)
        return object_debug_info(object) != NULL;
    struct object *file = holds_dwarf(object) ? object : object_debug_file(object);
    if (!holds_dwarf(file))
        return false;
    uint64_t compressed = 0;
    for (size_t i = 1; object_section_header(file, i); i++)
        if (object_section_header(file, i)->sh_flags & SHF_COMPRESSED)
            compressed += object_section_header(file, i)->sh_size;
    return compressed <= COMPRESSED_BYTES_MAX;
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
    return info->dwarf;
}

static void range_add(const struct debug_info *info, range_list *list, struct code_range range)
{
    if (range.start >= info->first_code && range.start < range.end)
        array_push(list, range);
}

static void ranges_add_die(const struct debug_info *info, range_list *list, Dwarf_Die *die,
                           uint64_t owner)
{
    Dwarf_Addr base = 0;
    struct code_range range = {.owner = owner};
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
        range_add(info, list, range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left;
    const struct code_range *b = right;
    /* Every unit that has a copy of an inline function may claim it; the linker kept the first. */
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->owner, a->owner);
}

static const struct code_range *ranges_find(const range_list *list, uint64_t offset)
{
    enum { OVERLAPS_MAX = 16 };
    size_t low = binary_search(i, list->count, list->items[i].start <= offset);
    for (size_t back = 1; back <= low && back <= OVERLAPS_MAX; back++)
        if (offset < list->items[low - back].end)
            return &list->items[low - back];
    return NULL;
}

/* libdw has decompressed the section by now. */
static Elf_Data *aranges_section(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || (header.sh_flags & SHF_COMPRESSED))
            continue;
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (name && strcmp(name, ".debug_aranges") == 0)
            return elf_getdata(section, NULL);
    }
    return NULL;
}

/* Read here, because dwarf_getaranges looks every unit up and fails whole on one odd table. */
static void index_aranges(struct debug_info *info, struct map *covered)
{
    struct __attribute__((packed)) {
        uint32_t length;
        uint16_t version;
        uint32_t unit;
        uint8_t address_size;
        uint8_t segment_size;
        uint32_t padding;
    } header;
    const Elf_Data *data = aranges_section(info->dwarf);
    const unsigned char *bytes = data ? data->d_buf : NULL;
    for (size_t at = 0; bytes && at + sizeof header <= data->d_size;) {
        memcpy(&header, bytes + at, sizeof header);
        size_t end = at + sizeof header.length + header.length;
        if (end > data->d_size || header.version != 2 || header.address_size != 8)
            return;
        uint64_t pair[2];
        for (at += sizeof header; at + sizeof pair <= end; at += sizeof pair) {
            memcpy(pair, bytes + at, sizeof pair);
            range_add(info, &info->unit_ranges,
                      (struct code_range){pair[0], pair[0] + pair[1], header.unit});
        }
        *map_slot(covered, header.unit) = 1;
        at = end;
    }
}

static void index_units(struct debug_info *info)
{
    struct map covered = {0};
    index_aranges(info, &covered);
    size_t header_size = 0;
    for (Dwarf_Off at = 0, next = 0;
         dwarf_nextcu(info->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next) {
        Dwarf_Die die;
        if (!map_find(&covered, at) && dwarf_offdie(info->dwarf, at + header_size, &die))
            ranges_add_die(info, &info->unit_ranges, &die, at);
    }
    map_free(&covered);
    array_sort(&info->unit_ranges, compare_ranges);
    info->indexed = true;
}

/* Classes are most of a C++ unit, and hold code only when they are local to a function. */
static bool may_hold_functions(int tag, bool in_function)
{
    if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block)
        return true;
    return in_function &&
           (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type);
}

static void list_functions(Dwarf_Die *parent, unsigned depth, bool in_function, die_list *list)
{
    if (depth > NESTING_MAX)
        return;
    die_each_child (die, parent) {
        int tag = dwarf_tag(&die);
        bool function = tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration);
        if (function)
            array_push(list, die);
        if (function || may_hold_functions(tag, in_function))
            list_functions(&die, depth + 1, in_function || function, list);
    }
}

static struct unit *unit_load(struct debug_info *info, uint64_t position)
{
    const uint64_t *index = map_find(&info->unit_by_position, position);
    if (index)
        return &info->units.items[*index];
    struct unit unit = {0};
    Dwarf_Off next = 0;
    size_t header_size = 0;
    if (dwarf_nextcu(info->dwarf, position, &next, &header_size, NULL, NULL, NULL) != 0 ||
        !dwarf_offdie(info->dwarf, position + header_size, &unit.line_die))
        return NULL;
    uint8_t type = 0;
    if (dwarf_cu_info(unit.line_die.cu, NULL, &type, NULL, &unit.die, NULL, NULL, NULL) != 0 ||
        type != DW_UT_skeleton || !unit.die.addr)
        unit.die = unit.line_die;
    AUTO_ARRAY die_list functions = {0};
    list_functions(&unit.die, 0, false, &functions);
    array_each (function, &functions)
        ranges_add_die(info, &unit.functions, function, dwarf_dieoffset(function));
    array_sort(&unit.functions, compare_ranges);
    *map_slot(&info->unit_by_position, position) = info->units.count;
    return array_push(&info->units, unit);
}

static bool inner_scope(Dwarf_Die *parent, uint64_t offset, unsigned depth, Dwarf_Die *found)
{
    if (depth > NESTING_MAX)
        return false;
    die_each_child (die, parent) {
        int tag = dwarf_tag(&die);
        if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine)
            continue;
        if (dwarf_haspc(&die, offset) > 0) {
            *found = die;
            return true;
        }
        if (!die_has_code(&die) && tag == DW_TAG_lexical_block &&
            inner_scope(&die, offset, depth + 1, found))
            return true;
    }
    return false;
}

bool debug_info_scopes(struct debug_info *info, uint64_t offset, struct debug_scopes *scopes)
{
    if (!info->indexed)
        index_units(info);
    const struct code_range *range = ranges_find(&info->unit_ranges, offset);
    const struct unit *unit = range ? unit_load(info, range->owner) : NULL;
    if (!unit)
        return false;
    scopes->unit = unit->die;
    scopes->line_unit = unit->line_die;
    scopes->count = 0;
    range = ranges_find(&unit->functions, offset);
    if (!range || !dwarf_offdie(dwarf_cu_getdwarf(unit->die.cu), range->owner, &scopes->scopes[0]))
        return true;
    size_t count = 1;
    while (count < DEBUG_SCOPES_MAX &&
           inner_scope(&scopes->scopes[count - 1], offset, 0, &scopes->scopes[count]))
        count++;
    scopes->count = count;
    return true;
}

bool debug_info_function_before(const struct debug_scopes *scopes, const char *file, int line,
                                bool (*accept)(Dwarf_Die *function), Dwarf_Die *function)
{
    AUTO_ARRAY die_list functions = {0};
    Dwarf_Die unit = scopes->unit;
    list_functions(&unit, 0, false, &functions);
    int best_line = 0;
    array_each (candidate, &functions) {
        int start = 0;
        if (dwarf_decl_line(candidate, &start) != 0 || start > line || start <= best_line)
            continue;
        const char *declared_in = die_file(candidate, DW_AT_decl_file);
        if (declared_in && strcmp(declared_in, file) == 0 && accept(candidate)) {
            best_line = start;
            *function = *candidate;
        }
    }
    return best_line > 0;
}
