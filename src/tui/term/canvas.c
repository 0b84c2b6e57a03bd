#include "tui/term/canvas.h"

#include <curses.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { FORMAT_BYTES = 2048, PALETTE_LIMIT = 4, TAB_WIDTH = 8 };

static bool use_color;
static bool use_unicode;
static unsigned palette_size = 1;
static int cursor_x = -1;
static int cursor_y;

static void define_colors(void)
{
    /* Middle tones only: yellow fades on a light background and dark blue on a dark one. */
    static const short named[] = {COLOR_RED,  COLOR_GREEN,   COLOR_MAGENTA,
                                  COLOR_CYAN, COLOR_MAGENTA, COLOR_CYAN};
    static const short named_256[] = {196, 28, 172, 32, 163, 30};
    static const short few[] = {COLOR_MAGENTA, COLOR_YELLOW};
    static const short many[PALETTE_LIMIT] = {163, 136, 99, 95};
    bool rich = COLORS >= 256;
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        init_pair((short)(STYLE_RED + i), (short)(rich ? named_256[i] : named[i]), background);
    palette_size = rich ? PALETTE_LIMIT : sizeof few / sizeof *few;
    for (unsigned i = 0; i < palette_size; i++)
        init_pair((short)(STYLE_PALETTE + i), (short)(rich ? many[i] : few[i]), background);
}

void canvas_setup(bool color, bool unicode)
{
    use_unicode = unicode;
    use_color = color && has_colors() && start_color() == OK;
    if (use_color)
        define_colors();
}

unsigned style_for_id(uint64_t id)
{
    return STYLE_PALETTE + (unsigned)(id % palette_size);
}

struct box canvas_begin(void)
{
    erase();
    cursor_x = -1;
    return (struct box){0, 0, COLS, LINES};
}

int canvas_columns(void)
{
    return COLS;
}

void canvas_end(void)
{
    bool shown = cursor_x >= 0;
    leaveok(stdscr, !shown);
    if (shown)
        move(cursor_y, cursor_x);
    refresh();
    curs_set(shown);
}

void canvas_read_row(int y, char *text, size_t size)
{
    int length = mvinnstr(y, 0, text, (int)size - 1);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    text[length > 0 ? length : 0] = '\0';
}

const char *canvas_glyph(enum glyph glyph)
{
    static const char *const glyphs[][2] = {
        [GLYPH_BRANCH] = {"|- ", "├─ "},       [GLYPH_LAST_BRANCH] = {"`- ", "└─ "},
        [GLYPH_STEM] = {"|  ", "│  "},         [GLYPH_RULE] = {"-", "─"},
        [GLYPH_MORE] = {"...", "…"},           [GLYPH_ARROW] = {"|<- ", "├◄─ "},
        [GLYPH_LAST_ARROW] = {"`<- ", "└◄─ "},
    };
    return glyphs[glyph][use_unicode];
}

/* Characters that reorder or hide text have no width, but are no accents. */
static bool is_invisible(wchar_t c)
{
    return (c >= 0x200b && c <= 0x200f) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2060 && c <= 0x206f) || c == 0xfeff;
}

/* Decodes one character into what is safe to show. Returns the bytes that it took. */
static size_t next_character(const char *text, size_t length, wchar_t *shown, int *width)
{
    unsigned char first = (unsigned char)text[0];
    *width = 1;
    *shown = first >= ' ' && first < 0x7f ? first : first == '\t' ? ' ' : '?';
    if (first < 0x80)
        return 1;
    mbstate_t state = {0};
    wchar_t decoded = 0;
    size_t taken = use_unicode ? mbrtowc(&decoded, text, length, &state) : (size_t)-1;
    if (taken > length) {
        for (taken = 1; taken < length && ((unsigned char)text[taken] & 0xc0) == 0x80;)
            taken++;
    } else if (wcwidth(decoded) >= 0 && !is_invisible(decoded)) {
        *shown = decoded;
        *width = wcwidth(decoded);
    }
    return taken;
}

/* Measures up to `limit` columns; returns their bytes. */
static size_t measure(const char *text, int limit, int *columns)
{
    size_t at = 0;
    *columns = 0;
    while (text[at]) {
        wchar_t shown = 0;
        int width = 0;
        size_t taken = next_character(text + at, strnlen(text + at, 4), &shown, &width);
        if (*columns + width > limit)
            break;
        *columns += width;
        at += taken;
    }
    return at;
}

int canvas_width(const char *text)
{
    int columns = 0;
    measure(text, INT32_MAX - 2, &columns);
    return columns;
}

size_t canvas_fit(const char *text, int width)
{
    int columns = 0;
    return measure(text, width, &columns);
}

