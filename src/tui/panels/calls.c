/* A rank's recent MPI calls, from the recorder. */
#include "timeline/recorded.h"
#include "tui/app.h"
#include "tui/panels/panels.h"

struct calls_panel {
    struct pane pane;
    uint32_t rank;
};

static void refresh(struct pane *pane, struct app *app)
{
    uint32_t rank = ((struct calls_panel *)pane)->rank;
    const struct sample *sample = recorded_sample(app->session);
    pager_clear(&pane->pager);
    if (!sample) {
        pager_add(&pane->pager, STYLE_PLAIN,
                  "Recent calls need the recorder: start the job with `ranktree run --record`.");
        return;
    }
    pager_add(&pane->pager, STYLE_BOLD, "Rank %u in sample %u, oldest first", rank, sample->number);
    rows_each (row, &sample->history, rank) {
        AUTO_BUFFER text = {0};
        history_append_call(&text, app->session, row);
        pager_add(&pane->pager, STYLE_PLAIN, "  %s", buffer_text(&text))->hang = 4;
    }
}

struct pane *calls_panel_create(uint32_t rank)
{
    static const struct hint hints[] = {
        {ACTION_SEARCH, NULL}, {ACTION_RESAMPLE, NULL}, {ACTION_NONE, NULL}};
    static const struct pane_type type = {
        .title = "Recent calls", .hints = hints, .refresh = refresh, .draw = pane_draw_pager};
    struct calls_panel *panel = pane_create(&type, sizeof *panel);
    panel->pane.paged = true;
    panel->rank = rank;
    return &panel->pane;
}
