/* The recorder links this file into a job, so it uses nothing but the C library. */
#include "runtimes/libraries.h"

#include <ctype.h>
#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * The first match counts. In a pattern, what stands before '*' starts the name, and what stands
 * after it comes somewhere later. Any other pattern is a whole name, to which a file may add ".so"
 * and a version: "libm" fits libm-2.28.so, and "libmpi" the libmpi-1a2b.so of a Python wheel.
 *
 * nvcc links its runtime statically, so devices need functions too. List only calls that can wait,
 * in the vendor's own name space: a user's cudaSetup or hipJoint is not one of them.
 */
static const struct runtime runtimes[] = {
    {"the application", ROLE_APPLICATION, NULL, NULL},
    {"a transport", ROLE_TRANSPORT,
     NAMES("libmpi_gtl_*.so", "mca_*.so", "libmca_*.so", "pmix_mca_*.so", "libopen-pal",
           "libopen-rte", "libopen-orted-mpir", "libprrte", "libpmi", "libpmi2", "libpmix",
           "libpals", "libucp", "libucs", "libucm", "libucc", "libucc_*.so", "libuct",
           "libuct_*.so", "libhcoll", "libsharp*.so", "libfabric", "libmlx-fi", "librxm-fi",
           "libshm-fi", "libtcp-fi", "libverbs*-fi.so", "libpsm*.so", "libcxi", "libefa",
           "libibverbs", "librdmacm", "libmlx4", "libmlx5", "libugni", "libpami", "libxpmem"),
     NAMES("opal_*", "mca_pml_*", "mca_btl_*", "mca_coll_*", "PMIx_*", "ucp_worker_*", "uct_*")},
    {"MPI", ROLE_MPI,
     NAMES("libmpi", "libmpi_*.so", "libpmpi", "libmpich*.so", "libmpifort*.so", "libmpicxx*.so",
           "libmpiprofilesupport", "libopen_mpi", "libranktree-recorder"),
     NAMES("ompi_*", "MPIR_*", "MPID_*", "MPIDI_*", "MPIDU_*", "MPIC_*", "MPII_*", "MPI::*")},
    {"mpi4py", ROLE_MPI_MODULE, NAMES("MPI.so", "MPI.*.so"), NULL},

    {"CUDA", ROLE_DEVICE, NAMES("libcuda", "libcudart"),
     NAMES("cudaDeviceSynchronize*", "cudaStreamSynchronize*", "cudaEventSynchronize*",
           "cudaThreadSynchronize*", "cudaStreamQuery*", "cudaEventQuery*", "cudaMemcpy*",
           "cudaFree*", "cudaLaunchKernel*", "cuCtxSynchronize*", "cuStreamSynchronize*",
           "cuEventSynchronize*", "cuMemcpy*")},
    {"HIP", ROLE_DEVICE, NAMES("libamdhip64", "libhip_hcc", "libhsa-runtime64", "libhsakmt"),
     NAMES("hipDeviceSynchronize*", "hipStreamSynchronize*", "hipEventSynchronize*",
           "hipStreamQuery*", "hipEventQuery*", "hipMemcpy*", "hipFree*")},
    {"Level Zero", ROLE_DEVICE, NAMES("libze_loader", "libze_intel_gpu"), NULL},
    {"OpenCL", ROLE_DEVICE, NAMES("libOpenCL"), NULL},

    {"NCCL", ROLE_COMMUNICATION, NAMES("libnccl"),
     NAMES("ncclAll*", "ncclBroadcast*", "ncclReduce*", "ncclSend*", "ncclRecv*", "ncclGroupEnd*",
           "ncclComm*")},
    /* Not all of c10d: its reducer computes, and calls the user's hooks. */
    {"torch.distributed", ROLE_COMMUNICATION, NAMES("libgloo"),
     NAMES("c10d::Work::wait", "_ZN4c10d4Work4wait*", "c10d::ProcessGroup*",
           "_ZN4c10d12ProcessGroup*", "_ZN4c10d16ProcessGroup*", "_ZN4c10d15ProcessGroup*",
           "c10d::Reducer::finalize_backward", "_ZN4c10d7Reducer17finalize_backward*",
           "c10d::TCPStore::*", "_ZN4c10d8TCPStore*", "c10d::FileStore::*", "_ZN4c10d9FileStore*",
           "c10d::detail::*", "_ZN4c10d6detail*", "gloo::*", "_ZN4gloo*")},
    {"RCCL", ROLE_COMMUNICATION, NAMES("librccl"), NULL},
    {"NVSHMEM", ROLE_COMMUNICATION, NAMES("libnvshmem*.so"), NAMES("nvshmem_*")},
    {"OpenSHMEM", ROLE_COMMUNICATION, NAMES("liboshmem", "libshmem", "libopenshmem", "libsma"),
     NAMES("pshmem_*", "shmem_barrier*", "shmem_sync*", "shmem_quiet*", "shmem_wait*",
           "shmem_*_wait")},

    {"the C library", ROLE_SYSTEM,
     NAMES("libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libutil", "libresolv",
           "libnss_*", "ld", "ld-linux*", "ld-musl*", "[vdso]", "linux-vdso", "[vsyscall]"),
     NAMES("_start", "__libc_*", "start_thread", "clone", "clone3", "__restore_rt", "_dl_*",
           "_IO_*", "__GI_*", "__futex_*", "__lll_*", "__pthread_*", "pthread_mutex_lock",
           "pthread_cond_wait", "pthread_cond_timedwait", "pthread_join", "pthread_barrier_wait",
           "clock_nanosleep", "nanosleep", "usleep", "sched_yield", "epoll_wait", "epoll_pwait")},
    {"a compiler's runtime", ROLE_SYSTEM,
     NAMES("libgcc_s", "libstdc++", "libc++", "libc++abi", "libatomic", "libunwind*", "libasan",
           "libtsan", "libubsan", "liblsan", "libclang_rt*", "libgfortran", "libquadmath",
           "libifcore*", "libifport", "libimf", "libsvml", "libintlc", "libirc", "libflang*",
           "libFortranRuntime", "libnvf", "libpgmath"),
     NAMES("_gfortran_*", "std::*", "__gnu_cxx::*", "__gthread_*", "_ZNSt*", "_ZNKSt*", "_ZSt*")},
    {"a system library", ROLE_SYSTEM,
     NAMES("libtbb*", "libevent*", "libhwloc", "libnuma", "libudev", "libnl-*", "libmunge",
           "libffi"),
     NULL},
    {"OpenMP", ROLE_OPENMP,
     NAMES("libgomp*", "libomp", "libomp5", "libomptarget*", "libiomp*", "libnvomp*", "libcraymp*"),
     NAMES("GOMP_*", "gomp_*", "__kmp*")},
    {"Python", ROLE_INTERPRETER, NAMES("python", "python2.*", "python3", "python3.*", "libpython*"),
     NULL},
    {"Julia", ROLE_INTERPRETER, NAMES("libjulia", "libjulia-*"), NULL},
};

