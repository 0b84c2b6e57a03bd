/* What the Tree view says of the cursor's row: why its ranks are there, and the source. */
#include "base/text.h"
#include "session/position.h"
#include "tree/label.h"
#include "tui/state/describe.h"
#include "tui/views/tree_parts.h"

enum { LONG_NAME = 22, LISTED_FRAMES = 40 };

static void describe_run(struct buffer *out, const struct tree *tree, const struct outline_row *row)
{
    buffer_puts(out, "Enter unfolds these frames");
    for (uint32_t node = row->node, listed = 0; node <= row->last && listed < LISTED_FRAMES;
         node++) {
        const struct step *step = &tree->nodes.items[node].step;
        if (!session_frame(tree->session, step->frame)->function)
            continue;
        buffer_puts(out, listed++ ? " > " : ": ");
        step_append_name(out, tree, step, true);
    }
}

/* Says nothing if the row, the source or the reason has said it all. */
static void describe_frame(struct buffer *out, const struct content *content, const char *reason)
{
    const struct tree *tree = content->tree;
    const struct outline_row *row = view_cursor_row(&content->view);
    const struct tree_node *node = &tree->nodes.items[content->view.cursor];
    const struct frame *frame = session_frame(content->session, node->step.frame);
    const struct module *module = session_module(content->session, frame->module);
    if (row_leaves_out_frames(row)) {
        describe_run(out, tree, row);
        return;
    }
    step_append_name(out, tree, &node->step, false);
    if (strstr(reason, buffer_text(out)) ||
        (node->is_own && out->length <= LONG_NAME && !(frame->flags & FRAME_INLINED))) {
        buffer_truncate(out, 0);
        return;
    }
    if (frame->flags & FRAME_INLINED)
        buffer_puts(out, ", inlined");
    if (module->path && frame->function)
        buffer_printf(out, ", in %s",
                      text_basename(session_string(content->session, module->path)));
}

/* The first finding of these kinds that speaks of the rank, or NULL. */
static const struct finding *finding_of(const struct diagnosis *diagnosis, uint32_t rank,
                                        enum finding_kind first, enum finding_kind last)
{
    array_each (finding, &diagnosis->findings)
        if (finding->kind >= first && finding->kind <= last &&
            rankset_contains(&finding->ranks, rank))
            return finding;
    return NULL;
}

static void describe_state(struct buffer *out, const struct finding *finding)
{
    if (!finding)
        return;
    diagnosis_append_ranks(out, &finding->ranks);
    buffer_printf(out, " %s", finding->text);
}

static void describe_why(struct buffer *out, const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct finding *why =
        finding_of(diagnosis, rank, FINDING_EXPLANATION, FINDING_EXPLANATION);
    if (why)
        buffer_printf(out, "Why: %s", why->text);
}

static int text_rows(const struct buffer *text, int width)
{
    return text->length ? wrap_rows(text->data, width, 0) : 0;
}

int tree_detail_reason_rows(const struct content *content, int width)
{
    const struct diagnosis *diagnosis = &content->diagnosis;
    AUTO_BUFFER state = {0};
    AUTO_BUFFER why = {0};
    if (diagnosis->suspects.count) {
        describe_state(&state, finding_of(diagnosis, diagnosis->first_suspect, FINDING_SUSPECT,
                                          FINDING_STATE));
        describe_why(&why, diagnosis, diagnosis->first_suspect);
    }
    return text_rows(&state, width - 2) + text_rows(&why, width - 2);
}

/* Whether the pane speaks of this rank alone, although its row may have more. */
static bool is_singled_out(const struct content *content, uint32_t rank)
{
    return rankset_contains(&content->diagnosis.suspects, rank) ||
           (content->view.cursor == content->sought.node && rank == content->sought.rank);
}

static void describe_subject(struct buffer *out, const struct content *content, uint32_t rank,
                             const struct rankset *ranks, uint32_t count)
{
    if (count == 1 || !is_singled_out(content, rank)) {
        describe_ranks(out, content->session, ranks, count);
        return;
    }
    describe_ranks(out, content->session, &(struct rankset){&(struct rank_range){rank, rank}, 1, 0},
                   1);
    buffer_printf(out, "  (1 of %u here)", count);
}

