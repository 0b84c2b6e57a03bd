#include "tui/views/findings.h"

#include "tui/state/describe.h"

enum { RANKS_COLUMN_LIMIT = 24, DEEPEST_LINK = 8 };

static void add_states(struct pager *pager, const struct content *content)
{
    const finding_list *findings = &content->diagnosis.findings;
    string_list names = {0};
    int width = 0;
    for (size_t i = 0; i < findings->count && findings->items[i].kind <= FINDING_STATE; i++) {
        struct buffer name = {0};
        diagnosis_append_ranks(&name, &findings->items[i].ranks);
        if ((int)name.length > width && name.length <= RANKS_COLUMN_LIMIT)
            width = (int)name.length;
        array_push(&names, buffer_take(&name));
    }
    for (size_t i = 0; i < names.count; i++) {
        const struct finding *finding = &findings->items[i];
        const unsigned style =
            standing_style(diagnosis_shared_standing(&content->diagnosis, &finding->ranks));
        struct pager_line *line =
            pager_add(pager, style | (finding->kind == FINDING_SUSPECT ? STYLE_BOLD : 0),
                      "%-*s  %s", width, names.items[i], finding->text);
        if (finding->ranks.count)
            line->rank = rankset_first(&finding->ranks);
    }
    string_list_free(&names);
}

static void describe_link(struct buffer *out, const struct chain_link *link)
{
    diagnosis_append_ranks(out, &link->finding->ranks);
    if (link->closes_cycle)
        buffer_puts(out, ", closing a cycle");
    else if (link->waits_within)
        buffer_puts(out, rankset_size(&link->finding->ranks) > 1 ? ", which wait among themselves"
                                                                 : ", which waits for itself");
}

/* Each arrow points from ranks up to those that they wait for. */
static void add_chain(struct pager *pager, const struct content *content)
{
    bool goes_on[DEEPEST_LINK + 1] = {0};
    if (!content->chain.count)
        return;
    pager_add_gap(pager);
    pager_add(pager, STYLE_BOLD, "Who waits for whom:");
    array_each (link, &content->chain) {
        const struct rankset *ranks = &link->finding->ranks;
        const uint32_t depth = link->depth < DEEPEST_LINK ? link->depth : DEEPEST_LINK;
        AUTO_BUFFER text = {0};
        goes_on[depth] = !link->is_last;
        for (uint32_t level = 1; level < depth; level++)
            buffer_printf(&text, "%s ", goes_on[level] ? canvas_glyph(GLYPH_STEM) : "   ");
        if (depth)
            buffer_puts(&text, canvas_glyph(link->is_last ? GLYPH_LAST_ARROW : GLYPH_ARROW));
        describe_link(&text, link);
        const enum standing standing = diagnosis_shared_standing(&content->diagnosis, ranks);
        pager_add(pager, standing_style(standing) | (standing == STANDING_SUSPECT ? STYLE_BOLD : 0),
                  "  %s", text.data)
            ->rank = rankset_first(ranks);
    }
}

void findings_add_brief(struct pager *pager, const struct content *content)
{
    const struct diagnosis *diagnosis = &content->diagnosis;
    add_states(pager, content);
    array_each (finding, &diagnosis->findings) {
        if (finding->kind <= FINDING_STATE)
            continue;
        pager_add_gap(pager);
        struct pager_line *line =
            pager_add(pager, STYLE_PLAIN, "%s: %s",
                      finding->kind == FINDING_MISSING ? "Not known" : "Why", finding->text);
        if (finding->ranks.count)
            line->rank = rankset_first(&finding->ranks);
    }
}

void findings_add(struct pager *pager, const struct content *content)
{
    const struct diagnosis *diagnosis = &content->diagnosis;
    findings_add_brief(pager, content);
    add_chain(pager, content);
    if (diagnosis->next_command) {
        pager_add_gap(pager);
        pager_add(pager, STYLE_BOLD, "Next: %s", diagnosis->next_command);
    }
}
