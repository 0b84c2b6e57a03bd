/* A pattern that the user typed, with smart case. A zeroed search matches nothing. */
#pragma once

#include "models/pattern.h"
#include "tree/view/index.h"

#define SEARCH_RAN_AWAY "That pattern backtracks past the limit; simplify its repeats."

struct search {
    struct pattern *pattern;
    bool ran_away; /* it hit the match limit, and matches nothing from then on */
};

/* "" ends the search. Fails with ERROR_USAGE, and then leaves the search as it was. */
bool search_set(struct search *search, const char *text, struct error *err);
void search_free(struct search *search);

/* `search` may be NULL. */
bool search_matches(struct search *search, const char *subject);

/* tree_index_match() with this pattern. One that needs more than a second runs away. */
bool *search_tree(struct search *search, const struct tree_index *index);

/* The same for a pattern as text; NULL if it is bad. */
bool *search_tree_once(const struct tree_index *index, const char *pattern);

/* The style of a match if the text is one, else `style`. */
unsigned search_style(struct search *search, const char *text, unsigned style);