static const struct runtime *const application = &runtimes[0];
static const struct runtime *const runtimes_end = runtimes + sizeof runtimes / sizeof *runtimes;

static bool is_version(const char *rest)
{
    bool is_numbered = (rest[0] == '-' && isxdigit((unsigned char)rest[1])) ||
                       (rest[0] == '.' && isdigit((unsigned char)rest[1]));
    return strncmp(rest, ".so", 3) == 0 || (is_numbered && strstr(rest, ".so"));
}

static bool fits_any(const char *const *patterns, const char *name, bool is_file)
{
    for (; patterns && *patterns; patterns++) {
        const char *pattern = *patterns, *rest = name;
        while (*pattern && *pattern != '*' && *pattern == *rest)
            pattern++, rest++;
        if (*pattern == '*' && strstr(rest, pattern + 1))
            return true;
        if (!*pattern && (!*rest || (is_file && is_version(rest))))
            return true;
    }
    return false;
}

const struct runtime *runtime_with_role(enum runtime_role role)
{
    for (const struct runtime *runtime = runtimes; runtime < runtimes_end; runtime++)
        if (runtime->role == role)
            return runtime;
    return application;
}

const struct runtime *runtime_of_file(const char *path)
{
    if (!path)
        return application;
    const char *slash = strrchr(path, '/');
    for (const struct runtime *runtime = runtimes; runtime < runtimes_end; runtime++)
        if (fits_any(runtime->files, slash ? slash + 1 : path, true))
            return runtime;
    /* The compiled parts of Julia's and Python's standard libraries. */
    if (strstr(path, "/julia/sys.so"))
        return runtime_of_file("libjulia");
    return strstr(path, "/lib-dynload/") ? runtime_with_role(ROLE_SYSTEM) : application;
}

