// SPDX-License-Identifier: GPL-2.0
/*
 * Follows vc4's jobs, on the Raspberry Pi 0 to 3, through the driver's own tracepoints.
 *
 * The binner and the renderer each run one command list at a time, so the unit itself
 * is the job's key. A reset gives the binner another list with no end event for the
 * one that hung, and the unit simply stays busy until that other list ends.
 */

#include "sched.h"

struct drm_device;

/* Whether each unit has a list. The driver fires all three tracepoints under one lock. */
static bool binner, renderer;

static void on_submit(void *jobs, struct drm_device *drm, bool is_render, u64 seqno, u32 start,
		      u32 end)
{
	bool *unit = is_render ? &renderer : &binner;

	if (!*unit)
		sched_job_begin(jobs, unit, 0, is_render ? WORK_FRAGMENT : WORK_GEOMETRY, false);
	*unit = true;
}

static void end_list(struct sched_jobs *jobs, bool *unit)
{
	if (sched_job_end(unit, false) == SCHED_NO_JOB)
		sched_job_end_unrecorded(jobs);
	*unit = false;
}

static void on_bin_end(void *jobs, struct drm_device *drm, u64 seqno)
{
	end_list(jobs, &binner);
}

static void on_render_end(void *jobs, struct drm_device *drm, u64 seqno)
{
	end_list(jobs, &renderer);
}

static struct gpu_pmu_hook hook_list[] = {
	{ "vc4_bcl_end_irq", .fields = "dev:4 seqno:8 ", .function = on_bin_end },
	{ "vc4_rcl_end_irq", .fields = "dev:4 seqno:8 ", .function = on_render_end },
	{ "vc4_submit_cl", .fields = "dev:4 is_render:1 seqno:8 ctnqba:4 ctnqea:4 ",
	  .function = on_submit },
};

static struct gpu_pmu_hook_set hooks = { hook_list, ARRAY_SIZE(hook_list), .system = "vc4" };

static int follow(struct sched_gpu *gpu)
{
	binner = false;
	renderer = false;
	return gpu_pmu_hooks_get(&hooks, gpu->watched, &gpu->jobs);
}

static void unfollow(struct sched_gpu *gpu)
{
	gpu_pmu_hooks_put(&hooks);
}

/* A list is often started from the interrupt that ends another, so its submitter is unknown. */
const struct sched_route sched_by_vc4 = { follow, unfollow, .max_running = 2 };
