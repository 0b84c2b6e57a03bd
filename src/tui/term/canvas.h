/* Drawing. All text goes through a pen, which clips it and lets no control byte through. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct box {
    int x, y, width, height;
};

/* A style is at most one colour, and any of the attributes. */
enum {
    STYLE_PLAIN,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_BLUE,
    STYLE_MAGENTA,
    STYLE_CYAN,
    STYLE_PALETTE, /* the first of the colours that style_for_id() picks */
    STYLE_COLOR_MASK = 0x1f,
    STYLE_BOLD = 0x20,
    STYLE_DIM = 0x40,
    STYLE_REVERSE = 0x80,
    STYLE_UNDERLINE = 0x100,
    STYLE_ALERT = STYLE_RED | STYLE_BOLD,

    /* Ranks have these colours in every view. style_for_id() gives none of them. */
    STYLE_SUSPECT = STYLE_RED,
    STYLE_WAITING = STYLE_BLUE,
    STYLE_AT_WORK = STYLE_GREEN,
};

enum glyph {
    GLYPH_BRANCH,
    GLYPH_LAST_BRANCH,
    GLYPH_STEM,
    GLYPH_RULE,
    GLYPH_MORE,
    GLYPH_ARROW,
    GLYPH_LAST_ARROW
};

struct pen {
    int x, y;
    int right;      /* the first column that is not ours */
    int skip;       /* columns still to drop, for sideways scrolling */
    unsigned force; /* when set, replaces each style's colour and dimness: the cursor row */
};

void canvas_setup(bool color, bool unicode);
struct box canvas_begin(void);
int canvas_columns(void);

/* Sends what differs from the last frame. The cursor shows only if a pen placed it. */
void canvas_end(void);

/* The characters of a row as drawn, without trailing blanks. */
void canvas_read_row(int y, char *text, size_t size);

const char *canvas_glyph(enum glyph glyph);

/* The columns that a pen would give the text. */
int canvas_width(const char *text);

/* How many bytes of the text fit in `width` columns. */
size_t canvas_fit(const char *text, int width);

/* A colour that is the same for equal ids, and readable on light and dark backgrounds. */
unsigned style_for_id(uint64_t id);

struct pen pen_at(struct box box, int row);
void pen_text(struct pen *pen, unsigned style, const char *text);
void pen_format(struct pen *pen, unsigned style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Draws at most `width` columns, ending in a mark if the text was cut. */
void pen_clipped(struct pen *pen, unsigned style, const char *text, int width);

/* Exactly `width` columns. A negative width aligns to the right. */
void pen_cell(struct pen *pen, unsigned style, const char *text, int width);

/* Repeats a one-column text up to, not including, screen column `x`. */
void pen_fill(struct pen *pen, unsigned style, const char *text, int x);

/* Draws a line of source with its tabs expanded. */
void pen_source(struct pen *pen, unsigned style, const char *line);

void pen_place_cursor(const struct pen *pen);

/* What is left of a box below its first `rows` rows. */
struct box box_below(struct box box, int rows);

/* What is left for text under a rule in the first row, with a margin on each side. */
struct box box_inside(struct box box);

/* Cuts the last rows off a box, and returns them. */
struct box box_take_bottom(struct box *box, int rows);

/* A line across one row, with a title in it. */
void draw_rule(struct box box, int row, const char *title);
