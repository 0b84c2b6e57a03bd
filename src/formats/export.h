#pragma once

#include "formats/format.h"

#define export_format_of format_of_path
#define EXPORT_SESSION NULL
