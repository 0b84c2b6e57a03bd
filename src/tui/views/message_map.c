#include "tui/views/message_map.h"

#include "base/text.h"
#include "diagnose/diagnose.h"
#include "tui/widgets/pager.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    FRAME_ROWS = 3, /* the title, the receivers' numbers and the scale */
    LABEL_WIDTH = 9,
    NUMBER_WIDTH = 5,
    LEAST_WIDTH = 32,
    NOTICE_WIDTH = 21,
};

/* Ink carries the amount. Red, green and blue are kept for what ranks do. */
static const char shades[] = ".:+*#@";
static const unsigned shade_styles[] = {STYLE_CYAN,    STYLE_CYAN,
                                        STYLE_YELLOW,  STYLE_YELLOW | STYLE_BOLD,
                                        STYLE_MAGENTA, STYLE_MAGENTA | STYLE_BOLD};

static uint32_t side_of(const struct message_map *map)
{
    return map->joined ? map->joined : 1;
}

static uint32_t cell_count(const struct message_map *map)
{
    return (map->profile.buckets + side_of(map) - 1) / side_of(map);
}

static uint32_t ranks_per_cell(const struct message_map *map)
{
    return side_of(map) * map->profile.bucket_size;
}

static struct message_cell cell_at(const struct message_map *map, uint32_t row, uint32_t column)
{
    const struct message_profile *profile = &map->profile;
    const uint32_t side = side_of(map);
    struct message_cell sum = {0};
    for (uint32_t from = row * side; from < MIN((row + 1) * side, profile->buckets); from++) {
        for (uint32_t to = column * side; to < MIN((column + 1) * side, profile->buckets); to++) {
            sum.messages += profile->cells[(size_t)from * profile->buckets + to].messages;
            sum.bytes += profile->cells[(size_t)from * profile->buckets + to].bytes;
        }
    }
    return sum;
}

static uint64_t amount_at(const struct message_map *map, uint32_t row, uint32_t column)
{
    const struct message_cell cell = cell_at(map, row, column);
    return map->by_bytes ? cell.bytes : cell.messages;
}

/* In at most four columns: "950", "1.2k", "34M". */
static void append_short(struct buffer *out, uint64_t amount)
{
    const char *unit = " kMGTPE";
    double value = (double)amount;
    for (; value >= 999.5; value /= 1000)
        unit++;
    buffer_printf(out, "%.*f%.*s", *unit != ' ' && value < 9.95, value, *unit != ' ', unit);
}

int message_map_width(const struct message_map *map, int most)
{
    const int buckets = (int)map->profile.buckets;
    const int with_numbers = LABEL_WIDTH + 1 + NUMBER_WIDTH * buckets;
    const int wanted = with_numbers <= most ? with_numbers : LABEL_WIDTH + 1 + 2 * buckets;
    return buckets ? MAX(MIN(wanted, most), LEAST_WIDTH) : NOTICE_WIDTH;
}

int message_map_height(const struct message_map *map, int most)
{
    int rows = (int)map->profile.buckets;
    while (rows > 1 && rows + FRAME_ROWS > most)
        rows = (rows + 1) / 2;
    return rows ? rows + FRAME_ROWS : 1;
}

static void draw_receivers(const struct message_map *map, struct pen pen, int cell_width)
{
    const int left = pen.x + LABEL_WIDTH;
    pen_format(&pen, STYLE_BOLD, "%*s", LABEL_WIDTH - 1, "from\\to");
    for (uint32_t column = 0; column < cell_count(map); column++) {
        AUTO_FREE char *number = xasprintf("%u", column * ranks_per_cell(map));
        const int length = (int)strlen(number);
        const int x = left + (int)column * cell_width +
                      (cell_width == NUMBER_WIDTH ? NUMBER_WIDTH - 1 - length : 0);
        if (x > pen.x && x + length <= pen.right) {
            pen.x = x;
            pen_text(&pen, STYLE_DIM, number);
        }
    }
}

static void draw_cell(struct pen *pen, uint64_t amount, uint64_t most, int width, bool is_cursor)
{
    const size_t shade = amount ? (size_t)((double)amount / (double)most * (sizeof shades - 2)) : 0;
    const unsigned style = amount ? shade_styles[shade] : STYLE_DIM;
    AUTO_BUFFER text = {0};
    if (width == NUMBER_WIDTH && amount)
        append_short(&text, amount);
    else
        buffer_putc(&text, (char)(amount ? shades[shade] : width == NUMBER_WIDTH ? '-' : ' '));
    const int x = pen->x;
    pen_format(pen, is_cursor ? STYLE_REVERSE : style, "%*s", width == NUMBER_WIDTH ? width - 1 : 1,
               text.data);
    pen->x = x + width;
}

