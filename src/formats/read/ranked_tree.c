#include "formats/read/ranked_tree.h"

#include "base/hash.h"
#include "base/text.h"

uint32_t ranked_tree_set(struct ranked_tree *tree, const char *text, uint32_t count,
                         struct error *err)
{
    /* Along a chain of calls the same list repeats, and it can be megabytes long. */
    uint64_t *known = map_slot(&tree->set_of_text, hash_bytes(count, text, strlen(text)));
    if (*known)
        return (uint32_t)*known;
    AUTO_FREE char *list = xstrdup(text);
    char *more = strstr(list, "...");
    if (more && count == 0)
        return error_set(err, ERROR_FORMAT,
                         "the list of ranks '%.60s' is cut short, and nothing gives the rest",
                         text);
    if (more) {
        more -= more > list && more[-1] == ',';
        memcpy(more, list[0] == '[' ? "]" : "\0", 2);
    }
    struct ranked_set set = {.count = count};
    if (!rankset_parse(&set.named, list, NULL) || rankset_is_empty(&set.named))
        return error_set(err, ERROR_FORMAT,
                         "'%.60s' is not a list of ranks such as [0-3,7], within the limit of %d",
                         text, SESSION_MAX_RANKS);
    if (array_last(&set.named)->last >= SESSION_MAX_RANKS || count > SESSION_MAX_RANKS) {
        rankset_free(&set.named);
        return error_set(err, ERROR_FORMAT, "'%.60s' is past the limit of %d ranks", text,
                         SESSION_MAX_RANKS);
    }
    if (set.count < rankset_size(&set.named))
        set.count = rankset_size(&set.named);
    if (tree->sets.count == 0)
        array_push(&tree->sets, (struct ranked_set){0});
    array_push(&tree->sets, set);
    return (uint32_t)(*known = tree->sets.count - 1);
}

void ranked_tree_free(struct ranked_tree *tree)
{
    array_each (set, &tree->sets)
        rankset_free(&set->named);
    array_free(&tree->sets);
    array_free(&tree->nodes);
    map_free(&tree->set_of_text);
}

struct walk {
    const struct ranked_tree *tree;
    struct import *import;
    uint32_t *first_child, *next_sibling; /* 0 for none: the first node is nobody's child */
    uint64_t left_out;                    /* ranks that end where the file names none of them */
    bool counted;
};

static const struct ranked_set *set_of(const struct walk *walk, uint32_t node)
{
    return &walk->tree->sets.items[walk->tree->nodes.items[node].set];
}

static bool is_partial(const struct ranked_set *set)
{
    return set->count > rankset_size(&set->named);
}

/* The union of `count` siblings' ranks, by halves, so that many children cost n log n. */
static struct rankset unite(const struct walk *walk, uint32_t *child, size_t count)
{
    if (count == 1) {
        const struct rankset *named = &set_of(walk, *child)->named;
        *child = walk->next_sibling[*child];
        return rankset_copy(named);
    }
    AUTO_RANKSET left = unite(walk, child, count / 2);
    AUTO_RANKSET right = unite(walk, child, count - count / 2);
    return rankset_union(&left, &right);
}

static const char *name_of(const struct walk *walk, uint32_t node)
{
    const struct session *session = walk->import->session;
    const stack_id stack = walk->tree->nodes.items[node].stack;
    return session_string(session, session_stack_frame(session, stack)->function);
}

/* Takes from `ending` the ranks that go on into the node's children, or that might. */
static bool remove_children(const struct walk *walk, uint32_t node, struct ranked_set *ending,
                            struct error *err)
{
    size_t children = 0;
    uint64_t passing = 0;
    uint32_t sure_below = SESSION_MAX_RANKS; /* a partial list may hide any higher rank */
    for (uint32_t child = walk->first_child[node]; child; child = walk->next_sibling[child]) {
        const struct ranked_set *set = set_of(walk, child);
        children++;
        passing += set->count;
        if (is_partial(set) && array_last(&set->named)->last < sure_below)
            sure_below = array_last(&set->named)->last;
    }
    const struct ranked_set *own = set_of(walk, node);
    uint32_t child = walk->first_child[node];
    AUTO_RANKSET below = unite(walk, &child, children);
    if (!is_partial(own) && rankset_equal(&below, &own->named))
        return true;
    AUTO_RANKSET strangers = rankset_difference(&below, &own->named);
    if (!is_partial(own) && !rankset_is_empty(&strangers))
        return error_set(err, ERROR_FORMAT,
                         "rank %u is listed below %.80s but not on the way to it, so the tree "
                         "contradicts itself",
                         rankset_first(&strangers), name_of(walk, node));
    const bool exact = !is_partial(own) && sure_below == SESSION_MAX_RANKS;
    rankset_add_range(&below, sure_below, SESSION_MAX_RANKS);
    if (exact || passing < own->count)
        ending->named = rankset_difference(&own->named, &below);
    ending->count = exact || passing >= own->count ? 0 : own->count - (uint32_t)passing;
    return true;
}

