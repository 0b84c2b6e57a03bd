/* The formats that results are written in. Each is a file that defines a struct format, and a row
 * of `formats`. Write errors are left in the stream, for whoever closes it. */
#pragma once

#include "formats/session_file.h"
#include "tree/diff.h"

#include <stdio.h>

/* What a command prints, and the members of struct output that it sets. */
enum output_kind {
    OUTPUT_TREE,      /* session, tree, style; perhaps suspects */
    OUTPUT_REPORT,    /* all of those, and ranks, diagnosis and the sample that gave it */
    OUTPUT_PROCESSES, /* session, sample, ranks */
    OUTPUT_QUEUES,    /* the same */
    OUTPUT_TIMELINE,  /* session, ranks */
    OUTPUT_DIFF,      /* diff */
    OUTPUT_JOBS,      /* jobs */
    OUTPUT_KIND_COUNT,
};

struct text_style {
    bool color;
    bool locals;              /* list each frame's variables */
    const string_list *names; /* of values to show after the tree; may be NULL */
};

struct diff_report {
    const struct tree_diff *diff;
    const char *const *names;   /* of the two files */
    struct rankset other_lines; /* unmoved ranks that a comparison by line would call moved */
    bool is_timed;              /* both sides say when they were taken */
    int64_t between_ms;
};

struct output {
    const struct session *session;
    const struct sample *sample;
    const struct rankset *ranks; /* NULL: all */
    const struct tree *tree;
    struct text_style style;
    const struct rankset *suspects; /* NULL if the session has not been judged */
    const struct diagnosis *diagnosis;
    const struct diff_report *diff;
    const struct job_list *jobs;
};

struct format {
    const char *name;        /* for --format */
    const char *suffixes[2]; /* of files that the screen saves a tree to; NULL where unused */
    const char *description; /* with a suffix: ends "wrote the tree to FILE as" */
    /* NULL for what it cannot show. With no writer for a report, a report is its tree. */
    void (*write[OUTPUT_KIND_COUNT])(FILE *out, const struct output *output);
};

extern const struct format text_format, json_format, dot_format, folded_format, trace_format;
extern const struct format *const formats[];
extern const size_t format_count;

/* By suffix, in any letter case. NULL for any other name, which is that of a session. */
const struct format *format_of_path(const char *path);

struct export_source {
    const struct session *session;
    const struct tree *tree;         /* the tree to write, with its cuts and filters */
    const struct rankset *suspects;  /* as in struct output */
    const struct save_options *save; /* for a session; may be NULL */
};

/* Appends what the file `path` is to hold to `bytes`, and what to tell the user once it is written
 * to `said`, unless that is NULL. Fails past the size limit of a session, or for want of memory. */
bool export_render(const struct export_source *source, const char *path, struct buffer *bytes,
                   struct buffer *said, struct error *err);
