#include "collectors/collectors.h"

#include "sampler/collector.h"
#include "sampler/cores.h"
#include "sampler/sampler.h"

struct sampler *sampler_create(const char *host)
{
    return sampler_create_with(host, all_collectors);
}

struct session *cores_read(const struct core_input *inputs, size_t count,
                           const struct sample_request *request, bool *ranks_from_environment,
                           struct error *err)
{
    return cores_read_with(inputs, count, request, all_collectors, ranks_from_environment, err);
}
