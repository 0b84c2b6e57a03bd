#pragma once

#include "tree/label.h"
