/* Under Yama's ptrace_scope 1 only a process's ancestors may trace it, unless it says otherwise.
 * Agents start later and on every host, so no one pid can be named. The kernel's usual checks
 * still keep other users out. */
#include <errno.h>
#include <sys/prctl.h>

__attribute__((constructor)) static void allow_tracing(void)
{
    const int saved = errno;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    errno = saved;
}
