/* OLD NAMES, for src/formats and src/tui. */
#pragma once

#define DOING_MPI TIMELINE_MPI
#define doing_stack sample_rank_stack

struct doing {
    enum timeline_kind kind;
    const struct frame *routine;
    struct stack_position position;
};

static inline struct doing doing_of_stack(const struct session *session, stack_id stack)
{
    const struct stack_position at = position_of_stack(session, stack);
    return (struct doing){timeline_kind_of(&at),
                          at.routine ? session_stack_frame(session, at.routine) : NULL, at};
}

#define doing_append_name(out, session, doing)                                                     \
    timeline_append_name(out, session, &(doing)->position)
#define doing_append_routine(out, session, doing)                                                  \
    timeline_append_routine(out, session, &(doing)->position)
