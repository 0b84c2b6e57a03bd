/* OLD NAMES, for src/formats. */
#pragma once

#include "diagnose/analysis/waits.h"
#include "diagnose/words/phrases.h"

#define message operation
#define messages_gather(out, session, sample) (*(out) = messages_of_sample(session, sample))
