// SPDX-License-Identifier: GPL-2.0

#define CREATE_TRACE_POINTS
#include "trace.h"
#undef CREATE_TRACE_POINTS

#include "driver.c"

MODULE_DESCRIPTION("A stand-in for the vc4 driver");
MODULE_LICENSE("GPL");
