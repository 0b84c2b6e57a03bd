#include "runtimes/mpi_abi.h"

#include "base/memory.h"

static struct mpi_status open_mpi_status(const void *status)
{
    struct {
        int32_t source, tag, error, cancelled;
        int64_t bytes;
    } own;
    __builtin_memcpy(&own, status, sizeof own);
    return (struct mpi_status){own.source, own.tag, own.error, own.bytes};
}

const struct mpi_abi open_mpi_abi = {
    .name = "Open MPI",
    .marks = {"ompi_mpi_comm_world"},
    .handles = {[HANDLE_WORLD].symbol = "ompi_mpi_comm_world",
                [HANDLE_SELF].symbol = "ompi_mpi_comm_self",
                [HANDLE_NULL_COMM].symbol = "ompi_mpi_comm_null",
                [HANDLE_BYTE].symbol = "ompi_mpi_byte",
                [HANDLE_NO_OP].symbol = "ompi_mpi_op_no_op",
                [HANDLE_INT].symbol = "ompi_mpi_int",
                [HANDLE_NULL_TYPE].symbol = "ompi_mpi_datatype_null",
                [HANDLE_NULL_REQUEST].symbol = "ompi_request_null",
                [HANDLE_FINISHED_REQUEST].symbol = "ompi_request_empty"},
    .fortran_world = 0,
    .any_source = -1,
    .any_tag = -1,
    .no_process = -2,
    .root = -4,
    .thread_multiple = 3,
    .tag_bound_key = 0,
    .read_status = open_mpi_status,
    .last_blocking_tag = 26,
    /* Hierarchical components such as han move on to sub-communicators, and some do collectives in
     * shared memory or in the network. A broadcast's tree has the root as its first member. */
    .algorithms = {.with_arguments = {"ompi_coll_base_%_intra_*", "ompi_coll_base_%_generic"},
                   .on_same_comm = {"*ompi_coll_base_*", "*ompi_coll_tuned_*"},
                   .with_root_pointer = "ompi_coll_base_bcast_intra_generic",
                   .root_pointer_signature = "....c..q",
                   .with_messages = {"*ompi_coll_base_*", "*mca_coll_basic_*", "*mca_pml_*"}},
    .own_symbols = {"ompi_mpi_param_check", "opal_uses_threads", "opal_progress",
                    "opal_list_t_class", "mca_pml_base_send_requests", "mca_pml_base_recv_requests",
                    "ompi_proc_local_proc"},
    .progress_function = "opal_progress",
    .common_types = {"ompi_mpi_double", "ompi_mpi_byte", "ompi_mpi_char", "ompi_mpi_int"},
    .status_in_request = 64,
};

static struct mpi_status mpich_status(const void *status)
{
    struct {
        uint32_t bytes_low, bytes_high_and_cancelled;
        int32_t source, tag, error;
    } own;
    __builtin_memcpy(&own, status, sizeof own);
    int64_t high = own.bytes_high_and_cancelled >> 1;
    return (struct mpi_status){own.source, own.tag, own.error, high << 32 | own.bytes_low};
}

/* Also that of Intel MPI, MVAPICH and Cray's. A handle's top two bits tell whether it is built in,
 * and the next four what kind of object it names. Each object starts with its handle. */
const struct mpi_abi mpich_abi = {
    .name = "MPICH",
    .marks = {"MPIR_Dup_fn", "MPIR_Err_create_code"},
    .int_handles = true,
    .handles = {[HANDLE_WORLD].value = 0x44000000,
                [HANDLE_SELF].value = 0x44000001,
                [HANDLE_NULL_COMM].value = 0x04000000,
                [HANDLE_BYTE].value = 0x4c00010d,
                [HANDLE_NO_OP].value = 0x5800000e,
                [HANDLE_INT].value = 0x4c000405,
                [HANDLE_NULL_TYPE].value = 0x0c000000,
                [HANDLE_NULL_REQUEST].value = 0x2c000000},
    .fortran_world = 0x44000000,
    .any_source = -2,
    .any_tag = -1,
    .no_process = -1,
    .root = -3,
    .thread_multiple = 3,
    .tag_bound_key = 0x64400001,
    .read_status = mpich_status,
    .last_blocking_tag = 33,
    .step_context_bit = 1,
    .comm_object = {0x3c000000, 0x04000000},
    .sized_type = {0xff000000, 0x4c000000},
    .finished_request = {0xc0000000, 0x40000000},
};

const struct mpi_abi unknown_abi = {
    .any_source = INT64_MIN, .any_tag = INT64_MIN, .no_process = INT64_MIN, .root = INT64_MIN};

static const struct mpi_abi *const abis[] = {&open_mpi_abi, &mpich_abi};

const struct mpi_abi *mpi_abi_at(uint32_t number)
{
    return number < COUNT_OF(abis) ? abis[number] : NULL;
}

uint32_t mpi_abi_number(const struct mpi_abi *abi)
{
    uint32_t number = 0;
    while (number < COUNT_OF(abis) && abis[number] != abi)
        number++;
    return number;
}

static bool has_standard_name(const char *name)
{
    for (const char *start = "libmpi_abi"; *start; start++, name++)
        if (*name != *start)
            return false;
    return true;
}

const struct mpi_abi *mpi_abi_identify(const char *file_name,
                                       bool (*defines)(void *library, const char *symbol),
                                       void *library)
{
    for (size_t i = 0; i < COUNT_OF(abis); i++)
        for (const char *const *mark = abis[i]->marks; *mark; mark++)
            if (abis[i]->is_standard == has_standard_name(file_name) && defines(library, *mark))
                return abis[i];
    return &unknown_abi;
}
