#include "collectors/variables/value.h"

#include "session/session.h"

struct variable_row value_row(struct session *session, const struct snapshot *snapshot,
                              const struct variable *variable, const char *name,
                              const struct value *value)
{
    struct shown_value shown = {0};
    if (value)
        value->language->show(value, &shown);
    const struct variable_row row = {
        .rank = process_rank(snapshot->process),
        .tid = variable->is_per_thread ? (uint32_t)snapshot->tid : 0,
        .stack = variable->stack,
        .name = session_add_string(session, name),
        .scope = session_add_string(session, variable->scope),
        .type = session_add_string(session, buffer_text(&shown.type)),
        .value = session_add_string(session, buffer_text(&shown.text)),
        .number = shown.number,
        .kind = (uint8_t)shown.kind,
        .is_parameter = variable->is_parameter && value == &variable->value,
        .may_be_unassigned = variable->may_be_unassigned,
        .has_nan = shown.has_nan,
        .has_parts = shown.has_parts,
        .inlined_below = variable->inlined_below,
    };
    buffer_free(&shown.text);
    buffer_free(&shown.type);
    return row;
}
