/* SPDX-License-Identifier: GPL-2.0 */
/* How gpu_pmu_task hears of the sources' jobs. */
#ifndef GPU_PMU_CORE_JOBS_H
#define GPU_PMU_CORE_JOBS_H

#include <linux/gpu_pmu_job.h>

/**
 * struct gpu_pmu_job_subscriber - the subscriber's callbacks, which may sleep
 * @attach: a partition has a source of jobs. Returns 0 or a negative errno.
 * @detach: undo a successful @attach, and clear &gpu_pmu_jobs.watcher
 */
struct gpu_pmu_job_subscriber {
	int (*attach)(struct gpu_pmu_jobs *jobs);
	void (*detach)(struct gpu_pmu_jobs *jobs);
};

int gpu_pmu_jobs_subscribe(const struct gpu_pmu_job_subscriber *ops);
void gpu_pmu_jobs_unsubscribe(void);

#endif
