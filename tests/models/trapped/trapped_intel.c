// SPDX-License-Identifier: GPL-2.0
#include "trap.h"
#include "sources/intel.c"
