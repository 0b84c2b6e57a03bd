#include "watchdog/witness.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct witness witness_start(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return (struct witness){.lifeline = -1};
    const pid_t pid = fork();
    if (pid == 0) {
        /* Under our own name, it would also get what `pkill ranktree` means for us alone. */
        dup2(ends[0], STDIN_FILENO);
        dup2(ends[0], STDOUT_FILENO);
        close(STDERR_FILENO);
        execlp("cat", "cat", (char *)NULL);
        _exit(1);
    }
    close(ends[0]);
    return (struct witness){.pid = pid > 0 ? pid : 0, .lifeline = ends[1]};
}

static uint64_t pending_signals(const struct witness *witness)
{
    static const char label[] = "\nShdPnd:";
    AUTO_FREE char *path = xasprintf("/proc/%d/status", (int)witness->pid);
    AUTO_BUFFER status = {0};
    if (!witness->pid || !file_read(path, 1 << 20, &status, NULL))
        return 0;
    const char *pending = strstr(buffer_text(&status), label);
    return pending ? strtoull(pending + strlen(label), NULL, 16) : 0;
}

bool witness_take(struct witness *witness, int signal)
{
    const uint64_t bit = (uint64_t)1 << (signal - 1);
    /* A pending signal cannot be cleared from outside, so a successor takes over. Signals often
     * come in pairs, such as SIGCONT and SIGTERM: it starts first, so that none falls between. */
    if (!(witness->seen & bit) && pending_signals(witness) & bit) {
        struct witness successor = witness_start();
        successor.seen = witness->seen | (pending_signals(witness) & ~pending_signals(&successor));
        successor.seen |= bit;
        witness_end(witness);
        *witness = successor;
    }
    const bool seen = witness->seen & bit;
    witness->seen &= ~bit;
    return seen;
}

void witness_end(struct witness *witness)
{
    file_close(&witness->lifeline);
    if (witness->pid && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}
