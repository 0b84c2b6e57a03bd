#include "tree/path.h"
#include "tree/sites.h"

#include <string.h>

/* Stacks are merged into a draft, which is then put in order. A node comes after its parent. */
struct draft_node {
    struct step step;
    uint32_t parent;
    uint32_t class_number;
};

struct draft_class {
    uint32_t node;
    uint32_t threads, unnamed_ranks, thread_flags;
    struct rankset ranks;        /* of the samples before the current one */
    struct rankset sample_ranks; /* kept apart, so that ranks are always added in order */
    struct step *steps;
};

struct draft {
    ARRAY(struct draft_node) nodes;
    ARRAY(struct draft_class) classes;
};

struct builder {
    struct tree *tree;
    struct draft draft;
    struct path_maker maker;
    struct map child_of; /* (parent, key and whether folded) -> node */
    struct intern reasons;
    id_array class_of_reason;
};

/* Why a rank or a thread has no stack, and what /proc still tells of it. */
struct reason {
    string_id problem, syscall, waits_on, wait_channel;
    uint32_t state;
    uint32_t unsampled;
};

static void merge_step(const struct session *session, struct step *step, const struct step *other)
{
    step_merge_lines(session, step, other);
    if (session_frame(session, other->frame)->flags & FRAME_GUESSED) { /* so that the row says so */
        step->frame = other->frame;
        step->stack = other->stack;
    }
    if (other->least_calls < step->least_calls)
        step->least_calls = other->least_calls;
    if (other->most_calls > step->most_calls)
        step->most_calls = other->most_calls;
    if (other->frames_cut > step->frames_cut)
        step->frames_cut = other->frames_cut;
}

static uint32_t descend(struct builder *builder, uint32_t parent, const struct path_step *next)
{
    const uint32_t key = next->key << 1 | (next->step.most_calls > 1);
    uint64_t *child = map_slot(&builder->child_of, map_key(parent, key));
    if (*child) {
        merge_step(builder->tree->session, &builder->draft.nodes.items[*child].step, &next->step);
    } else {
        *child = builder->draft.nodes.count;
        array_push(&builder->draft.nodes, (struct draft_node){next->step, parent, 0});
    }
    return (uint32_t)*child;
}

/* Merges the maker's path into the tree, and returns the number of its class. */
static uint32_t add_path(struct builder *builder)
{
    const struct path_step *path = builder->maker.path.items;
    const size_t length = builder->maker.path.count;
    uint32_t node = 0;
    for (size_t i = 0; i < length; i++)
        node = descend(builder, node, &path[i]);
    uint32_t *number = &builder->draft.nodes.items[node].class_number;
    if (*number == 0) {
        struct step *steps = xcalloc(length, sizeof *steps);
        for (size_t i = 0; i < length; i++)
            steps[i] = path[i].step;
        array_push(&builder->draft.classes, (struct draft_class){.node = node, .steps = steps});
        *number = (uint32_t)builder->draft.classes.count;
    } else {
        struct step *steps = builder->draft.classes.items[*number - 1].steps;
        for (size_t i = 0; i < length; i++)
            merge_step(builder->tree->session, &steps[i], &path[i].step);
    }
    return *number;
}

static void prepend_sentence(struct builder *builder, const char *text, bool unsampled)
{
    struct path_maker *maker = &builder->maker;
    const uint32_t sentence = intern_add(&builder->tree->sentences, text, strlen(text));
    const struct path_step step = {
        {.sentence = sentence, .least_calls = 1, .most_calls = 1, .unsampled = unsampled},
        path_sentence_key(maker, sentence)};
    array_push(&maker->path, step);
    memmove(maker->path.items + 1, maker->path.items, (maker->path.count - 1) * sizeof step);
    maker->path.items[0] = step;
}

static uint32_t class_of_thread(struct builder *builder, const struct thread_row *thread)
{
    uint64_t *known = map_slot(&builder->tree->class_of_stack, thread_path_key(thread));
    if (!*known) {
        const bool cut_short = thread->flags & THREAD_CUT_SHORT;
        path_make(&builder->maker, thread->stack, cut_short);
        if (builder->maker.path.count == 0)
            prepend_sentence(builder, "(every frame is hidden)", false);
        if (cut_short)
            prepend_sentence(builder, "(outer frames missing)", false);
        *known = add_path(builder);
    }
    return (uint32_t)*known;
}

