/* View 6: the verdict, what each group of ranks does, and the next command to type. */
#include "tui/state/describe.h"
#include "tui/state/ui.h"
#include "tui/views/findings.h"

static void refresh(struct pane *pane, struct ui *ui)
{
    const struct content *content = ui_content(ui);
    const struct diagnosis *diagnosis = &content->diagnosis;
    struct pager *pager = &pane->pager;
    pager_clear(pager);
    if (!diagnosis->summary)
        return;
    struct pager_line *headline = pager_add(pager, verdict_style(diagnosis->verdict), "%s: %s",
                                            diagnosis->label, diagnosis->summary);
    if (diagnosis->suspects.count)
        headline->rank = diagnosis->first_suspect;
    pager_add_gap(pager);
    findings_add(pager, content);
    array_each (note, &content->session->notes) {
        pager_add_gap(pager);
        pager_add(pager, STYLE_DIM, "Note: %s", session_string(content->session, note->text));
    }
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    if (pane->pager.lines.count)
        pane_draw_pager(pane, content, box_below(box, 1));
    else if (!draw_waiting(content, box))
        draw_notice(box, "There is no verdict yet: it takes a sample that watches the running job "
                         "for a moment. r takes one.");
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    if (pane->pager.lines.count)
        buffer_printf(text, "from sample %u; cuts and filters never change it",
                      content->diagnosed_sample);
}

const struct pane_type diagnosis_view = {
    .size = sizeof(struct pane),
    .rows = ROWS_FINDINGS,
    .paged = true,
    .hints = {{ACTION_ENTER, "show in tree"},
              {ACTION_SOURCE, NULL},
              {ACTION_RESAMPLE, NULL},
              {ACTION_SAVE, NULL},
              {ACTION_DEBUGGER, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
};
