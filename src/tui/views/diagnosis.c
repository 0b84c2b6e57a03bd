/* View 6: the verdict, what each group of ranks does, and the next command to type. */
#include "tui/state/describe.h"
#include "tui/state/ui.h"

enum { RANKS_COLUMN_LIMIT = 24 };

static void add_findings(struct pager *pager, const struct diagnosis *diagnosis)
{
    string_list names = {0};
    int width = 0;
    array_each (finding, &diagnosis->findings) {
        struct buffer name = {0};
        if (finding->kind <= FINDING_STATE)
            diagnosis_append_ranks(&name, &finding->ranks);
        if ((int)name.length > width && name.length <= RANKS_COLUMN_LIMIT)
            width = (int)name.length;
        array_push(&names, buffer_take(&name));
    }
    for (size_t i = 0; i < names.count; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        struct pager_line *line = NULL;
        if (finding->kind > FINDING_STATE || i == 0)
            pager_add_gap(pager);
        if (finding->kind > FINDING_STATE)
            line = pager_add(pager, STYLE_PLAIN, "%s", finding->text);
        else
            line = pager_add(pager, finding->kind == FINDING_SUSPECT ? STYLE_BOLD : STYLE_PLAIN,
                             "  %-*s  %s", width, names.items[i], finding->text);
        if (finding->ranks.count)
            line->rank = rankset_first(&finding->ranks);
    }
    string_list_free(&names);
}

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
    add_findings(pager, diagnosis);
    if (diagnosis->next_command) {
        pager_add_gap(pager);
        pager_add(pager, STYLE_BOLD, "Next: %s", diagnosis->next_command);
    }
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
