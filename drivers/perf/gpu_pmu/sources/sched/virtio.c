// SPDX-License-Identifier: GPL-2.0
/*
 * Follows virtio_gpu's jobs. It has no scheduler: a job is a fence, from when it is
 * emitted to the host until it signals. The driver holds each such fence until then.
 */

#include <linux/string.h>

#include "compat/compat.h"
#include "sched.h"

static bool is_virtio_fence(struct dma_fence *fence)
{
	const struct dma_fence_ops *ops;
	bool result;

	rcu_read_lock();
	ops = gpu_pmu_fence_ops(fence);
	result = ops && !strcmp(ops->get_driver_name(fence), "virtio_gpu");
	rcu_read_unlock();
	return result;
}

/*
 * The key is not the fence's own address, or the hooks for the scheduler's GPUs
 * could end the job first, and it would then look like one that had no record.
 */
static const void *key_of(const struct dma_fence *fence)
{
	return &fence->seqno;
}

static void begin_job(struct sched_jobs *jobs, struct dma_fence *fence)
{
	/* The host ends a context's fences in turn. */
	sched_job_begin(jobs, key_of(fence), fence->context, WORK_RENDER, 0);
	/*
	 * The end of a later fence can signal this one before it is announced. The signaller
	 * sets the flag, fully ordered, and then looks for the job, so one of us sees the other.
	 */
	smp_mb();
	if (sched_has_signaled(fence))
		sched_job_end(key_of(fence), false);
}

/* A fence is emitted by the task that submits it. */
static void on_emit(void *jobs, struct dma_fence *fence)
{
	if (!is_virtio_fence(fence))
		return;

	sched_job_queue(jobs, key_of(fence));
	begin_job(jobs, fence);
}

/* The driver emits a fence before it puts it into a buffer or a sync object. */
static void adopt(struct sched_gpu *gpu, struct dma_fence *fence)
{
	if (is_virtio_fence(fence))
		begin_job(&gpu->jobs, fence);
}

static void on_signaled(void *jobs, struct dma_fence *fence)
{
	if (sched_job_may_exist(key_of(fence)) &&
	    sched_job_end(key_of(fence), false) != SCHED_NO_JOB)
		return;
	if (is_virtio_fence(fence))
		sched_job_end_unrecorded(jobs, key_of(fence), WORK_RENDER);
}

/* A fence that was adopted from another device's buffer may be that of a GPU that has gone. */
static void on_destroy(void *jobs, struct dma_fence *fence)
{
	if (!sched_has_signaled(fence) && sched_job_may_exist(key_of(fence)))
		sched_job_end(key_of(fence), true);
}

static struct gpu_pmu_hook hook_list[] = {
	{ "dma_fence_destroy", .function = on_destroy },
	{ "dma_fence_signaled", .function = on_signaled },
	{ "dma_fence_emit", .function = on_emit },
};

static struct gpu_pmu_hook_set hooks = { hook_list, ARRAY_SIZE(hook_list), .module = "vmlinux" };

static int follow(struct sched_gpu *gpu)
{
	return gpu_pmu_hooks_get(&hooks, gpu->watched, &gpu->jobs);
}

static void unfollow(struct sched_gpu *gpu)
{
	gpu_pmu_hooks_put(&hooks);
}

const struct sched_tracer sched_by_virtio = {
	follow, unfollow, adopt, sched_jobs_snapshot,
	.max_running = SCHED_MAX_JOBS, .max_queued = SCHED_MAX_JOBS
};
