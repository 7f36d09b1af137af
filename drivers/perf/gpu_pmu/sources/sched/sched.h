/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time as the time during which a GPU has jobs outstanding. */
#ifndef GPU_PMU_SCHED_H
#define GPU_PMU_SCHED_H

#include "sources/busy_union.h"
#include "watch/tracepoints.h"
#include "watch/watch.h"

/**
 * struct sched_ring - the rings of a driver whose names start alike
 * @prefix: the start; NULL ends a list
 * @groups: WORK_*, or 0 for rings that run nothing on an engine
 */
struct sched_ring {
	const char *prefix;
	u8 groups;
};

/**
 * struct sched_driver - how to read one driver's jobs
 * @rings: its rings; the first match counts
 * @by_timeline: @rings name the hardware fence's timeline, not the scheduler
 * @by_emit: it has no scheduler, and each fence that it emits is a job
 * @front_drivers: its schedulers may belong to a device of one of these drivers
 *	and not to the GPU's; ended by NULL
 */
struct sched_driver {
	const struct sched_ring *rings;
	bool by_timeline;
	bool by_emit;
	const char * const *front_drivers;
};

/**
 * struct sched_gpu - one GPU
 * @dev: its device
 * @driver: its driver
 * @node: in the list of GPUs with open events. The job lock protects the rest too.
 * @jobs: its jobs, oldest first
 * @busy: their time
 * @lost: a job was missed or given up since the last snapshot
 */
struct sched_gpu {
	struct device *dev;
	const struct sched_driver *driver;
	struct list_head node;
	struct list_head jobs;
	struct busy_union busy;
	bool lost;
};

/* rings.c */
extern const struct gpu_pmu_match * const sched_matches[];
u8 sched_groups_of_ring(const struct sched_driver *driver, const char *name);
u8 sched_groups_of_driver(const struct sched_driver *driver);

/* jobs.c */
extern struct gpu_pmu_hook_set sched_fence_hooks, sched_job_hooks, sched_emit_hooks;
int sched_jobs_init(void);
void sched_jobs_exit(void);
void sched_jobs_follow(struct sched_gpu *gpu);
void sched_jobs_unfollow(struct sched_gpu *gpu);
int sched_jobs_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot);

#endif
