/* padb's output layouts, which its users' scripts parse. Write errors are left in the stream. */
#pragma once

#include "session/session.h"

#include <stdio.h>

enum padb_grouping {
    PADB_PREFIXED,      /* "RANK:" before each line, unless there is one rank */
    PADB_COMPRESS,      /* ranks with equal text share a heading */
    PADB_COMPRESS_LONG, /* a heading for each rank */
    PADB_TREE,          /* stacks only */
};

/* The settings that shape output, under padb's names. Strings are borrowed and never NULL. */
struct padb_settings {
    enum padb_grouping grouping;
    bool stack_shows_params, stack_shows_locals;
    bool strip_below_main, strip_above_wait;
    const char *stack_strip_below, *stack_strip_above; /* names joined by commas */
    uint32_t max_distinct_values;
    uint32_t thread_id; /* 0: all */
    const char *proc_format, *proc_sort_key, *column_seperator;
    bool reverse_sort_order, proc_show_header;
    uint32_t nprocs_output; /* 0: all */
    bool show_group_members, show_all_groups;
};

struct padb_view {
    FILE *out;
    const struct session *session;
    const struct sample *sample; /* one of the session's */
    const struct rankset *ranks; /* the chosen ones; never NULL */
    const struct padb_settings *settings;
};

void padb_write_stacks(const struct padb_view *view);
void padb_write_thread_lists(const struct padb_view *view);
void padb_write_queues(const struct padb_view *view);
void padb_write_deadlock(const struct padb_view *view);

/* Fails with ERROR_USAGE if the format or the sort key names a field that we do not have. */
bool padb_check_proc_format(const struct padb_settings *settings, struct error *err);
void padb_write_proc_summary(const struct padb_view *view);

/* The legend and the ruler; then a row for each sample, with a character for each rank. */
void padb_write_watch_heading(const struct padb_view *view);
void padb_write_watch_row(const struct padb_view *view);

/* For those writers: text that is made rank by rank. */

/* Appends a rank's lines, which must be safe for a terminal; nothing if it has none. */
typedef void padb_rank_text(const struct padb_view *view, void *context, uint32_t rank,
                            struct buffer *lines);

void padb_write_by_rank(const struct padb_view *view, padb_rank_text *text, void *context);

/* Appends one line, made safe. */
void padb_line(struct buffer *lines, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "[0-3,7]"; the caller frees it. */
char *padb_ranks(const struct rankset *ranks);
