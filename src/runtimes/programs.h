/* What a program is, by its file name. */
#pragma once

#include <stdbool.h>

/* One that only runs another for a rank, such as numactl, a container's starter or a shell. */
bool program_is_wrapper(const char *name);

bool program_is_python(const char *name);

/* It may be a rank, or a script that starts one. */
bool program_is_interpreter(const char *name);

/* A name that the launchers of many MPIs share, and that so tells none of them. */
bool program_is_mpiexec(const char *name);