static void apply_style(const struct pen *pen, unsigned style)
{
    if (pen->force)
        style = (style & (STYLE_BOLD | STYLE_UNDERLINE)) | pen->force;
    attr_t attributes = (style & STYLE_BOLD ? A_BOLD : 0) | (style & STYLE_DIM ? A_DIM : 0) |
                        (style & STYLE_REVERSE ? A_REVERSE : 0) |
                        (style & STYLE_UNDERLINE ? A_UNDERLINE : 0);
    wattr_set(stdscr, attributes, (short)(use_color ? style & STYLE_COLOR_MASK : 0), NULL);
}

struct pen pen_at(struct box box, int row)
{
    bool inside = row >= 0 && row < box.height;
    return (struct pen){.x = box.x, .y = box.y + row, .right = inside ? box.x + box.width : box.x};
}

static void pen_bytes(struct pen *pen, unsigned style, const char *text, size_t length)
{
    apply_style(pen, style);
    for (size_t at = 0; at < length && pen->x < pen->right;) {
        wchar_t shown = 0;
        int width = 0;
        bool leading = at == 0;
        at += next_character(text + at, length - at, &shown, &width);
        if (pen->skip > 0) {
            pen->skip -= width;
            if (pen->skip < 0)
                pen->x++;
        } else if (pen->x + width > pen->right) {
            pen->x = pen->right;
        } else if (width > 0 || !leading) {
            mvaddnwstr(pen->y, pen->x, &shown, 1);
            pen->x += width;
        }
    }
}

void pen_text(struct pen *pen, unsigned style, const char *text)
{
    pen_bytes(pen, style, text, strlen(text));
}

void pen_format(struct pen *pen, unsigned style, const char *format, ...)
{
    char text[FORMAT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_clipped(struct pen *pen, unsigned style, const char *text, int width)
{
    const char *more = canvas_glyph(GLYPH_MORE);
    size_t fits = canvas_fit(text, width);
    if (!text[fits] || width <= canvas_width(more)) {
        pen_bytes(pen, style, text, fits);
        return;
    }
    pen_bytes(pen, style, text, canvas_fit(text, width - canvas_width(more)));
    pen_text(pen, style, more);
}

void pen_cell(struct pen *pen, unsigned style, const char *text, int width)
{
    int columns = abs(width);
    int used = 0;
    bool whole = !text[measure(text, columns, &used)];
    int padding = whole ? columns - used : 0;
    pen_format(pen, style, "%*s", width < 0 ? padding : 0, "");
    int end = pen->skip > 0 ? pen->x : pen->x + columns - padding;
    pen_clipped(pen, style, text, columns);
    /* A wide character at the cut leaves one column over. */
    pen_fill(pen, style, " ", end);
    pen_format(pen, style, "%*s", width < 0 ? 0 : padding, "");
}

void pen_fill(struct pen *pen, unsigned style, const char *text, int x)
{
    while (pen->x < x && pen->x < pen->right)
        pen_text(pen, style, text);
}

void pen_place_cursor(const struct pen *pen)
{
    cursor_x = pen->x < COLS ? pen->x : COLS - 1;
    cursor_y = pen->y;
}

void pen_source(struct pen *pen, unsigned style, const char *line)
{
    int start = pen->x - pen->skip;
    while (*line && pen->x < pen->right) {
        size_t length = strcspn(line, "\t");
        pen_bytes(pen, style, line, length);
        line += length;
        if (*line == '\t') {
            pen_format(pen, style, "%*s", TAB_WIDTH - (pen->x - pen->skip - start) % TAB_WIDTH, "");
            line++;
        }
    }
}

struct box box_below(struct box box, int rows)
{
    return (struct box){box.x, box.y + rows, box.width, box.height - rows};
}

struct box box_inside(struct box box)
{
    return (struct box){box.x + 1, box.y + 1, box.width - 2, box.height - 1};
}

struct box box_take_bottom(struct box *box, int rows)
{
    box->height -= rows;
    return (struct box){box->x, box->y + box->height, box->width, rows};
}

void draw_rule(struct box box, int row, const char *title)
{
    struct pen pen = pen_at(box, row);
    pen_fill(&pen, STYLE_DIM, canvas_glyph(GLYPH_RULE), box.x + 2);
    if (*title) {
        pen_text(&pen, STYLE_PLAIN, " ");
        pen_clipped(&pen, STYLE_BOLD, title, box.width - 6);
        pen_text(&pen, STYLE_PLAIN, " ");
    }
    pen_fill(&pen, STYLE_DIM, canvas_glyph(GLYPH_RULE), pen.right);
}
