/* The arguments of the MPI call that a thread is in, as the program gave them. */
#pragma once

#include "arch/breakpoint.h"
#include "collectors/mpi/library.h"

struct argument {
    uint64_t value; /* integers are sign-extended */
    bool is_known;
    bool is_fortran; /* a handle in its Fortran form */
};

struct call_arguments {
    struct argument peer, tag, source, source_tag, root, count, datatype, peer_comm, group;
    struct argument result, target, displacement, operation; /* of a read of a window */
    struct argument object;                                  /* the communicator, window or file */
    enum reader_subject subject;                             /* which of them */

    word_array requests;
    bool requests_are_fortran;
    bool has_all_requests;

    /* Clues for what the call has lost: the registers that its public frame has set, those that
     * the frames below have set, and the part of the stack that belongs to the call. */
    word_array own_registers, inner_registers;
    uint64_t stack_low, stack_high;
};

/* Each source is checked against the others, and an argument on which two disagree is unknown.
 * These fill a zeroed `arguments`; free it with call_arguments_free. */
void call_arguments_read(struct call_arguments *arguments, struct code_cache *code,
                         const struct mpi_library *library, const struct snapshot *snapshot,
                         const struct call_site *site);
void call_arguments_of_entry(struct call_arguments *arguments, const struct mpi_library *library,
                             struct process *process, const struct mpi_call *call,
                             const struct call_entry *entry);
void call_arguments_of_setup(struct call_arguments *arguments, const struct mpi_library *library,
                             const struct snapshot *snapshot, const struct mpi_symbol *function,
                             const struct passed_values *passed);
void call_arguments_free(struct call_arguments *arguments);

/* For two readings of one and the same call: what either knows, unless they disagree. */
void call_arguments_combine(struct call_arguments *arguments, const struct call_arguments *earlier);
