#include "tree/tree.h"

#include "tree/path.h"

const char *detail_name(enum detail detail)
{
    static const char *const names[DETAIL_COUNT] = {"function", "line", "pc", "offset"};
    return names[detail];
}

void tree_destroy(struct tree *tree)
{
    if (!tree)
        return;
    array_each (class, &tree->classes)
        free(class->steps);
    array_free(&tree->classes);
    array_free(&tree->nodes);
    intern_free(&tree->rank_sets);
    intern_free(&tree->sentences);
    map_free(&tree->class_of_stack);
    rankset_free(&tree->chosen_ranks);
    array_free(&tree->rules);
    free(tree);
}

struct rankset tree_ranks(const struct tree *tree, uint32_t ranks)
{
    if (ranks == 0)
        return (struct rankset){0};
    return (struct rankset){.items = (struct rank_range *)intern_bytes(&tree->rank_sets, ranks),
                            .count =
                                intern_length(&tree->rank_sets, ranks) / sizeof(struct rank_range)};
}

const char *tree_sentence(const struct tree *tree, const struct step *step)
{
    return intern_bytes(&tree->sentences, step->sentence);
}

const struct sample *tree_last_sample(const struct tree *tree)
{
    const size_t end = tree->options.first_sample + tree->options.sample_count;
    return end ? &tree->session->samples.items[end - 1] : NULL;
}

bool tree_takes_rank(const struct tree *tree, uint32_t rank)
{
    return !tree->options.ranks || rankset_contains(tree->options.ranks, rank);
}

bool tree_takes_thread(const struct tree *tree, const struct sample *sample,
                       const struct thread_row *thread)
{
    const struct tree_options *options = &tree->options;
    if (!tree_takes_rank(tree, thread->rank))
        return false;
    if (options->thread_number)
        return thread - rows_find(&sample->threads, thread->rank) + 1 == options->thread_number;
    if (thread->flags & THREAD_MAIN)
        return true;
    return options->threads && !(options->without_helpers && (thread->flags & THREAD_MPI_HELPER));
}

uint32_t tree_node_of_thread(const struct tree *tree, const struct thread_row *thread)
{
    const uint64_t *number = map_find(&tree->class_of_stack, thread_path_key(thread));
    return number ? tree->classes.items[*number - 1].node : 0;
}

uint32_t tree_node_of_rank(const struct tree *tree, uint32_t rank)
{
    const struct sample *sample = tree_last_sample(tree);
    if (!sample || !tree_takes_rank(tree, rank))
        return 0;
    const struct thread_row *thread = sample_main_thread(sample, rank);
    if (thread && thread->stack)
        return tree_node_of_thread(tree, thread);
    array_each (class, &tree->classes) {
        const struct rankset ranks = tree_ranks(tree, class->ranks);
        if (tree->nodes.items[class->node].step.sentence && rankset_contains(&ranks, rank))
            return class->node;
    }
    return 0;
}

stack_id tree_stack_at(const struct tree *tree, const struct thread_row *thread, uint32_t node)
{
    const uint32_t end = tree_node_of_thread(tree, thread);
    if (!end || !tree_contains(tree, node, end) || !tree->nodes.items[node].step.frame)
        return 0;
    const struct tree_class *class = tree_class_at(tree, end);
    const uint32_t from_end = tree->nodes.items[end].depth - tree->nodes.items[node].depth;
    if (class->steps[tree->nodes.items[end].depth - 1].stack == thread->stack)
        return class->steps[tree->nodes.items[node].depth - 1].stack;
    struct path_maker maker = {.session = tree->session, .options = &tree->options};
    path_make(&maker, thread->stack, thread->flags & THREAD_CUT_SHORT);
    const stack_id stack = maker.path.items[maker.path.count - 1 - from_end].step.stack;
    path_maker_free(&maker);
    return stack;
}
