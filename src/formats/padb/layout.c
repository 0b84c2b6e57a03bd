#include "formats/padb/layout.h"

#include "base/text.h"

static const char rule[] = "----------------";

void padb_line(struct buffer *lines, const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    text_append_safe(lines, buffer_text(&text));
    buffer_putc(lines, '\n');
}

char *padb_ranks(const struct rankset *ranks)
{
    AUTO_FREE char *text = rankset_text(ranks, 0);
    return xasprintf("[%s]", text);
}

static void write_rank(const struct padb_view *view, uint32_t rank, const char *lines, bool alone)
{
    const bool headed = view->settings->grouping == PADB_COMPRESS_LONG;
    if (headed && *lines)
        fprintf(view->out, "%s\n%u\n%s\n", rule, rank, rule);
    for (const char *end = NULL; (end = strchr(lines, '\n')); lines = end + 1) {
        if (!headed && !alone)
            fprintf(view->out, "%u:", rank);
        fwrite(lines, 1, (size_t)(end + 1 - lines), view->out);
    }
}

void padb_write_by_rank(const struct padb_view *view, padb_rank_text *text, void *context)
{
    const bool alone = rankset_size(view->ranks) == 1;
    struct intern texts = {0};
    AUTO_ARRAY ARRAY(struct rankset) groups = {0}; /* of equal texts, under PADB_COMPRESS */
    AUTO_BUFFER lines = {0};
    rankset_each (rank, view->ranks) {
        buffer_truncate(&lines, 0);
        text(view, context, rank, &lines);
        if (view->settings->grouping != PADB_COMPRESS) {
            write_rank(view, rank, buffer_text(&lines), alone);
        } else if (lines.length > 0) {
            const uint32_t id = intern_add(&texts, lines.data, lines.length);
            if (id > groups.count)
                array_push(&groups, (struct rankset){0});
            rankset_add(&groups.items[id - 1], rank);
        }
    }
    for (uint32_t i = 0; i < groups.count; i++) {
        AUTO_FREE char *ranks = padb_ranks(&groups.items[i]);
        fprintf(view->out, "%s\n%s\n%s\n%s", rule, ranks, rule,
                (const char *)intern_bytes(&texts, i + 1));
        rankset_free(&groups.items[i]);
    }
    intern_free(&texts);
}
