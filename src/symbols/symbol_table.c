/* An object's symbols: its exports by their hash table, and the fullest table by offset or name. */
#include "symbols/object_private.h"

#include "base/array.h"
#include "base/text.h"

/* Sorting costs about this many scans, and most libraries are asked about a handful of offsets. */
enum { SCANS_BEFORE_SORTING = 48 };

struct symbol_span {
    uint64_t start;
    uint64_t reach; /* the greatest end among this span and those sorted before it */
    const Elf64_Sym *symbol;
};

struct symbol_table {
    struct symbol_list list;
    unsigned scans;
    struct symbol_span *spans; /* NULL until scanning has cost as much as sorting would */
    size_t span_count;
    /* Beside the exports of a stripped file: the names that it does not export. */
    struct object *mini_debug;
    bool sought_mini_debug;
};

struct dynamic_table {
    struct symbol_list list; /* count is an upper bound: the file does not state it */
    const Elf64_Dyn *entries;
    size_t entry_count;
    const uint32_t *hash;
    size_t hash_words;
    /* DT_GNU_HASH has four words of header, a Bloom filter, buckets, then chains. */
    bool gnu_hash;
    size_t bucket_count; /* 0 when the header is unsound */
    size_t first_symbol;
    size_t buckets; /* where these two start in `hash` */
    size_t chains;
};

const char *symbol_list_name(const struct symbol_list *list, const Elf64_Sym *symbol)
{
    return symbol->st_name < list->strings_size ? list->strings + symbol->st_name : "";
}

static struct object_symbol symbol_list_describe(const struct symbol_list *list,
                                                 const Elf64_Sym *symbol)
{
    return (struct object_symbol){symbol_list_name(list, symbol), symbol->st_value, symbol->st_size,
                                  ELF64_ST_TYPE(symbol->st_info) == STT_TLS};
}

static const Elf64_Dyn *entry_find(const struct dynamic_table *table, int64_t tag)
{
    for (size_t i = 0; i < table->entry_count; i++)
        if (table->entries[i].d_tag == tag)
            return &table->entries[i];
    return NULL;
}

static const void *entry_bytes(const struct object *object, const struct dynamic_table *table,
                               int64_t tag, size_t alignment, size_t *available)
{
    const Elf64_Dyn *entry = entry_find(table, tag);
    const unsigned char *bytes =
        entry ? object_bytes_at(object, entry->d_un.d_ptr, available) : NULL;
    return (uintptr_t)bytes % alignment == 0 ? bytes : NULL;
}

static void load_symbols(const struct object *object, struct dynamic_table *table)
{
    size_t symbols_size = 0;
    size_t strings_room = 0;
    const Elf64_Sym *symbols = entry_bytes(object, table, DT_SYMTAB, 8, &symbols_size);
    const char *strings = entry_bytes(object, table, DT_STRTAB, 1, &strings_room);
    const Elf64_Dyn *size = entry_find(table, DT_STRSZ);
    if (!symbols || !strings || !size || size->d_un.d_val == 0 || size->d_un.d_val > strings_room ||
        strings[size->d_un.d_val - 1] != '\0')
        return;
    table->list =
        (struct symbol_list){symbols, symbols_size / sizeof *symbols, strings, size->d_un.d_val};
    size_t hash_size = 0;
    table->hash = entry_bytes(object, table, DT_GNU_HASH, 4, &hash_size);
    table->gnu_hash = table->hash != NULL;
    if (!table->hash)
        table->hash = entry_bytes(object, table, DT_HASH, 4, &hash_size);
    table->hash_words = table->hash ? hash_size / sizeof *table->hash : 0;
    if (!table->gnu_hash || table->hash_words < 4)
        return;
    table->first_symbol = table->hash[1];
    table->buckets = 4 + 2 * (size_t)table->hash[2];
    table->chains = table->buckets + table->hash[0];
    table->bucket_count = table->chains <= table->hash_words ? table->hash[0] : 0;
}

