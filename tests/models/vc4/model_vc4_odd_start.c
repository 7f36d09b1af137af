// SPDX-License-Identifier: GPL-2.0

#define QUEUE_TYPE u32
#define QUEUE_FIELD thread
#define CREATE_TRACE_POINTS
#include "trace.h"
#undef CREATE_TRACE_POINTS

#include "driver.c"

MODULE_DESCRIPTION("A made-up vc4 whose vc4_submit_cl has another field");
MODULE_LICENSE("GPL");
