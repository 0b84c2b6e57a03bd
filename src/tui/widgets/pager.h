/* Lines of text that wrap, scroll and can be searched. A zeroed pager is empty. */
#pragma once

#include "base/array.h"
#include "tui/widgets/list.h"
#include "tui/widgets/search.h"

#define NO_RANK UINT32_MAX

struct pager_line {
    char *text;
    unsigned style;
    int hang;      /* the indent of its continuation rows */
    uint32_t rank; /* where Enter leads, or NO_RANK */
};

struct pager {
    ARRAY(struct pager_line) lines;
    struct list list;
    bool scrolls; /* there is no cursor: the keys move the text */
};

/* Drops the lines and keeps the position. */
void pager_clear(struct pager *pager);

/* A line in two columns wraps under the second. The result lasts until the next addition. */
struct pager_line *pager_add(struct pager *pager, unsigned style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void pager_add_gap(struct pager *pager);

/* `search` picks out matches, and may be NULL. */
void pager_draw(struct pager *pager, struct box box, struct search *search);

/* The rows that all its lines take in a box of this width. */
int pager_rows(const struct pager *pager, int width);

bool pager_act(struct pager *pager, enum action action);
bool pager_click(struct pager *pager, int x, int y);
bool pager_find(struct pager *pager, struct search *search, int direction);

/* The rank that the cursor's line leads to. */
uint32_t pager_rank(const struct pager *pager);

/* Draws text from the top of `box`, broken at blanks, with a mark if the box cuts it short.
 * Returns the rows that all of it needs. */
int wrap_draw(struct box box, unsigned style, const char *text, int hang);
int wrap_rows(const char *text, int width, int hang);

/* Wrapped text in place of a pane's rows. */
void draw_notice(struct box box, const char *format, ...) __attribute__((format(printf, 2, 3)));
