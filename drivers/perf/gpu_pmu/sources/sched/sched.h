/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time as the time during which a GPU has jobs outstanding. */
#ifndef GPU_PMU_SCHED_H
#define GPU_PMU_SCHED_H

#include <linux/dma-fence.h>

#include "watch/tracepoints.h"
#include "jobs.h"

#define SCHED_MAX_UNKNOWN_RINGS	8
#define SCHED_MAX_JOBS		4096

/**
 * struct sched_ring - the rings of a driver whose names start alike
 * @prefix: the start; NULL ends a list
 * @length: its length
 * @groups: WORK_*, or 0 for rings that run nothing on an engine
 */
struct sched_ring {
	const char *prefix;
	u8 length;
	u8 groups;
};

struct sched_gpu;

/**
 * struct sched_tracer - a set of tracepoints that shows when jobs begin and end
 * @follow: start to follow a GPU's jobs, or refuse it as the watcher's attach does
 * @unfollow: undo that. Once it returns, no hook is using the GPU.
 * @adopt: optional: begin the GPU's jobs from before @follow that this fence leads to. The fence
 *	may be any driver's, and may come twice. May sleep.
 * @snapshot: sched_jobs_snapshot(), or a function that calls it
 * @max_running: the running jobs for which a GPU has room
 * @max_queued: likewise for jobs that have yet to start; 0 if it does not see who submits them
 */
struct sched_tracer {
	int (*follow)(struct sched_gpu *gpu);
	void (*unfollow)(struct sched_gpu *gpu);
	void (*adopt)(struct sched_gpu *gpu, struct dma_fence *fence);
	int (*snapshot)(void *jobs, struct gpu_pmu_snapshot *snapshot);
	unsigned int max_running;
	unsigned int max_queued;
};

/**
 * struct sched_driver - how to read one driver's jobs
 * @tracer: its tracepoints
 * @rings: its rings; the first match counts
 * @by_timeline: @rings name the hardware fence's timeline, not the scheduler
 * @front_drivers: its schedulers may belong to a device of one of these drivers
 *	and not to the GPU's; ended by NULL
 * @unseen: see &struct gpu_pmu_desc
 */
struct sched_driver {
	const struct sched_tracer *tracer;
	const struct sched_ring *rings;
	bool by_timeline;
	const char * const *front_drivers;
	const char *unseen;
};

/**
 * struct sched_gpu - one GPU
 * @watched: its device
 * @driver: its driver
 * @source: its source
 * @node: in its tracer's list of GPUs, if that keeps one
 * @jobs: its outstanding jobs
 * @search_until: when the search for its earlier jobs is given up, in jiffies
 * @unknown_rings: a hash of each unknown ring's name that has been logged, then zeros
 */
struct sched_gpu {
	struct gpu_pmu_gpu *watched;
	const struct sched_driver *driver;
	struct gpu_pmu_source *source;
	struct list_head node;
	struct sched_jobs jobs;
	unsigned long search_until;
	u32 unknown_rings[SCHED_MAX_UNKNOWN_RINGS];
};

extern const struct sched_tracer sched_by_scheduler, sched_by_virtio, sched_by_vc4;

/* Unlike dma_fence_is_signaled(), this never asks the driver, and never signals the fence. */
static inline bool sched_has_signaled(const struct dma_fence *fence)
{
	return test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags);
}

/* vc4.c */
int sched_vc4_init(void);
void sched_vc4_exit(void);

/* Call this in every loop of sched_adopt_jobs(), which must stop when it returns false. */
static inline bool sched_search_goes_on(struct sched_gpu *gpu)
{
	cond_resched();
	return time_before(jiffies, gpu->search_until);
}

/* clients.c */
void sched_adopt_jobs(struct sched_gpu *gpu);

/* rings.c */
extern const struct gpu_pmu_match * const sched_matches[];
u8 sched_groups_of_ring(const struct sched_driver *driver, const char *name);
u8 sched_groups_of_driver(const struct sched_driver *driver);
void sched_report_unknown_ring(struct sched_gpu *gpu, const char *name);

#endif
