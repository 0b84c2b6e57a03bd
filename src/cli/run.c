#include "base/file.h"
#include "base/paths.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "programs/recorder/record.h"
#include "watchdog/supervisor.h"
#include "watchdog/tallies.h"

#include <string.h>

/* A library that cannot be preloaded is no reason to hold the job back. */
static void add_library(struct buffer *list, const char *name)
{
    struct error err;
    AUTO_FREE char *relative = xasprintf("libexec/ranktree/%s", name);
    AUTO_FREE char *path = path_installed(relative, &err);
    if (!path)
        message("the job runs without %s: %s", name, err.message);
    else if (strpbrk(path, " :,;"))
        message("the job runs without %s: a launcher cannot pass on a path with a blank, colon, "
                "comma or semicolon; install ranktree elsewhere",
                path);
    else
        buffer_printf(list, "%s%s", list->length ? ":" : "", path);
}

static bool yama_needs_consent(void)
{
    AUTO_BUFFER scope = {0};
    return file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope, NULL) &&
           buffer_text(&scope)[0] == '1';
}

int command_run(const struct options *options)
{
    AUTO_BUFFER libraries = {0};
    if (options->record)
        add_library(&libraries, RECORD_LIBRARY);
    if (yama_needs_consent())
        add_library(&libraries, "libranktree-ptracer.so");
    AUTO_FREE char *tallies =
        options->record && options->save_path ? tallies_make_folder(options->save_path) : NULL;
    struct launch launch = launch_prepare(options->program, buffer_text(&libraries), tallies);
    const int status = supervise(options, &launch);
    launch_free(&launch);
    return status;
}
