/* Why a rank cannot be read, and what to do about it. See "ptrace access mode" in ptrace(2). */
#include "sampler/rows/rows.h"

#include "base/file.h"
#include "sampler/process/state.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void read_ids(const char *status, const char *key, uid_t ids[3])
{
    const char *at = proc_field(status, key);
    for (size_t i = 0; at && i < 3; i++) {
        char *end;
        ids[i] = (uid_t)strtoul(at, &end, 10);
        at = end;
    }
}

static struct denial_facts gather_facts(const struct process *process)
{
    struct denial_facts facts = {.our_uid = geteuid(), .yama_scope = -1};
    AUTO_BUFFER scope = {0};
    if (file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope, NULL))
        facts.yama_scope = (int)strtol(buffer_text(&scope), NULL, 10);
    char status[PROC_STATUS_SIZE];
    facts.is_hidden = proc_read(process->pid, 0, "status", status, sizeof status) <= 0;
    facts.takes_signals = kill(process->pid, 0) == 0;
    gid_t groups[3] = {0};
    read_ids(status, "Uid", facts.their_uids);
    read_ids(status, "Gid", groups);
    for (size_t i = 0; i < 3; i++)
        facts.groups_differ |= groups[i] != getegid();
    const char *permitted = proc_field(status, "CapPrm");
    facts.has_capabilities = facts.our_uid != 0 && permitted && strtoull(permitted, NULL, 16);

    /* The files of a process that is not dumpable belong to root. */
    char path[PROC_PATH_SIZE];
    struct stat file;
    proc_path(path, process->pid, 0, "environ");
    facts.is_dumpable = stat(path, &file) != 0 || file.st_uid == facts.their_uids[1];
    return facts;
}

enum rank_problem denial_explain(const struct denial_facts *facts, struct buffer *out)
{
    const uid_t *uids = facts->their_uids;
    enum rank_problem problem = PROBLEM_DENIED;
    if (facts->is_hidden && facts->takes_signals)
        buffer_puts(out, "/proc hides it (hidepid), since it runs under another group or is not "
                         "dumpable; switch to its group with newgrp or sg");
    else if (facts->is_hidden)
        buffer_puts(out, "it belongs to another user; run ranktree as that user");
    else if (uids[0] != facts->our_uid)
        buffer_printf(out,
                      "it belongs to another user (uid %u); run ranktree as that user, or as root "
                      "with --user",
                      uids[0]);
    else if (uids[1] != uids[0] || uids[2] != uids[0] || facts->has_capabilities)
        buffer_puts(out, "it runs with raised privileges (setuid or file capabilities); start a "
                         "copy of the program that has none");
    else if (!facts->is_dumpable)
        buffer_puts(out, "it is not dumpable (PR_SET_DUMPABLE, or an unreadable or setgid "
                         "program); have it call prctl(PR_SET_DUMPABLE, 1)");
    else if (facts->groups_differ)
        buffer_puts(out, "it runs under another group; switch to that group with newgrp or sg");
    else if (facts->yama_scope == 1) {
        buffer_puts(out, "Yama's ptrace_scope is 1; start the job with `ranktree run`, or ask "
                         "for `sysctl kernel.yama.ptrace_scope=0`");
        problem = PROBLEM_NEEDS_RUN;
    } else if (facts->yama_scope > 1)
        buffer_printf(out,
                      "Yama's ptrace_scope is %d, which forbids tracing; ask the administrators "
                      "for kernel.yama.ptrace_scope=0",
                      facts->yama_scope);
    else
        buffer_puts(out, "the kernel refuses ptrace (SELinux, AppArmor, seccomp, a container, "
                         "or Linux before 4.7); ask the administrators to allow it");
    return problem;
}

static void describe_end(const struct process *process, struct process_row *row, struct buffer *out)
{
    int status = process->stat.exit_status;
    if (process->condition != PROCESS_ZOMBIE || process->stat.state != 'Z') {
        buffer_puts(out, "gone: the process has ended; the job's output may say why");
        return;
    }
    row->flags |= PROCESS_EXITED;
    if (WIFSIGNALED(status)) {
        row->fatal_signal = (uint8_t)WTERMSIG(status);
        buffer_printf(out, "gone: killed by signal %d (%s)", WTERMSIG(status),
                      strsignal(WTERMSIG(status)));
    } else {
        row->exit_code = (uint8_t)WEXITSTATUS(status);
        buffer_printf(out, "gone: exited with status %d", WEXITSTATUS(status));
    }
    buffer_puts(out, " and is now a zombie; the job's output may say why");
}

/* What is left out has the words for a thread that was late. */
static const struct {
    const char *marker;
    const char *advice;
    enum rank_problem problem;
} obstacles[OBSTACLE_ENDED + 1] = {
    [OBSTACLE_RUNNING] = {"<running, not stopped>",
                          "running, and without perf that takes a stop; leave out --no-stop",
                          PROBLEM_NOT_STOPPED},
    [OBSTACLE_IN_KERNEL] = {"<may be in a system call, not stopped>",
                            "not stopped, since that could cut a system call short; sample again",
                            PROBLEM_IN_KERNEL},
    [OBSTACLE_UNREAD] = {"<not read: out of descriptors or threads>",
                         "ranktree ran out of descriptors, threads or memory; raise `ulimit -n` "
                         "and `ulimit -u`",
                         PROBLEM_OTHER},
    [OBSTACLE_TRACED] = {.marker = "<running under a debugger>"},
    [OBSTACLE_REFUSED] = {.marker = "<may not be traced>"},
};

const char *obstacle_marker(enum thread_obstacle obstacle)
{
    return obstacles[obstacle].marker ? obstacles[obstacle].marker : "<did not stop in time>";
}

static enum rank_problem describe_obstacle(const struct snapshot *thread, struct buffer *out)
{
    const char *advice = obstacles[thread->obstacle].advice;
    struct proc_stat tracer;
    if (thread->obstacle == OBSTACLE_TRACED)
        buffer_printf(out, "running under a debugger (%s); interrupt it there, or detach it",
                      proc_stat_read(thread->tracer, 0, &tracer) ? tracer.name : "unknown");
    else
        buffer_puts(out, advice ? advice : "it got no CPU in time, or is ending; sample again");
    return advice ? obstacles[thread->obstacle].problem : PROBLEM_OTHER;
}

void problem_describe(struct session *session, struct process *process, struct process_row *row)
{
    AUTO_BUFFER text = {0};
    if (process->condition == PROCESS_DENIED) {
        struct denial_facts facts = gather_facts(process);
        row->problem = (uint8_t)denial_explain(&facts, &text);
    } else if (process->threads.count == 0 && process->condition < PROCESS_ZOMBIE) {
        buffer_puts(&text, "/proc did not list its threads; sample again, and check `ulimit -n`");
        row->problem = PROBLEM_OTHER;
    } else if (process->threads.count == 0) {
        describe_end(process, row, &text);
        row->problem = PROBLEM_GONE;
    } else if (process->threads.items[0]->frame_count == 0) {
        row->problem = (uint8_t)describe_obstacle(process->threads.items[0], &text);
    }
    row->problem_text = session_add_string(session, buffer_text(&text));
}
