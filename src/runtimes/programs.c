#include "runtimes/programs.h"

#include "base/paths.h"
#include "base/text.h"
#include "runtimes/functions.h"
#include "runtimes/libraries.h"

bool program_is_wrapper(const char *name)
{
    static const char *const wrappers[] = {
        "busybox", "env",    "time",    "timeout",      "numactl",   "taskset",     "strace",
        "ltrace",  "gdb",    "perf",    "unshare",      "bwrap",     "xterm",       "nohup",
        "stdbuf",  "setsid", "starter", "starter-suid", "apptainer", "singularity", NULL};
    return name_fits_any(name, wrappers) || program_is_shell(name);
}

bool program_is_python(const char *name)
{
    return runtime_of_file(name) == runtime_of_file("python");
}

bool program_is_interpreter(const char *name)
{
    return text_starts_with(name, "python") || text_starts_with(name, "perl");
}

bool program_is_mpiexec(const char *name)
{
    return text_starts_with(name, "mpirun") || text_starts_with(name, "mpiexec");
}