static const struct dynamic_table *dynamic_table(struct object *object)
{
    struct object_index *index = object_index(object, INDEX_DYNAMIC);
    if (index->data)
        return index->data;
    struct dynamic_table *table = xcalloc(1, sizeof *table);
    *index = (struct object_index){table, free};
    const struct object_segment *segment = object_segment_find(object, PT_DYNAMIC);
    if (segment)
        table->entries = object_range(object, segment->file_position, segment->file_size, 8);
    if (!segment || !table->entries)
        return table;
    size_t room = segment->file_size / sizeof *table->entries;
    while (table->entry_count < room && table->entries[table->entry_count].d_tag != DT_NULL)
        table->entry_count++;
    load_symbols(object, table);
    return table;
}

bool object_needs(struct object *object, const char *prefix)
{
    const struct dynamic_table *table = dynamic_table(object);
    for (size_t i = 0; i < table->entry_count; i++) {
        const Elf64_Dyn *entry = &table->entries[i];
        if (entry->d_tag == DT_NEEDED && entry->d_un.d_val < table->list.strings_size &&
            text_starts_with(table->list.strings + entry->d_un.d_val, prefix))
            return true;
    }
    return false;
}

static bool defines(const struct symbol_list *list, size_t index, const char *name)
{
    return list->symbols[index].st_shndx != SHN_UNDEF &&
           strcmp(symbol_list_name(list, &list->symbols[index]), name) == 0;
}

/* A symbol's word in the chains: its hash, and in the lowest bit whether it is the last. Or NULL.
 */
static const uint32_t *gnu_link(const struct dynamic_table *table, size_t index)
{
    size_t word = table->chains + index - table->first_symbol;
    bool is_held =
        index >= table->first_symbol && index < table->list.count && word < table->hash_words;
    return is_held ? &table->hash[word] : NULL;
}

static size_t gnu_lookup(const struct dynamic_table *table, const char *name)
{
    if (table->bucket_count == 0)
        return STN_UNDEF;
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    size_t index = table->hash[table->buckets + hash % table->bucket_count];
    for (; index != STN_UNDEF && gnu_link(table, index); index++) {
        uint32_t link = *gnu_link(table, index);
        if ((link | 1) == (hash | 1) && defines(&table->list, index, name))
            return index;
        if (link & 1)
            break;
    }
    return STN_UNDEF;
}

static size_t symbol_count(const struct dynamic_table *table)
{
    if (!table->gnu_hash)
        return table->hash_words > 1 && table->hash[1] <= table->list.count ? table->hash[1] : 0;
    if (table->bucket_count == 0)
        return 0;
    size_t last = 0;
    for (size_t i = table->buckets; i < table->chains; i++)
        last = table->hash[i] > last ? table->hash[i] : last;
    for (; gnu_link(table, last); last++)
        if (*gnu_link(table, last) & 1)
            return last + 1;
    return 0;
}

static size_t sysv_lookup(const struct dynamic_table *table, const char *name)
{
    size_t count = symbol_count(table);
    size_t buckets = count ? table->hash[0] : 0;
    if (buckets == 0 || 2 + buckets + count > table->hash_words)
        return STN_UNDEF;
    size_t index = table->hash[2 + elf_hash(name) % buckets];
    for (size_t steps = 0; index != STN_UNDEF && index < count && steps < count; steps++) {
        if (defines(&table->list, index, name))
            return index;
        index = table->hash[2 + buckets + index];
    }
    return STN_UNDEF;
}

bool object_symbol_exported(struct object *object, const char *name, struct object_symbol *symbol)
{
    const struct dynamic_table *table = dynamic_table(object);
    size_t index = table->gnu_hash ? gnu_lookup(table, name) : sysv_lookup(table, name);
    if (index == STN_UNDEF)
        return false;
    *symbol = symbol_list_describe(&table->list, &table->list.symbols[index]);
    return true;
}

