#pragma once
#include "attach/jobs.h"
