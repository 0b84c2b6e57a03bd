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

/* "read mesh.dat": the system call that a thread is blocked in, if that is on a file or the like.
 */
static void append_blocking_call(struct buffer *out, const struct session *session,
                                 const struct thread_row *thread)
{
    static const char *const plain_names[] = {"open", "read", "write"};
    const char *call = session_string(session, thread->syscall);
    const char *target = session_string(session, thread->waits_on);
    if (!*call || !*target || thread->wait_kind || text_starts_with(call, "futex"))
        return;
    for (size_t i = 0; i < COUNT_OF(plain_names); i++)
        if (text_starts_with(call + (*call == 'p'), plain_names[i]))
            call = plain_names[i];
    buffer_printf(out, "%s %s", call, *target == '/' ? text_basename(target) : target);
}

/* Of the steps below the site: the call into MPI, else the first that has a name. Or NULL. */
static const struct step *callee_of(const struct tree *tree, const struct step *site,
                                    const struct step *end)
{
    const struct step *named = NULL;
    for (const struct step *step = site + 1; step < end; step++) {
        const struct frame *frame = session_frame(tree->session, step->frame);
        if (frame->function && (frame->flags & FRAME_MPI))
            return step;
        named = !named && frame->function ? step : named;
    }
    return named;
}

/* `blocked` may be NULL. */
static void append_position(struct buffer *out, const struct tree *tree,
                            const struct tree_class *class, const struct thread_row *blocked)
{
    const struct tree_node *end = &tree->nodes.items[class->node];
    const struct step *site =
        &class->steps[end->step.sentence ? 0 : tree->nodes.items[end->site].depth - 1];
    const struct frame *frame = session_frame(tree->session, site->frame);
    const struct step *callee = callee_of(tree, site, class->steps + end->depth);
    const size_t start = out->length;
    if (blocked && !(callee && session_frame(tree->session, callee->frame)->flags & FRAME_MPI))
        append_blocking_call(out, tree->session, blocked);
    if (callee && out->length == start)
        step_append_name(out, tree, callee, true);
    /* An address adds nothing to a name. */
    if (out->length > start && !frame->function)
        return;
    buffer_puts(out, out->length > start ? " in " : "");
    step_append_name(out, tree, site, true);
    AUTO_BUFFER lines = {0};
    step_append_lines(&lines, tree, site);
    if (lines.length)
        buffer_printf(out, " (%s)", lines.data);
}

/* A main thread that stands for all of the class, as they are blocked on the same; or NULL. */
static const struct thread_row *shared_blocking(const struct tree *tree,
                                                const struct tree_class *class)
{
    const struct rankset ranks = tree_ranks(tree, class->ranks);
    const struct thread_row *first = NULL;
    if (class->count > HOST_LOOKUP_LIMIT)
        return NULL;
    rankset_each (rank, &ranks) {
        const struct thread_row *thread = sample_main_thread(tree_last_sample(tree), rank);
        first = first ? first : thread;
        if (!thread || !thread->waits_on || tree_node_of_thread(tree, thread) != class->node ||
            thread->waits_on != first->waits_on || thread->syscall != first->syscall)
            return NULL;
    }
    return first;
}

void describe_position(struct buffer *out, const struct tree *tree, const struct tree_class *class)
{
    append_position(out, tree, class, shared_blocking(tree, class));
}

void describe_thread_position(struct buffer *out, const struct tree *tree,
                              const struct thread_row *thread)
{
    append_position(out, tree, tree_class_at(tree, tree_node_of_thread(tree, thread)), thread);
}

bool draw_waiting(const struct content *content, struct box box)
{
    const struct feed *feed = &content->feed;
    if (content->tree->classes.count)
        return false;
    if (content->tree_is_stale || content->arrival)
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

unsigned line_style(const struct content *content, const struct rankset *ranks)
{
    const bool has_suspect = rankset_overlaps(ranks, &content->diagnosis.suspects);
    return (has_suspect ? STYLE_SUSPECT : ranks_style(content, ranks)) | STYLE_BOLD;
}
