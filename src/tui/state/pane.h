/* A view or a panel: what fills the screen between the banner and the status line. */
#pragma once

#include "tui/state/content.h"
#include "tui/widgets/pager.h"

struct pane;
struct ui;

enum { HINT_LIMIT = 10 };

struct hint {
    enum action action;
    const char *word; /* NULL for that of the action table */
};

/* Only `size` and `draw` are required. */
struct pane_type {
    size_t size;       /* of the pane's own struct, which starts zeroed */
    const char *title; /* of a panel */
    enum scope scope;
    enum row_subject rows;         /* of a view */
    bool paged;                    /* it uses its pager, not its list */
    bool keeps_sampling;           /* for as long as it is on screen */
    struct hint hints[HINT_LIMIT]; /* for the footer */

    /* Called before anything else once the content's generation has changed. */
    void (*refresh)(struct pane *pane, struct ui *ui);
    /* Asks for a refresh on other grounds. */
    bool (*is_stale)(const struct pane *pane, const struct content *content);
    /* Called before each frame, to ask for what `draw` will need. */
    void (*prepare)(struct pane *pane, struct ui *ui);
    void (*draw)(struct pane *pane, const struct content *content, struct box box);
    void (*status)(const struct pane *pane, const struct content *content, struct buffer *text);
    /* Returns false to leave the action to the pane's list or pager, and then to keys.c. */
    bool (*act)(struct pane *pane, struct ui *ui, enum action action);
    /* Called after the list's cursor has been moved by a key or a click. */
    void (*moved)(struct pane *pane, struct ui *ui);
    /* Moves to the next or previous match of the search; returns false if there is none. */
    bool (*find)(struct pane *pane, struct ui *ui, int direction);
    /* The rank or the node that the cursor stands for. A paged view's rank is that of its line.
     * With neither, the tree's cursor counts. */
    uint32_t (*rank)(const struct pane *pane);
    uint32_t (*node)(const struct pane *pane);
    /* Frees what the pane holds, but not the pane. */
    void (*destroy)(struct pane *pane);
};

/* The first member of each pane's own struct. */
struct pane {
    const struct pane_type *type;
    struct list list;
    struct pager pager;
    uint64_t generation;
    unsigned holders; /* the screen, and any task that will report to it */
};

/* The caller is the one holder. */
struct pane *pane_create(const struct pane_type *type);
void pane_release(struct pane *pane); /* NULL is allowed */

/* The `draw` of a pane that is only text. */
static inline void pane_draw_pager(struct pane *pane, const struct content *content, struct box box)
{
    pager_draw(&pane->pager, box, content->search);
}

/* The list that has the pane's cursor. */
static inline const struct list *pane_list(const struct pane *pane)
{
    return pane->type->paged ? &pane->pager.list : &pane->list;
}
