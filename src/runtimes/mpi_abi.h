/*
 * The binary interfaces of MPI libraries: constants, handles and the names of internals. The MPI
 * collector, the MPI reader and the recorder all go by this table, and know no MPI by name.
 * The MPI reader has no libc, so neither has mpi_abi.c.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mpi_handle {
    HANDLE_WORLD,
    HANDLE_SELF,
    HANDLE_NULL_COMM,
    HANDLE_BYTE,
    HANDLE_INT,
    HANDLE_NULL_TYPE,
    HANDLE_NULL_REQUEST,
    HANDLE_NO_OP,
    HANDLE_FINISHED_REQUEST, /* given out for an operation that is over at once; optional */
    HANDLE_COUNT,
};

/* The address of `symbol`, if there is one; else `value`. */
struct mpi_constant {
    const char *symbol;
    uint64_t value;
};

/* A zeroed one matches no handle. */
struct handle_pattern {
    uint64_t mask, value;
};

static inline bool handle_matches(struct handle_pattern pattern, uint64_t handle)
{
    return pattern.mask && (handle & pattern.mask) == pattern.value;
}

struct mpi_status {
    int32_t source, tag, error;
    int64_t bytes;
};

enum { MPI_STATUS_WORDS = 8, MPI_COMMON_TYPES = 4, MPI_OWN_SYMBOLS = 16 };

/* The functions below a collective. Each name is a pattern for fnmatch; lists end with NULL. */
struct mpi_algorithms {
    /* These begin with the arguments of the collective, whose name stands for the %. */
    const char *with_arguments[3];
    /* These stay on the collective's communicator; others may move on to a part of it. */
    const char *on_same_comm[3];
    /* One of the first, with a pointer to the root where its signature has ARGUMENT_REQUESTS. */
    const char *with_root_pointer, *root_pointer_signature;
    /* If any is listed, a collective is known to work by messages only while it is in one. */
    const char *with_messages[4];
};

struct mpi_abi {
    const char *name;     /* for the user; NULL only in unknown_abi */
    const char *marks[3]; /* the library defines one of these; ends with NULL */
    /* The MPI standard's own ABI. Its libraries are named libmpi_abi, and have the marks of the
     * implementation that they are made from. */
    bool is_standard;

    bool int_handles; /* but for files, and the same in Fortran; else they are pointers */
    struct mpi_constant handles[HANDLE_COUNT];
    uint64_t fortran_world;
    int64_t any_source, any_tag, no_process, root;
    int32_t thread_multiple, tag_bound_key;
    struct mpi_status (*read_status)(const void *status);

    /* The rest is optional. For the MPI collector: */
    struct mpi_algorithms algorithms;
    struct handle_pattern comm_object; /* the first 32 bits of its structure for a communicator */

    /* The steps of blocking collectives have tags up to this, and those of others higher ones. */
    uint32_t last_blocking_tag;

    /* For the MPI reader: */
    /* What sets the steps of collectives apart: negative tags, or else this bit of the context. */
    uint32_t step_context_bit;
    const char *own_symbols[MPI_OWN_SYMBOLS]; /* what own_symbol can find there */
    const char *progress_function;            /* one of them, which must not run */

    /* For the recorder: */
    const char *common_types[MPI_COMMON_TYPES]; /* symbols of types that never change */
    struct handle_pattern sized_type;           /* has its size in its second byte */
    struct handle_pattern finished_request;
    size_t status_in_request; /* its offset, if MPI_Request_get_status hides a failure */
};

extern const struct mpi_abi open_mpi_abi, mpich_abi;
/* Has no handles, and constants that no argument equals. */
extern const struct mpi_abi unknown_abi;

/* Row `number` of the table, or NULL past its end. */
const struct mpi_abi *mpi_abi_at(uint32_t number);
uint32_t mpi_abi_number(const struct mpi_abi *abi);

/* The ABI of the library with this file name, or unknown_abi. */
const struct mpi_abi *mpi_abi_identify(const char *file_name,
                                       bool (*defines)(void *library, const char *symbol),
                                       void *library);
