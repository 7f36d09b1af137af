// SPDX-License-Identifier: GPL-2.0
/* Reading the parameter "probed" gives the number of its tracepoints that have a probe. */

#include <linux/module.h>

#define EARLY_GPU_ID(...)
#define GPU_ID(...)
#define ANY_GPU_ID(...)
#define CREATE_TRACE_POINTS
#include "trace.h"

static int get_probed(char *buffer, const struct kernel_param *parameter)
{
	return sprintf(buffer, "%d\n", trace_rogue_sched_switch_enabled() +
		       trace_rogue_events_lost_enabled() + trace_rogue_job_enqueue_enabled());
}

static const struct kernel_param_ops probed_ops = { .get = get_probed };
module_param_cb(probed, &probed_ops, NULL, 0444);

MODULE_DESCRIPTION("A module that drives no GPU, with the tracepoints of an old PowerVR driver");
MODULE_LICENSE("GPL");
