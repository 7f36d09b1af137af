// SPDX-License-Identifier: GPL-2.0
#include "trap.h"
#include "sources/mali/clock.c"
#include "sources/mali/csf.c"
#include "sources/mali/jm.c"
#include "sources/mali/module.c"
