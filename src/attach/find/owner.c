/* Root becomes the job's owner before it opens anything that the owner controls. */
#include "attach/find/find.h"

#include "attach/scan/proc.h"
#include "base/text.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

static char *owner_of_batch_job(const struct job_target *target, bool thorough)
{
    AUTO_BATCH_LIST batches = {0};
    struct batch_filter filter = {.id = target->text, .limit = attach_limit(&target->options, -1)};
    if (job_id_is_plausible(target->text))
        schedulers_list_jobs(&filter, thorough, &batches, NULL, NULL);
    const char *step;
    array_each (batch, &batches)
        if (!batch->ended && batch_job_matches(batch, target->text, &step))
            return xstrdup(batch->owner);
    return NULL;
}

static char *owner_of_process(const char *process)
{
    AUTO_FREE char *text = xstrdup(process);
    const char *host;
    pid_t pid;
    uid_t owner;
    if (!find_parse_process(text, &host, &pid, NULL) || !host_is_local(host) ||
        !proc_owner(pid, &owner))
        return NULL;
    return xasprintf("%u", owner);
}

/* The owner of those that are on this host. */
static bool owner_of_processes(const char *list, char **owner, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (char *item; (item = strsep(&rest, PROCESS_SEPARATORS));) {
        AUTO_FREE char *one = owner_of_process(item);
        if (one && *owner && !text_equal(one, *owner))
            return error_set(err, ERROR_USAGE,
                             "these processes belong to several users; choose one with --user "
                             "NAME, or give --user root to read them all with root's rights");
        if (one && !*owner)
            *owner = xstrdup(one);
    }
    return true;
}

static char *implied_owner(const struct job_target *target)
{
    if (target->kind == JOB_TARGET_PID)
        return owner_of_process(target->text);
    if (target->kind != JOB_TARGET_BATCH && target->kind != JOB_TARGET_ID)
        return NULL;
    AUTO_FREE char *of_process =
        target->kind == JOB_TARGET_ID ? owner_of_process(target->text) : NULL;
    char *owner = owner_of_batch_job(target, !of_process || text_equal(of_process, "0"));
    return owner || !of_process ? owner : xstrdup(of_process);
}

static bool become(const char *name, uid_t user, gid_t group, struct error *err)
{
    if ((name ? initgroups(name, group) : setgroups(0, NULL)) != 0 ||
        setresgid(group, group, group) != 0 || setresuid(user, user, user) != 0)
        return error_errno(err, "cannot become user %u", user);
    /* What we start runs as the owner, who can read its environment: root's keys stay behind. */
    static const char *const secrets[] = {"SSH_AUTH_SOCK", "SSH_AGENT_PID", "KRB5CCNAME",
                                          "SLURM_JWT"};
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        unsetenv(secrets[i]);
    if (name) {
        setenv("USER", name, 1);
        setenv("LOGNAME", name, 1);
    }
    return true;
}

bool jobs_become_owner(const struct job_target *target, struct error *err)
{
    if (geteuid() != 0 && !target->user)
        return true;
    AUTO_FREE char *user = target->user ? xstrdup(target->user) : implied_owner(target);
    if (!user && target->kind == JOB_TARGET_PROCESSES &&
        !owner_of_processes(target->text, &user, err))
        return false;
    if (!user)
        return true;
    uint64_t number = 0;
    bool is_number = text_to_number(user, UINT32_MAX - 1, &number);
    const struct passwd *entry = is_number ? getpwuid((uid_t)number) : getpwnam(user);
    if (!entry && !is_number)
        return error_set(err, ERROR_USAGE, "there is no user '%s' on %s; check --user", user,
                         this_host());
    uid_t owner = entry ? entry->pw_uid : (uid_t)number;
    if (owner == geteuid())
        return true;
    if (geteuid() != 0)
        return error_set(err, ERROR_FAILED,
                         "only root can act as %s; leave out --user, or use sudo", user);
    AUTO_FREE char *name = entry ? xstrdup(entry->pw_name) : NULL;
    return become(name, owner, entry ? entry->pw_gid : (gid_t)owner, err);
}