static void draw_scale(const struct message_map *map, struct pen pen, uint64_t most, int width)
{
    AUTO_BUFFER text = {0};
    pen_text(&pen, STYLE_PLAIN, " ");
    if (width != NUMBER_WIDTH) {
        for (size_t i = 0; shades[i]; i++)
            pen_format(&pen, shade_styles[i], "%c", shades[i]);
        buffer_puts(&text, " to ");
        append_short(&text, most);
        buffer_puts(&text, "; ");
    }
    append_short(&text, map->by_bytes ? map->profile.total.bytes : map->profile.total.messages);
    pen_format(&pen, STYLE_DIM, "%s in all", text.data);
}

void message_map_draw(struct message_map *map, struct box box, bool has_cursor)
{
    if (!map->profile.buckets) {
        wrap_draw((struct box){box.x + 1, box.y, box.width - 2, box.height}, STYLE_DIM,
                  "No message profile: start the job with `ranktree run --record`.", 0);
        return;
    }
    const int room = box.width - LABEL_WIDTH - 1;
    const uint32_t fit = (uint32_t)MAX(MIN(room, box.height - FRAME_ROWS), 1);
    for (map->joined = 1; cell_count(map) > fit;)
        map->joined *= 2;
    const uint32_t cells = cell_count(map);
    const int width = room >= NUMBER_WIDTH * (int)cells ? NUMBER_WIDTH
                      : room >= 2 * (int)cells          ? 2
                                                        : 1;
    uint64_t most = 0;
    for (uint32_t cell = 0; cell < cells * cells; cell++)
        most = MAX(most, amount_at(map, cell / cells, cell % cells));
    struct pen pen = pen_at(box, 0);
    pen_text(&pen, STYLE_BOLD, map->by_bytes ? " BYTES" : " MESSAGES");
    if (ranks_per_cell(map) > 1)
        pen_format(&pen, STYLE_PLAIN, " in bins of %u ranks", ranks_per_cell(map));
    else
        pen_text(&pen, STYLE_PLAIN, " between ranks");
    draw_receivers(map, pen_at(box, 1), width);
    for (uint32_t row = 0; row < cells; row++) {
        const bool is_chosen = has_cursor && row == map->sender / map->joined;
        pen = pen_at(box, (int)row + 2);
        pen_format(&pen, is_chosen ? STYLE_BOLD : STYLE_DIM, "%c%*u ", is_chosen ? '>' : ' ',
                   LABEL_WIDTH - 2, row * ranks_per_cell(map));
        for (uint32_t column = 0; column < cells; column++)
            draw_cell(&pen, amount_at(map, row, column), most, width,
                      is_chosen && column == map->receiver / map->joined);
    }
    draw_scale(map, pen_at(box, (int)cells + 2), most, width);
}

static void step(const struct message_map *map, uint32_t *bucket, int cells)
{
    const int cell = (int)(*bucket / side_of(map)) + cells;
    *bucket = (uint32_t)MAX(MIN(cell, (int)cell_count(map) - 1), 0) * side_of(map);
}

bool message_map_move(struct message_map *map, enum action action)
{
    const int all = (int)cell_count(map);
    if (action == ACTION_DOWN || action == ACTION_UP)
        step(map, &map->sender, action == ACTION_DOWN ? 1 : -1);
    else if (action == ACTION_LAST || action == ACTION_PAGE_DOWN)
        step(map, &map->sender, all);
    else if (action == ACTION_FIRST || action == ACTION_PAGE_UP)
        step(map, &map->sender, -all);
    else if (action == ACTION_EXPAND || action == ACTION_COLLAPSE)
        step(map, &map->receiver, action == ACTION_EXPAND ? 1 : -1);
    else if (action == ACTION_SCROLL_RIGHT || action == ACTION_SCROLL_LEFT)
        step(map, &map->receiver, action == ACTION_SCROLL_RIGHT ? all : -all);
    else
        return false;
    return true;
}

static struct rank_range ranks_of(const struct message_map *map, uint32_t bucket)
{
    const uint32_t last = map->profile.rank_count - 1;
    const uint32_t first = MIN(bucket / side_of(map) * ranks_per_cell(map), last);
    return (struct rank_range){first, MIN(first + ranks_per_cell(map) - 1, last)};
}

uint32_t message_map_sender(const struct message_map *map)
{
    return ranks_of(map, map->sender).first;
}

void message_map_describe(struct buffer *out, const struct message_map *map)
{
    struct rank_range from = ranks_of(map, map->sender), to = ranks_of(map, map->receiver);
    const struct message_cell cell =
        cell_at(map, map->sender / side_of(map), map->receiver / side_of(map));
    diagnosis_append_ranks(out, &(struct rankset){&from, 1, 0});
    buffer_puts(out, " to ");
    diagnosis_append_ranks(out, &(struct rankset){&to, 1, 0});
    buffer_printf(out, ": %" PRIu64 " message%s, ", cell.messages, text_plural(cell.messages));
    text_append_bytes(out, cell.bytes);
}
