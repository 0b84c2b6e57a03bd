#include "programs/pmix/tool.h"

#include "attach/locate/locate.h"
#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "base/text.h"

#include <pmix_tool.h>
#include <unistd.h>

/* A missing binary on one host kills the whole job, and an agent's status would become mpirun's.
 * So what is spawned is a shell, which is everywhere and always succeeds. */
#define SPAWN_SCRIPT "\"$0\" --call </dev/null >/dev/null 2>&1; exit 0"

bool tool_check_launcher(pid_t launcher, struct error *err)
{
    struct proc_stat facts;
    uid_t owner;
    if (!proc_owner(launcher, &owner) || !proc_stat_read(launcher, 0, &facts) || facts.state == 'Z')
        return error_set(err, ERROR_NOT_FOUND, "mpirun has ended");
    if (owner != geteuid() || launcher_of_runtime(launcher) != &openmpi5_launcher)
        return error_set(err, ERROR_FAILED, "process %d is not your mpirun of Open MPI 5",
                         launcher);
    if (facts.state == 'T' || facts.state == 't')
        return error_set(err, ERROR_FAILED, "mpirun is stopped (kill -CONT %d resumes it)",
                         launcher);
    return true;
}

bool tool_connect(pid_t launcher, struct error *err)
{
    AUTO_FREE char *folder = pmix_session_folder(launcher);
    if (!folder)
        return error_set(err, ERROR_NOT_FOUND,
                         "mpirun has no PMIx contact file in its temporary folder");
    /* A tool takes the next job number, so it would take the application's. */
    if (pmix_job_is_starting(launcher))
        return error_set(err, ERROR_FAILED, "the job is still starting");
    setenv("TMPDIR", folder, 1);
    /* With munged running, the default hangs the handshake and then keeps mpirun from ending. */
    setenv("PMIX_MCA_psec", "native", 1);
    setenv("PMIX_MCA_gds", "hash", 1);
    pmix_proc_t self;
    pmix_info_t options[2] = {0};
    bool no = false;
    PMIx_Info_load(&options[0], PMIX_SERVER_PIDINFO, &launcher, PMIX_PID);
    PMIx_Info_load(&options[1], PMIX_IOF_LOCAL_OUTPUT, &no, PMIX_BOOL);
    pmix_status_t status = PMIx_tool_init(&self, options, COUNT_OF(options));
    return status == PMIX_SUCCESS ||
           error_set(err, ERROR_FAILED, "cannot connect to mpirun: %s", PMIx_Error_string(status));
}

/* The caller frees the result with PMIX_INFO_FREE(result, *count). */
static pmix_info_t *ask_launcher(const char *key, const char *namespace, size_t *count)
{
    pmix_info_t qualifiers[2] = {0};
    bool yes = true;
    PMIx_Info_load(&qualifiers[0], PMIX_QUERY_REFRESH_CACHE, &yes, PMIX_BOOL);
    if (namespace)
        PMIx_Info_load(&qualifiers[1], PMIX_NSPACE, namespace, PMIX_STRING);
    AUTO_FREE char *name = xstrdup(key);
    char *keys[] = {name, NULL};
    pmix_query_t pmix_query = {.keys = keys, .qualifiers = qualifiers, .nqual = namespace ? 2 : 1};
    pmix_info_t *result = NULL;
    *count = 0;
    pmix_status_t status = PMIx_Query_info(&pmix_query, 1, &result, count);
    PMIX_INFO_DESTRUCT(&qualifiers[1]);
    return status == PMIX_SUCCESS && *count > 0 ? result : NULL;
}

/* The list also has tools and earlier agents. The application is always number 1. */
static char *first_namespace(void)
{
    size_t count;
    pmix_info_t *result = ask_launcher(PMIX_QUERY_NAMESPACES, NULL, &count);
    if (!result)
        return NULL;
    char *found = NULL;
    char *rest = result->value.type == PMIX_STRING ? result->value.data.string : NULL;
    for (char *name; !found && (name = strsep(&rest, ","));)
        found = text_ends_with(name, "@1") ? xstrdup(name) : NULL;
    PMIX_INFO_FREE(result, count);
    return found;
}

