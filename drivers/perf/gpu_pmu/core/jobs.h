/* SPDX-License-Identifier: GPL-2.0 */
/* How gpu_pmu_task hears of the sources' jobs. */
#ifndef GPU_PMU_CORE_JOBS_H
#define GPU_PMU_CORE_JOBS_H

#include <linux/gpu_pmu_job.h>

/**
 * struct gpu_pmu_job_ops - the subscriber's callbacks
 * @attach: a partition has a source of jobs. Returns 0 or a negative errno. May sleep.
 * @detach: undo a successful @attach, and clear &gpu_pmu_jobs.watcher. May sleep.
 * @submit: the current task has submitted a job, which is NULL if it found no room
 * @start: a job is running
 * @stop: it no longer is
 * @end: a job that has claims, and is not running, is about to be freed
 * @doubt: time may have been missed, and &gpu_pmu_jobs.blind may have changed
 *
 * The last five are called under gpu_pmu_job_lock, through &gpu_pmu_jobs.watcher.
 */
struct gpu_pmu_job_ops {
	int (*attach)(struct gpu_pmu_jobs *jobs);
	void (*detach)(struct gpu_pmu_jobs *jobs);
	void (*submit)(void *subscriber, struct gpu_pmu_job *job);
	void (*start)(void *subscriber, struct gpu_pmu_job *job, u64 now);
	void (*stop)(void *subscriber, struct gpu_pmu_job *job, u64 now);
	void (*end)(struct gpu_pmu_job *job);
	void (*doubt)(void *subscriber);
};

int gpu_pmu_jobs_subscribe(const struct gpu_pmu_job_ops *ops);
void gpu_pmu_jobs_unsubscribe(void);

#endif
