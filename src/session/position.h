/* Where the thread that has a stack stands, and which of its frames tell the user so. */
#pragma once

#include "runtimes/mpi_calls.h"
#include "runtimes/position.h"
#include "runtimes/system_calls.h"
#include "session/session.h"

/* How well a frame serves to tell the user where a rank is. */
enum familiarity {
    FRAME_FOREIGN, /* of MPI, the system or another runtime */
    FRAME_NAMELESS,
    FRAME_NAMED,
    FRAME_IN_HEADER,   /* it has a line, in a library's header */
    FRAME_IN_PACKAGE,  /* it has a line, in installed software */
    FRAME_WITH_SOURCE, /* it has a line that the user wrote */
};

enum familiarity frame_familiarity(const struct session *session, const struct frame *frame);

/* Whether it is a named function of the program itself, or one with a line that the user wrote. */
bool frame_is_own(const struct session *session, const struct frame *frame);

/* Whether it lacks a line that the user could give it, by compiling the program with -g. */
bool frame_needs_debug_option(const struct session *session, const struct frame *frame);

/* A stack id here stands for that stack's innermost frame, and is 0 if there is no such frame. */
struct stack_position {
    struct position at;
    const struct mpi_call *call;      /* the MPI call that the application made, or NULL */
    const struct mpi_call *enclosing; /* the MPI call that called back into the application */
    stack_id opaque_call;             /* the frame by which it entered `at.opaque` */
    stack_id site;                    /* the innermost of its most familiar frames */
    bool in_handler;                  /* of a signal */
    bool is_exiting;                  /* it runs the handlers and destructors of exit() */

    /* For a label of one word, which passes over stripped code: */
    stack_id routine;      /* the application's innermost function that has a name; failing that
                            * its innermost frame outside MPI; failing that the system's */
    stack_id routine_call; /* the MPI call that was made since the last named function */
    bool routine_in_mpi;   /* also where that call has no name */
};

/* The position of every stack, by its id. The caller frees the array. */
struct stack_position *positions_create(const struct session *session);

static inline bool thread_is_in(const struct session *session, const struct thread_row *thread,
                                enum syscall_class class)
{
    return syscall_is_of(session_string(session, thread->syscall), class);
}

/* The stack that speaks for a rank: its main thread's, or that of the thread which the main one
 * only waits to join. 0 if the rank was not sampled. */
stack_id sample_rank_stack(const struct sample *sample, uint32_t rank);
