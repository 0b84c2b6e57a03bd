#include "runtimes/mpi_calls.h"

#include <pthread.h>
#include <strings.h>

#include "base/memory.h"

/* Functions that behave alike share a row. Signatures end at the last argument of interest; the
 * letters are enum call_argument. */
static const struct call_family {
    enum call_kind kind;
    enum call_flow flow;
    const char *signature;
    const char *names;
} families[] = {
    {CALL_SEND, FLOW_NONE, ".nyptc", "MPI_Send MPI_Rsend"},
    {CALL_SYNCHRONOUS_SEND, FLOW_NONE, ".nyptc", "MPI_Ssend"},
    {CALL_RECEIVE, FLOW_NONE, ".nyptc", "MPI_Recv"},
    {CALL_SENDRECV, FLOW_NONE, ".nypt...PTc", "MPI_Sendrecv"},
    {CALL_SENDRECV, FLOW_NONE, ".nyptPTc", "MPI_Sendrecv_replace"},
    {CALL_PROBE, FLOW_NONE, "ptc", "MPI_Probe MPI_Mprobe"},
    {CALL_MATCHED_RECEIVE, FLOW_NONE, ".ny", "MPI_Mrecv"},
    {CALL_START, FLOW_NONE, ".nyptc",
     "MPI_Bsend MPI_Isend MPI_Ibsend MPI_Irsend MPI_Issend MPI_Irecv"},
    {CALL_START, FLOW_NONE, ".nypt...PTc", "MPI_Isendrecv"},
    {CALL_START, FLOW_NONE, ".nyptPTc", "MPI_Isendrecv_replace"},
    {CALL_START, FLOW_NONE, "",
     "MPI_Imrecv MPI_Start MPI_Startall MPI_Pready MPI_Put MPI_Accumulate MPI_Rput "
     "MPI_Raccumulate"},
    {CALL_START, FLOW_NONE, "onyed..w", "MPI_Get MPI_Rget"},
    {CALL_START, FLOW_NONE, "...onyed..xw", "MPI_Get_accumulate MPI_Rget_accumulate"},
    {CALL_START, FLOW_NONE, ".o.edxw", "MPI_Fetch_and_op"},
    {CALL_START, FLOW_NONE, "..o.edw", "MPI_Compare_and_swap"},
    {CALL_LOCAL, FLOW_NONE, "w", "MPI_Win_sync"},
    {CALL_POLL, FLOW_NONE, "ptcg", "MPI_Iprobe MPI_Improbe"},
    {CALL_POLL, FLOW_NONE, "qg", "MPI_Test"},
    {CALL_POLL, FLOW_NONE, "Nqg", "MPI_Testall MPI_Request_get_status_all"},
    {CALL_POLL, FLOW_NONE, "Nq.g", "MPI_Testany MPI_Request_get_status_any"},
    {CALL_POLL, FLOW_NONE, "Nq", "MPI_Testsome MPI_Request_get_status_some"},
    {CALL_POLL, FLOW_NONE, "Qg", "MPI_Request_get_status"},
    {CALL_POLL, FLOW_NONE, "..g", "MPI_Parrived"},
    {CALL_POLL, FLOW_NONE, "wg", "MPI_Win_test"},
    {CALL_WAIT_ALL, FLOW_NONE, "q", "MPI_Wait"},
    {CALL_WAIT_ALL, FLOW_NONE, "Nq", "MPI_Waitall"},
    {CALL_WAIT_ANY, FLOW_NONE, "Nq", "MPI_Waitany MPI_Waitsome"},
    {CALL_COLLECTIVE, FLOW_ALL, "c", "MPI_Barrier"},
    {CALL_COLLECTIVE, FLOW_ALL, "..ny.c", "MPI_Allreduce MPI_Reduce_scatter_block"},
    {CALL_COLLECTIVE, FLOW_ALL, "....nyc", "MPI_Allgather MPI_Alltoall"},
    {CALL_COLLECTIVE, FLOW_TO_ROOT, "..ny.rc", "MPI_Reduce"},
    {CALL_COLLECTIVE, FLOW_TO_ROOT, "......rc", "MPI_Gather"},
    {CALL_COLLECTIVE, FLOW_TO_ROOT, ".......rc", "MPI_Gatherv"},
    {CALL_COLLECTIVE, FLOW_FROM_ROOT, ".nyrc", "MPI_Bcast"},
    {CALL_COLLECTIVE, FLOW_FROM_ROOT, "......rc", "MPI_Scatter"},
    {CALL_COLLECTIVE, FLOW_FROM_ROOT, ".......rc", "MPI_Scatterv"},
    {CALL_COLLECTIVE, FLOW_PREFIX, "..ny.c", "MPI_Scan MPI_Exscan"},
    {CALL_COLLECTIVE, FLOW_LOOSE, ".......c", "MPI_Allgatherv MPI_Neighbor_allgatherv"},
    {CALL_COLLECTIVE, FLOW_LOOSE, "........c",
     "MPI_Alltoallv MPI_Alltoallw MPI_Neighbor_alltoallv MPI_Neighbor_alltoallw"},
    {CALL_COLLECTIVE, FLOW_LOOSE, ".....c", "MPI_Reduce_scatter"},
    {CALL_COLLECTIVE, FLOW_LOOSE, "......c", "MPI_Neighbor_allgather MPI_Neighbor_alltoall"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_ALL, "c", "MPI_Ibarrier"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_ALL, "..ny.c", "MPI_Iallreduce MPI_Ireduce_scatter_block"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_ALL, "......c", "MPI_Iallgather MPI_Ialltoall"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_TO_ROOT, "..ny.rc", "MPI_Ireduce"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_TO_ROOT, "......rc", "MPI_Igather"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_TO_ROOT, ".......rc", "MPI_Igatherv"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_FROM_ROOT, ".nyrc", "MPI_Ibcast"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_FROM_ROOT, "......rc", "MPI_Iscatter"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_FROM_ROOT, ".......rc", "MPI_Iscatterv"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_PREFIX, "..ny.c", "MPI_Iscan MPI_Iexscan"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_LOOSE, ".......c",
     "MPI_Iallgatherv MPI_Ineighbor_allgatherv"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_LOOSE, "........c",
     "MPI_Ialltoallv MPI_Ialltoallw MPI_Ineighbor_alltoallv MPI_Ineighbor_alltoallw"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_LOOSE, ".....c", "MPI_Ireduce_scatter"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_LOOSE, "......c",
     "MPI_Ineighbor_allgather MPI_Ineighbor_alltoall"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_LOOSE, "c", "MPI_Comm_idup MPI_Comm_idup_with_info"},
    {CALL_COMM_CREATE, FLOW_ALL, "c", "MPI_Comm_split MPI_Comm_split_type"},
    {CALL_COMM_CREATE, FLOW_LOOSE, "c",
     "MPI_Comm_dup MPI_Comm_dup_with_info MPI_Comm_create MPI_Cart_create MPI_Cart_sub "
     "MPI_Graph_create MPI_Dist_graph_create MPI_Dist_graph_create_adjacent MPI_Intercomm_merge "
     "MPI_Comm_set_info"},
    {CALL_COMM_CREATE, FLOW_LOOSE, "C", "MPI_Comm_free MPI_Comm_disconnect"},
    {CALL_COMM_CREATE, FLOW_LOOSE, "....c", "MPI_Win_create"},
    {CALL_COMM_CREATE, FLOW_LOOSE, ".c", "MPI_Win_create_dynamic"},
    {CALL_COMM_CREATE, FLOW_LOOSE, "...c", "MPI_Win_allocate MPI_Win_allocate_shared"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, "", "MPI_Intercomm_create_from_groups"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, ".u", "MPI_Comm_create_group"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, "u", "MPI_Comm_create_from_group"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, "crbpt", "MPI_Intercomm_create"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, "...rc", "MPI_Comm_accept MPI_Comm_connect"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, "....rc", "MPI_Comm_spawn"},
    {CALL_GROUP_CREATE, FLOW_LOOSE, ".....rc", "MPI_Comm_spawn_multiple"},
    {CALL_WINDOW_COLLECTIVE, FLOW_LOOSE, ".w", "MPI_Win_fence"},
    {CALL_WINDOW_COLLECTIVE, FLOW_LOOSE, "W", "MPI_Win_free"},
    {CALL_WINDOW_COLLECTIVE, FLOW_LOOSE, "w", "MPI_Win_set_info"},
    {CALL_WINDOW_SYNC, FLOW_NONE, ".p.w", "MPI_Win_lock"},
    {CALL_WINDOW_SYNC, FLOW_NONE, "pw", "MPI_Win_unlock MPI_Win_flush MPI_Win_flush_local"},
    {CALL_WINDOW_SYNC, FLOW_NONE, ".w", "MPI_Win_lock_all"},
    {CALL_WINDOW_SYNC, FLOW_NONE, "w",
     "MPI_Win_unlock_all MPI_Win_flush_all MPI_Win_flush_local_all MPI_Win_complete MPI_Win_wait"},
    {CALL_WINDOW_SYNC, FLOW_NONE, "u.w", "MPI_Win_post MPI_Win_start"},
    {CALL_FILE_COLLECTIVE, FLOW_LOOSE, "c", "MPI_File_open"},
    {CALL_FILE_COLLECTIVE, FLOW_LOOSE, "F", "MPI_File_close"},
    {CALL_FILE_COLLECTIVE, FLOW_LOOSE, "f",
     "MPI_File_set_view MPI_File_set_size MPI_File_set_info MPI_File_set_atomicity "
     "MPI_File_preallocate MPI_File_sync MPI_File_seek_shared MPI_File_read_all "
     "MPI_File_read_all_begin MPI_File_read_all_end MPI_File_read_at_all "
     "MPI_File_read_at_all_begin MPI_File_read_at_all_end MPI_File_read_ordered "
     "MPI_File_read_ordered_begin MPI_File_read_ordered_end MPI_File_write_all "
     "MPI_File_write_all_begin MPI_File_write_all_end MPI_File_write_at_all "
     "MPI_File_write_at_all_begin MPI_File_write_at_all_end MPI_File_write_ordered "
     "MPI_File_write_ordered_begin MPI_File_write_ordered_end"},
    {CALL_NONBLOCKING_COLLECTIVE, FLOW_LOOSE, "f",
     "MPI_File_iread_all MPI_File_iread_at_all MPI_File_iwrite_all MPI_File_iwrite_at_all"},
    {CALL_FILE, FLOW_NONE, "",
     "MPI_File_read MPI_File_read_at MPI_File_read_shared MPI_File_write MPI_File_write_at "
     "MPI_File_write_shared MPI_File_delete MPI_File_get_size"},
    {CALL_INIT, FLOW_ALL, "", "MPI_Init MPI_Init_thread"},
    {CALL_FINALIZE, FLOW_LOOSE, "", "MPI_Finalize"},
    {CALL_OTHER_WAIT, FLOW_NONE, "",
     "MPI_Abort MPI_Session_init MPI_Session_finalize MPI_Comm_join MPI_Buffer_detach "
     "MPI_Buffer_flush MPI_Comm_detach_buffer MPI_Comm_flush_buffer MPI_Session_detach_buffer "
     "MPI_Session_flush_buffer MPI_Barrier_init MPI_Allreduce_init MPI_Allgather_init "
     "MPI_Alltoall_init MPI_Reduce_scatter_block_init MPI_Reduce_init MPI_Gather_init "
     "MPI_Gatherv_init MPI_Bcast_init MPI_Scatter_init MPI_Scatterv_init MPI_Scan_init "
     "MPI_Exscan_init MPI_Allgatherv_init MPI_Alltoallv_init MPI_Alltoallw_init "
     "MPI_Reduce_scatter_init MPI_Neighbor_allgather_init MPI_Neighbor_allgatherv_init "
     "MPI_Neighbor_alltoall_init MPI_Neighbor_alltoallv_init MPI_Neighbor_alltoallw_init"},
    /* The rest of MPI 4.1, with the functions that earlier versions had. */
    {CALL_LOCAL, FLOW_NONE, "",
     "MPI_Abi_get_info MPI_Abi_get_version MPI_Add_error_class MPI_Add_error_code "
     "MPI_Add_error_string MPI_Address MPI_Aint_add MPI_Aint_diff MPI_Alloc_mem MPI_Attr_delete "
     "MPI_Attr_get MPI_Attr_put MPI_Bsend_init MPI_Buffer_attach MPI_Buffer_iflush MPI_Cancel "
     "MPI_Cart_coords MPI_Cart_get MPI_Cart_map MPI_Cart_rank MPI_Cart_shift MPI_Cartdim_get "
     "MPI_Close_port MPI_Comm_attach_buffer MPI_Comm_c2f MPI_Comm_call_errhandler MPI_Comm_compare "
     "MPI_Comm_create_errhandler MPI_Comm_create_keyval MPI_Comm_delete_attr MPI_Comm_f2c "
     "MPI_Comm_free_keyval MPI_Comm_get_attr MPI_Comm_get_errhandler MPI_Comm_get_info "
     "MPI_Comm_get_name MPI_Comm_get_parent MPI_Comm_group MPI_Comm_iflush_buffer MPI_Comm_rank "
     "MPI_Comm_remote_group MPI_Comm_remote_size MPI_Comm_set_attr MPI_Comm_set_errhandler "
     "MPI_Comm_set_name MPI_Comm_size MPI_Comm_test_inter MPI_Dims_create MPI_Dist_graph_neighbors "
     "MPI_Dist_graph_neighbors_count MPI_Errhandler_c2f MPI_Errhandler_create MPI_Errhandler_f2c "
     "MPI_Errhandler_free MPI_Errhandler_get MPI_Errhandler_set MPI_Error_class MPI_Error_string "
     "MPI_F_sync_reg MPI_File_c2f MPI_File_call_errhandler MPI_File_create_errhandler MPI_File_f2c "
     "MPI_File_get_amode MPI_File_get_atomicity MPI_File_get_byte_offset MPI_File_get_errhandler "
     "MPI_File_get_group MPI_File_get_info MPI_File_get_position MPI_File_get_position_shared "
     "MPI_File_get_type_extent MPI_File_get_view MPI_File_iread MPI_File_iread_at "
     "MPI_File_iread_shared MPI_File_iwrite MPI_File_iwrite_at MPI_File_iwrite_shared "
     "MPI_File_seek MPI_File_set_errhandler MPI_Finalized MPI_Free_mem MPI_Get_address "
     "MPI_Get_count MPI_Get_elements MPI_Get_elements_x MPI_Get_hw_resource_info "
     "MPI_Get_library_version MPI_Get_processor_name MPI_Get_version MPI_Graph_get MPI_Graph_map "
     "MPI_Graph_neighbors MPI_Graph_neighbors_count MPI_Graphdims_get MPI_Grequest_complete "
     "MPI_Grequest_start MPI_Group_c2f MPI_Group_compare MPI_Group_difference MPI_Group_excl "
     "MPI_Group_f2c MPI_Group_free MPI_Group_from_session_pset MPI_Group_incl "
     "MPI_Group_intersection MPI_Group_range_excl MPI_Group_range_incl MPI_Group_rank "
     "MPI_Group_size MPI_Group_translate_ranks MPI_Group_union MPI_Info_c2f MPI_Info_create "
     "MPI_Info_create_env MPI_Info_delete MPI_Info_dup MPI_Info_f2c MPI_Info_free MPI_Info_get "
     "MPI_Info_get_nkeys MPI_Info_get_nthkey MPI_Info_get_string MPI_Info_get_valuelen "
     "MPI_Info_set MPI_Initialized MPI_Is_thread_main MPI_Keyval_create MPI_Keyval_free "
     "MPI_Lookup_name MPI_Message_c2f MPI_Message_f2c MPI_Op_c2f MPI_Op_commutative MPI_Op_create "
     "MPI_Op_f2c MPI_Op_free MPI_Open_port MPI_Pack MPI_Pack_external MPI_Pack_external_size "
     "MPI_Pack_size MPI_Pcontrol MPI_Pready_list MPI_Pready_range MPI_Precv_init MPI_Psend_init "
     "MPI_Publish_name MPI_Query_thread MPI_Recv_init MPI_Reduce_local MPI_Register_datarep "
     "MPI_Remove_error_class MPI_Remove_error_code MPI_Remove_error_string MPI_Request_c2f "
     "MPI_Request_f2c MPI_Request_free MPI_Rsend_init MPI_Send_init MPI_Session_attach_buffer "
     "MPI_Session_c2f MPI_Session_call_errhandler MPI_Session_create_errhandler MPI_Session_f2c "
     "MPI_Session_get_errhandler MPI_Session_get_info MPI_Session_get_nth_pset "
     "MPI_Session_get_num_psets MPI_Session_get_pset_info MPI_Session_iflush_buffer "
     "MPI_Session_set_errhandler MPI_Sizeof MPI_Ssend_init MPI_Status_c2f MPI_Status_c2f08 "
     "MPI_Status_f082c MPI_Status_f082f MPI_Status_f2c MPI_Status_f2f08 MPI_Status_get_error "
     "MPI_Status_get_source MPI_Status_get_tag MPI_Status_set_cancelled MPI_Status_set_elements "
     "MPI_Status_set_elements_x MPI_Status_set_error MPI_Status_set_source MPI_Status_set_tag "
     "MPI_T_category_changed MPI_T_category_get_categories MPI_T_category_get_cvars "
     "MPI_T_category_get_events MPI_T_category_get_index MPI_T_category_get_info "
     "MPI_T_category_get_num MPI_T_category_get_num_events MPI_T_category_get_pvars "
     "MPI_T_cvar_get_index MPI_T_cvar_get_info MPI_T_cvar_get_num MPI_T_cvar_handle_alloc "
     "MPI_T_cvar_handle_free MPI_T_cvar_read MPI_T_cvar_write MPI_T_enum_get_info "
     "MPI_T_enum_get_item MPI_T_event_callback_get_info MPI_T_event_callback_set_info "
     "MPI_T_event_copy MPI_T_event_get_index MPI_T_event_get_info MPI_T_event_get_num "
     "MPI_T_event_get_source MPI_T_event_get_timestamp MPI_T_event_handle_alloc "
     "MPI_T_event_handle_free MPI_T_event_handle_get_info MPI_T_event_handle_set_info "
     "MPI_T_event_read MPI_T_event_register_callback MPI_T_event_set_dropped_handler "
     "MPI_T_finalize MPI_T_init_thread MPI_T_pvar_get_index MPI_T_pvar_get_info MPI_T_pvar_get_num "
     "MPI_T_pvar_handle_alloc MPI_T_pvar_handle_free MPI_T_pvar_read MPI_T_pvar_readreset "
     "MPI_T_pvar_reset MPI_T_pvar_session_create MPI_T_pvar_session_free MPI_T_pvar_start "
     "MPI_T_pvar_stop MPI_T_pvar_write MPI_T_source_get_info MPI_T_source_get_num "
     "MPI_T_source_get_timestamp MPI_Test_cancelled MPI_Topo_test MPI_Type_c2f MPI_Type_commit "
     "MPI_Type_contiguous MPI_Type_create_darray MPI_Type_create_f90_complex "
     "MPI_Type_create_f90_integer MPI_Type_create_f90_real MPI_Type_create_hindexed "
     "MPI_Type_create_hindexed_block MPI_Type_create_hvector MPI_Type_create_indexed_block "
     "MPI_Type_create_keyval MPI_Type_create_resized MPI_Type_create_struct "
     "MPI_Type_create_subarray MPI_Type_delete_attr MPI_Type_dup MPI_Type_extent MPI_Type_f2c "
     "MPI_Type_free MPI_Type_free_keyval MPI_Type_get_attr MPI_Type_get_contents "
     "MPI_Type_get_envelope MPI_Type_get_extent MPI_Type_get_extent_x MPI_Type_get_name "
     "MPI_Type_get_true_extent MPI_Type_get_true_extent_x MPI_Type_get_value_index "
     "MPI_Type_hindexed MPI_Type_hvector MPI_Type_indexed MPI_Type_lb MPI_Type_match_size "
     "MPI_Type_set_attr MPI_Type_set_name MPI_Type_size MPI_Type_size_x MPI_Type_struct "
     "MPI_Type_ub MPI_Type_vector MPI_Unpack MPI_Unpack_external MPI_Unpublish_name MPI_Win_attach "
     "MPI_Win_c2f MPI_Win_call_errhandler MPI_Win_create_errhandler MPI_Win_create_keyval "
     "MPI_Win_delete_attr MPI_Win_detach MPI_Win_f2c MPI_Win_free_keyval MPI_Win_get_attr "
     "MPI_Win_get_errhandler MPI_Win_get_group MPI_Win_get_info MPI_Win_get_name MPI_Win_set_attr "
     "MPI_Win_set_errhandler MPI_Win_set_name MPI_Win_shared_query MPI_Wtick "
     "MPI_Wtime"},
};

