/* The values of Python: from one to its attributes and its items. */
#include "collectors/variables/value.h"

#include "collectors/python/repr.h"

#include <inttypes.h>

enum { KEY_LENGTH_MAX = 200, KEYS_MAX = 4096 };

static bool stop_at_first(void *context, const char *name, uint64_t value)
{
    (void)context, (void)name, (void)value;
    return false;
}

static void show(const struct value *value, struct shown_value *shown)
{
    const struct python_object *object = &value->python;
    int64_t integer = 0;
    shown->has_nan = python_repr(object, &shown->text);
    buffer_puts(&shown->type, object->type_name);
    if (python_object_integer(object, &integer)) {
        shown->kind = object->kind == PYTHON_BOOL ? VALUE_TEXT : VALUE_SIGNED;
        shown->number = (uint64_t)integer;
    } else if (object->kind == PYTHON_FLOAT) {
        shown->kind = VALUE_REAL;
        shown->number = python_word(object->memory, object->body);
    } else if (object->kind == PYTHON_TUPLE || object->kind == PYTHON_LIST ||
               object->kind == PYTHON_DICT) {
        shown->has_parts = python_object_length(object) > 0;
    } else if (object->kind == PYTHON_OTHER) {
        shown->has_parts = !python_attributes_each(object, stop_at_first, NULL);
    }
}

struct lister {
    const struct part_visitor *visitor;
    const struct python_memory *memory;
};

static bool visit(const struct lister *lister, const char *joint, const char *name,
                  uint64_t address)
{
    struct part part = {.joint = joint, .name = name, .value.language = &python_language};
    return !python_object_at(lister->memory, address, &part.value.python) ||
           lister->visitor->visit(lister->visitor->context, &part);
}

static bool visit_indexed(const struct lister *lister, int64_t index, uint64_t address)
{
    AUTO_FREE char *name = xasprintf("[%" PRId64 "]", index);
    return visit(lister, "", name, address);
}

static bool visit_attribute(void *context, const char *name, uint64_t value)
{
    return visit(context, ".", name, value);
}

/* Only text and integers can be typed as keys. */
static bool visit_entry(const struct lister *lister, const struct python_item *entry)
{
    struct python_object key;
    int64_t index = 0;
    AUTO_BUFFER name = {0};
    if (!python_object_at(lister->memory, entry->key, &key))
        return true;
    if (python_object_integer(&key, &index))
        return visit_indexed(lister, index, entry->value);
    buffer_puts(&name, "['");
    if (!python_object_text(&key, KEY_LENGTH_MAX, &name))
        return true;
    buffer_puts(&name, "']");
    return visit(lister, "", buffer_text(&name), entry->value);
}

static const char *each_part(const struct value *value, const struct part_visitor *visitor)
{
    const struct python_object *object = &value->python;
    struct lister lister = {visitor, object->memory};
    if (object->kind == PYTHON_NONE)
        return "None on the way";
    if (object->kind == PYTHON_SET || !python_attributes_each(object, visit_attribute, &lister))
        return NULL;
    AUTO_ARRAY python_item_list items = python_object_items(
        object, 0, object->kind == PYTHON_DICT ? KEYS_MAX : LISTED_ELEMENTS_MAX);
    array_each (item, &items)
        if (item->key ? !visit_entry(&lister, item)
                      : !visit_indexed(&lister, item - items.items, item->value))
            break;
    return NULL;
}

static const char *element(const struct value *value, const struct path_step *step,
                           const struct part_visitor *visitor)
{
    const struct python_object *object = &value->python;
    const struct lister lister = {visitor, object->memory};
    const int64_t index = step->indices[0];
    const bool is_dict = object->kind == PYTHON_DICT;
    if (step->index_count > 1 ||
        (!is_dict && object->kind != PYTHON_TUPLE && object->kind != PYTHON_LIST))
        return "only lists, tuples and dicts can be indexed";
    const uint64_t position = (uint64_t)index + (index < 0 ? python_object_length(object) : 0);
    AUTO_ARRAY python_item_list items =
        python_object_items(object, position, is_dict ? KEYS_MAX : 1);
    array_each (item, &items) {
        struct python_object key;
        int64_t number = 0;
        if (!is_dict || (python_object_at(object->memory, item->key, &key) &&
                         python_object_integer(&key, &number) && number == index)) {
            visit_indexed(&lister, index, item->value);
            return NULL;
        }
    }
    return is_dict ? "key not found" : OUT_OF_BOUNDS;
}

const struct language python_language = {show, each_part, element};
