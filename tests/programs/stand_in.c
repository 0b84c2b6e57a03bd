/* Takes the place of a launcher's process in the tree, under whatever name it is copied to. It runs
 * $STAND_IN_RUNS and $STAND_IN_RUNS_TOO side by side with /bin/sh, and waits. Its own arguments
 * are only there to be seen. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void start(const char *command)
{
    if (command && fork() == 0) {
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
}

int main(void)
{
    start(getenv("STAND_IN_RUNS"));
    start(getenv("STAND_IN_RUNS_TOO"));
    while (wait(NULL) > 0)
        continue;
    return 0;
}
