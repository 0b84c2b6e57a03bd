#include "tui/widgets/pager.h"

#include "base/buffer.h"

#include <string.h>

enum { GUTTER = 1, WRAP_ROW_LIMIT = 500, SECOND_COLUMN_LIMIT = 30 };

void pager_clear(struct pager *pager)
{
    array_each (line, &pager->lines)
        free(line->text);
    array_free(&pager->lines);
}

struct pager_line *pager_add(struct pager *pager, unsigned style, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    struct pager_line line = {.text = buffer_take(&text), .style = style, .rank = NO_RANK};
    line.hang = (int)strspn(line.text, " ");
    const char *gap = strstr(line.text + line.hang, "  ");
    if (gap && gap + strspn(gap, " ") - line.text < SECOND_COLUMN_LIMIT)
        line.hang = (int)(gap + strspn(gap, " ") - line.text);
    return array_push(&pager->lines, line);
}

void pager_add_gap(struct pager *pager)
{
    pager_add(pager, STYLE_PLAIN, "%s", "");
}

/* The bytes of the next row: up to the last blank that fits, or else the last slash of a path,
 * unless that wastes half of it. */
static size_t wrap_row(const char *text, int width)
{
    size_t fits = canvas_fit(text, width > 2 ? width : 2);
    if (!text[fits])
        return fits;
    for (size_t at = fits; at > fits / 2; at--)
        if (text[at] == ' ')
            return at;
    for (size_t at = fits; at > fits / 2; at--)
        if (text[at - 1] == '/')
            return at;
    return fits;
}

static int wrap_walk(struct box box, const struct pager_line *line, struct search *search,
                     unsigned force)
{
    int hang = line->hang < box.width / 2 ? line->hang : 0;
    const char *text = line->text;
    int row = 0;
    do {
        int indent = row ? hang : 0;
        size_t length = wrap_row(text, box.width - indent);
        if (row < box.height) {
            AUTO_FREE char *part = xstrndup(text, row + 1 < box.height ? length : strlen(text));
            struct pen pen = pen_at(box, row);
            pen.force = force;
            pen_fill(&pen, line->style, " ", box.x + indent);
            pen_clipped(&pen, search_style(search, part, line->style), part, box.width - indent);
            pen_fill(&pen, line->style, " ", force ? pen.right : pen.x);
        }
        text += length + strspn(text + length, " ");
    } while (++row < WRAP_ROW_LIMIT && *text);
    return row;
}

int wrap_draw(struct box box, unsigned style, const char *text, int hang)
{
    struct pager_line line = {.text = (char *)text, .style = style, .hang = hang};
    return wrap_walk(box, &line, NULL, 0);
}

int wrap_rows(const char *text, int width, int hang)
{
    return wrap_draw((struct box){.width = width}, STYLE_PLAIN, text, hang);
}

void draw_notice(struct box box, const char *format, ...)
{
    AUTO_BUFFER text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    wrap_draw((struct box){box.x + 2, box.y + 1, box.width - 4, box.height - 1}, STYLE_PLAIN,
              buffer_text(&text), 0);
}

static int line_rows(const struct pager *pager, size_t index)
{
    const struct pager_line *line = &pager->lines.items[index];
    return wrap_rows(line->text, pager->list.box.width - 2 * GUTTER, line->hang);
}

int pager_rows(const struct pager *pager, int width)
{
    int rows = 0;
    array_each (line, &pager->lines)
        rows += wrap_rows(line->text, width - 2 * GUTTER, line->hang);
    return rows;
}

/* The first line of a page that ends with line `last`. */
static size_t page_start(const struct pager *pager, size_t last)
{
    int rows = line_rows(pager, last);
    while (last > 0 && (rows += line_rows(pager, last - 1)) <= pager->list.box.height)
        last--;
    return last;
}

static void pager_place(struct pager *pager)
{
    struct list *list = &pager->list;
    size_t last_top = page_start(pager, list->count - 1);
    size_t earliest = page_start(pager, list->cursor);
    if (pager->scrolls || list->top > list->cursor)
        list->top = list->cursor;
    if (list->top < earliest)
        list->top = earliest;
    if (list->top > last_top)
        list->top = last_top;
}

void pager_draw(struct pager *pager, struct box box, struct search *search)
{
    struct list *list = &pager->list;
    list->box = box;
    list_resize(list, pager->lines.count);
    if (!list->count)
        return;
    pager_place(pager);
    int row = 0;
    for (size_t i = list->top; i < list->count && row < box.height; i++) {
        unsigned force = i == list->cursor && !pager->scrolls ? STYLE_REVERSE : 0;
        struct pen gutter = pen_at(box, row);
        pen_text(&gutter, force, force ? ">" : " ");
        struct box rest = {box.x + GUTTER, box.y + row, box.width - 2 * GUTTER, box.height - row};
        row += wrap_walk(rest, &pager->lines.items[i], search, force);
    }
}

bool pager_act(struct pager *pager, enum action action)
{
    struct list *list = &pager->list;
    list_resize(list, pager->lines.count);
    if (pager->scrolls && list->count && list->box.height > 0) {
        pager_place(pager);
        list->cursor = list->top;
    }
    if (action != ACTION_PAGE_DOWN || !list->count)
        return list_act(list, action);
    /* A page holds fewer lines than rows where lines wrap. */
    for (int rows = 0; list->cursor + 1 < list->count; list->cursor++, list->top++) {
        bool moved = rows > 0;
        rows += line_rows(pager, list->cursor);
        if (moved && rows >= list->box.height)
            break;
    }
    return true;
}

bool pager_click(struct pager *pager, int x, int y)
{
    struct list *list = &pager->list;
    int row = list->box.y;
    if (pager->scrolls || x < list->box.x || y < row || y >= row + list->box.height)
        return false;
    for (size_t i = list->top; i < pager->lines.count; i++) {
        row += line_rows(pager, i);
        if (y < row) {
            list->cursor = i;
            return true;
        }
    }
    return false;
}

struct line_search {
    const struct pager *pager;
    struct search *search;
};

static bool line_matches(size_t row, void *context)
{
    const struct line_search *wanted = context;
    return search_matches(wanted->search, wanted->pager->lines.items[row].text);
}

bool pager_find(struct pager *pager, struct search *search, int direction)
{
    struct line_search wanted = {pager, search};
    list_resize(&pager->list, pager->lines.count);
    return list_seek(&pager->list, direction, line_matches, &wanted);
}

uint32_t pager_rank(const struct pager *pager)
{
    size_t cursor = pager->list.cursor;
    return cursor < pager->lines.count ? pager->lines.items[cursor].rank : NO_RANK;
}
