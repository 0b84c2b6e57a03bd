#include "tui/views/heat_map.h"

#include "base/text.h"
#include "timeline/recorded.h"

enum { FRAME_ROWS = 3 }; /* the title, the receivers' numbers and the scale */

/* Ink as well as colour carries the amount. */
static const char shades[] = ".:+*#@";
static const unsigned shade_styles[] = {STYLE_BLUE,   STYLE_CYAN, STYLE_GREEN,
                                        STYLE_YELLOW, STYLE_RED,  STYLE_ALERT};

struct map_layout {
    uint32_t joined; /* buckets to a cell */
    uint32_t cells;
    int label_width, cell_width;
};

int heat_map_rows(const struct message_profile *profile)
{
    return (int)profile->buckets + FRAME_ROWS;
}

static uint64_t messages_in(const struct message_profile *profile, uint32_t joined, uint32_t row,
                            uint32_t column)
{
    uint64_t sum = 0;
    for (uint32_t from = row * joined; from < (row + 1) * joined && from < profile->buckets; from++)
        for (uint32_t to = column * joined; to < (column + 1) * joined && to < profile->buckets;
             to++)
            sum += profile->cells[(size_t)from * profile->buckets + to].messages;
    return sum;
}

static struct map_layout lay_out(const struct message_profile *profile, struct box box)
{
    struct map_layout layout = {.label_width = snprintf(NULL, 0, "%u", profile->rank_count) + 1};
    int room = box.width - layout.label_width - 1;
    int side = room < box.height - FRAME_ROWS ? room : box.height - FRAME_ROWS;
    uint32_t most = side > 1 ? (uint32_t)side : 1;
    layout.joined = (profile->buckets + most - 1) / most;
    layout.cells = (profile->buckets + layout.joined - 1) / layout.joined;
    layout.cell_width = room >= 2 * (int)layout.cells ? 2 : 1;
    return layout;
}

static void draw_receivers(const struct message_profile *profile, struct map_layout layout,
                           struct pen pen)
{
    int left = pen.x + layout.label_width + 1;
    for (uint32_t column = 0; column < layout.cells; column++) {
        int x = left + (int)column * layout.cell_width;
        char number[16];
        int length =
            snprintf(number, sizeof number, "%u ", column * layout.joined * profile->bucket_size);
        if (x >= pen.x && x + length - 1 <= pen.right) {
            pen.x = x;
            pen_text(&pen, STYLE_DIM, number);
        }
    }
}

void heat_map_draw(const struct message_profile *profile, struct box box)
{
    struct map_layout layout = lay_out(profile, box);
    uint64_t most = 0;
    for (uint32_t cell = 0; cell < layout.cells * layout.cells; cell++) {
        uint64_t sum =
            messages_in(profile, layout.joined, cell / layout.cells, cell % layout.cells);
        most = sum > most ? sum : most;
    }
    struct pen pen = pen_at(box, 0);
    pen_text(&pen, STYLE_BOLD, " MESSAGES from down, to across");
    draw_receivers(profile, layout, pen_at(box, 1));
    for (uint32_t row = 0; row < layout.cells; row++) {
        pen = pen_at(box, (int)row + 2);
        pen_format(&pen, STYLE_DIM, "%*u ", layout.label_width,
                   row * layout.joined * profile->bucket_size);
        for (uint32_t column = 0; column < layout.cells; column++) {
            uint64_t sum = messages_in(profile, layout.joined, row, column);
            size_t shade = sum ? (size_t)((double)sum / (double)most * (sizeof shades - 2)) : 0;
            pen_format(&pen, shade_styles[shade], "%-*c", layout.cell_width,
                       sum ? shades[shade] : ' ');
        }
    }
    AUTO_BUFFER bytes = {0};
    text_append_bytes(&bytes, profile->total.bytes);
    pen = pen_at(box, (int)layout.cells + 2);
    pen_format(&pen, STYLE_DIM, " %s to %llu; %s in all", shades, (unsigned long long)most,
               bytes.data);
}
