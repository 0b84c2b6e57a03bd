#include "tree/sites.h"

#include "session/position.h"

#define SEVERAL_LINES UINT32_MAX

/* Telling whose a frame is takes many comparisons of names, so it is done once for each. */
struct frame_facts {
    bool is_known, is_own;
    uint8_t familiarity;
};

/* MPI is the cut's business, and a row with a note of its own stays a row. */
static bool may_fold(const struct tree *tree, const struct tree_node *node)
{
    const struct step *step = &node->step;
    return tree->options.folds_libraries && tree->options.detail <= DETAIL_LINE && step->frame &&
           !node->is_own && !step->frames_cut && step->most_calls == 1 &&
           !(session_frame(tree->session, step->frame)->flags & (FRAME_MPI | FRAME_MARKER));
}

static void find_sites(struct tree *tree)
{
    const struct session *session = tree->session;
    struct tree_node *nodes = tree->nodes.items;
    AUTO_FREE struct frame_facts *frames =
        xcalloc(session_pool_limit(session, POOL_FRAME), sizeof *frames);
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        struct tree_node *node = &nodes[number];
        const struct frame *frame = session_frame(session, node->step.frame);
        struct frame_facts *facts = &frames[node->step.frame];
        if (node->step.frame && !facts->is_known)
            *facts = (struct frame_facts){true, frame_is_own(session, frame),
                                          (uint8_t)frame_familiarity(session, frame)};
        const uint32_t above = nodes[node->parent].site;
        node->site =
            facts->familiarity >= frames[nodes[above].step.frame].familiarity ? number : above;
        node->is_own = facts->is_own;
        node->foldable = may_fold(tree, node);

        /* Where a library is all the program there is, it must still say where ranks part or end.
         */
        const bool parts =
            node->class_number || (node->size > 1 && tree_starts_branch(tree, number + 1));
        if (parts && frames[nodes[node->site].step.frame].familiarity >= FRAME_NAMED)
            nodes[node->site].foldable = false;
    }
}

static bool on_one_line(const struct session *session, frame_id a, frame_id b)
{
    const struct frame *left = session_frame(session, a), *right = session_frame(session, b);
    return left->file == right->file && left->line == right->line;
}

/* Tells each branch on the path of a class from which line the class came into it. */
static void add_calling_lines(struct tree *tree, const struct tree_class *class)
{
    struct tree_node *nodes = tree->nodes.items;
    for (uint32_t number = class->node; nodes[number].parent; number = nodes[number].parent) {
        const struct tree_node *site = &nodes[nodes[nodes[number].parent].site];
        frame_id *known = &nodes[number].called_from;
        if (!site->step.lines_differ || *known == SEVERAL_LINES ||
            !tree_starts_branch(tree, number))
            continue;
        const struct step *step = &class->steps[site->depth - 1];
        const bool agrees = !*known || on_one_line(tree->session, *known, step->frame);
        *known = agrees && !step->lines_differ ? step->frame : SEVERAL_LINES;
    }
}

static void find_calling_lines(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    array_each (class, &tree->classes)
        add_calling_lines(tree, class);
    /* A branch does not repeat what one above it says of the same site. */
    AUTO_FREE uint32_t *told_site = xcalloc(tree->nodes.count, sizeof *told_site);
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        struct tree_node *node = &nodes[number];
        const uint32_t site = nodes[node->parent].site;
        if (node->called_from == SEVERAL_LINES || told_site[node->parent] == site ||
            !session_frame(tree->session, node->called_from)->line)
            node->called_from = 0;
        told_site[number] = node->called_from ? site : told_site[node->parent];
    }
}

void tree_find_sites(struct tree *tree)
{
    find_sites(tree);
    find_calling_lines(tree);
}

uint32_t tree_fold_end(const struct tree *tree, uint32_t node)
{
    const struct tree_node *nodes = tree->nodes.items;
    while (nodes[node].foldable && nodes[node].size > 1 && nodes[node + 1].foldable &&
           !tree_starts_branch(tree, node + 1))
        node++;
    return node;
}

uint32_t tree_distinguishing_node(const struct tree *tree, uint32_t end)
{
    const struct tree_node *nodes = tree->nodes.items;
    uint32_t node = end;
    while (node != nodes[end].site && nodes[nodes[node].parent].ranks == nodes[end].ranks)
        node = nodes[node].parent;
    return node;
}

const struct frame *stack_site_frame(const struct session *session, stack_id stack)
{
    enum familiarity best = FRAME_FOREIGN;
    for (stack_id at = stack; at && best < FRAME_WITH_SOURCE;
         at = session_stack(session, at)->caller) {
        const struct frame *frame = session_stack_frame(session, at);
        /* This spares most frames of a deep stack the lookup of their names. */
        if (!frame_is_application(frame) || (best >= FRAME_NAMED && !frame->file))
            continue;
        const enum familiarity familiarity = frame_familiarity(session, frame);
        if (familiarity > best) {
            best = familiarity;
            stack = at;
        }
    }
    return session_stack_frame(session, stack);
}
