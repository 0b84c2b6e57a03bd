#pragma once
#include "collectors/recorder/record.h"
#define TALLY_VARIABLE FINAL_COUNTS_VARIABLE
#define tally_header final_counts_header
