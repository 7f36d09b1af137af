// SPDX-License-Identifier: GPL-2.0
/*
 * Follows vc4's jobs, on the Raspberry Pi 0 to 3, through the driver's own tracepoints.
 *
 * The binner and the renderer each run one command list at a time, so the unit itself
 * is the job's key. A reset gives the binner another list with no end event for the
 * one that hung, and the unit simply stays busy until that other list ends.
 */

#include <linux/platform_device.h>

#include "sources/runtime_pm.h"
#include "sched.h"

struct drm_device;

/**
 * struct unit - the binner or the renderer. Its address is the key of its list.
 * @groups: what it keeps busy
 * @unknown: its address is the key of a doubt, which lasts from when the GPU is attached until
 *	it is known whether the unit has a list
 */
struct unit {
	u8 groups;
	u8 unknown;
};

static const struct unit binner = { WORK_GEOMETRY }, renderer = { WORK_FRAGMENT };

/* Protects followed_device. Process context, inside the watcher's lock or a bus notifier. */
static DEFINE_MUTEX(followed_lock);
static struct device *followed_device;

/* Returns true if the unit's state had been unknown. */
static bool end_doubt(const struct unit *unit)
{
	return sched_job_may_exist(&unit->unknown) &&
	       sched_job_end(&unit->unknown, false) != SCHED_NO_JOB;
}

static void on_submit(void *jobs, struct drm_device *drm, bool is_render, u64 seqno, u32 start,
		      u32 end)
{
	const struct unit *unit = is_render ? &renderer : &binner;

	sched_job_begin(jobs, unit, 0, unit->groups, 0);
	end_doubt(unit);
}

static void end_list(struct sched_jobs *jobs, const struct unit *unit)
{
	if (sched_job_end(unit, false) == SCHED_NO_JOB && !end_doubt(unit))
		sched_job_end_unrecorded(jobs, unit, unit->groups);
}

static void on_bin_end(void *jobs, struct drm_device *drm, u64 seqno)
{
	end_list(jobs, &binner);
}

static void on_render_end(void *jobs, struct drm_device *drm, u64 seqno)
{
	end_list(jobs, &renderer);
}

/* Runtime PM is enabled while the GPU is part of a DRM device, and its jobs hold a reference. */
static void end_doubts_if_idle(struct device *dev)
{
	if (pm_runtime_enabled(dev) && !gpu_is_unused(dev))
		return;

	end_doubt(&binner);
	end_doubt(&renderer);
}

static int take_snapshot(void *jobs, struct gpu_pmu_snapshot *snapshot)
{
	end_doubts_if_idle(container_of(jobs, struct sched_gpu, jobs)->watched->dev);
	return sched_jobs_snapshot(jobs, snapshot);
}

/*
 * When vc4-drm or any of its components is unbound, the DRM device goes, and the GPU's lists get no
 * end event. The GPU itself stays bound to its driver.
 */
static int on_bus_event(struct notifier_block *notifier, unsigned long action, void *unused)
{
	if (action != BUS_NOTIFY_UNBOUND_DRIVER)
		return NOTIFY_DONE;

	mutex_lock(&followed_lock);
	if (followed_device && !pm_runtime_enabled(followed_device)) {
		sched_job_end(&binner, true);
		sched_job_end(&renderer, true);
		end_doubts_if_idle(followed_device);
	}
	mutex_unlock(&followed_lock);
	return NOTIFY_OK;
}

static struct notifier_block bus_notifier = { .notifier_call = on_bus_event };

/* follow() cannot do this, since it may itself be called from one of the bus's notifiers. */
int sched_vc4_init(void)
{
	return bus_register_notifier(&platform_bus_type, &bus_notifier);
}

void sched_vc4_exit(void)
{
	bus_unregister_notifier(&platform_bus_type, &bus_notifier);
}

static struct gpu_pmu_hook hook_list[] = {
	{ "vc4_bcl_end_irq", .fields = "dev:4 seqno:8 ", .function = on_bin_end },
	{ "vc4_rcl_end_irq", .fields = "dev:4 seqno:8 ", .function = on_render_end },
	{ "vc4_submit_cl", .fields = "dev:4 is_render:1 seqno:8 ctnqba:4 ctnqea:4 ",
	  .function = on_submit },
};

static struct gpu_pmu_hook_set hooks = { hook_list, ARRAY_SIZE(hook_list), .system = "vc4" };

static void set_followed_device(struct device *dev)
{
	mutex_lock(&followed_lock);
	followed_device = dev;
	mutex_unlock(&followed_lock);
}

static int follow(struct sched_gpu *gpu)
{
	int err;

	sched_job_begin(&gpu->jobs, &binner.unknown, 0, 0, binner.groups);
	sched_job_begin(&gpu->jobs, &renderer.unknown, 0, 0, renderer.groups);
	err = gpu_pmu_hooks_get(&hooks, gpu->watched, &gpu->jobs);
	if (err)
		return err;

	end_doubts_if_idle(gpu->watched->dev);
	set_followed_device(gpu->watched->dev);
	return 0;
}

static void unfollow(struct sched_gpu *gpu)
{
	set_followed_device(NULL);
	gpu_pmu_hooks_put(&hooks);
}

/* A list is often started from the interrupt that ends another, so its submitter is unknown. */
const struct sched_tracer sched_by_vc4 = {
	follow, unfollow, .snapshot = take_snapshot, .max_running = 4
};
