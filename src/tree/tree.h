/* The call-prefix tree: every chosen stack of a session, merged. It never changes once built,
 * only reads its session, and is valid while that session's ids are. */
#pragma once

#include "base/map.h"
#include "session/session.h"

/* What makes two frames equal. */
enum detail { DETAIL_FUNCTION, DETAIL_LINE, DETAIL_PC, DETAIL_OFFSET, DETAIL_COUNT };

const char *detail_name(enum detail detail);

enum frame_rule { RULE_SHOW, RULE_CUT, RULE_HIDE };

/* An enum frame_rule for each frame id; frames past the end are shown. */
typedef ARRAY(uint8_t) frame_rules;

/* Zeroed: the main threads of all ranks in the last sample, by function, with nothing left out. */
struct tree_options {
    enum detail detail;
    bool threads;
    bool without_helpers;   /* leave out the MPI library's own threads */
    bool without_startup;   /* leave out system frames above main and above a thread's function */
    bool folds_libraries;   /* mark the nodes that are `foldable`, at function and line detail */
    uint32_t thread_number; /* if not 0, each rank's Nth thread is the only one that is taken */
    size_t first_sample, sample_count; /* indexes into session->samples; a count of 0: the last */
    const struct rankset *ranks;       /* NULL: all */
    const frame_rules *rules;          /* may be NULL */
};

enum { STEP_LINES = 4 };

/* One step of a call path: a frame, or a sentence in place of frames. */
struct step {
    frame_id frame;    /* one of the frames that were merged here; 0 for a sentence */
    uint32_t sentence; /* for tree_sentence() */
    stack_id stack;    /* of one thread that passes here, down to `frame` */
    uint32_t least_calls, most_calls; /* above 1 where recursion was folded */
    uint32_t frames_cut;              /* the most frames that a cut dropped below it */
    /* If lines differ within one file: the lowest of them, and then zeros. */
    uint32_t lines[STEP_LINES];
    bool lines_differ; /* the merged frames are not all on one source line */
    bool unsampled;    /* part of the path of a rank that could not be read */
};

/* Nodes are numbered in preorder from the root, 0, so the subtree of node n is n up to
 * n + size. As a link, 0 means none. Siblings come by falling count, except that a crashed rank
 * is first and unsampled ranks are last. */
struct tree_node {
    struct step step;
    uint32_t parent, first_child, next_sibling;
    uint32_t size;
    uint32_t depth;        /* the root's is 0 */
    uint32_t ranks;        /* for tree_ranks(); equal sets have equal numbers */
    uint32_t count;        /* of ranks, with those that an imported file only counts */
    uint32_t threads;      /* stacks that pass here, over all merged samples */
    uint32_t class_number; /* from 1, of the class whose path ends here; else 0 */

    /* The innermost of the most familiar frames at or above it, or itself if all are foreign. */
    uint32_t site;
    /* On a branch whose site above stands on several lines: the frame of the one that leads here.
     */
    frame_id called_from;
    bool is_own;   /* see frame_is_own() */
    bool foldable; /* a library's or an unnamed frame, which may share a row with its like */
};

/* The stacks that share one whole path. With threads or several samples, a rank may be in many. */
struct tree_class {
    uint32_t node;
    uint32_t ranks, count, threads; /* as in a node, but only those that end there */
    uint32_t thread_flags;          /* those that any of its threads has */
    struct step *steps; /* outermost first, and true of this class alone; the node's depth long */
};

struct tree {
    const struct session *session;
    struct tree_options options; /* with the real sample range; ranks and rules are our copies */
    ARRAY(struct tree_node) nodes;
    ARRAY(struct tree_class) classes; /* in the order of their nodes */

    struct intern rank_sets, sentences;
    struct map class_of_stack;
    struct rankset chosen_ranks;
    frame_rules rules;
};

/* Never fails. The caller destroys the tree. */
struct tree *tree_build(const struct session *session, const struct tree_options *options);
void tree_destroy(struct tree *tree); /* accepts NULL */

/* A view into the tree: neither change nor free it. */
struct rankset tree_ranks(const struct tree *tree, uint32_t ranks);

const char *tree_sentence(const struct tree *tree, const struct step *step);

/* The last of the samples that the tree merges; NULL if the session has none. */
const struct sample *tree_last_sample(const struct tree *tree);

/* Whether the options take in this rank, or this thread of the sample. */
bool tree_takes_rank(const struct tree *tree, uint32_t rank);
bool tree_takes_thread(const struct tree *tree, const struct sample *sample,
                       const struct thread_row *thread);

/* The node where a thread's path ends, or 0 if it has no stack or none like it is in the tree. */
uint32_t tree_node_of_thread(const struct tree *tree, const struct thread_row *thread);

/* Where a rank's main thread, or the reason that it has none, ends in the last sample; or 0. */
uint32_t tree_node_of_rank(const struct tree *tree, uint32_t rank);

/* The part of a thread's stack that ends in the frame that `node` stands for; the innermost such
 * frame under folded recursion. 0 if the thread does not pass through the node. */
stack_id tree_stack_at(const struct tree *tree, const struct thread_row *thread, uint32_t node);

static inline bool tree_contains(const struct tree *tree, uint32_t ancestor, uint32_t node)
{
    return node >= ancestor && node - ancestor < tree->nodes.items[ancestor].size;
}

/* Whether the node has other stacks than its parent. */
static inline bool tree_starts_branch(const struct tree *tree, uint32_t node)
{
    const struct tree_node *parent = &tree->nodes.items[tree->nodes.items[node].parent];
    return parent->class_number || parent->size != tree->nodes.items[node].size + 1;
}

/* The class whose path ends at the node, or NULL. */
static inline const struct tree_class *tree_class_at(const struct tree *tree, uint32_t node)
{
    const uint32_t number = tree->nodes.items[node].class_number;
    return number ? &tree->classes.items[number - 1] : NULL;
}
