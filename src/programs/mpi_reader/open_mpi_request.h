/* The head of an Open MPI request, which is the same under every messaging layer. */
#pragma once

#include "programs/mpi_reader/request.h"

enum { REQUEST_HEAD_BYTES = 160 };

/* Makes its own attempt. The rest may be used only after a yes, and in a step. */
bool open_mpi_head_is_known(void);
uint64_t open_mpi_request_address(uint64_t handle);
uint64_t open_mpi_request_comm(uint64_t address);
/* A pending send or receive comes out as KIND_TRANSFER. */
struct request open_mpi_request_head(uint64_t address);

/* ---- ucx.c ---- */

/* Finds the pool that UCX takes Open MPI's requests from, in an attempt of its own. */
bool ucx_pool_find(void);
/* Visits those that are in use. */
void ucx_pool_list(void (*visit)(uint64_t address));
