#include "attach/launchers/launchers.h"
#include "attach/scan/proc.h"
#include "base/text.h"

char *hydra_key(const string_list *words)
{
    const char *contact = argv_after(words, "--control-port");
    const char *group = argv_after(words, "--pgid");
    if (contact && group && !text_equal(group, "0")) /* started by MPI_Comm_spawn */
        return xasprintf(KEY_HYDRA "%s/%s", contact, group);
    if (contact)
        return xasprintf(KEY_HYDRA "%s", contact);
    /* Intel MPI's spelling. */
    const char *host = argv_after(words, "--upstream-host");
    const char *port = argv_after(words, "--upstream-port");
    return host && port ? xasprintf(KEY_HYDRA "%s:%s", host, port) : NULL;
}