/* What the verdict says of the chosen rank, if that is singled out or the same holds for all. */
static const struct finding *finding_of_row(const struct content *content, uint32_t rank,
                                            const struct rankset *ranks)
{
    const struct finding *finding =
        finding_of(&content->diagnosis, rank, FINDING_SUSPECT, FINDING_STATE);
    if (!finding || is_singled_out(content, rank))
        return finding;
    AUTO_RANKSET others = rankset_difference(ranks, &finding->ranks);
    return others.count ? NULL : finding;
}

/* Whether the row's ranks may stand on other lines than the one that is shown. */
static bool lines_differ(const struct tree *tree, uint32_t node, const struct frame *shown)
{
    const struct step *step = &tree->nodes.items[node].step;
    const struct frame *own = session_frame(tree->session, step->frame);
    if (tree->nodes.items[node].count == 1)
        return false;
    if (own->line && own->file == shown->file)
        return step->lines_differ;
    /* The line is a caller's, and that caller's node may have other ranks than these. */
    uint32_t depth = tree->nodes.items[tree->nodes.items[node].site].depth;
    for (uint32_t below = node; tree_contains(tree, node, below); below++) {
        const struct tree_class *class = tree_class_at(tree, below);
        if (!class)
            continue;
        const struct step *caller = &class->steps[depth - 1];
        if (caller->lines_differ ||
            session_frame(tree->session, caller->frame)->line != shown->line)
            return true;
    }
    return false;
}

static bool has_line(const struct frame *frame)
{
    return frame->file && frame->line;
}

/* The blanks that all these lines start with. */
static size_t shared_indent(const struct source_text *text, uint32_t first, uint32_t last)
{
    size_t least = SIZE_MAX;
    for (uint32_t number = first; number <= last; number++) {
        const char *line = source_text_line(text, number);
        const size_t blanks = line ? strspn(line, " \t") : 0;
        if (line && line[blanks] && blanks < least)
            least = blanks;
    }
    return least;
}

/* "rank 3: app.c:22", or without the rank where that goes without saying. */
static void describe_place(struct buffer *out, const struct content *content,
                           const struct selection *chosen)
{
    if (!is_singled_out(content, chosen->rank) &&
        lines_differ(content->tree, content->view.cursor, chosen->frame))
        buffer_printf(out, "rank %u: ", chosen->rank);
    frame_append_source_location(out, content->session, chosen->frame);
}

/* A line's number, after a count and a * if ranks stand on it. */
static void draw_gutter(struct pen *pen, const struct content *content,
                        const struct source_file *file, uint32_t number, int width)
{
    const struct line_mark *mark = source_file_mark(file, number);
    AUTO_FREE char *text =
        mark ? xasprintf("%u * %u", rankset_size(&mark->ranks), number) : xasprintf("%u", number);
    pen_cell(pen, mark ? line_style(content, &mark->ranks) : STYLE_DIM, text, -width);
}

/* The frame's line, among as many others as the box has room for. If `place` is not NULL, it stands
 * for that line's number. */
static void draw_lines(const struct content *content, const struct tree_detail *detail,
                       const char *place, struct box box)
{
    const struct source_text *text = &detail->source.text;
    const uint32_t chosen = detail->selection.frame->line, rows = (uint32_t)box.height;
    uint32_t last = chosen + rows / 3;
    last = last < rows ? rows : last;
    last = last < text->line_count ? last : text->line_count;
    const uint32_t first = last > rows ? last - rows + 1 : 1;
    const size_t indent = shared_indent(text, first, last);
    int gutter = snprintf(NULL, 0, "%u * %u", content->tree->nodes.items[0].count, last);
    if (place && canvas_width(place) > gutter)
        gutter = canvas_width(place);
    for (uint32_t number = first; number <= last; number++) {
        const char *line = source_text_line(text, number);
        struct pen pen = pen_at(box, (int)(number - first));
        if (place && number == chosen)
            pen_cell(&pen, rank_style(content, detail->selection.rank) | STYLE_BOLD, place,
                     -gutter);
        else if (line)
            draw_gutter(&pen, content, &detail->source, number, gutter);
        pen_text(&pen, STYLE_PLAIN, "  ");
        if (line && strlen(line) > indent)
            pen_source(&pen, number == chosen ? STYLE_BOLD : STYLE_PLAIN, line + indent);
    }
}