static void describe_state(struct buffer *out, const struct session *session,
                           const struct reason *reason)
{
    buffer_printf(out, "(state %c", (char)reason->state);
    if (reason->syscall)
        buffer_printf(out, ", in %s", session_string(session, reason->syscall));
    if (reason->waits_on)
        buffer_printf(out, ", on %s", session_string(session, reason->waits_on));
    if (reason->wait_channel)
        buffer_printf(out, ", wait channel %s", session_string(session, reason->wait_channel));
    buffer_putc(out, ')');
}

static uint32_t class_of_reason(struct builder *builder, const struct reason *reason)
{
    const struct session *session = builder->tree->session;
    const uint32_t id = intern_add(&builder->reasons, reason, sizeof *reason);
    if (id <= builder->class_of_reason.count)
        return builder->class_of_reason.items[id - 1];
    AUTO_BUFFER text = {0};
    builder->maker.path.count = 0;
    if (reason->state) {
        describe_state(&text, session, reason);
        prepend_sentence(builder, text.data, reason->unsampled);
        buffer_truncate(&text, 0);
    }
    buffer_puts(&text, reason->unsampled ? "(not sampled" : "(no stack");
    if (reason->problem)
        buffer_printf(&text, ": %s", session_string(session, reason->problem));
    buffer_putc(&text, ')');
    prepend_sentence(builder, text.data, reason->unsampled);
    return *array_push(&builder->class_of_reason, add_path(builder));
}

static void add_to_class(struct builder *builder, uint32_t number, const struct thread_row *thread)
{
    struct draft_class *class = &builder->draft.classes.items[number - 1];
    rankset_add(&class->sample_ranks, thread->rank);
    class->threads++;
    class->thread_flags |= thread->flags;
    class->unnamed_ranks += thread->unnamed_ranks;
}

static void add_thread(struct builder *builder, const struct sample *sample,
                       const struct thread_row *thread)
{
    if (thread->stack) {
        add_to_class(builder, class_of_thread(builder, thread), thread);
        return;
    }
    const struct process_row *process = rows_find(&sample->processes, thread->rank);
    const struct reason reason = {
        .problem = process ? process->problem_text : 0,
        .syscall = thread->syscall,
        .waits_on = thread->waits_on,
        .wait_channel = thread->wait_channel,
        .state = thread->state,
        .unsampled = process && process->problem != PROBLEM_NONE,
    };
    add_to_class(builder, class_of_reason(builder, &reason), thread);
}

/* Walks processes and threads together, so that ranks come in order and none is left out. */
static void add_sample(struct builder *builder, const struct sample *sample)
{
    size_t next = 0;
    for (size_t i = 0; i <= sample->processes.count; i++) {
        const struct process_row *process =
            i < sample->processes.count ? &sample->processes.items[i] : NULL;
        const uint32_t rank = process ? process->rank : RANK_MAX;
        bool has_thread = false;
        for (; next < sample->threads.count && sample->threads.items[next].rank <= rank; next++) {
            const struct thread_row *thread = &sample->threads.items[next];
            if (tree_takes_thread(builder->tree, sample, thread)) {
                add_thread(builder, sample, thread);
                has_thread |= thread->rank == rank;
            }
        }
        if (!process || has_thread || !tree_takes_rank(builder->tree, rank))
            continue;
        const struct thread_row absent = {
            .rank = rank, .flags = THREAD_MAIN, .state = process->state};
        add_thread(builder, sample, &absent);
    }
    array_each (class, &builder->draft.classes) {
        rankset_add_set(&class->ranks, &class->sample_ranks);
        rankset_free(&class->sample_ranks);
    }
}

/* What is summed up the tree, for each node of the draft. */
struct total {
    uint32_t ranks, count, threads, unnamed_ranks, size;
    uint32_t lowest_rank;
    bool has_crashed_rank;
    uint32_t first_child, child_count; /* in `children` */
    uint32_t class_ranks;
    uint32_t number; /* in preorder */
};

struct finisher {
    struct draft *draft;
    struct tree *tree;
    struct total *totals;
    uint32_t *children;
    struct rankset crashed;
};

static uint32_t store_ranks(struct tree *tree, const struct rankset *set)
{
    return intern_add(&tree->rank_sets, set->items, set->count * sizeof *set->items);
}

