/* Regular expressions as Python's re module spells them, run by PCRE2 under a limit. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

struct pattern;

enum match { MATCH_NO, MATCH_YES, MATCH_LIMIT };

/* NULL and ERROR_USAGE if the text is bad; `column`, unless NULL, then says where, from 1.
 * The caller destroys the pattern. */
struct pattern *pattern_compile(const char *text, bool case_sensitive, size_t *column,
                                struct error *err);

/* Case matters only if the text has a capital letter that is not part of an escape. */
bool pattern_has_capital(const char *text);
struct pattern *pattern_compile_smart_case(const char *text, struct error *err);

void pattern_destroy(struct pattern *pattern); /* accepts NULL */

const char *pattern_text(const struct pattern *pattern);

/* Searches anywhere in the subject. Any thread may call it. */
enum match pattern_match(const struct pattern *pattern, const char *subject);

/* The same in about a millisecond at most. MATCH_LIMIT then only means that it needs longer. */
enum match pattern_match_briefly(const struct pattern *pattern, const char *subject);

/* Limits one thread's run of matches, each of which may stay just under the limit. Zero it. */
struct pattern_timer {
    unsigned calls;
    int64_t deadline_ms;
};

/* Call it between matches. True after some seconds of the thread's processor time. */
bool pattern_timer_is_up(struct pattern_timer *timer);
