/* View 4: blocking calls and message queues, merged over ranks. */
#include "diagnose/queues.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"

enum { RANKS_COLUMN = 14 };

struct queues_view {
    struct pane pane;
    uint32_t sample_number;
};

struct queues_task {
    const struct sample *sample;
    uint32_t sample_number;
    struct pager pager;
};

static void add_line(struct pager *pager, const struct queue_line *line)
{
    AUTO_BUFFER ranks = {0};
    struct pager_line *added = NULL;
    if (line->kind == QUEUE_LINE_HEADING) {
        if (pager->lines.count)
            pager_add_gap(pager);
        pager_add(pager, STYLE_BOLD, "%s", line->text);
        return;
    }
    if (line->ranks.count)
        diagnosis_append_ranks(&ranks, &line->ranks);
    if (line->kind == QUEUE_LINE_NEAR_MISS) {
        added = pager_add(pager, STYLE_ALERT, "  ! %s", line->text);
        added->hang = 4;
    } else {
        added = pager_add(pager, line->kind == QUEUE_LINE_NOTE ? STYLE_DIM : STYLE_PLAIN,
                          "  %-*s  %s", RANKS_COLUMN, buffer_text(&ranks), line->text);
    }
    if (line->ranks.count)
        added->rank = rankset_first(&line->ranks);
}

static void merge(void *data, const struct tree *tree)
{
    struct queues_task *task = data;
    task->sample_number = task->sample->number;
    queue_lines lines = queues_merge(tree->session, task->sample, tree->options.ranks);
    array_each (line, &lines)
        add_line(&task->pager, line);
    queue_lines_free(&lines);
}

static void take_lines(void *data, struct pane *pane, struct ui *ui)
{
    struct queues_task *task = data;
    (void)ui;
    SWAP(pane->pager.lines, task->pager.lines);
    ((struct queues_view *)pane)->sample_number = task->sample_number;
}

static void release(void *data)
{
    pager_clear(&((struct queues_task *)data)->pager);
}

/* The sample on screen if it has MPI's state, or else the last one before it that has. */
static const struct sample *sample_with_queues(const struct content *content)
{
    const struct sample *shown = tree_last_sample(content->tree);
    for (size_t i = shown ? (size_t)(shown - content->session->samples.items) + 1 : 0; i-- > 0;)
        if (content->session->samples.items[i].contents & (SAMPLE_CALLS | SAMPLE_QUEUES))
            return &content->session->samples.items[i];
    return content->feed.provisional ? NULL : shown;
}

static void refresh(struct pane *pane, struct ui *ui)
{
    static const struct task_type type = {sizeof(struct queues_task), merge, take_lines, release,
                                          .kind = TASK_LATEST};
    const struct queues_task task = {.sample = sample_with_queues(ui_content(ui))};
    if (task.sample)
        ui_start_task(ui, &type, pane, &task);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    if (pane->pager.lines.count)
        pane_draw_pager(pane, content, box);
    else if (!draw_waiting(content, box))
        draw_notice(box, "Reading the calls and the queues...");
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    (void)content;
    if (pane->pager.lines.count)
        buffer_printf(text, "from sample %u", ((const struct queues_view *)pane)->sample_number);
}

const struct pane_type queues_view = {
    .size = sizeof(struct queues_view),
    .paged = true,
    .hints = {{ACTION_ENTER, "show in tree"},
              {ACTION_SEARCH, NULL},
              {ACTION_RANKS, NULL},
              {ACTION_RESAMPLE, NULL},
              {ACTION_SOURCE, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
};
