#include "collectors/collectors.h"

#include "sampler/collector.h"
#include "sampler/cores.h"
#include "sampler/sampler.h"

struct sampler *sampler_create(const char *host)
{
    return sampler_create_with(host, all_collectors);
}
