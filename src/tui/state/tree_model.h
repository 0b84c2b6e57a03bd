/* A tree with all that the screen derives from it, built off the key loop when the job is big. */
#pragma once

#include "models/models.h"
#include "tree/view/index.h"

#include <stdatomic.h>

struct class_facts {
    uint32_t hosts; /* in `host_lists`: "node[01-04]" */
    uint32_t host_count;
    bool whole_hosts; /* it is every rank of a few hosts and no other: perhaps a bad node */
    uint32_t unmoved; /* how many of its ranks */
};

/* It never changes. Any thread may release it. */
struct tree_model {
    struct tree *tree;
    struct tree_index index;
    struct class_facts *classes; /* for each of the tree's */
    struct intern host_lists;
    uint32_t host_count; /* of the job */
    /* Ranks whose main thread stands on the same line of the application, by the same calls, in
     * the tree's samples; or, for a tree of one sample, in that one and the one before it. */
    struct rankset unmoved;
    uint32_t compared_samples; /* 0 if there was nothing to compare with */
    string_list warnings;
    atomic_uint holders;
};

/* Only reads, and never fails. The caller is the one holder. */
struct tree_model *tree_model_build(const struct session *session, const struct models *models,
                                    const struct view_state *state);
struct tree_model *tree_model_hold(struct tree_model *model);
void tree_model_release(struct tree_model *model); /* NULL is allowed */

/* Sets `nodes` to the end of every class: the smallest first, and the unsampled last. */
void tree_model_list_classes(const struct tree_model *model, id_array *nodes);

/* The index of the sample with this number, or of the nearest later one; 0 means the latest. */
size_t sample_index_of(const struct session *session, uint32_t number);