static const struct {
    unsigned traits;
    const char *names[8];
} with_traits[] = {
    {TRAIT_NO_DATA, {"MPI_Barrier"}},
    {TRAIT_IN_PARTS,
     {"MPI_Gather", "MPI_Scatter", "MPI_Allgather", "MPI_Alltoall", "MPI_Reduce_scatter_block"}},
    {TRAIT_NEIGHBOURS,
     {"MPI_Neighbor_allgather", "MPI_Neighbor_allgatherv", "MPI_Neighbor_alltoall",
      "MPI_Neighbor_alltoallv", "MPI_Neighbor_alltoallw"}},
    {TRAIT_TESTS_ALL, {"MPI_Testall", "MPI_Request_get_status_all"}},
    {TRAIT_MEETS_JOB, {"MPI_Comm_accept", "MPI_Comm_connect", "MPI_Comm_join"}},
    {TRAIT_MEETS_JOB | TRAIT_SPAWNS, {"MPI_Comm_spawn", "MPI_Comm_spawn_multiple"}},
    {TRAIT_LOCKS, {"MPI_Win_lock", "MPI_Win_lock_all"}},
    {TRAIT_FLUSHES,
     {"MPI_Win_unlock", "MPI_Win_unlock_all", "MPI_Win_flush", "MPI_Win_flush_all",
      "MPI_Win_flush_local", "MPI_Win_flush_local_all"}},
    {TRAIT_ENDS_ACCESS, {"MPI_Win_complete"}},
    {TRAIT_ENDS_EXPOSURE, {"MPI_Win_wait", "MPI_Win_test"}},
    {TRAIT_READS_BY_REQUEST, {"MPI_Rget", "MPI_Rget_accumulate"}},
    {TRAIT_SWAPS, {"MPI_Compare_and_swap"}},
};

