/* ssh, or the remote shell that the user has set. A shell there reads what follows the host. */
#include "runtimes/routes/route.h"

#include "base/text.h"

static void add_shell(string_list *command, const struct route_job *job, const char *host,
                      bool with_terminal)
{
    size_t first = command->count;
    argv_split(command, job->remote_shell);
    if (command->count == first)
        argv_add(command, "ssh", NULL);
    /* ssh keeps the first value of each option, so the user's own come before these. */
    bool is_ssh = text_equal(text_basename(command->items[first]), "ssh");
    if (is_ssh && with_terminal) {
        argv_add(command, "-t", NULL);
    } else if (is_ssh) {
        argv_add(command, "-T", "-x", "-a", "-oBatchMode=yes", "-oClearAllForwardings=yes", NULL);
        array_push(command,
                   xasprintf("-oConnectTimeout=%lld", (long long)job->timeout_ms / 1000 + 2));
    }
    argv_add(command, host, NULL);
}

static void add_agent_command(string_list *command, const struct route_job *job, const char *agent,
                              const char *const *hosts, size_t count)
{
    (void)count;
    add_shell(command, job, hosts[0], false);
    argv_add_quoted(command, agent);
}

static void add_terminal_command(string_list *command, const struct route_job *job,
                                 const char *host, const char *const *words)
{
    add_shell(command, job, host, true);
    for (; *words; words++)
        argv_add_quoted(command, *words);
}

const struct route_type ssh_route = {
    .name = "ssh",
    .transport = TRANSPORT_PIPE,
    .priority = 10,
    .at_once = 64,
    .add_agent_command = add_agent_command,
    .add_terminal_command = add_terminal_command,
};
