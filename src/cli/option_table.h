/* Every option, once: the parser and the help both read this table. */
#pragma once

#include "cli/options.h"

enum option_kind {
    OPTION_FLAG,   /* bool */
    OPTION_TEXT,   /* const char * */
    OPTION_WORDS,  /* word_list: it may be repeated */
    OPTION_TIME,   /* int64_t, in milliseconds */
    OPTION_CUSTOM, /* its function reads the value */
};

struct option_spec {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *summary;    /* NULL for --format, whose table gives it */
    unsigned commands;      /* a bit for each enum command_id that takes it */
    enum option_kind kind;
    size_t offset; /* in struct options */
    bool (*read)(struct options *options, const char *value, struct error *err);
};

extern const struct option_spec option_specs[];
extern const size_t option_spec_count;

/* By the first `length` characters of a name; NULL if there is none. */
const struct option_spec *option_named(const char *name, size_t length);

/* "text, json, dot, folded or trace"; the caller frees it. */
char *option_format_names(void);

/* Both fail with ERROR_USAGE: on a time that is not above 0, and on a second target. */
bool option_read_time(const char *value, int64_t *ms, struct error *err);
bool options_set_job(struct options *options, enum job_target_kind kind, const char *text,
                     struct error *err);

static inline bool option_applies(const struct option_spec *spec, enum command_id command)
{
    return spec->commands & 1U << command;
}