static bool copy_table(const pmix_data_array_t *table, struct job *job)
{
    if (table->type != PMIX_PROC_INFO || table->size == 0 || table->size > JOB_SIZE_LIMIT)
        return false;
    const pmix_proc_info_t *rows = table->array;
    job->size = (uint32_t)table->size;
    job->located = true;
    bool running = false;
    for (const pmix_proc_info_t *row = rows; row < rows + table->size; row++) {
        if (!row->hostname || !host_is_valid(row->hostname) || row->proc.rank >= job->size)
            return false;
        job->located &= row->pid > 0;
        running |= row->state < PMIX_PROC_STATE_UNTERMINATED;
        array_push(&job->ranks, (struct job_rank){.rank = row->proc.rank,
                                                  .host = job_add_host(job, row->hostname),
                                                  .pid = row->pid > 0 ? row->pid : 0});
    }
    if (rows->executable_name)
        job_set(&job->name, text_basename(rows->executable_name));
    return running; /* a spawn beside a job that is ending fails, and spoils its exit status */
}

bool tool_read_table(const struct pmix_order *order, struct job *job, struct error *err)
{
    AUTO_FREE char *namespace = *order->namespace ? xstrdup(order->namespace) : first_namespace();
    size_t count = 0;
    pmix_info_t *result = namespace ? ask_launcher(PMIX_QUERY_PROC_TABLE, namespace, &count) : NULL;
    bool read = result && result->value.type == PMIX_DATA_ARRAY && result->value.data.darray &&
                copy_table(result->value.data.darray, job);
    if (result)
        PMIX_INFO_FREE(result, count);
    if (!read)
        return error_set(err, ERROR_NOT_FOUND, "mpirun lists no running ranks");
    AUTO_FREE char *key = xasprintf(KEY_PMIX "%s", namespace);
    job_set(&job->key, key);
    return true;
}

/* Without both the target and the count for each node, the spawn fails on a full allocation and
 * spoils mpirun's exit status, or wedges mpirun for good. */
static size_t load_spawn_options(pmix_info_t *options, const char *namespace)
{
    pmix_proc_t target;
    PMIX_LOAD_PROCID(&target, namespace, PMIX_RANK_WILDCARD);
    uint16_t one = 1;
    bool yes = true;
    bool no = false;
    pmix_info_t *next = options;
    PMIx_Info_load(next++, PMIX_DEBUG_TARGET, &target, PMIX_PROC);
    PMIx_Info_load(next++, PMIX_DEBUG_DAEMONS_PER_NODE, &one, PMIX_UINT16);
    PMIx_Info_load(next++, PMIX_DEBUGGER_DAEMONS, &yes, PMIX_BOOL);
    PMIx_Info_load(next++, PMIX_IOF_LOCAL_OUTPUT, &no, PMIX_BOOL);
    /* PMIX_RUNTIME_OPTIONS, which older headers lack. */
    PMIx_Info_load(next++, "pmix.runopt", "recoverable,error-nonzero-status=false", PMIX_STRING);
    return (size_t)(next - options);
}

static pmix_status_t spawn(const struct pmix_order *order, const char *namespace)
{
    char shell[] = "/bin/sh";
    char flag[] = "-c";
    char script[] = SPAWN_SCRIPT;
    char root[] = "/"; /* a folder that one host lacks fails as a missing binary does */
    char mark[] = HELPER_MARK "=1";
    AUTO_FREE char *contact = xasprintf(CONTACT_VARIABLE "=%s", order->contact);
    char *arguments[] = {shell, flag, script, order->agent, NULL};
    char *environment[] = {mark, contact, NULL};
    pmix_app_t agent = {.cmd = shell, .argv = arguments, .env = environment, .cwd = root};
    pmix_info_t options[8] = {0};
    size_t count = load_spawn_options(options, namespace);
    pmix_nspace_t spawned;
    pmix_status_t status = PMIx_Spawn(options, count, &agent, 1, spawned);
    for (size_t i = 0; i < count; i++)
        PMIX_INFO_DESTRUCT(&options[i]);
    return status;
}

bool tool_spawn_agents(const struct pmix_order *order, struct error *err)
{
    AUTO_JOB job = job_blank();
    if (!tool_read_table(order, &job, err))
        return false;
    if (!job.located)
        return error_set(err, ERROR_FAILED, "the job is still starting");
    pmix_status_t status = spawn(order, job_pmix_namespace(&job));
    return status == PMIX_SUCCESS ||
           error_set(err, ERROR_FAILED, "mpirun would not start agents: %s",
                     PMIx_Error_string(status));
}
