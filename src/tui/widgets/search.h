/* A pattern that the user typed, with smart case. A zeroed search matches nothing.
 *
 * No pattern holds the key loop. A search remembers its answers, and works out new ones for only a
 * few milliseconds a frame. It then falls behind: it notes the texts that it is asked about, for
 * another thread to match, and finds nothing until it has caught up. */
#pragma once

#include "models/pattern.h"
#include "tree/view/index.h"

#define SEARCH_RAN_AWAY "That pattern backtracks past the limit; simplify its repeats."

struct search_backlog;

struct search {
    struct pattern *pattern;
    bool ran_away; /* it hit the match limit, and matches nothing from then on */

    struct map answers;             /* by the hash of the text */
    int64_t deadline_ms;            /* in this frame; 0 before its first new text */
    struct search_backlog *backlog; /* NULL unless it is behind */
    bool is_handed_over;
};

/* "" ends the search. Fails with ERROR_USAGE, and then leaves the search as it was. */
bool search_set(struct search *search, const char *text, struct error *err);

/* A backlog that was handed over is cut short. */
void search_free(struct search *search);

/* `search` may be NULL. */
bool search_matches(struct search *search, const char *subject);

/* The same away from the key loop, with no regard for frames. The timer limits a run of calls. */
bool search_matches_patiently(struct search *search, const char *subject,
                              struct pattern_timer *timer);

/* tree_index_match() with this pattern. */
bool *search_tree(struct search *search, const struct tree_index *index);

/* The view_matcher of a search, which it sets to the pattern. Keeps every path while behind. */
bool *search_tree_for_view(const struct tree_index *index, const char *pattern, void *search);

/* The style of a match if the text is one, else `style`. */
unsigned search_style(struct search *search, const char *text, unsigned style);

/* Call after each frame. Returns the backlog if there is a new one, which the caller then owns. */
struct search_backlog *search_end_frame(struct search *search);

/* On any thread. */
void search_backlog_match(struct search_backlog *backlog);

/* Takes the answers of a matched backlog. False if the search has changed since. */
bool search_catch_up(struct search *search, struct search_backlog *backlog);

/* Its search must have caught up or been freed. */
void search_backlog_destroy(struct search_backlog *backlog);
