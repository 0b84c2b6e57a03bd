/* The job's output. A log is a file that the launcher or some ranks print to. */
#pragma once

#include "base/rankset.h"
#include "session/schema.h"

struct sample;
struct session;

/* The numbers are saved: add at the end. */
enum log_state {
    LOG_READ,
    LOG_NOT_A_FILE, /* the launcher prints to a terminal, a pipe or the like, as `path` says */
    LOG_DENIED,
    LOG_SILENT, /* its file system did not answer */
    LOG_STATE_COUNT,
};

struct log_row {
    uint32_t rank;    /* any of its host's, until logs_merge */
    rankset_id ranks; /* who print to it; 0 if not known */
    string_id path, host;
    string_id tail; /* its last lines, joined by newlines; not safe for a terminal */
    uint8_t state;
    bool is_launchers; /* it takes what the launcher gathers from all ranks */
    uint64_t inode, size;
    uint64_t age_ms; /* since it last grew, when the sample was taken */
};

extern const struct schema log_schema;

/* Makes one row of those that name the same file, as hosts with a shared file system do. */
void logs_merge(struct session *session, struct sample *sample);

/* Takes the logs out of every sample. */
void logs_drop(struct session *session);

/* The latest sample that looked for logs, or NULL. */
const struct sample *logs_sample(const struct session *session);

/* The files of that sample that `ranks` print to, the most telling first: those that hold text,
 * among them the launcher's and the suspects', and among those the one that grew last. Either set
 * may be NULL. The caller frees the array. */
typedef ARRAY(const struct log_row *) log_list;
log_list logs_choose(const struct session *session, const struct rankset *ranks,
                     const struct rankset *suspects);

/* Appends "slurm-81734.out (all ranks) last grew 5 min ago", or why it was not read. */
void log_describe(struct buffer *out, const struct session *session, const struct log_row *log);

/* Appends why logs_choose has no file, as "The job prints to a terminal, which is not read." */
void logs_describe_absence(struct buffer *out, const struct session *session);

/* The lines of its tail, with tabs expanded. The caller frees them. */
string_list log_lines(const struct session *session, const struct log_row *log);

struct traceback {
    const struct log_row *log; /* NULL if there is none */
    string_list lines;         /* without a launcher's tags; the exception is the last */
};

/* The last Python traceback in a log that `ranks` print to. Lines that a launcher has tagged with
 * another rank are passed over; nothing else shows whose it is. The caller frees `lines`. */
struct traceback logs_find_traceback(const struct session *session, const struct rankset *ranks);

/* "heat.py:31": its innermost line that the user wrote, or NULL. The caller frees it. */
char *traceback_place(const struct traceback *traceback);
