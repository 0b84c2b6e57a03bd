#include "session/pools.h"

#include "session/session.h"

#include <string.h>

_Static_assert(sizeof(struct module) == 32 && sizeof(struct frame) == 32 &&
                   sizeof(struct stack) == 12 && sizeof(struct comm) == 32,
               "records are interned as bytes, so they must not have padding");

static const struct column module_columns[] = {
    COLUMN_STRING(struct module, 1, path),  COLUMN_STRING(struct module, 2, build_id),
    COLUMN_NUMBER(struct module, 3, size),  COLUMN_SIGNED(struct module, 4, modified),
    COLUMN_NUMBER(struct module, 5, flags),
};
const struct schema module_schema = SCHEMA("modules", struct module, module_columns);

static const struct column frame_columns[] = {
    COLUMN_NUMBER(struct frame, 1, offset),   COLUMN_ID(struct frame, 2, module, POOL_MODULE),
    COLUMN_STRING(struct frame, 3, function), COLUMN_STRING(struct frame, 4, file),
    COLUMN_NUMBER(struct frame, 5, line),     COLUMN_NUMBER(struct frame, 6, function_offset),
    COLUMN_NUMBER(struct frame, 7, flags),
};
const struct schema frame_schema = SCHEMA("frames", struct frame, frame_columns);

static const struct column stack_columns[] = {
    COLUMN_ID(struct stack, 1, caller, POOL_STACK),
    COLUMN_ID(struct stack, 2, frame, POOL_FRAME),
};
const struct schema stack_schema = SCHEMA("stacks", struct stack, stack_columns);

static const struct column comm_columns[] = {
    COLUMN_NUMBER(struct comm, 1, context),
    COLUMN_NUMBER(struct comm, 2, order),
    COLUMN_ID(struct comm, 3, members, POOL_RANKSET),
    COLUMN_ID(struct comm, 4, remote, POOL_RANKSET),
    COLUMN_STRING(struct comm, 5, name),
    COLUMN_NUMBER(struct comm, 6, flags),
};
const struct schema comm_schema = SCHEMA("communicators", struct comm, comm_columns);

static const union {
    struct module module;
    struct frame frame;
    struct stack stack;
    struct comm comm;
} no_record;

const struct schema *pool_schema(enum pool pool)
{
    static const struct schema *const schemas[POOL_COUNT] = {
        [POOL_MODULE] = &module_schema,
        [POOL_FRAME] = &frame_schema,
        [POOL_STACK] = &stack_schema,
        [POOL_COMM] = &comm_schema,
    };
    return schemas[pool];
}

string_id session_add_string(struct session *session, const char *text)
{
    return text ? intern_add(&session->pools[POOL_STRING], text, strlen(text)) : 0;
}

string_id session_add_stringf(struct session *session, const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    return session_add_string(session, text.data);
}

rankset_id session_add_rankset(struct session *session, const struct rankset *set)
{
    return intern_add(&session->pools[POOL_RANKSET], set->items, set->count * sizeof *set->items);
}

stack_id session_add_stack(struct session *session, stack_id caller, frame_id frame)
{
    const struct stack stack = {caller, frame, session_stack(session, caller)->depth + 1};
    return intern_add(&session->pools[POOL_STACK], &stack, sizeof stack);
}

uint32_t session_add_record(struct session *session, enum pool pool, const void *record)
{
    if (pool == POOL_STACK) {
        const struct stack *stack = record;
        return session_add_stack(session, stack->caller, stack->frame);
    }
    const size_t size = pool_schema(pool)->row_size;
    return memcmp(record, &no_record, size) ? intern_add(&session->pools[pool], record, size) : 0;
}

module_id session_add_module(struct session *session, const struct module *module)
{
    return session_add_record(session, POOL_MODULE, module);
}

frame_id session_add_frame(struct session *session, const struct frame *frame)
{
    return session_add_record(session, POOL_FRAME, frame);
}

comm_id session_add_comm(struct session *session, const struct comm *comm)
{
    return session_add_record(session, POOL_COMM, comm);
}

static const void *record_of(const struct session *session, enum pool pool, uint32_t id)
{
    return id ? intern_bytes(&session->pools[pool], id) : &no_record;
}

const char *session_string(const struct session *session, string_id id)
{
    return intern_bytes(&session->pools[POOL_STRING], id);
}

const struct module *session_module(const struct session *session, module_id id)
{
    return record_of(session, POOL_MODULE, id);
}

const struct frame *session_frame(const struct session *session, frame_id id)
{
    return record_of(session, POOL_FRAME, id);
}

const struct stack *session_stack(const struct session *session, stack_id id)
{
    return record_of(session, POOL_STACK, id);
}

const struct comm *session_comm(const struct session *session, comm_id id)
{
    return record_of(session, POOL_COMM, id);
}

enum comm_likeness session_compare_comms(const struct session *session, comm_id first,
                                         comm_id second)
{
    const struct comm *a = session_comm(session, first), *b = session_comm(session, second);
    if (a->flags & b->flags & COMM_WORLD)
        return COMMS_ARE_ONE;
    if (!a->members || !b->members || a->flags & b->flags & COMM_INTER)
        return COMMS_MAY_BE_ONE;
    if (a->members != b->members || a->order != b->order)
        return COMMS_DIFFER;
    if (!(a->flags & b->flags & COMM_HAS_CONTEXT))
        return COMMS_MAY_BE_ONE;
    return a->context == b->context ? COMMS_ARE_ONE : COMMS_DIFFER;
}

struct rankset session_rankset(const struct session *session, rankset_id id)
{
    const size_t length = intern_length(&session->pools[POOL_RANKSET], id);
    return (struct rankset){.items = (struct rank_range *)record_of(session, POOL_RANKSET, id),
                            .count = length / sizeof(struct rank_range)};
}

const struct frame *session_stack_frame(const struct session *session, stack_id id)
{
    return session_frame(session, session_stack(session, id)->frame);
}

void session_stack_frames(const struct session *session, stack_id id, id_array *frames)
{
    frames->count = session_stack(session, id)->depth;
    array_reserve(frames, frames->count);
    for (size_t at = frames->count; at > 0; id = session_stack(session, id)->caller)
        frames->items[--at] = session_stack(session, id)->frame;
}

uint32_t session_pool_limit(const struct session *session, enum pool pool)
{
    return intern_limit(&session->pools[pool]);
}
