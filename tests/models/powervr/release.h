/* SPDX-License-Identifier: GPL-2.0 */
/* The body of a release that has tracepoints. It first defines what trace.h needs. */

#include <linux/module.h>

#include "rogue.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define FIRMWARE_STREAM	0
/* A context is known by its address in the firmware. */
#define CONTEXT		0xc0028040
#define PRIORITY	2
/* User space seldom gives its jobs a number of its own. */
#define EXTERNAL_JOB	0

static void trace_work(u32 gpu, const struct rogue_packet *packet)
{
	trace_rogue_sched_switch(packet->work_type EARLY_GPU_ID(, gpu), packet->edge,
				 packet->timestamp GPU_ID(, gpu), CONTEXT, PRIORITY, packet->job,
				 EXTERNAL_JOB);
}

static void trace_gap(u32 gpu, u32 last, u32 next)
{
	trace_rogue_events_lost(FIRMWARE_STREAM ANY_GPU_ID(, gpu), last, next);
}

static void trace_submission(u32 gpu, const char *kick_type, u32 job)
{
	trace_rogue_job_enqueue(LEADING_GPU_ID(gpu) CONTEXT, job, EXTERNAL_JOB, kick_type);
}

static unsigned int count_probed(void)
{
	return trace_rogue_sched_switch_enabled() + trace_rogue_events_lost_enabled() +
	       trace_rogue_job_enqueue_enabled();
}

static int __init release_init(void)
{
	static const struct rogue_tracer tracer = {
		trace_work, trace_gap, trace_submission, count_probed,
	};

	return rogue_driver_register(THIS_MODULE, &tracer);
}
module_init(release_init);

static void __exit release_exit(void)
{
	rogue_driver_unregister();
}
module_exit(release_exit);
