/* SPDX-License-Identifier: GPL-2.0 */
/* Puts the kernel's samples together into jobs, and those onto their rings. */
#ifndef JOB_LOG_H
#define JOB_LOG_H

#include <linux/gpu_pmu_task.h>

#include "model/timeline.h"

/**
 * struct job_log - all zero to begin with
 * @rings: a tree of every &struct job_ring
 * @running: a tree of the jobs whose last sample has not come
 */
struct job_log {
	void *rings;
	void *running;
};

/* A stretch of time, in nanoseconds of the monotonic clock. */
struct time_span {
	uint64_t begin;
	uint64_t end;
};

/* What one sample says: by @time, the job had a further @ns of GPU time. */
struct job_report {
	struct gpu_task_job job;
	uint64_t time;
	uint64_t ns;
};

struct time_span job_log_add(struct job_log *log, struct recording *recording, size_t process,
			     const struct job_report *report);
void job_log_finish(struct job_log *log, struct timeline *timeline, const size_t *places);

#endif
