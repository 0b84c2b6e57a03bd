/* The kernel shows a process's environment and memory only to one of the same group, and a batch
 * system may run a job under a project's group while a login gets the user's own. */
#include "programs/agent/agent.h"

#include "base/text.h"

#include <dirent.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

static bool user_runs_under(gid_t group)
{
    DIR *proc = opendir("/proc");
    bool found = false;
    for (struct dirent *entry; proc && !found && (entry = readdir(proc));) {
        struct stat status;
        found = fstatat(dirfd(proc), entry->d_name, &status, 0) == 0 &&
                status.st_uid == geteuid() && status.st_gid == group;
    }
    if (proc)
        closedir(proc);
    return found;
}

/* By the database, as sg judges it: it would ask anyone else for a password. */
static bool user_belongs_to(gid_t group)
{
    const struct passwd *user = getpwuid(geteuid());
    int count = NGROUPS_MAX;
    AUTO_FREE gid_t *groups = xcalloc((size_t)count, sizeof *groups);
    if (!user || getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
        return false;
    for (int i = 0; i < count; i++)
        if (groups[i] == group)
            return true;
    return false;
}

/* sg is setuid, so the loader takes the library path out of its environment. */
static char *own_command(const char *program)
{
    struct buffer command = {0};
    const char *libraries = getenv("LD_LIBRARY_PATH");
    if (libraries) {
        buffer_puts(&command, "LD_LIBRARY_PATH=");
        text_append_quoted(&command, libraries);
        buffer_puts(&command, "; export LD_LIBRARY_PATH; ");
    }
    buffer_puts(&command, "exec ");
    text_append_quoted(&command, program);
    return buffer_take(&command);
}

bool agent_join_group(const char *name, struct error *err)
{
    uint64_t number;
    const struct group *entry =
        text_to_number(name, UINT32_MAX, &number) ? getgrgid((gid_t)number) : getgrnam(name);
    /* Ranks that were themselves started by ssh have the login's group. */
    if (!entry || entry->gr_gid == getegid() || geteuid() == 0 || !user_runs_under(entry->gr_gid))
        return true;
    AUTO_FREE char *group = xstrdup(entry->gr_name);
    if (!user_belongs_to(entry->gr_gid))
        return error_set(err, ERROR_FAILED,
                         "the job runs under group %s, which you do not belong to there; start "
                         "ranktree inside the job, as with `ranktree run`",
                         group);
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *command = program ? own_command(program) : NULL;
    if (command)
        execlp("sg", "sg", group, "-c", command, (char *)NULL);
    return error_errno(err, "the job runs under group %s, and sg cannot be run to join it", group);
}
