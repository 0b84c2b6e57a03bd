#include "tree/view/index.h"

#include "base/hash.h"
#include "tree/label.h"

struct path_rank {
    int64_t measure;
    uint32_t first_rank, node;
};

static uint32_t add_text(struct tree_index *index, struct buffer *text)
{
    uint32_t id = intern_add(&index->texts, buffer_text(text), text->length);
    buffer_truncate(text, 0);
    return id;
}

static uint64_t hash_text(const struct tree_index *index, uint64_t hash, uint32_t text)
{
    return hash_bytes(hash, intern_bytes(&index->texts, text), intern_length(&index->texts, text));
}

static void name_node(struct tree_index *index, uint32_t number, struct buffer *text)
{
    const struct tree *tree = index->tree;
    const struct tree_node *node = &tree->nodes.items[number];
    const struct frame *frame = session_frame(tree->session, node->step.frame);
    const struct node_name *above = &index->nodes[node->parent].name;
    struct node_facts *facts = &index->nodes[number];
    step_append_name(text, tree, &node->step, false);
    facts->function = add_text(index, text);
    step_append_lines(text, tree, &node->step);
    facts->source_location = add_text(index, text);

    const char *function = session_string(tree->session, frame->function);
    struct node_name *name = &facts->name;
    name->detail = tree->options.detail;
    name->functions = *function ? hash_bytes(above->functions, function, strlen(function))
                                : hash_text(index, above->functions, facts->function);
    name->exact = hash_text(index, above->exact, facts->function);
    if (name->detail != DETAIL_FUNCTION)
        name->exact = hash_text(index, name->exact, facts->source_location);
    /* Siblings can read alike, as a call and its folded recursion do. */
    while (!name->exact || map_find(&index->node_of_name, name->exact))
        name->exact = hash_mix(name->exact, 1);
    *map_slot(&index->node_of_name, name->exact) = number;
}

static void find_splits(struct tree_index *index)
{
    const struct tree_node *nodes = index->tree->nodes.items;
    for (uint32_t number = 1; number < index->tree->nodes.count; number++) {
        struct node_facts *facts = &index->nodes[number];
        facts->starts_branch = tree_starts_branch(index->tree, number);
        facts->split_level = index->nodes[nodes[number].parent].split_level + facts->starts_branch;
        /* One more step opens what lies below the last split. */
        uint32_t steps = facts->split_level + (nodes[number].size > 1);
        if (facts->starts_branch && steps > index->split_steps)
            index->split_steps = steps;
    }
}

static int compare_paths(const void *a, const void *b)
{
    const struct path_rank *left = a;
    const struct path_rank *right = b;
    if (left->measure != right->measure)
        return COMPARE(left->measure, right->measure);
    if (left->first_rank != right->first_rank)
        return COMPARE(left->first_rank, right->first_rank);
    return COMPARE(left->node, right->node);
}

/* Folded recursion counts in full; frames that were cut do not. */
static int64_t path_length(const struct tree *tree, const struct tree_class *class)
{
    int64_t length = 0;
    for (uint32_t i = 0; i < tree->nodes.items[class->node].depth; i++)
        length += class->steps[i].most_calls;
    return length;
}

static void order_paths(struct tree_index *index, enum traversal traversal)
{
    const struct tree *tree = index->tree;
    bool by_length = traversal == TRAVERSAL_SHORTEST || traversal == TRAVERSAL_LONGEST;
    int sign = traversal == TRAVERSAL_SHORTEST || traversal == TRAVERSAL_FEWEST ? 1 : -1;
    ARRAY(struct path_rank) order = {0};
    array_each (class, &tree->classes) {
        struct rankset ranks = tree_ranks(tree, class->ranks);
        int64_t measure = by_length ? path_length(tree, class) : class->count;
        if (!tree->nodes.items[class->node].step.unsampled)
            array_push(&order,
                       (struct path_rank){sign * measure, rankset_first(&ranks), class->node});
    }
    array_sort(&order, compare_paths);
    array_each (path, &order)
        array_push(&index->paths[traversal], path->node);
    array_free(&order);
}

void tree_index_build(struct tree_index *index, const struct tree *tree)
{
    AUTO_BUFFER text = {0};
    *index = (struct tree_index){.tree = tree};
    index->nodes = xcalloc(tree->nodes.count, sizeof *index->nodes);
    for (uint32_t number = 1; number < tree->nodes.count; number++)
        name_node(index, number, &text);
    find_splits(index);
    for (enum traversal kind = TRAVERSAL_SHORTEST; kind <= TRAVERSAL_MOST; kind++)
        order_paths(index, kind);
}

void tree_index_free(struct tree_index *index)
{
    free(index->nodes);
    map_free(&index->node_of_name);
    intern_free(&index->texts);
    for (size_t i = 0; i < TRAVERSAL_COUNT; i++)
        array_free(&index->paths[i]);
    *index = (struct tree_index){0};
}

uint32_t tree_index_find(const struct tree_index *index, struct node_name name, uint32_t rank)
{
    const struct tree *tree = index->tree;
    if (!name.exact || name.detail == tree->options.detail) {
        const uint64_t *found = map_find(&index->node_of_name, name.exact);
        return found ? (uint32_t)*found : 0;
    }
    uint32_t first = 0;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        if (index->nodes[number].name.functions != name.functions)
            continue;
        struct rankset ranks = tree_ranks(tree, tree->nodes.items[number].ranks);
        if (rankset_contains(&ranks, rank))
            return number;
        first = first ? first : number;
    }
    return first;
}

uint32_t tree_index_steps(const struct tree_index *index, enum traversal traversal)
{
    return traversal == TRAVERSAL_SPLITS ? index->split_steps
                                         : (uint32_t)index->paths[traversal].count;
}

bool *tree_index_match(const struct tree_index *index, text_test *test, void *context)
{
    AUTO_FREE bool *passes = xcalloc(intern_limit(&index->texts), sizeof *passes);
    for (uint32_t text = 1; text < intern_limit(&index->texts); text++)
        passes[text] = test(intern_bytes(&index->texts, text), context);
    bool *hits = xcalloc(index->tree->nodes.count, sizeof *hits);
    for (uint32_t number = 1; number < index->tree->nodes.count; number++)
        hits[number] =
            passes[index->nodes[number].function] || passes[index->nodes[number].source_location];
    return hits;
}
