/* The parts of the Tree view that draw. tree.c shares out the room between them. */
#pragma once

#include "tui/state/source_file.h"

/* The columns that the rows need; INT_MAX if they are too many to measure. */
int tree_rows_width(const struct content *content);

/* Draws a heading and the rows, and scrolls the list to its cursor. */
void tree_rows_draw(const struct content *content, struct list *list, struct box box);

/* What is said of the cursor's row. */
struct tree_detail {
    struct selection selection;
    struct source_file source;
};

enum detail_parts { DETAIL_PART_REASON = 1 << 0, DETAIL_PART_SOURCE = 1 << 1 };

/* The rows that the reason for the verdict takes, wherever the cursor is. */
int tree_detail_reason_rows(const struct content *content, int width);

/* Under a rule that names the row's ranks: those parts, and names that the row has no room for. */
void tree_detail_draw(const struct content *content, const struct tree_detail *detail,
                      unsigned parts, struct box box);

/* The source alone, as a column with a rule down its left side. */
void tree_source_draw(const struct content *content, const struct tree_detail *detail,
                      struct box box);
