/* A session as bytes, for the wire and for files. ranktree-formats(5) gives the layout:
 *
 *   session = section...     section = tag, byte string
 *   table   = row count, then for each column that is not all zero (and always the first):
 *             tag, byte string of each value's difference from the row before, zigzagged
 *
 * Pools come first, in the order of enum pool, with tags from 1. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "session/session.h"

enum {
    SECTION_FIRST_POOL = 1,
    SECTION_JOB = 10,    /* a table of one row; session_tables have the tags that follow */
    SECTION_SAMPLE = 20, /* a byte string with a table of one row, then sample_tables' sections */
    SECTION_END = 21,    /* empty; shows that nothing was lost */
};

enum encode_flags {
    ENCODE_WITHOUT_SOURCES = 1 << 0,
    ENCODE_WITHOUT_VARIABLES = 1 << 1,
    ENCODE_WITHOUT_LOGS = 1 << 2,
};

/* Appends the session. Only what its rows refer to is written. */
void session_encode(const struct session *session, unsigned flags, struct buffer *out);

/* Checks every id, bound and order, so that the bytes may come from anywhere. Rows may take up
 * to `memory_limit` bytes. NULL and ERROR_FORMAT if not; else the caller destroys the session. */
struct session *session_decode(const void *bytes, size_t length, size_t memory_limit,
                               struct error *err);
