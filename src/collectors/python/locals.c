#include "collectors/python/locals.h"

#include "collectors/python/inspect.h"

enum { LOCALS_MAX = 512, NAME_LENGTH_MAX = 200, TAKES_ARGS = 1 << 2, TAKES_KEYWORDS = 1 << 3 };

/* Fields of a code object, from the end of its header. Before 3.11 the names are in three tuples.
 */
struct code_fields {
    uint64_t flags, arguments, keyword_arguments;
    uint64_t names[3];
};

static struct code_fields code_fields(unsigned minor)
{
    if (minor < 11)
        return (struct code_fields){20, 0, 8, {56, 72, 64}};
    return minor == 11 ? (struct code_fields){32, 40, 48, {80}}
                       : (struct code_fields){32, 36, 44, {80}};
}

static size_t count_parameters(const struct python_object *code, const struct code_fields *fields)
{
    const uint64_t flags = python_word(code->memory, code->body + fields->flags);
    return (size_t)(uint32_t)python_word(code->memory, code->body + fields->arguments) +
           (uint32_t)python_word(code->memory, code->body + fields->keyword_arguments) +
           !!(flags & TAKES_ARGS) + !!(flags & TAKES_KEYWORDS);
}

static python_item_list read_names(const struct python_object *code,
                                   const struct code_fields *fields)
{
    python_item_list names = {0};
    for (size_t i = 0; i < COUNT_OF(fields->names) && fields->names[i]; i++) {
        struct python_object tuple;
        if (!python_object_at(code->memory,
                              python_word(code->memory, code->body + fields->names[i]), &tuple))
            break;
        AUTO_ARRAY python_item_list more = python_object_items(&tuple, 0, LOCALS_MAX - names.count);
        array_each (name, &more)
            array_push(&names, *name);
    }
    return names;
}

/* Before 3.11, a parameter that an inner function uses moves to a later slot of the same name. */
static bool names_parameter(const python_item_list *names, size_t index, size_t parameters)
{
    for (size_t i = 0; i < parameters && i < names->count; i++)
        if (names->items[i].value == names->items[index].value)
            return true;
    return false;
}

void python_frame_each_local(const struct python_memory *memory, const struct raw_frame *frame,
                             python_local_visitor *visit, void *context)
{
    const struct code_fields fields = code_fields(memory->layout.minor);
    struct python_object code;
    if (!python_object_at(memory, frame->code, &code))
        return;
    AUTO_ARRAY python_item_list names = read_names(&code, &fields);
    uint64_t slots[LOCALS_MAX];
    if (!process_read(memory->process, frame->address + memory->layout.frame.locals, slots,
                      names.count * sizeof *slots) ||
        python_untagged(python_word(memory, frame->address + memory->layout.frame.code)) !=
            frame->code)
        return;
    const size_t parameters = count_parameters(&code, &fields);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER name = {0};
        const uint64_t value = python_untagged(slots[i]);
        /* A comprehension's iterator is called ".0". */
        if (value && python_read_text(memory, names.items[i].value, NAME_LENGTH_MAX, &name) &&
            *buffer_text(&name) != '.')
            visit(context, buffer_text(&name), value, names_parameter(&names, i, parameters));
    }
}

uint64_t python_frame_globals(const struct python_memory *memory, const struct raw_frame *frame)
{
    return python_word(memory, frame->address + memory->layout.frame.globals);
}
