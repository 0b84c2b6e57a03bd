#include "tree/diff.h"

#include "tree/label.h"

struct path_of_class {
    uint32_t path, class;
};

/* A set of paths, as a chain that ends in the highest. */
struct path_set {
    uint32_t rest, path;
};

struct comparison {
    struct intern paths, sets; /* shared by both sides, so that equal ones get equal ids */
    bool ignore_system;
    uint32_t rank_count;
    uint32_t *set_of_rank[DIFF_SIDES];
    struct map class_of_path[DIFF_SIDES];
};

static uint32_t path_of(struct comparison *comparison, const struct tree *tree,
                        const struct tree_class *class)
{
    const uint32_t depth = tree->nodes.items[class->node].depth;
    AUTO_BUFFER text = {0};
    size_t kept = 0;
    for (uint32_t i = 0; i < depth; i++) {
        const struct frame *frame = session_frame(tree->session, class->steps[i].frame);
        step_append_name(&text, tree, &class->steps[i], false);
        buffer_putc(&text, '\0');
        if (tree->options.detail != DETAIL_FUNCTION)
            frame_append_source_location(&text, tree->session, frame);
        buffer_putc(&text, '\0');
        if (!comparison->ignore_system || !(frame->flags & FRAME_SYSTEM))
            kept = text.length;
    }
    return intern_add(&comparison->paths, buffer_text(&text), kept ? kept : text.length);
}

static void find_path_sets(struct comparison *comparison, enum diff_side side,
                           const struct tree *tree)
{
    ARRAY(struct path_of_class) paths = {0};
    for (uint32_t i = 0; i < tree->classes.count; i++)
        if (!tree->nodes.items[tree->classes.items[i].node].step.unsampled)
            array_push(&paths, (struct path_of_class){
                                   path_of(comparison, tree, &tree->classes.items[i]), i});
    array_sort(&paths, id_compare);
    uint32_t *sets = xcalloc(comparison->rank_count + 1, sizeof *sets);
    array_each (entry, &paths) {
        *map_slot(&comparison->class_of_path[side], entry->path) = entry->class;
        const struct rankset ranks = tree_ranks(tree, tree->classes.items[entry->class].ranks);
        rankset_each (rank, &ranks) {
            const struct path_set *had = intern_bytes(&comparison->sets, sets[rank]);
            const struct path_set next = {sets[rank], entry->path};
            if (!sets[rank] || had->path != entry->path)
                sets[rank] = intern_add(&comparison->sets, &next, sizeof next);
        }
    }
    comparison->set_of_rank[side] = sets;
    array_free(&paths);
}

static struct diff_group new_group(const struct comparison *comparison, uint32_t rank)
{
    struct diff_group group = {.moved = comparison->set_of_rank[DIFF_BEFORE][rank] !=
                                        comparison->set_of_rank[DIFF_AFTER][rank]};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        for (uint32_t id = comparison->set_of_rank[side][rank]; id;) {
            const struct path_set *set = intern_bytes(&comparison->sets, id);
            array_push(&group.classes[side],
                       (uint32_t)*map_find(&comparison->class_of_path[side], set->path));
            id = set->rest;
        }
        array_sort(&group.classes[side], id_compare);
    }
    return group;
}

static void group_ranks(const struct comparison *comparison, struct tree_diff *diff)
{
    struct map group_of_move = {0};
    for (uint32_t rank = 0; rank < comparison->rank_count; rank++) {
        const uint32_t before = comparison->set_of_rank[DIFF_BEFORE][rank];
        const uint32_t after = comparison->set_of_rank[DIFF_AFTER][rank];
        if (!before != !after)
            rankset_add(&diff->only_in[before ? DIFF_BEFORE : DIFF_AFTER], rank);
        if (!before || !after)
            continue;
        uint64_t *number = map_slot(&group_of_move, map_key(before, after));
        if (!*number) {
            array_push(&diff->groups, new_group(comparison, rank));
            *number = diff->groups.count;
        }
        rankset_add(&diff->groups.items[*number - 1].ranks, rank);
        rankset_add(before == after ? &diff->unmoved : &diff->moved, rank);
    }
    map_free(&group_of_move);
}

struct tree_diff tree_diff(const struct tree *before, const struct tree *after, bool ignore_system)
{
    struct tree_diff diff = {.trees = {before, after}};
    struct comparison comparison = {.ignore_system = ignore_system};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct rankset ranks =
            tree_ranks(diff.trees[side], diff.trees[side]->nodes.items[0].ranks);
        if (ranks.count && array_last(&ranks)->last >= comparison.rank_count)
            comparison.rank_count = array_last(&ranks)->last + 1;
    }
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        find_path_sets(&comparison, side, diff.trees[side]);
    group_ranks(&comparison, &diff);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        free(comparison.set_of_rank[side]);
        map_free(&comparison.class_of_path[side]);
    }
    intern_free(&comparison.paths);
    intern_free(&comparison.sets);
    return diff;
}

void tree_diff_free(struct tree_diff *diff)
{
    array_each (group, &diff->groups) {
        rankset_free(&group->ranks);
        array_free(&group->classes[DIFF_BEFORE]);
        array_free(&group->classes[DIFF_AFTER]);
    }
    array_free(&diff->groups);
    rankset_free(&diff->moved);
    rankset_free(&diff->unmoved);
    rankset_free(&diff->only_in[DIFF_BEFORE]);
    rankset_free(&diff->only_in[DIFF_AFTER]);
}
