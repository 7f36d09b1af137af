// SPDX-License-Identifier: GPL-2.0
/*
 * Follows jobs through the tracepoints of the DRM scheduler and of dma_fence.
 *
 * A job's key is the fence that ends it. Not every job gets the scheduler's "done"
 * event, so a job also ends when that fence signals or is destroyed.
 */

#include <drm/gpu_scheduler.h>
#include <linux/kallsyms.h>
#include <linux/rculist.h>
#include <linux/string.h>

#include "compat/compat.h"
#include "sched.h"

/*
 * The watcher serializes changes to the list. Hooks read it without a lock, and
 * gpu_pmu_hooks_put() waits for those that may have seen a GPU on it.
 */
static LIST_HEAD(scheduled_gpus);

/* Finds the GPU whose schedulers belong to @dev, a device of another driver. */
static struct sched_gpu *gpu_behind(struct device *dev)
{
	struct sched_gpu *gpu;

	list_for_each_entry_lockless(gpu, &scheduled_gpus, node) {
		const char * const *names = gpu->driver->front_drivers;

		if (names && dev && match_string(names, -1, dev_driver_string(dev)) >= 0)
			return gpu;
	}
	return NULL;
}

static inline struct sched_gpu *gpu_of(const struct drm_gpu_scheduler *scheduler)
{
	struct sched_gpu *gpu;

	list_for_each_entry_lockless(gpu, &scheduled_gpus, node) {
		if (gpu->watched->dev == scheduler->dev)
			return gpu;
	}
	return gpu_behind(scheduler->dev);
}

static inline void begin_on_ring(struct sched_gpu *gpu, struct drm_sched_fence *fence,
				 const char *ring)
{
	u8 groups = sched_groups_of_ring(gpu->driver, ring);
	u8 doubtful = 0;

	if (groups == WORK_UNKNOWN) {
		sched_report_unknown_ring(gpu, ring);
		doubtful = NAMED_GROUPS;
	}
	if (groups)
		sched_job_begin(&gpu->jobs, &fence->finished, (unsigned long)fence->sched, groups,
				doubtful);
}

/* Only this hook runs in the submitter. A job that is killed unrun still signals its fence. */
static void on_queue(void *unused, struct drm_sched_job *job, struct drm_sched_entity *entity)
{
	struct sched_gpu *gpu = gpu_of(job->sched);

	if (gpu)
		sched_job_queue(&gpu->jobs, &job->s_fence->finished);
}

static void on_run(void *unused, struct drm_sched_job *job, struct drm_sched_entity *entity)
{
	struct sched_gpu *gpu = gpu_of(job->sched);

	if (!gpu)
		return;
	/*
	 * Only the hardware's fence tells such a job's kind, and that exists only once the
	 * "scheduled" fence signals. A marker lets on_signaled() recognize that one.
	 */
	if (gpu->driver->by_timeline)
		sched_job_mark(&gpu->jobs, &job->s_fence->scheduled, &job->s_fence->finished);
	else
		begin_on_ring(gpu, job->s_fence, job->sched->name);
}

static void begin_on_timeline(struct drm_sched_fence *fence)
{
	struct dma_fence *hardware = READ_ONCE(fence->parent);
	struct sched_gpu *gpu = gpu_of(fence->sched);
	const struct dma_fence_ops *ops;

	if (!gpu)
		return;

	rcu_read_lock();
	ops = hardware ? gpu_pmu_fence_ops(hardware) : NULL;
	if (ops)
		begin_on_ring(gpu, fence, ops->get_timeline_name(hardware));
	else /* Nothing went to the hardware, and "done" follows at once. */
		sched_job_begin(&gpu->jobs, &fence->finished, (unsigned long)fence->sched,
				WORK_UNKNOWN, 0);
	rcu_read_unlock();
}

static void on_done(void *unused, struct drm_sched_fence *fence)
{
	struct sched_gpu *gpu;
	u8 groups;

	if (sched_job_end(&fence->finished, false) != SCHED_NO_JOB)
		return;

	gpu = gpu_of(fence->sched);
	if (!gpu)
		return;

	groups = sched_groups_of_ring(gpu->driver, fence->sched->name);
	if (groups == WORK_UNKNOWN)
		groups = ALL_GROUPS;
	if (groups)
		sched_job_end_unrecorded(&gpu->jobs, &fence->finished, groups);
}

static void on_signaled(void *unused, struct dma_fence *fence)
{
	if (sched_job_may_exist(fence) && sched_job_end(fence, false) == SCHED_MARKER_ENDED)
		begin_on_timeline(container_of(fence, struct drm_sched_fence, scheduled));
}

