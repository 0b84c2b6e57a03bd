#pragma once

#include "arch/registers.h"