bool object_symbol_list(const struct object *object, uint32_t type, struct symbol_list *list)
{
    for (size_t i = 1; object_section_header(object, i); i++) {
        const Elf64_Shdr *section = object_section_header(object, i);
        if (section->sh_type != type)
            continue;
        struct symbol_list found = {
            .symbols = object_range(object, section->sh_offset, section->sh_size, 8),
            .count = section->sh_size / sizeof(Elf64_Sym),
        };
        found.strings = object_string_section(object, section->sh_link, &found.strings_size);
        if (!found.symbols || !found.strings)
            return false;
        *list = found;
        return true;
    }
    return false;
}

static void symbol_table_destroy(void *data)
{
    struct symbol_table *table = data;
    object_close(table->mini_debug);
    free(table->spans);
    free(table);
}

static struct symbol_table *symbol_table(struct object *object)
{
    struct object_index *index = object_index(object, INDEX_SYMBOLS);
    if (index->data)
        return index->data;
    struct symbol_table *table = xcalloc(1, sizeof *table);
    *index = (struct object_index){table, symbol_table_destroy};
    table->sought_mini_debug = true;
    if (object_symbol_list(object, SHT_SYMTAB, &table->list))
        return table;
    const struct object *debug_file = object_debug_file(object);
    if (!debug_file || !object_symbol_list(debug_file, SHT_SYMTAB, &table->list)) {
        table->list = dynamic_table(object)->list;
        table->list.count = symbol_count(dynamic_table(object));
        table->sought_mini_debug = false;
    }
    return table;
}

/* Expanded only once the exports have failed. NULL if there is none. */
static struct symbol_table *mini_debug_table(struct object *object)
{
    struct symbol_table *table = symbol_table(object);
    if (!table->sought_mini_debug)
        table->mini_debug = object_open_mini_debug(object);
    table->sought_mini_debug = true;
    return table->mini_debug && object_has_section(table->mini_debug, ".symtab")
               ? symbol_table(table->mini_debug)
               : NULL;
}

static bool is_function(const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol->st_size));
}

/* A symbol with no size, as hand-written assembly leaves, names its first byte and no more. */
static uint64_t symbol_extent(const Elf64_Sym *symbol)
{
    return symbol->st_size ? symbol->st_size : 1;
}

static bool covers(const Elf64_Sym *symbol, uint64_t offset)
{
    return offset >= symbol->st_value && offset - symbol->st_value < symbol_extent(symbol) &&
           is_function(symbol);
}

/* Lower is better: `poll` before `__poll`, `__GI___poll` and `poll.localalias`. */
static uint64_t alias_cost(const struct symbol_list *list, const Elf64_Sym *symbol)
{
    const char *name = symbol_list_name(list, symbol);
    uint64_t hidden = !name[0] || strncmp(name, "__GI_", 5) == 0 || strstr(name, ".localalias");
    uint64_t local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    return hidden << 60 | (uint64_t)(strspn(name, "_") & 0xff) << 48 | local << 40 |
           strcspn(name, "@");
}

static const Elf64_Sym *better(const struct symbol_list *list, const Elf64_Sym *a,
                               const Elf64_Sym *b)
{
    if (!a)
        return b;
    if (a->st_value != b->st_value)
        return a->st_value > b->st_value ? a : b;
    if ((a->st_size == 0) != (b->st_size == 0))
        return a->st_size ? a : b;
    uint64_t cost_a = alias_cost(list, a);
    uint64_t cost_b = alias_cost(list, b);
    if (cost_a != cost_b)
        return cost_a < cost_b ? a : b;
    return a < b ? a : b;
}

static int compare_spans(const void *left, const void *right)
{
    const struct symbol_span *a = left;
    const struct symbol_span *b = right;
    return COMPARE(a->start, b->start);
}

static void sort_spans(struct symbol_table *table)
{
    table->spans = xcalloc(table->list.count + 1, sizeof *table->spans);
    for (size_t i = 0; i < table->list.count; i++) {
        const Elf64_Sym *symbol = &table->list.symbols[i];
        if (is_function(symbol))
            table->spans[table->span_count++] = (struct symbol_span){symbol->st_value, 0, symbol};
    }
    qsort(table->spans, table->span_count, sizeof *table->spans, compare_spans);
    uint64_t reach = 0;
    for (size_t i = 0; i < table->span_count; i++) {
        uint64_t end = table->spans[i].start + symbol_extent(table->spans[i].symbol);
        reach = end > reach ? end : reach;
        table->spans[i].reach = reach;
    }
}