static void list_children(const struct finisher *finisher)
{
    const struct draft_node *nodes = finisher->draft->nodes.items;
    const uint32_t count = (uint32_t)finisher->draft->nodes.count;
    struct total *totals = finisher->totals;
    for (uint32_t node = 1; node < count; node++)
        totals[nodes[node].parent].child_count++;
    for (uint32_t node = 0, start = 0; node < count; node++) {
        totals[node].first_child = start;
        start += totals[node].child_count;
        totals[node].child_count = 0;
    }
    for (uint32_t node = 1; node < count; node++) {
        struct total *parent = &totals[nodes[node].parent];
        finisher->children[parent->first_child + parent->child_count++] = node;
    }
}

/* By halves, so that many interleaved sets cost their size times a logarithm. */
static struct rankset unite(const struct tree *tree, const uint32_t *sets, size_t count)
{
    if (count <= 2) {
        const struct rankset first = tree_ranks(tree, sets[0]);
        const struct rankset second = tree_ranks(tree, count == 2 ? sets[1] : 0);
        return rankset_union(&first, &second);
    }
    AUTO_RANKSET low = unite(tree, sets, count / 2);
    AUTO_RANKSET high = unite(tree, sets + count / 2, count - count / 2);
    return rankset_union(&low, &high);
}

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct finisher *finisher = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    const struct total *totals = finisher->totals;
    const struct draft_node *nodes = finisher->draft->nodes.items;
    if (nodes[a].step.unsampled != nodes[b].step.unsampled)
        return nodes[a].step.unsampled ? 1 : -1;
    if (totals[a].has_crashed_rank != totals[b].has_crashed_rank)
        return totals[a].has_crashed_rank ? -1 : 1;
    if (totals[a].count != totals[b].count)
        return COMPARE(totals[b].count, totals[a].count);
    if (totals[a].lowest_rank != totals[b].lowest_rank)
        return COMPARE(totals[a].lowest_rank, totals[b].lowest_rank);
    return COMPARE(a, b);
}

/* The node's children have their totals already. */
static void add_up(struct finisher *finisher, uint32_t node, id_array *sets)
{
    struct total *total = &finisher->totals[node];
    uint32_t *children = &finisher->children[total->first_child];
    const uint32_t class_number = finisher->draft->nodes.items[node].class_number;
    sets->count = 0;
    total->size = 1;
    if (class_number) {
        struct draft_class *class = &finisher->draft->classes.items[class_number - 1];
        total->class_ranks = *array_push(sets, store_ranks(finisher->tree, &class->ranks));
        total->threads = class->threads;
        total->unnamed_ranks = class->unnamed_ranks;
        rankset_free(&class->ranks);
    }
    for (uint32_t i = 0; i < total->child_count; i++) {
        const struct total *child = &finisher->totals[children[i]];
        array_push(sets, child->ranks);
        total->threads += child->threads;
        total->unnamed_ranks += child->unnamed_ranks;
        total->size += child->size;
    }
    if (sets->count == 0)
        return;
    total->ranks = sets->items[0];
    if (sets->count > 1) {
        AUTO_RANKSET all = unite(finisher->tree, sets->items, sets->count);
        total->ranks = store_ranks(finisher->tree, &all);
    }
    const struct rankset ranks = tree_ranks(finisher->tree, total->ranks);
    const bool only_passes = !class_number && total->child_count == 1;
    total->count = only_passes ? finisher->totals[children[0]].count
                               : rankset_size(&ranks) + total->unnamed_ranks;
    total->lowest_rank = rankset_first(&ranks);
    total->has_crashed_rank = rankset_overlaps(&ranks, &finisher->crashed);
    qsort_r(children, total->child_count, sizeof *children, compare_siblings, finisher);
}

/* The node has its number, and its parent is stored. */
static void store_node(const struct finisher *finisher, uint32_t node)
{
    const struct draft_node *draft = &finisher->draft->nodes.items[node];
    const struct total *total = &finisher->totals[node];
    struct tree_node *nodes = finisher->tree->nodes.items;
    const uint32_t parent = finisher->totals[draft->parent].number;
    const uint32_t after = total->number + total->size;
    nodes[total->number] = (struct tree_node){
        .step = draft->step,
        .parent = parent,
        .first_child = total->child_count ? total->number + 1 : 0,
        .next_sibling = node && after < parent + nodes[parent].size ? after : 0,
        .size = total->size,
        .depth = node ? nodes[parent].depth + 1 : 0,
        .ranks = total->ranks,
        .count = total->count,
        .threads = total->threads,
        .class_number = draft->class_number,
    };
    for (uint32_t i = 0, number = total->number + 1; i < total->child_count; i++) {
        struct total *child = &finisher->totals[finisher->children[total->first_child + i]];
        child->number = number;
        number += child->size;
    }
}

