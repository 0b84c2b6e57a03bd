/* The shapes of the lines in a text dump. Each pattern's groups are listed in patterns.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dump_pattern {
    PATTERN_NOISE,
    PATTERN_QUOTING,
    PATTERN_RANK_PREFIX,
    PATTERN_HOST_PREFIX,
    PATTERN_OPEN_MPI_HEADING,
    PATTERN_RANK_HEADING,
    PATTERN_PROCESS_HEADING,
    PATTERN_FILE_HEADING,
    PATTERN_MENTIONS_RANK,
    PATTERN_EXCLUDES_RANK,
    PATTERN_RANGE_JOINT,
    PATTERN_MENTIONS_PID,
    PATTERN_MENTIONS_HOST,
    PATTERN_TOOL_START,
    PATTERN_GDB_START,
    PATTERN_GDB_END,
    PATTERN_FAILURE,
    PATTERN_THREAD,
    PATTERN_CURRENT_THREAD,
    PATTERN_FRAME,
    PATTERN_GLUED_FRAME,
    PATTERN_GDB_CALL,
    PATTERN_GDB_SOURCE,
    PATTERN_BARE_CALL,
    PATTERN_EU_CALL,
    PATTERN_EU_DETAIL,
    PATTERN_PADB_FRAME,
    PATTERN_PADB_BRANCH,
    PATTERN_PADB_THREAD,
    PATTERN_RANK_IN_NAME,
    PATTERN_TRAILING_ADDRESS,
    PATTERN_PY_SPY_PROCESS,
    PATTERN_PY_SPY_THREAD,
    PATTERN_PY_SPY_FRAME,
    PATTERN_VARIABLE,
    PATTERN_FAULTHANDLER_THREAD,
    PATTERN_PYSTACK_THREAD,
    PATTERN_TRACEBACK_START,
    PATTERN_TRACEBACK_CHAIN,
    PATTERN_PYTHON_FRAME,
    PATTERN_INTEL_START,
    PATTERN_INTEL_FRAME,
    PATTERN_BACKTRACE_START,
    PATTERN_BACKTRACE_NUMBER,
    PATTERN_BACKTRACE_FRAME,
    PATTERN_BACKTRACES_MIXED,
    PATTERN_UCX_FRAME,
    PATTERN_LIKE_FRAME,
    PATTERN_COUNT,
};

enum { MATCH_GROUPS = 7 };

struct line_match {
    const char *end; /* of the whole match */
    struct {
        const char *start; /* NULL if the group took no part */
        size_t length;
    } groups[MATCH_GROUPS];
};

/* `match` may be NULL. An attempt that runs into PCRE2's limits finds nothing. */
bool dump_match(enum dump_pattern pattern, const char *text, struct line_match *match);

/* A copy of a group, which the caller frees; NULL if it took no part. */
char *match_text(const struct line_match *match, int group);

/* 0 if the group took no part. Base 16 takes a leading 0x. */
uint64_t match_number(const struct line_match *match, int group, int base);
