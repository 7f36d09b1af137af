// SPDX-License-Identifier: GPL-2.0
/*
 * The table of outstanding jobs, and the hooks that fill and empty it.
 *
 * A job is known by the address of the fence that ends it. Not every job gets the
 * scheduler's "done", so it also ends when that fence signals or is destroyed,
 * and when it grows too old. With a bare counter, one lost end would read as
 * full load for ever.
 */

#include <drm/gpu_scheduler.h>
#include <linux/hash.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "compat/compat.h"
#include "sched.h"

#define MAX_JOBS	4096
#define BUCKET_BITS	13

static unsigned int job_timeout_ms = 60 * MSEC_PER_SEC;
module_param(job_timeout_ms, uint, 0644);
MODULE_PARM_DESC(job_timeout_ms, "Give up a job that is outstanding this long (default 60000)");

/**
 * struct job - an outstanding job
 * @link: in its hash bucket, or in the free list
 * @age: in its GPU's list
 * @fence: what it waits for; only ever compared
 * @gpu: its GPU
 * @started: when it was handed to the driver
 * @groups: the groups that it keeps busy. While this is 0, @fence is the job's
 *	"scheduled" fence, whose signal will tell them.
 */
struct job {
	struct hlist_node link;
	struct list_head age;
	const struct dma_fence *fence;
	struct sched_gpu *gpu;
	u64 started;
	u8 groups;
};

/*
 * Protects all of these, and the GPUs in the list. Any context but NMI, through
 * gpu_pmu_lock(), also inside a fence's lock and a partition's.
 */
static DEFINE_RAW_SPINLOCK(job_lock);
static LIST_HEAD(gpus);
static struct sched_gpu *emitting_gpu;
static HLIST_HEAD(free_jobs);
static u64 latest_time;
static struct job_table {
	struct hlist_head buckets[1 << BUCKET_BITS];
	struct job jobs[MAX_JOBS];
} *table;

/* This clock may step back by a few nanoseconds when it is adjusted. */
static u64 job_clock(void)
{
	latest_time = max(ktime_get_mono_fast_ns(), latest_time);
	return latest_time;
}

static struct hlist_head *bucket_of(const struct dma_fence *fence)
{
	return &table->buckets[hash_ptr(fence, BUCKET_BITS)];
}

static struct job *find_job(const struct dma_fence *fence)
{
	struct job *job;

	hlist_for_each_entry(job, bucket_of(fence), link) {
		if (job->fence == fence)
			return job;
	}
	return NULL;
}

/* These three run for every job, where a call would cost as much as their work. */
static __always_inline void file_job(struct job *job, const struct dma_fence *fence, u8 groups,
				     u64 now)
{
	__hlist_del(&job->link);
	hlist_add_head(&job->link, bucket_of(fence));
	job->fence = fence;
	job->groups = groups;
	busy_union_begin(&job->gpu->busy, groups, now);
}

static __always_inline void begin_job(struct sched_gpu *gpu, const struct dma_fence *fence,
				      u8 groups)
{
	struct job *job = hlist_entry_safe(free_jobs.first, struct job, link);

	if (!job) {
		gpu->lost = true;
		return;
	}

	job->gpu = gpu;
	job->started = job_clock();
	list_add_tail(&job->age, &gpu->jobs);
	file_job(job, fence, groups, job->started);
}

static __always_inline void end_job(struct job *job, u64 now)
{
	busy_union_end(&job->gpu->busy, job->groups, now);
	__list_del_entry(&job->age);
	__hlist_del(&job->link);
	hlist_add_head(&job->link, &free_jobs);
}

static noinline bool is_front_of(struct device *dev, const struct sched_gpu *gpu)
{
	const char * const *names = gpu->driver->front_drivers;

	return names && dev && match_string(names, -1, dev_driver_string(dev)) >= 0;
}

static __always_inline struct sched_gpu *gpu_of(const struct drm_gpu_scheduler *scheduler)
{
	struct sched_gpu *gpu;

	list_for_each_entry(gpu, &gpus, node) {
		if (gpu->dev == scheduler->dev || is_front_of(scheduler->dev, gpu))
			return gpu;
	}
	return NULL;
}

static void on_run(void *unused, struct drm_sched_job *job, struct drm_sched_entity *entity)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	struct sched_gpu *gpu = gpu_of(job->sched);
	u8 groups;

	if (gpu && gpu->driver->by_timeline) {
		begin_job(gpu, &job->s_fence->scheduled, 0);
	} else if (gpu) {
		groups = sched_groups_of_ring(gpu->driver, job->sched->name);
		if (groups)
			begin_job(gpu, &job->s_fence->finished, groups);
	}
	gpu_pmu_unlock(&job_lock, flags);
}

static void on_done(void *unused, struct drm_sched_fence *fence)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	struct job *job = find_job(&fence->finished);
	struct sched_gpu *gpu;

	if (job) {
		end_job(job, job_clock());
	} else {
		/* It was running before the hooks went on, or has been given up. */
		gpu = gpu_of(fence->sched);
		if (gpu && sched_groups_of_ring(gpu->driver, fence->sched->name))
			gpu->lost = true;
	}
	gpu_pmu_unlock(&job_lock, flags);
}