static void store_classes(const struct finisher *finisher)
{
    struct tree *tree = finisher->tree;
    AUTO_FREE uint32_t *renumbered = xcalloc(finisher->draft->classes.count + 1, sizeof(uint32_t));
    array_each (node, &tree->nodes) {
        if (!node->class_number)
            continue;
        const struct draft_class *draft = &finisher->draft->classes.items[node->class_number - 1];
        const struct total *total = &finisher->totals[draft->node];
        const struct rankset ranks = tree_ranks(tree, total->class_ranks);
        array_push(&tree->classes,
                   (struct tree_class){.node = total->number,
                                       .ranks = total->class_ranks,
                                       .count = rankset_size(&ranks) + draft->unnamed_ranks,
                                       .threads = draft->threads,
                                       .thread_flags = draft->thread_flags,
                                       .steps = draft->steps});
        renumbered[node->class_number] = (uint32_t)tree->classes.count;
        node->class_number = (uint32_t)tree->classes.count;
    }
    for (size_t i = 0; i < tree->class_of_stack.capacity; i++)
        tree->class_of_stack.slots[i].value = renumbered[tree->class_of_stack.slots[i].value];
}

/* Where some rank has faulted, the others' signals are the launcher's answer to that. */
static struct rankset find_crashed_ranks(const struct tree *tree)
{
    struct rankset crashed = {0};
    const struct sample *sample = tree_last_sample(tree);
    if (!sample)
        return crashed;
    bool any_fault = false;
    array_each (process, &sample->processes)
        any_fault |= signal_is_fault(process->fatal_signal);
    array_each (process, &sample->processes)
        if (any_fault ? signal_is_fault(process->fatal_signal) : process->fatal_signal != 0)
            rankset_add(&crashed, process->rank);
    return crashed;
}

/* Fills the tree's nodes and classes, renumbers its class_of_stack, and frees the draft. */
static void draft_finish(struct draft *draft, struct tree *tree)
{
    const uint32_t count = (uint32_t)draft->nodes.count;
    AUTO_FREE struct total *totals = xcalloc(count, sizeof *totals);
    AUTO_FREE uint32_t *children = xcalloc(count, sizeof *children);
    struct finisher finisher = {draft, tree, totals, children, find_crashed_ranks(tree)};
    id_array sets = {0};
    list_children(&finisher);
    for (uint32_t node = count; node-- > 0;)
        add_up(&finisher, node, &sets);
    array_free(&sets);
    rankset_free(&finisher.crashed);
    array_reserve(&tree->nodes, count);
    tree->nodes.count = count;
    for (uint32_t node = 0; node < count; node++)
        store_node(&finisher, node);
    store_classes(&finisher);
    array_free(&draft->nodes);
    array_free(&draft->classes);
}

static struct tree *create_tree(const struct session *session, const struct tree_options *options)
{
    struct tree *tree = xmalloc(sizeof *tree);
    *tree = (struct tree){.session = session, .options = *options};
    if (options->ranks) {
        tree->chosen_ranks = rankset_copy(options->ranks);
        tree->options.ranks = &tree->chosen_ranks;
    }
    if (options->rules) {
        const size_t count = options->rules->count;
        tree->rules = (frame_rules){xmemdup(options->rules->items, count), count, count};
        tree->options.rules = &tree->rules;
    }
    const size_t samples = session->samples.count;
    if (options->sample_count == 0 || options->first_sample >= samples) {
        tree->options.sample_count = samples > 0;
        tree->options.first_sample = samples - tree->options.sample_count;
    } else if (options->sample_count > samples - options->first_sample) {
        tree->options.sample_count = samples - options->first_sample;
    }
    return tree;
}

struct tree *tree_build(const struct session *session, const struct tree_options *options)
{
    struct tree *tree = create_tree(session, options);
    struct builder builder = {.tree = tree,
                              .maker = {.session = session, .options = &tree->options}};
    array_push(&builder.draft.nodes, (struct draft_node){0});
    for (size_t i = 0; i < tree->options.sample_count; i++)
        add_sample(&builder, &session->samples.items[tree->options.first_sample + i]);
    path_maker_free(&builder.maker);
    map_free(&builder.child_of);
    intern_free(&builder.reasons);
    array_free(&builder.class_of_reason);
    draft_finish(&builder.draft, tree);
    tree_find_sites(tree);
    return tree;
}
