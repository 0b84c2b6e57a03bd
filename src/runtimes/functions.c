#include "runtimes/functions.h"

#include <fnmatch.h>
#include <string.h>

/* clang-format off */
static const char *const fatal[] = {
    "abort", "exit", "_exit", "__assert_fail", "__stack_chk_fail", "_Unwind_Resume", "__cxa_throw",
    NULL};

static const char *const clocks[] = {
    "*MPI_Wtime", "*mpi_wtime*", "omp_get_wtime*", "time", "clock", "clock_gettime", "gettimeofday",
    "timespec_get", "_ZNSt*6chrono*3nowEv", "_gfortran_system_clock*", "_gfortran_cpu_time*", NULL};

static const char *const inputs[] = {
    "access", "faccessat", "stat", "stat64", "lstat", "lstat64", "__xstat*", "open", "open64",
    "fopen", "fopen64", "read", "recv", "recvfrom", "recvmsg", "accept", "accept4", "poll", "ppoll",
    "select", "pselect", "epoll_wait", "waitpid", "_gfortran_st_inquire", "for_inquire",
    "_ZNSt10filesystem*6status*", NULL};
/* clang-format on */

bool name_fits_any(const char *name, const char *const *patterns)
{
    for (; name && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

bool function_never_returns(const char *name)
{
    return name_fits_any(name, fatal);
}

bool function_looks_outside(const char *name)
{
    return name_fits_any(name, clocks) || name_fits_any(name, inputs);
}

size_t generated_name_length(const char *name)
{
    /* Julia numbers its functions as it compiles them, which ranks need not do in the same order.
     */
    static const char *const numbered[] = {"julia_*_*", "jfptr_*_*", "japi[13]_*_*", "jlcapi_*_*",
                                           NULL};
    const char *last = strrchr(name, '_');
    if (name_fits_any(name, numbered) && !last[1 + strspn(last + 1, "0123456789")])
        return (size_t)(last - name);
    return strlen(name);
}

bool generated_name_is_python_frame(const char *name)
{
    return fnmatch("py::*", name, 0) == 0;
}