/* Linux 6.1 sets the parent too late for this, but has no driver that needs it. */
static void classify_by_timeline(struct job *job, struct dma_fence *scheduled)
{
	struct drm_sched_fence *fence = container_of(scheduled, struct drm_sched_fence, scheduled);
	struct dma_fence *parent = READ_ONCE(fence->parent);
	const struct dma_fence_ops *ops;
	const char *timeline;
	u8 groups;

	rcu_read_lock();
	ops = parent ? gpu_pmu_fence_ops(parent) : NULL;
	timeline = ops ? ops->get_timeline_name(parent) : NULL;
	groups = sched_groups_of_ring(job->gpu->driver, timeline);
	rcu_read_unlock();
	file_job(job, &fence->finished, groups, job_clock());
}

static bool is_emitted_job(struct dma_fence *fence)
{
	const struct dma_fence_ops *ops;
	bool result;

	if (!READ_ONCE(emitting_gpu))
		return false;

	rcu_read_lock();
	ops = gpu_pmu_fence_ops(fence);
	result = ops && !strcmp(ops->get_driver_name(fence), "virtio_gpu");
	rcu_read_unlock();
	return result;
}

static bool is_signaled(const struct dma_fence *fence)
{
	return test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags);
}

static void on_emit(void *unused, struct dma_fence *fence)
{
	unsigned long flags;

	if (!is_emitted_job(fence))
		return;

	flags = gpu_pmu_lock(&job_lock);
	/* The end of a later fence can signal this one before it is announced. */
	if (emitting_gpu && !is_signaled(fence))
		begin_job(emitting_gpu, fence, sched_groups_of_ring(emitting_gpu->driver, ""));
	gpu_pmu_unlock(&job_lock, flags);
}

static noinline void fence_signaled(struct dma_fence *fence, bool emitted)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	struct job *job = find_job(fence);

	if (job && job->groups)
		end_job(job, job_clock());
	else if (job)
		classify_by_timeline(job, fence);
	else if (emitted && emitting_gpu)
		emitting_gpu->lost = true;
	gpu_pmu_unlock(&job_lock, flags);
}

/* These two run for every fence in the system, and most leave without the lock. */
static void on_signaled(void *unused, struct dma_fence *fence)
{
	bool emitted = is_emitted_job(fence);

	if (emitted || !hlist_empty(bucket_of(fence)))
		fence_signaled(fence, emitted);
}

static void on_destroy(void *unused, struct dma_fence *fence)
{
	unsigned long flags;
	struct job *job;

	if (is_signaled(fence) || hlist_empty(bucket_of(fence)))
		return;

	flags = gpu_pmu_lock(&job_lock);
	job = find_job(fence);
	if (job) {
		/* When the work really ended is unknown. */
		job->gpu->lost = true;
		end_job(job, job_clock());
	}
	gpu_pmu_unlock(&job_lock, flags);
}

static struct gpu_pmu_hook fence_hooks[] = {
	{ .name = "dma_fence_signaled", .function = on_signaled },
	{ .name = "dma_fence_destroy", .function = on_destroy },
};

static struct gpu_pmu_hook job_hooks[] = {
	{ .name = "drm_sched_job_done", .old_name = "drm_sched_process_job", .function = on_done },
	{ .name = "drm_sched_job_run", .old_name = "drm_run_job", .function = on_run },
};

static struct gpu_pmu_hook emit_hooks[] = {
	{ .name = "dma_fence_emit", .function = on_emit },
};

struct gpu_pmu_hook_set sched_fence_hooks = { fence_hooks, ARRAY_SIZE(fence_hooks) };
struct gpu_pmu_hook_set sched_job_hooks = { job_hooks, ARRAY_SIZE(job_hooks) };
struct gpu_pmu_hook_set sched_emit_hooks = { emit_hooks, ARRAY_SIZE(emit_hooks) };

static void give_up_jobs(struct sched_gpu *gpu, u64 now, u64 min_age_ns)
{
	struct job *job, *next;

	list_for_each_entry_safe(job, next, &gpu->jobs, age) {
		if (now - job->started < min_age_ns)
			break;
		end_job(job, now);
		gpu->lost = true;
	}
}

int sched_jobs_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	struct sched_gpu *gpu = priv;
	u64 now = job_clock();
	unsigned int group;

	give_up_jobs(gpu, now, (u64)READ_ONCE(job_timeout_ms) * NSEC_PER_MSEC);
	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&gpu->busy, group, now);
	snapshot->lost = gpu->lost;
	gpu->lost = false;

	gpu_pmu_unlock(&job_lock, flags);
	return 0;
}

void sched_jobs_follow(struct sched_gpu *gpu)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);

	list_add(&gpu->node, &gpus);
	if (gpu->driver->by_emit)
		WRITE_ONCE(emitting_gpu, gpu);
	gpu_pmu_unlock(&job_lock, flags);
}

void sched_jobs_unfollow(struct sched_gpu *gpu)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);

	list_del(&gpu->node);
	if (gpu == emitting_gpu)
		WRITE_ONCE(emitting_gpu, NULL);
	give_up_jobs(gpu, job_clock(), 0);
	gpu_pmu_unlock(&job_lock, flags);
}

int sched_jobs_init(void)
{
	table = kvzalloc(sizeof(*table), GFP_KERNEL);
	if (!table)
		return -ENOMEM;

	for (int i = 0; i < MAX_JOBS; i++)
		hlist_add_head(&table->jobs[i].link, &free_jobs);
	return 0;
}

void sched_jobs_exit(void)
{
	kvfree(table);
}
