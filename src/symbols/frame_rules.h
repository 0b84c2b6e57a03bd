#include "symbols/naming.h"