static bool table_symbol_at(struct symbol_table *table, uint64_t offset,
                            struct object_symbol *symbol)
{
    if (!table->spans && ++table->scans > SCANS_BEFORE_SORTING)
        sort_spans(table);
    const Elf64_Sym *found = NULL;
    if (table->spans) {
        size_t end = binary_search(i, table->span_count, table->spans[i].start <= offset);
        for (; end > 0 && table->spans[end - 1].reach > offset; end--)
            if (covers(table->spans[end - 1].symbol, offset))
                found = better(&table->list, found, table->spans[end - 1].symbol);
    } else {
        for (size_t i = 0; i < table->list.count; i++)
            if (covers(&table->list.symbols[i], offset))
                found = better(&table->list, found, &table->list.symbols[i]);
    }
    if (!found || !symbol_list_name(&table->list, found)[0])
        return false;
    *symbol = symbol_list_describe(&table->list, found);
    return true;
}

bool object_symbol_at(struct object *object, uint64_t offset, struct object_symbol *symbol)
{
    return table_symbol_at(symbol_table(object), offset, symbol) ||
           (mini_debug_table(object) && table_symbol_at(mini_debug_table(object), offset, symbol));
}

bool object_symbol_find(struct object *object, const char *name, struct object_symbol *symbol)
{
    if (object_symbol_exported(object, name, symbol))
        return true;
    const struct symbol_list *list = &symbol_table(object)->list;
    size_t length = strlen(name);
    for (size_t i = 0; i < list->count; i++) {
        const Elf64_Sym *entry = &list->symbols[i];
        const char *text = symbol_list_name(list, entry);
        if (entry->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(entry->st_info) == STT_FILE ||
            text[0] != name[0] || strncmp(text, name, length) != 0 ||
            (text[length] != '\0' && text[length] != '@'))
            continue;
        *symbol = symbol_list_describe(list, entry);
        return true;
    }
    return false;
}

const char *object_variable_at(struct object *object, uint64_t offset, uint64_t size)
{
    const struct symbol_list *list = &symbol_table(object)->list;
    for (const Elf64_Sym *at = list->symbols; at && at < list->symbols + list->count; at++)
        if (at->st_value == offset && at->st_size == size &&
            ELF64_ST_TYPE(at->st_info) == STT_OBJECT)
            return symbol_list_name(list, at);
    return NULL;
}

bool object_symbol_in_section(struct object *object, size_t section, uint64_t position,
                              struct object_symbol *symbol)
{
    struct symbol_list list = {0};
    object_symbol_list(object, SHT_SYMTAB, &list);
    for (const Elf64_Sym *at = list.symbols; at && at < list.symbols + list.count; at++) {
        if (at->st_shndx == section && ELF64_ST_TYPE(at->st_info) == STT_FUNC &&
            position - at->st_value < at->st_size) {
            *symbol = symbol_list_describe(&list, at);
            return true;
        }
    }
    return false;
}

thread_symbol_list object_thread_symbols(struct object *object)
{
    thread_symbol_list found = {0};
    const struct symbol_list *list = &symbol_table(object)->list;
    const char *file = NULL;
    for (const Elf64_Sym *at = list->symbols; at && at < list->symbols + list->count; at++) {
        const char *name = symbol_list_name(list, at);
        if (ELF64_ST_TYPE(at->st_info) == STT_FILE)
            file = name;
        if (ELF64_ST_TYPE(at->st_info) == STT_TLS && at->st_shndx != SHN_UNDEF && at->st_size)
            array_push(&found, (struct thread_symbol){
                                   name, ELF64_ST_BIND(at->st_info) == STB_LOCAL ? file : NULL,
                                   at->st_value});
    }
    return found;
}