const char *const mpi_calls_most_used[] = {
    "MPI_Test",      "MPI_Iprobe",  "MPI_Testall",    "MPI_Testany", "MPI_Improbe",  "MPI_Testsome",
    "MPI_Irecv",     "MPI_Isend",   "MPI_Allreduce",  "MPI_Recv",    "MPI_Send",     "MPI_Sendrecv",
    "MPI_Bcast",     "MPI_Barrier", "MPI_Iallreduce", "MPI_Mrecv",   "MPI_Startall", "MPI_Start",
    "MPI_Ibarrier",  "MPI_Issend",  "MPI_Waitall",    "MPI_Wait",    "MPI_Reduce",   "MPI_Alltoall",
    "MPI_Allgather", NULL,
};

enum { MAX_CALLS = 640, NAME_BYTES = MAX_CALLS * 24 };

static char names[NAME_BYTES];
static struct mpi_call calls[MAX_CALLS];
static size_t call_count;

static int compare_calls(const void *left, const void *right)
{
    const struct mpi_call *a = left, *b = right;
    return strcasecmp(a->name, b->name);
}

static struct mpi_call *look_up(const char *name)
{
    const struct mpi_call key = {.name = name};
    return bsearch(&key, calls, call_count, sizeof *calls, compare_calls);
}