const struct runtime *runtime_of_function(const char *function)
{
    for (const struct runtime *runtime = runtimes; function && runtime < runtimes_end; runtime++)
        if (fits_any(runtime->functions, function, false))
            return runtime;
    return application;
}

const struct runtime *runtime_of_code(const char *path, const char *function)
{
    const struct runtime *runtime = runtime_of_file(path);
    return runtime == application ? runtime_of_function(function) : runtime;
}

const struct runtime *runtime_of_python_file(const char *path)
{
    bool standard = (strstr(path, "/lib/python3.") || strstr(path, "/lib64/python3.")) &&
                    !strstr(path, "-packages/");
    bool is_own =
        standard || strncmp(path, "<frozen ", 8) == 0 || strstr(path, "-packages/mpi4py/");
    return is_own ? runtime_with_role(ROLE_INTERPRETER) : application;
}

/* The program's name does not tell: many a first MPI program draws the Julia set. */
bool source_starts_julia(const char *path)
{
    return strstr(path, "/cli/loader_exe.c") != NULL;
}

bool python_file_starts_program(const char *path)
{
    return strstr(path, "/mpi4py/futures/") != NULL;
}

bool python_file_is_installed(const char *path)
{
    return fits_any(NAMES("<*", "*/lib/python", "*/lib64/python", "*-packages/"), path, false);
}

bool python_file_runs_children(const char *path)
{
    return fits_any(NAMES("*/subprocess.py", "*/multiprocessing/", "*/concurrent/futures/",
                          "*/torch/utils/data/"),
                    path, false);
}

bool path_is_gpu(const char *path)
{
    return fits_any(NAMES("/dev/nvidia*", "/dev/kfd*", "/dev/dri/*"), path, false);
}

bool path_is_interconnect(const char *path)
{
    return fits_any(NAMES("/dev/infiniband/*", "/dev/hfi*", "/dev/cxi*", "/dev/kgni*",
                          "/dev/xpmem*", "/dev/knem*"),
                    path, false);
}

bool path_is_installed(const char *path)
{
    return fits_any(NAMES("/usr/bin/*", "/usr/lib*", "/usr/local/lib*", "/usr/share/*", "/lib/*",
                          "/lib64/*", "/opt/*", "/apps/*", "/sw/*", "/software/*", "/cvmfs/*",
                          "/nix/*", "/gnu/store/*", "*/opt/spack/", "*/spack-stage", "*/easybuild/",
                          "*/conda/", "*/.conda/", "*conda3/", "*forge3/", "*mamba/",
                          "*/lib/python", "*/site-packages/", "*/dist-packages/"),
                    path, false);
}

bool function_stands_in_for_libc(const char *symbol)
{
    return symbol &&
           fits_any(NAMES("sched_yield", "usleep", "nanosleep", "poll", "epoll_wait", "read",
                          "recv", "pthread_cond_wait", "clock_gettime", "*__interceptor_"),
                    symbol, false);
}

bool code_moves_data(const char *file_name, const char *symbol)
{
    if (!symbol)
        return fits_any(NAMES("mca_op_*"), file_name, true);
    return fits_any(NAMES("ompi_op_*", "MPIR_SUM*", "MPIR_PROD*", "MPIR_MAX*", "MPIR_MIN*",
                          "MPIR_Localcopy*", "yaksuri_seqi_*", "opal_generic_simple_*",
                          "opal_pack_*", "opal_unpack_*", "__memcpy*", "__memmove*", "memcpy*",
                          "memmove*"),
                    symbol, false);
}
