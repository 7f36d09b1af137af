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

/* Only their addresses are used. */
static char binner, renderer;

static void on_submit(void *jobs, struct drm_device *drm, bool is_render, u64 seqno, u32 start,
		      u32 end)
{
	if (is_render)
		sched_job_begin(jobs, &renderer, WORK_FRAGMENT, false);
	else
		sched_job_begin(jobs, &binner, WORK_GEOMETRY, false);
}

static void end_list(struct sched_jobs *jobs, const char *unit)
{
	if (sched_job_end(unit, false) == SCHED_NO_JOB)
		sched_job_end_unrecorded(jobs);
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
	{ "vc4_bcl_end_irq", .fields = "dev seqno ", .function = on_bin_end },
	{ "vc4_rcl_end_irq", .fields = "dev seqno ", .function = on_render_end },
	{ "vc4_submit_cl", .fields = "dev is_render seqno ctnqba ctnqea ", .function = on_submit },
};

static struct gpu_pmu_hook_set hooks = { hook_list, ARRAY_SIZE(hook_list), .system = "vc4" };

static int follow(struct sched_gpu *gpu)
{
	return gpu_pmu_hooks_get(&hooks, gpu->watched, &gpu->jobs);
}

static void unfollow(struct sched_gpu *gpu)
{
	gpu_pmu_hooks_put(&hooks);
}

const struct sched_route sched_by_vc4 = { follow, unfollow };
