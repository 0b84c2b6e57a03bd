#include "runtimes/libraries.h"

#include <ctype.h>
#include <string.h>

/* A stem matches up to ".so" or a version ("libmpi-1a2b.so" in a Python wheel); a stem that ends
 * in '*' is a prefix. The first match counts. */
static const struct library {
    const char *stem;
    enum library_role role;
    const char *device;
} libraries[] = {
    {"libmpi_gtl_*", LIBRARY_TRANSPORT, NULL},
    {"libmpi", LIBRARY_MPI, NULL},
    {"libmpi_*", LIBRARY_MPI, NULL},
    {"libpmpi", LIBRARY_MPI, NULL},
    {"libmpich*", LIBRARY_MPI, NULL},
    {"libmpifort*", LIBRARY_MPI, NULL},
    {"libmpicxx*", LIBRARY_MPI, NULL},
    {"libmpiprofilesupport", LIBRARY_MPI, NULL},
    {"libopen_mpi", LIBRARY_MPI, NULL},
    {"libranktree-recorder", LIBRARY_MPI, NULL},

    {"libcuda", LIBRARY_DEVICE, "CUDA"},
    {"libcudart", LIBRARY_DEVICE, "CUDA"},
    {"libamdhip64", LIBRARY_DEVICE, "HIP"},
    {"libhip_hcc", LIBRARY_DEVICE, "HIP"},
    {"libhsa-runtime64", LIBRARY_DEVICE, "HIP"},
    {"libhsakmt", LIBRARY_DEVICE, "HIP"},
    {"libnccl", LIBRARY_DEVICE, "NCCL"},
    {"librccl", LIBRARY_DEVICE, "RCCL"},
    {"libze_loader", LIBRARY_DEVICE, "Level Zero"},
    {"libze_intel_gpu", LIBRARY_DEVICE, "Level Zero"},
    {"libOpenCL", LIBRARY_DEVICE, "OpenCL"},
    {"libnvshmem*", LIBRARY_DEVICE, "NVSHMEM"},
    {"liboshmem", LIBRARY_DEVICE, "OpenSHMEM"},
    {"libshmem", LIBRARY_DEVICE, "OpenSHMEM"},
    {"libopenshmem", LIBRARY_DEVICE, "OpenSHMEM"},
    {"libsma", LIBRARY_DEVICE, "OpenSHMEM"},

    {"mca_*", LIBRARY_TRANSPORT, NULL},
    {"libmca_*", LIBRARY_TRANSPORT, NULL},
    {"pmix_mca_*", LIBRARY_TRANSPORT, NULL},
    {"libopen-pal", LIBRARY_TRANSPORT, NULL},
    {"libopen-rte", LIBRARY_TRANSPORT, NULL},
    {"libopen-orted-mpir", LIBRARY_TRANSPORT, NULL},
    {"libprrte", LIBRARY_TRANSPORT, NULL},
    {"libpmi", LIBRARY_TRANSPORT, NULL},
    {"libpmi2", LIBRARY_TRANSPORT, NULL},
    {"libpmix", LIBRARY_TRANSPORT, NULL},
    {"libpals", LIBRARY_TRANSPORT, NULL},
    {"libucp", LIBRARY_TRANSPORT, NULL},
    {"libucs", LIBRARY_TRANSPORT, NULL},
    {"libucm", LIBRARY_TRANSPORT, NULL},
    {"libucc", LIBRARY_TRANSPORT, NULL},
    {"libucc_*", LIBRARY_TRANSPORT, NULL},
    {"libuct", LIBRARY_TRANSPORT, NULL},
    {"libuct_*", LIBRARY_TRANSPORT, NULL},
    {"libhcoll", LIBRARY_TRANSPORT, NULL},
    {"libsharp*", LIBRARY_TRANSPORT, NULL},
    {"libfabric", LIBRARY_TRANSPORT, NULL},
    {"libmlx-fi", LIBRARY_TRANSPORT, NULL},
    {"librxm-fi", LIBRARY_TRANSPORT, NULL},
    {"libshm-fi", LIBRARY_TRANSPORT, NULL},
    {"libtcp-fi", LIBRARY_TRANSPORT, NULL},
    {"libpsm*", LIBRARY_TRANSPORT, NULL},
    {"libcxi", LIBRARY_TRANSPORT, NULL},
    {"libefa", LIBRARY_TRANSPORT, NULL},
    {"libibverbs", LIBRARY_TRANSPORT, NULL},
    {"librdmacm", LIBRARY_TRANSPORT, NULL},
    {"libmlx4", LIBRARY_TRANSPORT, NULL},
    {"libmlx5", LIBRARY_TRANSPORT, NULL},
    {"libugni", LIBRARY_TRANSPORT, NULL},
    {"libpami", LIBRARY_TRANSPORT, NULL},
    {"libxpmem", LIBRARY_TRANSPORT, NULL},
};

