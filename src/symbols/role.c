#include "symbols/role.h"

#include "base/memory.h"
#include "base/text.h"
#include "runtimes/libraries.h"

#include <ctype.h>

/* A pattern that ends in '*' is a prefix. Any other is a whole stem: "libm" fits libm-2.28.so. */
static const char *const system_files[] = {
    "libc",      "libm",         "libmvec",     "libdl",       "librt",         "libpthread",
    "libutil",   "libresolv",    "libnss_*",    "ld",          "ld-linux*",     "ld-musl*",
    "[vdso]",    "linux-vdso",   "[vsyscall]",  "libgcc_s",    "libstdc++",     "libc++",
    "libc++abi", "libatomic",    "libunwind*",  "libasan",     "libtsan",       "libubsan",
    "liblsan",   "libclang_rt*", "libgfortran", "libquadmath", "libifcore*",    "libifport",
    "libimf",    "libsvml",      "libintlc",    "libirc",      "libflang*",     "libFortranRuntime",
    "libnvf",    "libpgmath",    "libgomp",     "libomp",      "libomptarget*", "libiomp5",
    "libnvomp",  "libcraymp",    "libtbb*",     "libevent*",   "libhwloc",      "libnuma",
    "libudev",   "libnl-*",      "libmunge",    "libffi",      "python",        "python2.*",
    "python3",   "python3.*",    "libpython*",
};

static const char *const system_functions[] = {
    "_start",
    "__libc_*",
    "start_thread",
    "clone",
    "clone3",
    "__restore_rt",
    "_dl_*",
    "_IO_*",
    "__GI_*",
    "__futex_*",
    "__lll_*",
    "__pthread_*",
    "pthread_mutex_lock",
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_join",
    "pthread_barrier_wait",
    "clock_nanosleep",
    "nanosleep",
    "usleep",
    "sched_yield",
    "epoll_wait",
    "_gfortran_*",
    "GOMP_*",
    "gomp_*",
    "__kmp*",
    "std::*",
    "__gnu_cxx::*",
    "__gthread_*",
    "_ZNSt*",
    "_ZNKSt*",
    "_ZSt*",
};

static const char *const mpi_functions[] = {
    "ompi_*", "opal_*", "mca_pml_*", "mca_btl_*",    "mca_coll_*",
    "MPIR_*", "MPID_*", "MPIDI_*",   "MPIDU_*",      "MPIC_*",
    "MPII_*", "MPI::*", "PMIx_*",    "ucp_worker_*", "uct_*",
};

static bool fits(const char *pattern, const char *name, bool versioned)
{
    if (pattern[0] != name[0])
        return false;
    size_t length = strlen(pattern);
    if (pattern[length - 1] == '*')
        return strncmp(name, pattern, length - 1) == 0;
    if (strncmp(name, pattern, length) != 0)
        return false;
    const char *rest = name + length;
    return !rest[0] ||
           (versioned &&
            (text_starts_with(rest, ".so") ||
             (rest[0] == '-' && isxdigit((unsigned char)rest[1]) && strstr(rest, ".so"))));
}

static bool fits_any(const char *const *patterns, size_t count, const char *name, bool versioned)
{
    for (size_t i = 0; i < count; i++)
        if (fits(patterns[i], name, versioned))
            return true;
    return false;
}

bool module_is_python_binding(const char *path)
{
    const char *file = path ? text_basename(path) : "";
    return text_starts_with(file, "MPI.") && text_ends_with(file, ".so");
}

enum code_role role_of_module(const char *path)
{
    if (!path)
        return CODE_APPLICATION;
    if (library_is_mpi(path) || module_is_python_binding(path))
        return CODE_MPI;
    bool system = library_role(path) == LIBRARY_DEVICE || strstr(path, "/lib-dynload/") ||
                  fits_any(system_files, COUNT_OF(system_files), text_basename(path), true);
    return system ? CODE_SYSTEM : CODE_APPLICATION;
}

enum code_role role_of_function(const char *function)
{
    if (!function)
        return CODE_APPLICATION;
    if (fits_any(mpi_functions, COUNT_OF(mpi_functions), function, false))
        return CODE_MPI;
    bool system = fits_any(system_functions, COUNT_OF(system_functions), function, false);
    return system ? CODE_SYSTEM : CODE_APPLICATION;
}

bool function_stands_in_for_libc(const char *symbol)
{
    static const char *const names[] = {"sched_yield",  "usleep", "nanosleep", "poll",
                                        "epoll_wait",   "read",   "recv",      "pthread_cond_wait",
                                        "clock_gettime"};
    return symbol &&
           (fits_any(names, COUNT_OF(names), symbol, false) || strstr(symbol, "__interceptor_"));
}

enum code_role role_of_python_file(const char *path)
{
    bool standard = (strstr(path, "/lib/python3.") || strstr(path, "/lib64/python3.")) &&
                    !strstr(path, "-packages/");
    bool system =
        standard || text_starts_with(path, "<frozen ") || strstr(path, "-packages/mpi4py/");
    return system ? CODE_SYSTEM : CODE_APPLICATION;
}
