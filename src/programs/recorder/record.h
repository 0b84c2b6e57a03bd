#pragma once
#include "collectors/recorder/record.h"
