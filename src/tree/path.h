/* From one stack to its path in the tree: cuts, hidden frames and folded recursion. */
#pragma once

#include "tree/tree.h"

struct path_step {
    struct step step;
    uint32_t key; /* equal for steps that merge */
};

struct path_maker {
    const struct session *session;
    const struct tree_options *options;
    ARRAY(struct path_step) path; /* the latest result, outermost first */
    struct intern keys;
    struct map key_of_frame;
};

/* Replaces maker->path. It may come out empty, if every frame is hidden. */
void path_make(struct path_maker *maker, stack_id stack, bool cut_short);

/* The key of a step that is a sentence. */
uint32_t path_sentence_key(struct path_maker *maker, uint32_t sentence);

/* Makes `lines_differ` and `lines` of a step true of another as well. */
void step_merge_lines(const struct session *session, struct step *step, const struct step *other);

void path_maker_free(struct path_maker *maker);

/* Equal for threads whose paths are: the key of tree.class_of_stack. */
static inline uint64_t thread_path_key(const struct thread_row *thread)
{
    return map_key(thread->stack, thread->flags & THREAD_CUT_SHORT);
}
