#include "symbols/imports.h"

#include <string.h>

#include "base/map.h"
#include "runtimes/mpi_names.h"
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

import_list imports_find(struct object *object, bool (*is_wanted)(const char *name))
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

static bool is_mpi_function(const char *name)
{
    return mpi_canonical_name(name, NULL) != NULL;
}

import_list imports_of_mpi(struct object *object)
{
    return imports_find(object, is_mpi_function);
}
