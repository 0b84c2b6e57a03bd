#include "tui/panels/debugger_command.h"

#include "base/hostlist.h"
#include "base/hosts.h"
#include "base/text.h"

#include <limits.h>
#include <unistd.h>
#include <wordexp.h>

static const struct {
    const char *name, *variable, *program;
} debuggers[DEBUGGER_COUNT] = {
    [DEBUGGER_GDB] = {"gdb", "RANKTREE_GDB", "gdb"},
    [DEBUGGER_DDT] = {"DDT", "RANKTREE_DDT", "ddt"},
    [DEBUGGER_TOTALVIEW] = {"TotalView", "RANKTREE_TOTALVIEW", "totalview"},
};

struct subject {
    const struct session *session;
    const struct job *job;
    const struct rankset *ranks;
};

const char *debugger_name(enum debugger debugger)
{
    return debuggers[debugger].name;
}

const char *debugger_variable(enum debugger debugger)
{
    return debuggers[debugger].variable;
}

bool command_split(const char *setting, const char *text, string_list *words, struct error *err)
{
    wordexp_t split = {0};
    if (wordexp(text, &split, WRDE_NOCMD) != 0)
        return error_set(err, ERROR_USAGE,
                         "$%s is not a plain command; quote its signs, or put it in a script",
                         setting);
    for (size_t i = 0; i < split.we_wordc; i++)
        array_push(words, xstrdup(split.we_wordv[i]));
    wordfree(&split);
    return words->count > 0 || error_set(err, ERROR_USAGE, "$%s names no program", setting);
}

void command_format(struct buffer *out, char *const *words)
{
    for (size_t i = 0; words[i]; i++) {
        buffer_puts(out, i ? " " : "");
        text_append_quoted(out, words[i]);
    }
}

static bool launcher_is_here(const struct job *job)
{
    return !*job->launcher_host || host_same(job->launcher_host, this_host());
}

static const char *default_arguments(enum debugger debugger, const struct job *job)
{
    bool here = launcher_is_here(job);
    if (debugger == DEBUGGER_GDB)
        return "-p %p";
    if (debugger == DEBUGGER_DDT)
        return job->launcher_pid && here ? "--attach-mpi=%l --subset=%r" : "--attach=%a";
    return here ? "-parallel_attach yes -pid %l -default_parallel_attach_subset=%R %e"
                : "-parallel_attach yes -remote %L -pid %l -default_parallel_attach_subset=%R %e";
}

static void append_launcher_program(struct buffer *out, const struct job *job)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", (int)job->launcher_pid);
    char path[PATH_MAX];
    ssize_t length = launcher_is_here(job) ? readlink(link, path, sizeof path) : -1;
    if (length > 0)
        buffer_append(out, path, (size_t)length);
    else
        buffer_puts(out, job_launcher_command(job));
}

static void append_ranks(struct buffer *out, const struct subject *subject, char field)
{
    const char *gap = "";
    rankset_each (rank, subject->ranks) {
        const struct rank_row *row = session_rank(subject->session, rank);
        if (field == 'a')
            buffer_printf(out, "%s%s:%u", gap, session_string(subject->session, row->host),
                          row->pid);
        else
            buffer_printf(out, "%s%u", gap, rank);
        gap = field == 'R' ? " " : ",";
    }
}

static bool append_field(struct buffer *out, const struct subject *subject, char field,
                         struct error *err)
{
    const struct rank_row *first = session_rank(subject->session, rankset_first(subject->ranks));
    if (field && strchr("lLe", field) && !subject->job->launcher_pid)
        return error_set(err, ERROR_FAILED,
                         "this command needs the job's launcher, which is not known; use gdb");
    if (field == 'p')
        buffer_printf(out, "%u", first->pid);
    else if (field == 'h')
        buffer_puts(out, session_string(subject->session, first->host));
    else if (field == 'r' || field == 'R' || field == 'a')
        append_ranks(out, subject, field);
    else if (field == 'l')
        buffer_printf(out, "%d", (int)subject->job->launcher_pid);
    else if (field == 'L')
        buffer_puts(out, subject->job->launcher_host);
    else if (field == 'e')
        append_launcher_program(out, subject->job);
    else if (field == '%')
        buffer_putc(out, '%');
    else
        return error_set(err, ERROR_USAGE, "a %% must be followed by one of p h r R a l L e %%");
    return true;
}

/* Fields are filled in after the split, so that a host's name is never read as shell syntax. */
static bool fill_word(char **word, const struct subject *subject, struct error *err)
{
    AUTO_BUFFER filled = {0};
    for (const char *at = *word; *at; at++) {
        if (*at != '%')
            buffer_putc(&filled, *at);
        else if (!append_field(&filled, subject, *++at, err))
            return false;
    }
    free(*word);
    *word = buffer_take(&filled);
    return true;
}

static bool uses_field(const string_list *words, char field)
{
    array_each (word, words)
        for (const char *at = strchr(*word, '%'); at && at[1]; at = strchr(at + 2, '%'))
            if (at[1] == field)
                return true;
    return false;
}

static bool read_template(string_list *words, enum debugger debugger, const struct job *job,
                          struct error *err)
{
    const char *variable = debuggers[debugger].variable;
    const char *setting = getenv(variable);
    if (!setting || !*setting)
        setting = debuggers[debugger].program;
    return command_split(variable, setting, words, err) &&
           (strchr(setting, '%') ||
            command_split(variable, default_arguments(debugger, job), words, err));
}

bool debugger_command_make(struct debugger_command *command, enum debugger debugger,
                           const struct session *session, const struct job *job,
                           const struct rankset *chosen, struct error *err)
{
    *command = (struct debugger_command){0};
    if (rankset_is_empty(chosen))
        return error_set(err, ERROR_USAGE, "no rank is chosen");
    if (rankset_size(chosen) > DEBUGGER_RANK_LIMIT)
        return error_set(err, ERROR_USAGE, "choose at most %d ranks", DEBUGGER_RANK_LIMIT);
    if (!read_template(&command->words, debugger, job, err))
        return false;
    if (uses_field(&command->words, 'p')) {
        const struct rank_row *row = session_rank(session, rankset_first(chosen));
        if (!row->pid)
            return error_set(err, ERROR_FAILED, "rank %u has no process; choose another",
                             rankset_first(chosen));
        rankset_add(&command->ranks, rankset_first(chosen));
        command->host = session_string(session, row->host);
    } else {
        command->ranks = rankset_copy(chosen);
    }
    struct subject subject = {session, job, &command->ranks};
    array_each (word, &command->words)
        if (!fill_word(word, &subject, err))
            return error_prefix(err, "%s ($%s)", debugger_name(debugger),
                                debugger_variable(debugger));
    array_push(&command->words, NULL);
    command->words.count--;
    return true;
}

void debugger_command_free(struct debugger_command *command)
{
    string_list_free(&command->words);
    rankset_free(&command->ranks);
}

const char *debugger_advice(enum debugger debugger, const struct job *job)
{
    if (debugger == DEBUGGER_GDB)
        return NULL;
    if (!job_lacks_mpir(job))
        return getenv("DISPLAY") ? NULL : "It opens a window, and $DISPLAY is not set: use ssh -X.";
    return debugger == DEBUGGER_DDT
               ? "Open MPI 5 has no MPIR interface. If DDT finds no ranks, use the MPIR shim "
                 "(see mpir-to-pmix-guide), or set RANKTREE_DDT='ddt --attach=%a'."
               : "Open MPI 5 has no MPIR interface. If TotalView finds no ranks, use the MPIR "
                 "shim (see mpir-to-pmix-guide) and attach to that.";
}
