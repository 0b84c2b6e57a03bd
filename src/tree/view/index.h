/* What a view needs to know of a tree, worked out once so that no key has to. */
#pragma once

#include "tree/sites.h"
#include "tree/view/state.h"

struct node_facts {
    struct node_name name;
    uint32_t function, source_location; /* in `texts`: the whole name, and "file.c:12" or nothing */
    uint32_t split_level;               /* how many splits lie above it, its own included */
    bool starts_branch;                 /* its stacks are not those of its parent */
};

struct tree_index {
    const struct tree *tree;
    struct node_facts *nodes;
    struct map node_of_name;
    struct intern texts;
    id_array paths[TRAVERSAL_COUNT]; /* for each path traversal, the end nodes in its order */
    uint32_t split_steps;            /* 0 if the tree never splits */
};

/* Only reads the tree, which must outlive the index. */
void tree_index_build(struct tree_index *index, const struct tree *tree);
void tree_index_free(struct tree_index *index);

/* The node of that name, or 0. Across levels of detail there may be several: one that `rank`
 * passes through is preferred. */
uint32_t tree_index_find(const struct tree_index *index, struct node_name name, uint32_t rank);

/* How many steps a traversal has. */
uint32_t tree_index_steps(const struct tree_index *index, enum traversal traversal);

typedef bool text_test(const char *text, void *context);

/* A flag for each node whose name or source location passes; each distinct text is tested once.
 * The caller frees the result. */
bool *tree_index_match(const struct tree_index *index, text_test *test, void *context);
