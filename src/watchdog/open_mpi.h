/* What preloading has to know about Open MPI's launcher. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define OPEN_MPI_LIST "mca_base_env_list"

struct open_mpi_launcher {
    bool found;
    size_t word;
    bool is_given_list; /* OPEN_MPI_LIST is on its command line */
    char *list;         /* as the environment or a parameter file sets it, or NULL; free it */
};

/* Finds it as the command's program, or behind such prefixes as env and timeout. */
struct open_mpi_launcher open_mpi_launcher_find(char *const *command);
