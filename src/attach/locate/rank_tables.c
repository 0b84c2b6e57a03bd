#include "attach/locate/locate.h"

#include "attach/scan/proc.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "runtimes/routes/route.h"
#include "symbols/object.h"

#include <glob.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Open MPI 4's mpirun fills its MPIR table whether or not a debugger is there. It is read without
 * stopping mpirun, and can be read while mpirun is stopped. */
struct mpir_entry {
    uint64_t host, executable; /* pointers in the launcher */
    int32_t pid;
};

static ssize_t read_memory(pid_t pid, uint64_t address, void *into, size_t length)
{
    struct iovec local = {into, length};
    struct iovec remote = {(void *)(uintptr_t)address, length}; // NOLINT(performance-no-int-to-ptr)
    return process_vm_readv(pid, &local, 1, &remote, 1, 0);
}

static void read_text(pid_t pid, uint64_t address, char *text, size_t size)
{
    ssize_t length = read_memory(pid, address, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
}

static bool find_table(const struct job *job, uint64_t *table, int32_t *count, struct error *err)
{
    const pid_t pid = job->launcher_pid;
    uint64_t start = 0;
    AUTO_FREE char *path = job->launcher->is_table_file
                               ? proc_find_mapping(pid, job->launcher->is_table_file, &start)
                               : NULL;
    if (!path)
        path = proc_find_mapping(pid, job->launcher->is_runtime_file, &start);
    if (!path) /* a static build has it in the executable, which is mapped first */
        path = proc_find_mapping(pid, NULL, &start);
    if (!path)
        return error_set(err, ERROR_NOT_FOUND, "the launcher, pid %d, has gone", pid);
    AUTO_FREE char *rooted = xasprintf("/proc/%d/root%s", pid, path);
    struct object *object = object_open_path(rooted, err);
    if (!object)
        return false;
    struct object_symbol entries;
    struct object_symbol size;
    uint64_t bias = 0;
    bool found = object_symbol_find(object, "MPIR_proctable", &entries) &&
                 object_symbol_find(object, "MPIR_proctable_size", &size) &&
                 (object_load_bias(object, start, 0, false, &bias) ||
                  object_load_bias(object, start, 0, true, &bias));
    object_close(object);
    if (!found)
        return error_set(err, ERROR_NOT_FOUND, "%s has no MPIR process table", path);
    if (read_memory(pid, bias + entries.start, table, sizeof *table) < 0 ||
        read_memory(pid, bias + size.start, count, sizeof *count) < 0)
        return error_errno(err, "cannot read the launcher's memory (see kernel.yama.ptrace_scope)");
    return true;
}

static bool read_entries(struct job *job, uint64_t address, uint32_t count)
{
    AUTO_FREE struct mpir_entry *entries = xcalloc(count, sizeof *entries);
    const size_t length = count * sizeof *entries;
    if (read_memory(job->launcher_pid, address, entries, length) != (ssize_t)length)
        return false;
    AUTO_JOB table = job_on_host(job, NULL);
    char text[HOST_NAME_LIMIT + 1];
    for (uint32_t rank = 0; rank < count; rank++) {
        read_text(job->launcher_pid, entries[rank].host, text, sizeof text);
        if (!host_is_valid(text) || entries[rank].pid <= 0)
            return false;
        array_push(&table.ranks, (struct job_rank){.rank = rank,
                                                   .host = job_add_host(&table, text),
                                                   .pid = entries[rank].pid});
    }
    read_text(job->launcher_pid, entries[0].executable, text, sizeof text);
    job_copy_hosts(job, &table);
    if (!*job->name)
        job_set(&job->name, text_basename(text));
    job->size = count;
    job->located = true;
    return true;
}

bool mpir_read_table(struct job *job, struct error *err)
{
    uint64_t table = 0;
    int32_t count = 0;
    if (!find_table(job, &table, &count, err))
        return false;
    if (count > 0 && count <= JOB_SIZE_LIMIT && (!job->size || job->size == (uint32_t)count) &&
        read_entries(job, table, (uint32_t)count))
        return true;
    return error_set(err, ERROR_NOT_FOUND, "the launcher has not filled its process table yet");
}

static bool adopt_table(struct job *job, const struct buffer *reply, struct error *err)
{
    struct wire_frame frame;
    AUTO_JOB_LIST tables = {0};
    if (wire_parse(reply->data, reply->length, WIRE_LIMIT, &frame) != WIRE_WHOLE)
        return error_set(err, ERROR_FORMAT, "ranktree-pmix gave no answer");
    if (frame.type == MESSAGE_FAILURE)
        return message_get_failure(&frame.payload, err);
    if (!message_get_jobs(&frame.payload, &tables) || tables.count != 1)
        return error_set(err, ERROR_FORMAT, "ranktree-pmix gave an answer that cannot be read");
    const struct job *table = &tables.items[0];
    job_copy_hosts(job, table);
    job->size = table->size;
    job->located = table->located;
    job_set(&job->key, table->key);
    if (!*job->name)
        job_set(&job->name, table->name);
    return true;
}

bool pmix_read_table(struct job *job, struct wait_limit limit, struct error *err)
{
    char *helper = path_installed(PMIX_HELPER_FILE, NULL);
    if (!helper)
        return error_set(err, ERROR_NOT_FOUND, "this ranktree was built without PMIx");
    AUTO_STRING_LIST command = {0};
    array_push(&command, helper);
    AUTO_BUFFER order = {0};
    AUTO_BUFFER reply = {0};
    message_put_pmix_order(&order, job->launcher_pid, (uint32_t)clock_remaining_ms(limit.deadline),
                           job_pmix_namespace(job), NULL, NULL);
    return child_run(&command, &order, limit, &reply, err) && adopt_table(job, &reply, err);
}

static bool is_private(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH);
}

/* Left to itself, libpmix searches all of /tmp, and would trust another user's file. */
char *pmix_session_folder(pid_t launcher)
{
    static const char *const settings[] = {"PRTE_MCA_prte_tmpdir_base", "OMPI_MCA_orte_tmpdir_base",
                                           "TMPDIR", "TEMP", "TMP"};
    static const char *const patterns[] = {"ompi.*", "prte*", "ompi.*/*", "prte*/*"};
    AUTO_BUFFER environment = {0};
    proc_load(launcher, "environ", &environment);
    const char *base = NULL;
    for (size_t i = 0; i < COUNT_OF(settings) && !base; i++)
        base = environment_get(&environment, settings[i]);
    char *folder = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(patterns) && !folder; i++) {
        AUTO_FREE char *pattern =
            xasprintf("%s/%s/pmix.*.tool.%d", base && i < COUNT_OF(patterns) ? base : "/tmp",
                      patterns[i % COUNT_OF(patterns)], launcher);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t n = 0; n < found.gl_pathc && !folder; n++) {
            char *path = found.gl_pathv[n];
            if (is_private(path) && is_private(dirname(path)))
                folder = xstrdup(path); /* which dirname has cut */
        }
        globfree(&found);
    }
    return folder;
}

/* Each job that mpirun has made has a folder with its number; the daemons are job 0. */
bool pmix_job_is_starting(pid_t launcher)
{
    AUTO_FREE char *folder = pmix_session_folder(launcher);
    AUTO_FREE char *pattern = xasprintf("%s/[1-9]*", folder ? folder : "");
    glob_t found = {0};
    const bool starting = folder && glob(pattern, 0, NULL, &found) == GLOB_NOMATCH;
    globfree(&found);
    return starting;
}
