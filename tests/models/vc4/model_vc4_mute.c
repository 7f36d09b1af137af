// SPDX-License-Identifier: GPL-2.0

#include "stranger.h"

#define trace_vc4_submit_cl_ioctl stranger_submit_cl_ioctl
#define trace_vc4_submit_cl stranger_submit_cl
#define trace_vc4_bcl_end_irq stranger_bcl_end_irq
#define trace_vc4_rcl_end_irq stranger_rcl_end_irq
#include "driver.c"

MODULE_DESCRIPTION("A made-up vc4 whose tracepoints are in another module");
MODULE_LICENSE("GPL");