static void on_destroy(void *unused, struct dma_fence *fence)
{
	/* Nothing tells when the work behind a fence that never signalled has ended. */
	if (!sched_has_signaled(fence) && sched_job_may_exist(fence))
		sched_job_end(fence, true);
}

/*
 * to_drm_sched_fence() would tie this module to the scheduler's, and a driver's own copy of the
 * scheduler gives its fences the same names and another layout. So this goes by the symbol.
 */
static bool is_finished_fence(const struct dma_fence *fence)
{
	const struct dma_fence_ops *ops;
	char symbol[KSYM_SYMBOL_LEN] = "";
	const char *module;

	rcu_read_lock();
	ops = gpu_pmu_fence_ops(fence);
	if (ops)
		sprint_symbol_no_offset(symbol, (unsigned long)ops->release);
	rcu_read_unlock();

	module = strchr(symbol, '[');
	return strstarts(symbol, "drm_sched_fence_release_finished") &&
	       (!module || !strcmp(module, "[gpu_sched]"));
}

/*
 * @fence may have signalled before its job had a record. A signaller sets the flag, fully ordered,
 * and then looks for the job, so either it finds the job or we find the flag.
 */
static void replay_signal(struct dma_fence *fence)
{
	/* Order the job's record before the flag. */
	smp_mb();
	if (sched_has_signaled(fence))
		on_signaled(NULL, fence);
}

/* Returns false if the scheduler's list is in use. */
static bool try_adopt_pending_jobs(struct sched_gpu *gpu, struct drm_sched_fence *fence)
{
	struct drm_gpu_scheduler *scheduler = fence->sched;
	struct drm_sched_job *job;
	bool found = false;

	/* This lock's holder may be interrupted by a waiter for the fence's lock, which we hold. */
	if (!spin_trylock(&scheduler->job_list_lock))
		return false;

	list_for_each_entry(job, &scheduler->pending_list, list) {
		if (sched_has_signaled(&job->s_fence->finished))
			continue;
		found = true;
		on_run(NULL, job, NULL);
		replay_signal(&job->s_fence->scheduled);
		replay_signal(&job->s_fence->finished);
	}
	spin_unlock(&scheduler->job_list_lock);

	/*
	 * The fence's job waits for something else, which may be a job that no file leads to, as
	 * v3d's cache cleaning waits for its compute job. PowerVR's jobs wait in firmware instead.
	 */
	if (!found && !gpu->driver->by_timeline && !sched_has_signaled(&fence->scheduled))
		sched_job_begin(&gpu->jobs, &fence->scheduled, 0, 0, ALL_GROUPS);
	return true;
}

/* A buffer keeps only a context's latest fence, so the jobs are taken from its scheduler. */
static void adopt_scheduler(struct sched_gpu *gpu, struct dma_fence *finished)
{
	struct drm_sched_fence *fence = container_of(finished, struct drm_sched_fence, finished);
	bool done = !is_finished_fence(finished);

	while (!done && sched_search_goes_on(gpu)) {
		/* A bound GPU's scheduler lasts until the fence signals, under this lock. */
		spin_lock_irq(&fence->lock);
		done = sched_has_signaled(finished) || gpu_of(fence->sched) != gpu ||
		       try_adopt_pending_jobs(gpu, fence);
		spin_unlock_irq(&fence->lock);
	}
}

/* The hooks that end jobs come first, so that no job is recorded whose end could be missed. */
static struct gpu_pmu_hook scheduler_hook_list[] = {
	{ "dma_fence_destroy", .function = on_destroy },
	{ "dma_fence_signaled", .function = on_signaled },
	{ "drm_sched_job_done", .old_name = "drm_sched_process_job", .function = on_done },
	{ "drm_sched_job_run", .old_name = "drm_run_job", .function = on_run },
	{ "drm_sched_job_queue", .old_name = "drm_sched_job", .function = on_queue },
};

static struct gpu_pmu_hook_set scheduler_hooks = {
	scheduler_hook_list, ARRAY_SIZE(scheduler_hook_list), .module = "gpu_sched"
};

static int follow_scheduler(struct sched_gpu *gpu)
{
	int err = gpu_pmu_hooks_get(&scheduler_hooks, gpu->watched, NULL);

	if (!err)
		list_add_rcu(&gpu->node, &scheduled_gpus);
	return err;
}

static void unfollow_scheduler(struct sched_gpu *gpu)
{
	list_del_rcu(&gpu->node);
	gpu_pmu_hooks_put(&scheduler_hooks);
}

const struct sched_tracer sched_by_scheduler = {
	follow_scheduler, unfollow_scheduler, adopt_scheduler, sched_jobs_snapshot,
	.max_running = SCHED_MAX_JOBS, .max_queued = SCHED_MAX_JOBS
};
