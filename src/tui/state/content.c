#include "tui/state/content.h"

#include "tui/widgets/pager.h"

uint32_t content_representative(const struct content *content, const struct rankset *ranks)
{
    const struct rankset *suspects = &content->diagnosis.suspects;
    if (suspects->count && rankset_contains(ranks, content->diagnosis.first_suspect))
        return content->diagnosis.first_suspect;
    if (rankset_contains(suspects, rankset_first(ranks)) || !rankset_overlaps(ranks, suspects))
        return rankset_first(ranks);
    AUTO_RANKSET both = rankset_intersection(ranks, suspects);
    return rankset_first(&both);
}

/* The thread that the verdict speaks of, else the main one. NULL if the rank has neither. */
static const struct thread_row *verdict_thread(const struct content *content, uint32_t rank)
{
    const struct sample *sample = tree_last_sample(content->tree);
    uint32_t tid = diagnosis_thread(&content->diagnosis, rank);
    if (!sample)
        return NULL;
    rows_each (thread, &sample->threads, rank)
        if (tid && thread->tid == tid && thread->stack)
            return thread;
    return sample_main_thread(sample, rank);
}

bool content_leaves_out_thread(const struct content *content, uint32_t rank)
{
    const struct thread_row *thread = verdict_thread(content, rank);
    return thread && !(thread->flags & THREAD_MAIN) && !content->view.state.threads;
}

uint32_t content_path_end(const struct content *content, uint32_t rank)
{
    const struct tree *tree = content->tree;
    uint32_t main_end = tree_node_of_rank(tree, rank);
    const struct thread_row *thread =
        main_end && tree->options.threads ? verdict_thread(content, rank) : NULL;
    uint32_t end = thread ? tree_node_of_thread(tree, thread) : 0;
    return end ? end : main_end;
}

bool content_can_fetch(const struct content *content)
{
    const struct sample *latest = session_last_sample(content->session);
    return content->feed.state == FEED_ATTACHED && latest &&
           tree_last_sample(content->tree) == latest;
}

void content_follow_verdict(struct content *content)
{
    const struct diagnosis *diagnosis = &content->diagnosis;
    const bool stands_in = !diagnosis->suspects.count && diagnosis->observed_ms &&
                           diagnosis->verdict != VERDICT_PROGRESSING && diagnosis->findings.count;
    const struct rankset *all =
        stands_in ? &diagnosis->findings.items->ranks : &diagnosis->suspects;
    const struct rankset *chosen = content->tree->options.ranks;
    if (content->view.cursor_is_users || content->tree_is_stale)
        return;
    AUTO_RANKSET suspects = rankset_intersection(all, chosen ? chosen : all);
    uint32_t node =
        suspects.count ? content_path_end(content, content_representative(content, &suspects)) : 0;
    if (!node)
        return;
    const struct tree_node *nodes = content->tree->nodes.items;
    view_reveal(&content->view, nodes[nodes[node].site].is_own
                                    ? nodes[node].site
                                    : tree_distinguishing_node(content->tree, node));
}

void content_choose_view(struct content *content, const char *saved)
{
    const struct tui_setup *setup = content->setup;
    const struct view_state *chosen = &setup->view;
    const struct session *session = content->session;
    struct view_state *state = &content->view.state;
    uint32_t merged = setup->samples ? setup->samples : session->job.merged_samples;
    view_state_parse(state, saved);
    state->detail = chosen->detail ? chosen->detail : state->detail;
    state->threads |= chosen->threads;
    state->all_runs_open |= chosen->all_runs_open;
    if (chosen->ranks || chosen->hosts) {
        view_state_set_text(&state->ranks, chosen->ranks);
        view_state_set_text(&state->hosts, chosen->hosts);
    }
    if (!*saved || setup->models_chosen)
        array_each (model, &setup->models->list)
            view_state_set_rule(state, model->name, model->rule);
    if (!*saved && merged > 1 && session->samples.count > 1) {
        size_t count = session->samples.count;
        state->first_sample = session->samples.items[merged < count ? count - merged : 0].number;
    }
}

/* A class, and a traversal that stops at an inner node, mean only the ranks that end there. */
static uint32_t rank_of_node(const struct content *content, enum row_subject subject, uint32_t node)
{
    const struct tree *tree = content->tree;
    const struct tree_class *class = tree_class_at(tree, node);
    bool whole_path = subject == ROWS_CLASSES || view_traversal_node(&content->view) == node;
    struct rankset ranks =
        tree_ranks(tree, class && whole_path ? class->ranks : tree->nodes.items[node].ranks);
    if (subject == ROWS_FRAMES && node == content->sought.node &&
        content->sought.generation == content->generation &&
        rankset_contains(&ranks, content->sought.rank))
        return content->sought.rank;
    return ranks.count ? content_representative(content, &ranks) : NO_RANK;
}

/* The rank's own stack down to the node. In merged samples it may have left the node since. */
static stack_id stack_at(const struct content *content, uint32_t rank, uint32_t node)
{
    const struct tree *tree = content->tree;
    const struct thread_row *preferred = verdict_thread(content, rank);
    bool shown = preferred && (tree->options.threads || (preferred->flags & THREAD_MAIN));
    stack_id stack = shown ? tree_stack_at(tree, preferred, node) : 0;
    if (preferred)
        rows_each (thread, &tree_last_sample(tree)->threads, rank)
            if (!stack && (tree->options.threads || (thread->flags & THREAD_MAIN)))
                stack = tree_stack_at(tree, thread, node);
    return stack ? stack : tree->nodes.items[node].step.stack;
}

struct selection content_select(const struct content *content, enum row_subject subject,
                                uint32_t row_rank, uint32_t node)
{
    uint32_t rank = row_rank;
    if (rank != NO_RANK)
        node = content_path_end(content, rank);
    else if (node)
        rank = rank_of_node(content, subject, node);
    const struct thread_row *thread =
        subject == ROWS_FINDINGS ? verdict_thread(content, rank) : NULL;
    stack_id stack = thread ? thread->stack : stack_at(content, rank, node);
    const struct frame *frame = session_stack_frame(content->session, stack);
    /* Other rows stand for several frames or whole paths, whose ends may lie in a library. */
    const struct outline_row *row = view_cursor_row(&content->view);
    if (subject != ROWS_FRAMES || (row && row->kind == ROW_LIBRARY) || !frame->file || !frame->line)
        frame = stack_site_frame(content->session, stack);
    return (struct selection){row_rank, node, rank, frame};
}