static void build_index(void)
{
    char *next = names;
    for (const struct call_family *row = families; row < families + COUNT_OF(families); row++) {
        char *text = next, *rest = NULL;
        next = memccpy(text, row->names, '\0', (size_t)(names + sizeof names - text));
        if (!next)
            break;
        for (const char *name = strtok_r(text, " ", &rest); name && call_count < MAX_CALLS;
             name = strtok_r(NULL, " ", &rest))
            calls[call_count++] = (struct mpi_call){name, row->kind, row->flow, row->signature, 0};
    }
    qsort(calls, call_count, sizeof *calls, compare_calls);
    for (size_t i = 0; i < COUNT_OF(with_traits); i++)
        for (const char *const *name = with_traits[i].names; *name; name++)
            look_up(*name)->traits |= with_traits[i].traits;
}

const struct mpi_call *mpi_calls(size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    *count = call_count;
    return calls;
}

const struct mpi_call *mpi_call_find(const char *name)
{
    if (!name || strncasecmp(name, "MPI_", 4) != 0)
        return NULL;
    size_t count;
    mpi_calls(&count);
    return look_up(name);
}

int mpi_call_argument(const struct mpi_call *call, enum call_argument argument)
{
    const char *letter = strchr(call->signature, (int)argument);
    return letter ? (int)(letter - call->signature) : -1;
}

bool mpi_call_is_rooted(const struct mpi_call *call)
{
    return mpi_call_argument(call, ARGUMENT_ROOT) >= 0;
}

bool mpi_call_takes_requests(const struct mpi_call *call)
{
    return mpi_call_argument(call, ARGUMENT_REQUESTS) >= 0 ||
           mpi_call_argument(call, ARGUMENT_REQUEST) >= 0;
}

bool mpi_call_is_collective(const struct mpi_call *call)
{
    return call->flow != FLOW_NONE;
}

bool mpi_call_reads_window(const struct mpi_call *call)
{
    return (call->kind == CALL_START || call->kind == CALL_LOCAL) &&
           mpi_call_argument(call, ARGUMENT_WINDOW) >= 0;
}

bool mpi_call_completes_reads(const struct mpi_call *call, bool by_request)
{
    return call->traits & (TRAIT_LOCKS | TRAIT_FLUSHES) ||
           (by_request && call->kind == CALL_WAIT_ALL);
}

bool mpi_call_can_poll(const struct mpi_call *call)
{
    return call && (call->kind == CALL_POLL || mpi_call_reads_window(call));
}
