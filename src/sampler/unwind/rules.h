/* The former names of symbols/pc_info.h. */
#pragma once

#include "sampler/process/state.h"
#include "symbols/pc_info.h"

#define frame_rule pc_info
#define frame_rule_of frame_pc_info
#define rule_cache_begin_sample(cache) pc_cache_begin_sample((struct pc_cache *)(cache))
#define rule_cache_free(cache) pc_cache_free((struct pc_cache *)(cache))
enum { READS_PAST_COPY_LIMIT = 512 };