static bool add_ending(struct walk *walk, const struct ranked_node *node,
                       const struct ranked_set *ending, struct error *err)
{
    const uint32_t unnamed = is_partial(ending) ? ending->count - rankset_size(&ending->named) : 0;
    walk->counted |= unnamed > 0;
    if (rankset_is_empty(&ending->named)) {
        walk->left_out += unnamed;
        return true;
    }
    if (node->problem) {
        AUTO_FREE char *text = xasprintf(
            unnamed ? "%s, as did %u ranks that it does not name" : "%s", node->problem, unnamed);
        return import_problem(walk->import, &ending->named, text, err);
    }
    const struct thread_row row = {.stack = node->stack,
                                   .flags = node->other_thread ? 0 : THREAD_MAIN};
    if (!import_threads(walk->import, 0, &ending->named, row, err))
        return false;
    array_last(&walk->import->session->samples.items[0].threads)->unnamed_ranks = unnamed;
    return true;
}

static bool import_node(struct walk *walk, uint32_t index, struct error *err)
{
    const struct ranked_node *node = &walk->tree->nodes.items[index];
    const uint32_t child = walk->first_child[index];
    if (!child)
        return add_ending(walk, node, set_of(walk, index), err);
    if (node->ends)
        return add_ending(walk, node, &walk->tree->sets.items[node->ends], err);
    if (!walk->next_sibling[child] && walk->tree->nodes.items[child].set == node->set)
        return true;
    struct ranked_set ending = {0};
    const bool added =
        remove_children(walk, index, &ending, err) && add_ending(walk, node, &ending, err);
    rankset_free(&ending.named);
    return added;
}

static void note_counts(const struct walk *walk)
{
    struct session *session = walk->import->session;
    if (!walk->counted)
        return;
    uint64_t total = 0;
    array_each (node, &walk->tree->nodes)
        if (node->parent == RANKED_ROOT && !node->other_thread)
            total += walk->tree->sets.items[node->set].count;
    session->job.size = total < SESSION_MAX_RANKS ? (uint32_t)total : SESSION_MAX_RANKS;
    session_add_note(session, "the file counts the ranks on each path but names only the lowest, "
                              "so the ranks shown are representatives");
    if (walk->left_out)
        session_add_note(session,
                         "%llu rank%s left out: the file counts them as ending at an inner frame, "
                         "and names none of them",
                         (unsigned long long)walk->left_out, walk->left_out == 1 ? " is" : "s are");
}

bool ranked_tree_import(const struct ranked_tree *tree, struct import *import, struct error *err)
{
    const uint32_t count = (uint32_t)tree->nodes.count;
    AUTO_FREE uint32_t *first_child = xcalloc(count + 1, sizeof *first_child);
    AUTO_FREE uint32_t *next_sibling = xcalloc(count + 1, sizeof *next_sibling);
    for (uint32_t node = count; node-- > 0;) {
        const uint32_t parent = tree->nodes.items[node].parent;
        if (parent != RANKED_ROOT) {
            next_sibling[node] = first_child[parent];
            first_child[parent] = node;
        }
    }
    struct walk walk = {
        .tree = tree, .import = import, .first_child = first_child, .next_sibling = next_sibling};
    for (int other_threads = 0; other_threads <= 1; other_threads++)
        for (uint32_t node = 0; node < count; node++)
            if (tree->nodes.items[node].other_thread == other_threads &&
                !import_node(&walk, node, err))
                return false;
    note_counts(&walk);
    return true;
}
