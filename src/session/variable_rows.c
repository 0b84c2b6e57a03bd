#include "session/variable_rows.h"

static const struct column variable_columns[] = {
    COLUMN_RANK(struct variable_row, 1, rank),
    COLUMN_NUMBER(struct variable_row, 2, tid),
    COLUMN_ID(struct variable_row, 3, stack, POOL_STACK),
    COLUMN_STRING(struct variable_row, 4, name),
    COLUMN_STRING(struct variable_row, 5, type),
    COLUMN_STRING(struct variable_row, 6, value),
    COLUMN_NUMBER(struct variable_row, 7, number),
    COLUMN_UP_TO(struct variable_row, 8, kind, VALUE_KIND_COUNT - 1),
    COLUMN_BOOL(struct variable_row, 9, is_parameter),
    COLUMN_BOOL(struct variable_row, 10, has_nan),
    COLUMN_NUMBER(struct variable_row, 11, inlined_below),
    COLUMN_STRING(struct variable_row, 12, scope),
    COLUMN_STRING(struct variable_row, 13, query),
    COLUMN_ID(struct variable_row, 14, ranks, POOL_RANKSET),
    COLUMN_BOOL(struct variable_row, 15, has_parts),
    COLUMN_BOOL(struct variable_row, 16, may_be_unassigned),
};
const struct schema variable_schema = SCHEMA("variables", struct variable_row, variable_columns);
