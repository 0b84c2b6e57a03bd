#include "programs/recorder/recorder.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_UNDEFINED_SYMBOL = 127 };

struct wrapped_mpi mpi;
static bool lacks_large_counts;

static bool is_ours(const void *address)
{
    Dl_info theirs, ours;
    return dladdr(address, &theirs) && dladdr(&mpi, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

/* Seeks the name in a loaded file and in what it depends on. */
static void *find_from(const char *path, const char *name)
{
    void *handle = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? dlsym(handle, name) : NULL;
    if (found && !is_ours(found))
        return found; /* the handle stays open, so that the address stays good */
    if (handle)
        dlclose(handle);
    return NULL;
}

struct nth_file {
    size_t left;
    char path[PATH_MAX];
};

static int take_nth_file(struct dl_phdr_info *info, size_t size, void *context)
{
    struct nth_file *file = context;
    (void)size;
    return file->left-- == 0 && snprintf(file->path, sizeof file->path, "%s", info->dlpi_name) >= 0;
}

/* Python and plug-in hosts load MPI privately, where RTLD_NEXT does not see it. */
static void *find_next(const char *name, const void *caller)
{
    void *found = dlsym(RTLD_NEXT, name);
    Dl_info info;
    if (!found && dladdr(caller, &info))
        found = find_from(info.dli_fname, name);
    for (size_t i = 0; !found; i++) {
        struct nth_file file = {.left = i};
        if (!dl_iterate_phdr(take_nth_file, &file))
            break;
        found = find_from(file.path, name);
    }
    return found;
}

void *library_next(const char *name, const void *caller)
{
    void *found = find_next(name, caller);
    const size_t length = strlen(name);
    /* A program that tests whether MPI_Send_c exists has found ours. */
    if (!found && strcmp(name + length - 2, "_c") == 0) {
        char plain[64];
        snprintf(plain, sizeof plain, "%.*s", (int)length - 2, name);
        found = find_next(plain, caller);
        __atomic_store_n(&lacks_large_counts, true, __ATOMIC_RELAXED);
    }
    if (found)
        return found;
    fprintf(stderr, "ranktree recorder: undefined symbol %s; run without --record\n", name);
    _exit(EXIT_UNDEFINED_SYMBOL);
}

/* The program may hold its own copy of a library's variable, which then is the real one. */
static word variable(void *library, const char *name)
{
    void *global = dlsym(RTLD_DEFAULT, name);
    return (word)(global ? global : dlsym(library, name));
}

/* Built-in types never change, so the commonest need no call for their size. */
static struct {
    word handle;
    int64_t size;
} common_types[MPI_COMMON_TYPES];

static void learn_common_types(void *library)
{
    for (size_t i = 0; i < MPI_COMMON_TYPES && mpi.abi.common_types[i]; i++) {
        const word handle = variable(library, mpi.abi.common_types[i]);
        if (handle && mpi.type_size(handle, &common_types[i].size) == 0)
            common_types[i].handle = handle;
    }
}

static bool find_common_type(word type, int64_t *size)
{
    for (size_t i = 0; i < MPI_COMMON_TYPES; i++) {
        if (common_types[i].handle == type) {
            *size = common_types[i].size;
            return true;
        }
    }
    return false;
}

static bool defines(void *library, const char *symbol)
{
    return dlsym(library, symbol) != NULL;
}

static bool learn_constants(void *library, const char *path)
{
    mpi.abi = *mpi_abi_identify(basename(path), defines, library);
    for (size_t i = 0; i < HANDLE_COUNT; i++) {
        const struct mpi_constant *handle = &mpi.abi.handles[i];
        mpi.handles[i] = handle->symbol ? variable(library, handle->symbol) : handle->value;
    }
    return mpi.abi.name != NULL;
}

static bool learn_functions(void *library)
{
    int (*query_thread)(int *) = dlsym(library, "PMPI_Query_thread");
    int (*comm_rank)(word, int *) = dlsym(library, "PMPI_Comm_rank");
    int level = mpi.abi.thread_multiple;
    const bool found = query_thread && comm_rank &&
                       (mpi.comm_group = dlsym(library, "PMPI_Comm_group")) &&
                       (mpi.comm_remote_group = dlsym(library, "PMPI_Comm_remote_group")) &&
                       (mpi.comm_test_inter = dlsym(library, "PMPI_Comm_test_inter")) &&
                       (mpi.group_size = dlsym(library, "PMPI_Group_size")) &&
                       (mpi.group_translate_ranks = dlsym(library, "PMPI_Group_translate_ranks")) &&
                       (mpi.group_free = dlsym(library, "PMPI_Group_free")) &&
                       (mpi.type_size = dlsym(library, "PMPI_Type_size_x")) &&
                       (mpi.request_get_status = dlsym(library, "PMPI_Request_get_status"));
    if (!found || query_thread(&level) || comm_rank(mpi.handles[HANDLE_WORLD], &mpi.world_rank) ||
        mpi.comm_group(mpi.handles[HANDLE_WORLD], &mpi.world_group) ||
        mpi.group_size(mpi.world_group, &mpi.world_size))
        return false;
    mpi.threaded = level == mpi.abi.thread_multiple;
    return true;
}

/* Only until the program disconnects from its parent. */
static bool has_parent(void *library)
{
    int (*get_parent)(word *) = dlsym(library, "PMPI_Comm_get_parent");
    word parent = 0;
    return get_parent && get_parent(&parent) == 0 && parent != mpi.handles[HANDLE_NULL_COMM];
}

bool library_learn(const void *init_function)
{
    /* A profiler may stand between us and MPI, but it does not define this name. */
    const void *function = find_next("PMPI_Query_thread", init_function);
    Dl_info info;
    if (!function || !dladdr(function, &info))
        return false;
    void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    const bool known =
        library && learn_constants(library, info.dli_fname) && learn_functions(library);
    if (known)
        learn_common_types(library);
    mpi.is_spawned = known && has_parent(library);
    mpi.code_base = (uintptr_t)info.dli_fbase;
    dlerror(); /* our misses are not the program's */
    return known;
}

int64_t library_bytes(int64_t count, word type)
{
    int64_t size = 0;
    if (count <= 0 || !type || type == mpi.handles[HANDLE_NULL_TYPE])
        return count ? RECORD_UNKNOWN : 0;
    if (handle_matches(mpi.abi.sized_type, type))
        size = (int64_t)(type >> 8 & 0xff);
    else if (!find_common_type(type, &size) && (mpi.type_size(type, &size) || size < 0))
        return RECORD_UNKNOWN;
    return __builtin_mul_overflow(size, count, &size) ? RECORD_UNKNOWN : size;
}

bool library_request_is_over(word request)
{
    return handle_matches(mpi.abi.finished_request, request) ||
           request == mpi.handles[HANDLE_NULL_REQUEST] ||
           request == mpi.handles[HANDLE_FINISHED_REQUEST];
}

bool library_poll_request(word request, int *done)
{
    uint64_t status[MPI_STATUS_WORDS];
    if (mpi.request_get_status(request, done, status))
        return false;
    if (!*done || !mpi.abi.status_in_request)
        return true;
    /* The failure is in the request's own status. That the rest of it agrees shows that it is
     * where we expect it. */
    const struct mpi_status given = mpi.abi.read_status(status);
    const struct mpi_status own =
        mpi.abi.read_status(word_pointer(request + mpi.abi.status_in_request));
    return own.source == given.source && own.tag == given.tag && own.error == 0;
}

void library_check_count(int64_t count)
{
    if (count <= INT_MAX || !__atomic_load_n(&lacks_large_counts, __ATOMIC_RELAXED))
        return;
    fputs("ranktree recorder: this MPI has no calls for large counts; run without --record\n",
          stderr);
    _exit(EXIT_UNDEFINED_SYMBOL);
}

int32_t library_world_rank(word comm, int peer)
{
    int inter = 0, size = 0, rank = RECORD_UNKNOWN;
    word group = 0;
    if (mpi.comm_test_inter(comm, &inter) ||
        (inter ? mpi.comm_remote_group : mpi.comm_group)(comm, &group))
        return RECORD_UNKNOWN;
    if (mpi.group_size(group, &size) == 0 && peer < size)
        mpi.group_translate_ranks(group, 1, &peer, mpi.world_group, &rank);
    mpi.group_free(&group);
    return rank >= 0 ? rank : RECORD_UNKNOWN;
}
