#pragma once

#include "formats/text.h"
