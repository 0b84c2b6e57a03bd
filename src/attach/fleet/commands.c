#include "attach/fleet/commands.h"

#include "attach/child.h"
#include "attach/job.h"
#include "attach/schedulers/schedulers.h"
#include "base/hostlist.h"
#include "base/paths.h"
#include "base/text.h"

#define AGENT_FILE "libexec/ranktree/ranktree-agent"

static const char *setting(const char *option, const char *variable)
{
    const char *value = option ? option : getenv(variable);
    return value && value[strspn(value, " \t")] ? value : NULL;
}

void command_add_remote_shell(string_list *command, const struct attach_options *options,
                              const char *host, bool with_terminal)
{
    const char *shell = setting(options->remote_shell, "RANKTREE_REMOTE_SHELL");
    size_t first = command->count;
    argv_split(command, shell ? shell : "ssh");
    if (command->count == first)
        argv_add(command, "ssh", NULL);
    /* ssh keeps the first value of each option, so the user's own come before these. */
    bool is_ssh = text_equal(text_basename(command->items[first]), "ssh");
    if (is_ssh && with_terminal) {
        argv_add(command, "-t", NULL);
    } else if (is_ssh) {
        argv_add(command, "-T", "-x", "-a", "-oBatchMode=yes", "-oClearAllForwardings=yes", NULL);
        array_push(command, xasprintf("-oConnectTimeout=%lld",
                                      (long long)attach_timeout(options) / 1000 + 2));
    }
    argv_add(command, host, NULL);
}

void command_add_srun(string_list *command, const struct job *job, const char *const *hosts,
                      size_t count)
{
    struct buffer list = {0};
    buffer_puts(&list, "--nodelist=");
    hostlist_format(&list, hosts, count);
    argv_add(command, "srun", NULL);
    array_push(command, xasprintf("--jobid=%s", job->batch_id));
    array_push(command, xasprintf("--nodes=%zu", count));
    array_push(command, xasprintf("--ntasks=%zu", count));
    array_push(command, buffer_take(&list));
    /* Without --overlap, a full allocation makes srun wait for ever. --mem=0 takes none away. */
    argv_add(command, "--overlap", "--ntasks-per-node=1", "--cpus-per-task=1", "--gres=none",
             "--mem=0", "--mpi=none", "--cpu-bind=none", "--job-name=" AGENT_STEP_NAME, NULL);
    argv_split(command, getenv("RANKTREE_SRUN_FLAGS"));
}

char *agent_path_remote(const struct attach_options *options, struct error *err)
{
    const char *path = setting(options->agent_path, "RANKTREE_AGENT");
    if (!path)
        return path_installed(AGENT_FILE, err);
    char *absolute = *path != '/' && strchr(path, '/') ? realpath(path, NULL) : NULL;
    return absolute ? absolute : xstrdup(path);
}

/* The user's path may exist only on the compute nodes. */
char *agent_path_local(const struct attach_options *options, struct error *err)
{
    const char *path = setting(options->agent_path, "RANKTREE_AGENT");
    char *found = path ? program_find(path) : NULL;
    return found ? found : path_installed(AGENT_FILE, err);
}
