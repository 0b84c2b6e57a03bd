#include "tui/state/describe.h"

#include "base/hash.h"
#include "base/text.h"
#include "tree/label.h"
#include "tui/widgets/pager.h"

/* Listing the hosts of more ranks would slow every key. */
enum { HOST_LOOKUP_LIMIT = 4096, RANKS_WIDTH = 40 };

void describe_members(struct buffer *out, const struct rankset *ranks, uint32_t count, int width)
{
    static const char more[] = ",...";
    bool incomplete = count > rankset_size(ranks);
    rankset_format(out, ranks, (size_t)width - (incomplete ? strlen(more) : 0));
    if (incomplete && !text_ends_with(buffer_text(out), "..."))
        buffer_puts(out, more);
}

void describe_ranks(struct buffer *out, const struct session *session, const struct rankset *ranks,
                    uint32_t count)
{
    if (count == 1 && ranks->count) {
        const struct rank_row *row = session_rank(session, rankset_first(ranks));
        buffer_printf(out, "rank %u", rankset_first(ranks));
        if (row->host)
            buffer_printf(out, "  %s", session_string(session, row->host));
        if (row->pid)
            buffer_printf(out, "  pid %u", row->pid);
        return;
    }
    AUTO_BUFFER hosts = {0};
    buffer_printf(out, "%u ranks: ", count);
    describe_members(out, ranks, count, RANKS_WIDTH);
    if (count <= HOST_LOOKUP_LIMIT && session_format_hosts(&hosts, session, ranks))
        buffer_printf(out, " on %s", hosts.data);
}

void describe_position(struct buffer *out, const struct tree *tree, const struct tree_class *class)
{
    const struct tree_node *end = &tree->nodes.items[class->node];
    uint32_t own_depth = tree->nodes.items[tree_application_node(tree, class->node)].depth;
    const struct step *own = &class->steps[end->step.sentence ? 0 : own_depth - 1];
    const struct frame *frame = session_frame(tree->session, own->frame);
    if (own_depth < end->depth && !own->sentence) {
        step_append_name(out, tree, own + 1, true);
        buffer_puts(out, " in ");
    }
    step_append_name(out, tree, own, true);
    if (frame->file && frame->line && !own->lines_differ) {
        buffer_puts(out, " (");
        frame_append_source_location(out, tree->session, frame);
        buffer_putc(out, ')');
    }
}

bool draw_waiting(const struct content *content, struct box box)
{
    const struct feed *feed = &content->feed;
    if (content->tree->classes.count)
        return false;
    if (content->tree_is_stale)
        draw_notice(box, "Building the tree...");
    else if (content->session->samples.count)
        draw_notice(box, "No rank is in this view. u undoes the last change, and 0 resets it.");
    else if (feed->state == FEED_ATTACHED)
        draw_notice(box, "Attaching to job %s. The job keeps running.", feed->job.id);
    else
        draw_notice(box, "There is no sample yet. A attaches, and O opens a file.");
    return true;
}

int count_width(const struct content *content, int least)
{
    uint32_t largest = content->tree->nodes.items[0].count;
    uint32_t size = session_job_size(content->session);
    int width = snprintf(NULL, 0, "%u", size > largest ? size : largest);
    return width > least ? width : least;
}

unsigned verdict_style(enum verdict verdict)
{
    if (verdict_is_hang(verdict))
        return STYLE_ALERT;
    if (verdict == VERDICT_PROGRESSING)
        return STYLE_GREEN | STYLE_BOLD;
    return verdict == VERDICT_WAITING ? STYLE_YELLOW | STYLE_BOLD : STYLE_BOLD;
}

unsigned standing_style(enum standing standing)
{
    static const unsigned styles[] = {[STANDING_UNKNOWN] = STYLE_PLAIN,
                                      [STANDING_AT_WORK] = STYLE_AT_WORK,
                                      [STANDING_WAITING] = STYLE_WAITING,
                                      [STANDING_SUSPECT] = STYLE_SUSPECT};
    return styles[standing];
}

unsigned rank_style(const struct content *content, uint32_t rank)
{
    return standing_style(diagnosis_standing(&content->diagnosis, rank));
}

unsigned ranks_style(const struct content *content, const struct rankset *ranks)
{
    const struct diagnosis *diagnosis = &content->diagnosis;
    if (diagnosis->suspects.count || diagnosis->waiting.count || diagnosis->at_work.count)
        return standing_style(diagnosis_shared_standing(diagnosis, ranks));
    return style_for_id(hash_bytes(0, ranks->items, ranks->count * sizeof *ranks->items));
}
