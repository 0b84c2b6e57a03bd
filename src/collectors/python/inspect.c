/*
 * The offsets here count from the end of an object's header, which is longer in a free-threaded
 * build. They are offsetof() on the headers of 3.9 to 3.15.
 */
#include "collectors/python/inspect.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/param.h>

enum { WORD = 8, NAME_MAX_LENGTH = 200, ENTRIES_MAX = 4096, BASES_MAX = 16 };
enum { TYPE_NAME = 8, TYPE_SIZE = 16, TYPE_FLAGS = 152, TYPE_MEMBERS = 224, TYPE_BASE = 240 };
enum { TYPE_DICT_OFFSET = 272, DICT_KEYS = 16, DICT_VALUES = 24 };
enum { SET_USED = 8, SET_MASK = 16, SET_TABLE = 24 };
enum { HAS_INLINE_VALUES = 1 << 2, HAS_MANAGED_DICT = 1 << 4, IS_HEAP_TYPE = 1 << 9 };

static uint64_t header_size(const struct python_memory *memory)
{
    return memory->layout.code.type + WORD;
}

static uint64_t type_field(const struct python_memory *memory, uint64_t type, uint64_t field)
{
    return python_word(memory, type + header_size(memory) + field);
}

static enum python_kind kind_by_flags(uint64_t flags)
{
    enum { FIRST_SUBCLASS_BIT = 24 };
    static const enum python_kind kinds[] = {PYTHON_INT, PYTHON_LIST, PYTHON_TUPLE, PYTHON_BYTES,
                                             PYTHON_STR, PYTHON_DICT, PYTHON_OTHER, PYTHON_ROUTINE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (flags >> (FIRST_SUBCLASS_BIT + i) & 1)
            return kinds[i];
    return PYTHON_OTHER;
}

static enum python_kind kind_by_name(const char *name, uint64_t flags)
{
    static const struct {
        const char *name;
        enum python_kind kind;
    } kinds[] = {
        {"NoneType", PYTHON_NONE},
        {"bool", PYTHON_BOOL},
        {"float", PYTHON_FLOAT},
        {"complex", PYTHON_COMPLEX},
        {"numpy.float64", PYTHON_FLOAT},
        {"numpy.complex128", PYTHON_COMPLEX},
        {"set", PYTHON_SET},
        {"frozenset", PYTHON_SET},
        {"cell", PYTHON_CELL},
        {"numpy.ndarray", PYTHON_ARRAY},
        {"module", PYTHON_MODULE},
        {"builtin_function_or_method", PYTHON_ROUTINE},
        {"function", PYTHON_ROUTINE},
        {"torch._C._TensorBase", PYTHON_TENSOR},
        {"torch._C.TensorBase", PYTHON_TENSOR},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(name, kinds[i].name))
            return kinds[i].kind;
    return kind_by_flags(flags);
}

bool python_type_name(const struct python_memory *memory, uint64_t type, char *name, size_t size)
{
    return process_read_string(memory->process, type_field(memory, type, TYPE_NAME), name, size);
}

/* A script's class may have any name, so the first base that is written in C decides. */
static enum python_kind kind_of(const struct python_object *object)
{
    const struct python_memory *memory = object->memory;
    uint64_t type = object->type;
    uint64_t flags = type_field(memory, type, TYPE_FLAGS);
    if (!(flags & IS_HEAP_TYPE))
        return kind_by_name(object->type_name, flags);
    for (int i = 0; i < BASES_MAX && type_field(memory, type, TYPE_FLAGS) & IS_HEAP_TYPE; i++)
        type = type_field(memory, type, TYPE_BASE);
    char name[sizeof object->type_name];
    return python_type_name(memory, type, name, sizeof name) ? kind_by_name(name, flags)
                                                             : PYTHON_OTHER;
}

bool python_object_at(const struct python_memory *memory, uint64_t address,
                      struct python_object *object)
{
    *object =
        (struct python_object){.memory = memory,
                               .address = address,
                               .body = address + header_size(memory),
                               .type = python_word(memory, address + memory->layout.code.type)};
    if (!object->type ||
        !python_type_name(memory, object->type, object->type_name, sizeof object->type_name))
        return false;
    object->kind = kind_of(object);
    return true;
}

static void append_utf8(struct buffer *out, uint32_t character)
{
    /* Python keeps a byte of a file name that is not UTF-8 as a lone surrogate. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        buffer_putc(out, (char)(character & 0xff));
        return;
    }
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = 1 + (character >= 0x800) + (character >= 0x10000);
    buffer_putc(out, (char)(leads[more] | character >> 6 * more));
    while (more-- > 0)
        buffer_putc(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

bool python_read_text(const struct python_memory *memory, uint64_t str, size_t limit,
                      struct buffer *out)
{
    const struct python_layout *layout = &memory->layout;
    uint64_t length = python_word(memory, str + layout->string.length);
    uint64_t state = python_word(memory, str + layout->string.state) >> layout->string.kind_bit;
    size_t width = state & 7;
    bool compact = state & 8;
    bool ascii = state & 16;
    if (width != 1 && width != 2 && width != 4)
        return false;
    length = MIN(length, limit);
    uint64_t data = str + (compact && ascii ? layout->string.ascii_data : layout->string.wide_data);
    if (!compact) /* an instance of a subclass */
        data = python_word(memory, data);
    AUTO_FREE unsigned char *units = xmalloc(length * width + 1);
    if (length && !process_read(memory->process, data, units, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, units + i * width, width);
        append_utf8(out, character);
    }
    return true;
}

bool python_object_text(const struct python_object *object, size_t limit, struct buffer *out)
{
    return object->kind == PYTHON_STR &&
           python_read_text(object->memory, object->address, limit, out);
}

uint64_t python_object_length(const struct python_object *object)
{
    if (object->kind < PYTHON_STR || object->kind > PYTHON_DICT)
        return 0;
    return python_word(object->memory, object->body + (object->kind == PYTHON_SET ? SET_USED : 0));
}

static bool read_numpy_integer(const struct python_object *object, int64_t *number)
{
    const bool is_signed = text_starts_with(object->type_name, "numpy.int");
    uint64_t bits = 0;
    if ((!is_signed && !text_starts_with(object->type_name, "numpy.uint")) ||
        !text_to_number(strstr(object->type_name, "int") + strlen("int"), 64, &bits) || bits < 8)
        return false;
    const uint64_t raised = python_word(object->memory, object->body) << (64 - bits);
    *number = is_signed ? (int64_t)raised >> (64 - bits) : (int64_t)(raised >> (64 - bits));
    return is_signed || *number >= 0;
}

enum { DIGIT_BITS = 30, DIGITS_MAX = 8 };

/* The lowest digit first. */
struct digits {
    uint32_t items[DIGITS_MAX];
    size_t count;
    bool negative;
};

/* From 3.12 their count shares a word with the sign. */
static bool read_digits(const struct python_object *object, struct digits *digits)
{
    enum { TAG_BITS = 3, TAG_NEGATIVE = 2 };
    if (object->kind != PYTHON_INT && object->kind != PYTHON_BOOL)
        return false;
    const uint64_t word = python_word(object->memory, object->body);
    const bool is_tagged = object->memory->layout.minor >= 12;
    *digits =
        (struct digits){.negative = is_tagged ? (word & 3) == TAG_NEGATIVE : (int64_t)word < 0};
    digits->count = is_tagged ? word >> TAG_BITS : digits->negative ? -word : word;
    return digits->count <= DIGITS_MAX &&
           process_read(object->memory->process, object->body + WORD, digits->items,
                        digits->count * sizeof *digits->items);
}

bool python_object_integer(const struct python_object *object, int64_t *number)
{
    struct digits digits;
    if (!read_digits(object, &digits))
        return read_numpy_integer(object, number);
    const uint32_t *digit = digits.items;
    if (digits.count > 3 || digit[2] >> (63 - 2 * DIGIT_BITS))
        return false;
    *number = digit[0] | (int64_t)digit[1] << DIGIT_BITS | (int64_t)digit[2] << 2 * DIGIT_BITS;
    *number = digits.negative ? -*number : *number;
    return true;
}

bool python_object_decimal(const struct python_object *object, struct buffer *out)
{
    int64_t small = 0;
    struct digits digits;
    if (python_object_integer(object, &small)) {
        buffer_printf(out, "%" PRId64, small);
        return true;
    }
    if (!read_digits(object, &digits))
        return false;
    char text[10 * DIGITS_MAX] = "";
    size_t start = sizeof text - 1;
    while (digits.count > 0 && start > 0) {
        uint64_t rest = 0;
        for (size_t i = digits.count; i-- > 0; rest %= 10) {
            rest = rest << DIGIT_BITS | digits.items[i];
            digits.items[i] = (uint32_t)(rest / 10);
        }
        text[--start] = (char)('0' + rest);
        digits.count -= digits.items[digits.count - 1] == 0;
    }
    buffer_printf(out, "%s%s", digits.negative ? "-" : "", text + start);
    return true;
}

/* NULL if they cannot be read. The caller frees them. */
static uint64_t *read_words(const struct python_memory *memory, uint64_t address, size_t count)
{
    uint64_t *words = xmalloc(count * WORD + 1);
    if (process_read(memory->process, address, words, count * WORD))
        return words;
    free(words);
    return NULL;
}

/* Where a dict's entries are. Each ends in its key and its value. */
struct entries {
    uint64_t address, count, width;
};

static struct entries entries_of(const struct python_memory *memory, uint64_t keys)
{
    if (memory->layout.minor < 11) {
        const uint64_t size = python_word(memory, keys + 8);
        const uint64_t index_size = size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4;
        return (struct entries){keys + 40 + size * index_size, python_word(memory, keys + 32), 3};
    }
    const uint64_t sizes = python_word(memory, keys + 8);
    const bool keys_are_text = sizes >> 16 & 0xff;
    return (struct entries){keys + 32 + ((uint64_t)1 << (sizes >> 8 & 63)),
                            python_word(memory, keys + 24), keys_are_text ? 2 : 3};
}

/* Instances of one class share their keys, and then `values` is not 0. */
static python_item_list read_entries(const struct python_memory *memory, struct entries entries,
                                     uint64_t values, size_t limit)
{
    python_item_list items = {0};
    size_t count = MIN(entries.count, ENTRIES_MAX);
    if (values && memory->layout.minor >= 13) { /* they start with a word that has their number */
        const size_t capacity = python_word(memory, values) & 0xff;
        count = MIN(count, capacity);
        values += WORD;
    }
    AUTO_FREE uint64_t *words = read_words(memory, entries.address, count * entries.width);
    AUTO_FREE uint64_t *apart = values ? read_words(memory, values, count) : NULL;
    for (size_t i = 0; words && (apart || !values) && i < count && items.count < limit; i++) {
        const uint64_t *end = words + (i + 1) * entries.width;
        const struct python_item item = {end[-2], apart ? apart[i] : end[-1]};
        if (item.key && item.value)
            array_push(&items, item);
    }
    return items;
}

python_item_list python_latest_globals(const struct python_memory *memory, uint64_t dict,
                                       size_t limit)
{
    struct entries entries =
        entries_of(memory, python_word(memory, dict + header_size(memory) + DICT_KEYS));
    const uint64_t count = MIN(entries.count, limit);
    entries.address += (entries.count - count) * entries.width * WORD;
    entries.count = count;
    return read_entries(memory, entries, 0, limit);
}

static python_item_list read_set(const struct python_object *set, size_t limit)
{
    python_item_list items = {0};
    const uint64_t mask = python_word(set->memory, set->body + SET_MASK);
    const size_t count = MIN(mask + 1, ENTRIES_MAX);
    AUTO_FREE uint64_t *words =
        read_words(set->memory, python_word(set->memory, set->body + SET_TABLE), 2 * count);
    for (size_t i = 0; words && i < count && items.count < limit; i++)
        if (words[2 * i] && words[2 * i + 1] != UINT64_MAX) /* that hash marks a removed item */
            array_push(&items, (struct python_item){.value = words[2 * i]});
    return items;
}

python_item_list python_object_items(const struct python_object *object, uint64_t first,
                                     size_t limit)
{
    const struct python_memory *memory = object->memory;
    if (object->kind == PYTHON_DICT)
        return read_entries(memory,
                            entries_of(memory, python_word(memory, object->body + DICT_KEYS)),
                            python_word(memory, object->body + DICT_VALUES), limit);
    if (object->kind == PYTHON_SET)
        return read_set(object, limit);
    python_item_list items = {0};
    const uint64_t length = python_object_length(object);
    if ((object->kind != PYTHON_TUPLE && object->kind != PYTHON_LIST) || first >= length)
        return items;
    uint64_t start = object->body + WORD;
    if (object->kind == PYTHON_LIST)
        start = python_word(memory, start);
    else if (memory->layout.minor >= 14) /* past its hash */
        start += WORD;
    const size_t count = MIN(length - first, limit);
    AUTO_FREE uint64_t *words = read_words(memory, start + first * WORD, count);
    for (size_t i = 0; words && i < count; i++)
        array_push(&items, (struct python_item){.value = words[i]});
    return items;
}

static bool visit_named(const struct python_memory *memory, const python_item_list *items,
                        python_name_visitor *visit, void *context)
{
    array_each (item, items) {
        const uint64_t type = python_word(memory, item->key + memory->layout.code.type);
        AUTO_BUFFER name = {0};
        if (kind_by_flags(type_field(memory, type, TYPE_FLAGS)) == PYTHON_STR &&
            python_read_text(memory, item->key, NAME_MAX_LENGTH, &name) &&
            !visit(context, buffer_text(&name), item->value))
            return false;
    }
    return true;
}

bool python_dict_each(const struct python_object *dict, python_name_visitor *visit, void *context)
{
    if (dict->kind != PYTHON_DICT)
        return true;
    AUTO_ARRAY python_item_list items = python_object_items(dict, 0, ENTRIES_MAX);
    return visit_named(dict->memory, &items, visit, context);
}

static bool visit_slots(const struct python_object *object, uint64_t type,
                        python_name_visitor *visit, void *context)
{
    enum { HOLDS_OBJECT = 16, SLOTS_MAX = 256 };
    const struct python_memory *memory = object->memory;
    struct {
        uint64_t name;
        uint32_t kind;
        uint64_t offset, flags, description;
    } member;
    const uint64_t members = type_field(memory, type, TYPE_MEMBERS);
    for (size_t i = 0; i < SLOTS_MAX; i++) {
        char name[NAME_MAX_LENGTH];
        if (!process_read(memory->process, members + i * sizeof member, &member, sizeof member) ||
            !process_read_string(memory->process, member.name, name, sizeof name))
            break;
        const uint64_t value = python_word(memory, object->address + member.offset);
        if (member.kind == HOLDS_OBJECT && value && !visit(context, name, value))
            return false;
    }
    return true;
}

/* An instance has a dict, or from 3.11 perhaps only values, whose keys its class keeps. */
struct attributes {
    uint64_t dict, values;
};

static struct attributes attributes_of(const struct python_object *object)
{
    const struct python_memory *memory = object->memory;
    const unsigned minor = memory->layout.minor;
    const uint64_t flags = type_field(memory, object->type, TYPE_FLAGS);
    if (minor < 11 || !(flags & HAS_MANAGED_DICT)) {
        const int64_t offset = (int64_t)type_field(memory, object->type, TYPE_DICT_OFFSET);
        return (struct attributes){
            offset > 0 ? python_word(memory, object->address + (uint64_t)offset) : 0, 0};
    }
    const uint64_t words_before = memory->layout.is_free_threaded ? 1 : 3;
    const uint64_t dict = python_word(memory, object->address - words_before * WORD);
    if (minor == 11)
        return (struct attributes){dict, python_word(memory, object->address - (uint64_t)4 * WORD)};
    if (minor == 12)
        return dict & 1 ? (struct attributes){0, dict + 1} : (struct attributes){dict, 0};
    const uint64_t values = object->address + type_field(memory, object->type, TYPE_SIZE);
    const bool is_valid = flags & HAS_INLINE_VALUES && python_word(memory, values) >> 24 & 0xff;
    return (struct attributes){dict, is_valid ? values : 0};
}

bool python_attributes_each(const struct python_object *object, python_name_visitor *visit,
                            void *context)
{
    const struct python_memory *memory = object->memory;
    uint64_t type = object->type;
    for (int i = 0; i < BASES_MAX && type_field(memory, type, TYPE_FLAGS) & IS_HEAP_TYPE; i++) {
        if (!visit_slots(object, type, visit, context))
            return false;
        type = type_field(memory, type, TYPE_BASE);
    }
    const struct attributes attributes = attributes_of(object);
    if (!attributes.values) {
        struct python_object dict;
        return !python_object_at(memory, attributes.dict, &dict) ||
               python_dict_each(&dict, visit, context);
    }
    const unsigned minor = memory->layout.minor;
    const uint64_t shared_keys = minor == 11 ? 856 : minor < 15 ? 864 : 872;
    AUTO_ARRAY python_item_list items =
        read_entries(memory, entries_of(memory, type_field(memory, object->type, shared_keys)),
                     attributes.values, ENTRIES_MAX);
    return visit_named(memory, &items, visit, context);
}

bool python_object_is_a(const struct python_object *object, const char *class_name)
{
    char name[sizeof object->type_name];
    uint64_t type = object->type;
    for (int i = 0; i < BASES_MAX && python_type_name(object->memory, type, name, sizeof name);
         i++) {
        if (text_equal(name, class_name))
            return true;
        type = type_field(object->memory, type, TYPE_BASE);
    }
    return false;
}

struct lookup {
    const char *name;
    uint64_t value;
};

static bool try_name(void *context, const char *name, uint64_t value)
{
    struct lookup *lookup = context;
    lookup->value = text_equal(name, lookup->name) ? value : 0;
    return !lookup->value;
}

uint64_t python_lookup(const struct python_object *object, const char *name)
{
    struct lookup lookup = {name, 0};
    (object->kind == PYTHON_DICT ? python_dict_each : python_attributes_each)(object, try_name,
                                                                              &lookup);
    return lookup.value;
}
