#include "collectors/recorder/record.h"
#include "runtimes/launchers/preload.h"
#include "watchdog/run.h"

struct launch launch_prepare(char *const *command, const char *libraries, const char *counts_folder)
{
    const char *own = getenv(PRELOAD_VARIABLE);
    AUTO_FREE char *value = own && *own ? xasprintf("%s:%s", libraries, own) : xstrdup(libraries);
    struct preload preload = {.libraries = libraries,
                              .value = value,
                              .companion = counts_folder ? FINAL_COUNTS_VARIABLE : NULL};
    for (size_t i = 0; command[i]; i++)
        argv_add(&preload.words, command[i], NULL);
    if (*libraries)
        preload_prepare(&preload);
    if (*libraries && counts_folder)
        array_push(&preload.settings, xasprintf(FINAL_COUNTS_VARIABLE "=%s", counts_folder));
    array_push(&preload.words, NULL);
    preload.words.count--;
    return (struct launch){preload.words, preload.settings, counts_folder};
}

void launch_free(struct launch *launch)
{
    string_list_free(&launch->words);
    string_list_free(&launch->settings);
}
