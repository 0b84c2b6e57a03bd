/* A cursor and a scroll position over numbered rows. A zeroed list is at its top. */
#pragma once

#include "tui/term/canvas.h"
#include "tui/widgets/actions.h"

struct list {
    size_t count, cursor, top;
    int left;       /* columns scrolled sideways */
    struct box box; /* where the rows were last drawn */
};

/* Sets the number of rows, and keeps the cursor among them. */
void list_resize(struct list *list, size_t count);

/* Call before drawing: scrolls so that the cursor is inside `box`. */
void list_place(struct list *list, struct box box);

/* Carries out a movement. Returns false for any other action. */
bool list_act(struct list *list, enum action action);

/* Moves the cursor to the row at a screen position. Returns false if none is there. */
bool list_click(struct list *list, int x, int y);

/* A pen for a row, after its gutter; the cursor row gets a mark and a bar. */
struct pen list_pen(const struct list *list, size_t row);

/* One past the last row in the box. */
size_t list_end(const struct list *list);

typedef bool list_row_test(size_t row, void *context);

/* Moves the cursor to the next (1) or previous (-1) row that passes, wrapping around. */
bool list_seek(struct list *list, int direction, list_row_test *test, void *context);
