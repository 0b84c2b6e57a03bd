/* The keys, from the action table: all of them on the first page, then each in full. */
#include "base/text.h"
#include "tui/panels/panels.h"

enum { OVERVIEW_WIDTH = 78, HEADING_WIDTH = 9, KEYS_WIDTH = 18 };

/* An action that steps back shares the entry of the one before it. */
static void append_entry(struct buffer *entry, size_t *index)
{
    char keys[ACTION_KEYS_TEXT];
    const struct binding *binding = &bindings[(*index)++];
    buffer_puts(entry, action_keys(binding->action, 1, keys));
    if (*index < binding_count && text_equal(bindings[*index].hint, "back"))
        buffer_printf(entry, " %s", action_keys(bindings[(*index)++].action, 1, keys));
    buffer_printf(entry, " %s", binding->hint);
}

static void add_overview(struct pager *pager)
{
    AUTO_BUFFER line = {0};
    for (size_t index = 0; index < binding_count && bindings[index].scope == SCOPE_ANY;) {
        const char *heading = bindings[index].heading;
        AUTO_BUFFER entry = {0};
        append_entry(&entry, &index);
        if (heading || line.length + 2 + entry.length > OVERVIEW_WIDTH) {
            if (line.length)
                pager_add(pager, STYLE_PLAIN, "%s", line.data);
            buffer_truncate(&line, 0);
            buffer_printf(&line, "%-*s", HEADING_WIDTH - 1, heading ? heading : "");
        }
        buffer_printf(&line, "  %s", entry.data);
    }
    pager_add(pager, STYLE_PLAIN, "%s", buffer_text(&line));
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    (void)content;
    if (pane->pager.list.top == 0)
        buffer_puts(text, "Scroll down for what each key does.");
}

static void refresh(struct pane *pane, struct ui *ui)
{
    (void)ui;
    pager_clear(&pane->pager);
    pane->pager.scrolls = true;
    add_overview(&pane->pager);
    for (const struct binding *binding = bindings; binding < bindings + binding_count; binding++) {
        char keys[ACTION_KEYS_TEXT];
        if (binding->heading) {
            pager_add_gap(&pane->pager);
            pager_add(&pane->pager, STYLE_BOLD, "%s", binding->heading);
        }
        pager_add(&pane->pager, STYLE_PLAIN, "  %-*s %s", KEYS_WIDTH,
                  action_keys(binding->action, ACTION_KEYS, keys), binding->help);
    }
}

const struct pane_type help_panel = {
    .size = sizeof(struct pane),
    .title = "Help",
    .paged = true,
    .hints = {{ACTION_DOWN, NULL},
              {ACTION_UP, NULL},
              {ACTION_PAGE_DOWN, "more"},
              {ACTION_SEARCH, NULL}},
    .refresh = refresh,
    .draw = pane_draw_pager,
    .status = status,
};
