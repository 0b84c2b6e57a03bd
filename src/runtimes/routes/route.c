#include "runtimes/routes/route.h"

#include "base/hosts.h"
#include "base/text.h"

enum { FIRST_DELAY_MS = 500, LONGEST_DELAY_MS = 300000 };

extern const struct route_type pmix_route, slurm_route, flux_route, pbs_route, lsf_route;

const struct route_type *const route_types[] = {
    &local_route, &pmix_route, &slurm_route, &flux_route, &ssh_route, &pbs_route, &lsf_route, NULL,
};
_Static_assert(COUNT_OF(route_types) <= ROUTE_LIMIT + 1, "raise ROUTE_LIMIT");

static void add_local_agent(string_list *command, const struct route_job *job, const char *agent,
                            const char *const *hosts, size_t count)
{
    (void)job, (void)hosts, (void)count;
    argv_add(command, agent, NULL);
}

/* For this host only. */
const struct route_type local_route = {
    .name = "local",
    .transport = TRANSPORT_PIPE,
    .add_agent_command = add_local_agent,
};

const struct route_type *route_named(const char *name)
{
    const struct route_type *const *route = route_types;
    while (*route && !text_equal((*route)->name, name))
        route++;
    return *route;
}

size_t route_index(const struct route_type *route)
{
    size_t index = 0;
    while (route_types[index] != route)
        index++;
    return index;
}

int64_t route_doubling_delay_ms(unsigned failures)
{
    int64_t delay = 0;
    for (; failures > 0 && delay < LONGEST_DELAY_MS; failures--)
        delay = 2 * delay + FIRST_DELAY_MS;
    return delay < LONGEST_DELAY_MS ? delay : LONGEST_DELAY_MS;
}

void route_add_terminal_command(string_list *command, const struct route_type *route,
                                const struct route_job *job, const char *host,
                                const char *const *words)
{
    if (host_is_local(host)) {
        for (; *words; words++)
            argv_add(command, *words, NULL);
        return;
    }
    route = route && route->add_terminal_command ? route : &ssh_route;
    route->add_terminal_command(command, job, host, words);
}

void route_append_hint(struct buffer *out, const struct route_type *route, const char *job_id,
                       const char *host)
{
    if (!route || !route->append_hint || !route->append_hint(out, job_id))
        buffer_puts(out, "ssh -t ");
    text_append_quoted(out, host);
    buffer_putc(out, ' ');
}