static bool stem_matches(const char *stem, const char *file)
{
    size_t length = strlen(stem);
    if (stem[length - 1] == '*')
        return strncmp(file, stem, length - 1) == 0 && strstr(file, ".so");
    if (strncmp(file, stem, length) != 0)
        return false;
    const char *rest = file + length;
    return rest[0] == '\0' || rest[0] == '.' ||
           (rest[0] == '-' && isxdigit((unsigned char)rest[1]));
}

static const struct library *library_find(const char *path)
{
    if (!path)
        return NULL;
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (stem_matches(libraries[i].stem, file))
            return &libraries[i];
    return NULL;
}

enum library_role library_role(const char *path)
{
    const struct library *library = library_find(path);
    return library ? library->role : LIBRARY_OTHER;
}

bool library_is_mpi(const char *path)
{
    enum library_role role = library_role(path);
    return role == LIBRARY_MPI || role == LIBRARY_TRANSPORT;
}

const char *library_device_name(const char *path)
{
    const struct library *library = library_find(path);
    return library ? library->device : NULL;
}

const char *library_device_of_symbol(const char *symbol)
{
    /* Only the vendors' own name spaces, and only calls that can wait: a user's cudaSetup or
     * hipJoint is not one of them. */
    static const char *const prefixes[][2] = {
        {"cudaDeviceSynchronize", "CUDA"},
        {"cudaStreamSynchronize", "CUDA"},
        {"cudaEventSynchronize", "CUDA"},
        {"cudaThreadSynchronize", "CUDA"},
        {"cudaStreamQuery", "CUDA"},
        {"cudaEventQuery", "CUDA"},
        {"cudaMemcpy", "CUDA"},
        {"cudaFree", "CUDA"},
        {"cudaLaunchKernel", "CUDA"},
        {"cuCtxSynchronize", "CUDA"},
        {"cuStreamSynchronize", "CUDA"},
        {"cuEventSynchronize", "CUDA"},
        {"cuMemcpy", "CUDA"},
        {"hipDeviceSynchronize", "HIP"},
        {"hipStreamSynchronize", "HIP"},
        {"hipEventSynchronize", "HIP"},
        {"hipStreamQuery", "HIP"},
        {"hipEventQuery", "HIP"},
        {"hipMemcpy", "HIP"},
        {"hipFree", "HIP"},
        {"ncclAll", "NCCL"},
        {"ncclBroadcast", "NCCL"},
        {"ncclReduce", "NCCL"},
        {"ncclSend", "NCCL"},
        {"ncclRecv", "NCCL"},
        {"ncclGroupEnd", "NCCL"},
        {"ncclComm", "NCCL"},
        {"nvshmem_", "NVSHMEM"},
        {"shmem_barrier", "OpenSHMEM"},
        {"pshmem_", "OpenSHMEM"},
        {"shmem_sync", "OpenSHMEM"},
        {"shmem_quiet", "OpenSHMEM"},
    };
    if (!symbol)
        return NULL;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(symbol, prefixes[i][0], strlen(prefixes[i][0])) == 0)
            return prefixes[i][1];
    return strncmp(symbol, "shmem_", 6) == 0 && strstr(symbol, "_wait") ? "OpenSHMEM" : NULL;
}
