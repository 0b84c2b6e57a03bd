/* Where the user's own code is in a tree. */
#pragma once

#include "tree/tree.h"

/* The last step of tree_build(): sets `site`, `called_from`, `is_own` and `foldable`. */
void tree_find_sites(struct tree *tree);

/* The last of the foldable nodes that follow this one with the same stacks; else itself. */
uint32_t tree_fold_end(const struct tree *tree, uint32_t node);

/* The node that says most of the path that ends at `end`: its site, unless other paths share that
 * one. Then it is the first node that they do not share. */
uint32_t tree_distinguishing_node(const struct tree *tree, uint32_t end);

/* A stack's frame that would be the site of its node. */
const struct frame *stack_site_frame(const struct session *session, stack_id stack);
