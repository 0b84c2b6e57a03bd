/* The command lines that hand ranks to a full debugger. See docs/guide/debuggers.md. */
#pragma once

#include "attach/jobs.h"
#include "session/session.h"

enum debugger { DEBUGGER_GDB, DEBUGGER_DDT, DEBUGGER_TOTALVIEW, DEBUGGER_COUNT };

/* More would not fit in one argument. */
enum { DEBUGGER_RANK_LIMIT = 2048 };

struct debugger_command {
    string_list words;    /* followed by a NULL that is not counted */
    const char *host;     /* where it must run, in the session; NULL for here */
    struct rankset ranks; /* those that it covers: the first alone, or all that were chosen */
};

const char *debugger_name(enum debugger debugger);
const char *debugger_variable(enum debugger debugger);

/* The command for the first of `chosen`, or for all of them if the debugger takes several.
 * Fails on a bad setting, or when the command needs what the job does not have. Release the
 * command either way. */
bool debugger_command_make(struct debugger_command *command, enum debugger debugger,
                           const struct session *session, const struct job *job,
                           const struct rankset *chosen, struct error *err);
void debugger_command_free(struct debugger_command *command);

/* What the user should know before running it, or NULL. */
const char *debugger_advice(enum debugger debugger, const struct job *job);

/* Splits a setting into words as a shell would, but runs nothing. Appends them to `words`. */
bool command_split(const char *setting, const char *text, string_list *words, struct error *err);

/* Appends NULL-terminated words as one could type them. */
void command_format(struct buffer *out, char *const *words);
