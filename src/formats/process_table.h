/* What can be shown about a rank's process. `ranktree procs`, the Processes view and padb's
 * --proc-summary each choose their columns from this one table. */
#pragma once

#include "session/session.h"

enum process_field {
    PROCESS_FIELD_RANK,
    PROCESS_FIELD_HOST,
    PROCESS_FIELD_PID,
    PROCESS_FIELD_VIRTUAL,
    PROCESS_FIELD_RESIDENT,
    PROCESS_FIELD_STATE,
    PROCESS_FIELD_LOAD,
    PROCESS_FIELD_CPU,
    PROCESS_FIELD_CORE,
    PROCESS_FIELD_PROGRAM,
    PROCESS_FIELD_THREADS,
    PROCESS_FIELD_COMMAND,
    PROCESS_FIELD_COUNT,
};

struct process_field_names {
    const char *padb_key, *padb_alias; /* for --proc-format; the alias is an older heading */
    const char *heading;               /* in text; this and the next are NULL if only padb has it */
    const char *screen_heading;
    const char *name; /* in a sentence */
};

extern const struct process_field_names process_fields[PROCESS_FIELD_COUNT];

/* What a field sorts by: `text`, which is the job's, unless that is NULL. */
struct process_value {
    const char *text;
    int64_t number; /* -1 if it is not known */
};

struct process_value process_value(const struct session *session, const struct process_row *process,
                                   enum process_field field);

/* They differ in the unit of memory, and in the sign for what is not known. */
enum process_style { PROCESS_STYLE_TEXT, PROCESS_STYLE_SCREEN, PROCESS_STYLE_PADB };

/* Appends the field as it is shown. The text is the job's. */
void process_append_cell(struct buffer *out, const struct session *session,
                         const struct process_row *process, enum process_field field,
                         enum process_style style);