/* With `headed`, the file's name has a row to itself. */
static void draw_source(const struct content *content, const struct tree_detail *detail,
                        bool headed, struct box box)
{
    const struct frame *frame = detail->selection.frame;
    struct pen pen = pen_at(box, 0);
    if (!has_line(frame) && frame_needs_debug_option(content->session, frame))
        pen_text(&pen, STYLE_DIM, "For source lines, compile with -g.");
    else if (!has_line(frame) && headed)
        pen_text(&pen, STYLE_DIM, "This row has no source.");
    if (!has_line(frame) || detail->source.loading || box.height <= headed)
        return;
    AUTO_BUFFER place = {0};
    describe_place(&place, content, &detail->selection);
    const bool at_hand = source_text_line(&detail->source.text, frame->line);
    if (headed || !at_hand)
        pen_text(&pen, rank_style(content, detail->selection.rank) | STYLE_BOLD, place.data);
    if (at_hand)
        draw_lines(content, detail, headed ? NULL : place.data, box_below(box, headed));
    else
        pen_text(&pen, STYLE_DIM, "  (the source is not at hand; v says more)");
}

void tree_source_draw(const struct content *content, const struct tree_detail *detail,
                      struct box box)
{
    for (int row = 0; row < box.height; row++) {
        struct pen pen = pen_at(box, row);
        pen_text(&pen, STYLE_DIM, canvas_glyph(GLYPH_STEM));
    }
    draw_source(content, detail, true, (struct box){box.x + 2, box.y, box.width - 2, box.height});
}

/* Takes up to `wanted` of the rows that are left. */
static int take_rows(int *left, int wanted)
{
    const int taken = wanted < *left ? wanted : *left > 0 ? *left : 0;
    *left -= taken;
    return taken;
}

/* Draws in the first rows of a box, and leaves it the rest. */
static void draw_text(struct box *box, int rows, unsigned style, const struct buffer *text)
{
    wrap_draw((struct box){box->x, box->y, box->width, rows}, style, buffer_text(text), 0);
    *box = box_below(*box, rows);
}

void tree_detail_draw(const struct content *content, const struct tree_detail *detail,
                      unsigned parts, struct box box)
{
    const struct tree_node *node = &content->tree->nodes.items[content->view.cursor];
    const struct rankset ranks = tree_ranks(content->tree, node->ranks);
    const struct selection *chosen = &detail->selection;
    const struct finding *finding =
        parts & DETAIL_PART_REASON ? finding_of_row(content, chosen->rank, &ranks) : NULL;
    AUTO_BUFFER title = {0};
    AUTO_BUFFER state = {0};
    AUTO_BUFFER why = {0};
    AUTO_BUFFER name = {0};
    describe_subject(&title, content, chosen->rank, &ranks, node->count);
    describe_state(&state, finding);
    if (finding)
        describe_why(&why, &content->diagnosis, chosen->rank);
    describe_frame(&name, content, buffer_text(&state));

    const bool with_source = parts & DETAIL_PART_SOURCE;
    const bool with_line = with_source && has_line(chosen->frame);
    const bool with_advice =
        with_source && frame_needs_debug_option(content->session, chosen->frame);
    if (!state.length && !name.length && !with_source)
        return;
    draw_rule(box, 0, buffer_text(&title));
    box = box_inside(box);
    int left = box.height;
    int source_rows = take_rows(&left, with_line);
    const int state_rows = take_rows(&left, text_rows(&state, box.width));
    const int why_rows = take_rows(&left, text_rows(&why, box.width));
    const int name_rows = take_rows(&left, text_rows(&name, box.width));
    source_rows += take_rows(&left, with_line ? left : with_advice);
    draw_text(&box, state_rows, rank_style(content, chosen->rank) | STYLE_BOLD, &state);
    draw_text(&box, why_rows, STYLE_PLAIN, &why);
    draw_text(&box, name_rows, STYLE_DIM, &name);
    draw_source(content, detail, false, (struct box){box.x, box.y, box.width, source_rows});
}
