// SPDX-License-Identifier: GPL-2.0

#define RENDERED_SEQNO_TYPE u32
#define CREATE_TRACE_POINTS
#include "trace.h"
#undef CREATE_TRACE_POINTS

#include "driver.c"

MODULE_DESCRIPTION("A made-up vc4 whose vc4_rcl_end_irq has a narrower field");
MODULE_LICENSE("GPL");
