#include "base/clock.h"
#include "base/text.h"
#include "formats/text.h"
#include "tree/label.h"

#include <inttypes.h>

enum { RANKS_WIDTH = 60 };

static void put_ranks(FILE *out, const struct rankset *ranks)
{
    AUTO_FREE char *text = rankset_text(ranks, RANKS_WIDTH);
    fprintf(out, "rank%s %s", text_plural(rankset_size(ranks)), text);
    if (strstr(text, "..."))
        fprintf(out, " (%" PRIu32 " in all)", rankset_size(ranks));
}

static void put_path(FILE *out, const struct tree *tree, const struct tree_class *class)
{
    AUTO_BUFFER text = {0};
    for (uint32_t i = 0; i < tree->nodes.items[class->node].depth; i++) {
        const struct step *step = &class->steps[i];
        const struct frame *frame = session_frame(tree->session, step->frame);
        buffer_puts(&text, i ? " > " : "");
        step_append_name(&text, tree, step, true);
        if (frame->file && frame->line && !step->lines_differ) {
            buffer_puts(&text, " (");
            frame_append_source_location(&text, tree->session, frame);
            buffer_putc(&text, ')');
        }
    }
    text_print_safe(out, buffer_text(&text));
}

static void put_paths(FILE *out, const char *word, const struct tree *tree, const id_array *classes)
{
    array_each (index, classes) {
        fprintf(out, "    %-4s  ", index == classes->items ? word : "and");
        put_path(out, tree, &tree->classes.items[*index]);
        fputc('\n', out);
    }
}

static void put_groups(FILE *out, const struct tree_diff *diff, bool moved)
{
    if (!rankset_is_empty(moved ? &diff->moved : &diff->unmoved))
        fputs(moved ? "\nMoved:\n" : "\nDid not move:\n", out);
    array_each (group, &diff->groups) {
        if (group->moved != moved)
            continue;
        fputs("  ", out);
        put_ranks(out, &group->ranks);
        fputc('\n', out);
        if (moved)
            put_paths(out, "from", diff->trees[DIFF_BEFORE], &group->classes[DIFF_BEFORE]);
        put_paths(out, moved ? "to" : "in", diff->trees[DIFF_AFTER], &group->classes[DIFF_AFTER]);
    }
}

static void put_notes(FILE *out, const struct diff_report *report, enum diff_side side)
{
    const struct session *session = report->diff->trees[side]->session;
    AUTO_BUFFER text = {0};
    if (!rankset_is_empty(&report->diff->only_in[side])) {
        fputs("Not compared: ", out);
        put_ranks(out, &report->diff->only_in[side]);
        buffer_printf(&text, ", with a stack only in %s\n", report->names[side]);
    }
    array_each (note, &session->notes)
        buffer_printf(&text, "Note on %s: %s\n", report->names[side],
                      session_string(session, note->text));
    text_print_lines(out, buffer_text(&text));
}

void diff_text_write(FILE *out, const struct output *output)
{
    const struct diff_report *report = output->diff;
    const struct tree_diff *diff = report->diff;
    const uint32_t compared = rankset_size(&diff->moved) + rankset_size(&diff->unmoved);
    AUTO_BUFFER span = {0};
    int64_t ms = 0;
    if (diff_time_between(diff, &ms)) {
        buffer_puts(&span, " in ");
        duration_format(&span, llabs(ms));
        buffer_puts(&span, ms < 0 ? " (the second file is the older)" : "");
    }
    if (compared == 0)
        fputs("No rank has a stack in both files.\n", out);
    else
        fprintf(out, "%" PRIu32 " of %" PRIu32 " rank%s moved%s.\n", rankset_size(&diff->moved),
                compared, text_plural(compared), buffer_text(&span));
    put_notes(out, report, DIFF_BEFORE);
    put_notes(out, report, DIFF_AFTER);
    put_groups(out, diff, true);
    put_groups(out, diff, false);
    if (!rankset_is_empty(&report->other_lines)) {
        fputs("\nAt another line of the same functions: ", out);
        put_ranks(out, &report->other_lines);
        fputs(". Add --detail line to see where.\n", out);
    }
}
