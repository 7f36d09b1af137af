// SPDX-License-Identifier: GPL-2.0
/*
 * Tells gpu_pmu_task, the subscriber, of the sources that report jobs. Either may load first. The
 * jobs themselves go through the inline calls of <linux/gpu_pmu_job.h>.
 */

#include <linux/export.h>

#include "core/core.h"
#include "core/jobs.h"

raw_spinlock_t gpu_pmu_job_lock = __RAW_SPIN_LOCK_UNLOCKED(gpu_pmu_job_lock);
EXPORT_SYMBOL_GPL(gpu_pmu_job_lock);

/* Protects the next two, and serializes the subscriber's attach and detach. Process context. */
static DEFINE_MUTEX(attach_lock);
static LIST_HEAD(attached);
static const struct gpu_pmu_job_subscriber *subscriber;

/* Call this once, when the public members of @jobs are set and the others are zero. */
void gpu_pmu_jobs_init(struct gpu_pmu_jobs *jobs)
{
	INIT_LIST_HEAD(&jobs->outstanding);
}
EXPORT_SYMBOL_GPL(gpu_pmu_jobs_init);

/**
 * gpu_pmu_jobs_attach() - give a source's partition a gpu_task PMU
 * @jobs: the jobs, which count even while @source stands by as a fallback
 * @source: the source, which must stay registered until gpu_pmu_jobs_detach()
 *
 * May sleep.
 *
 * Return: 0, -EEXIST if another source reports the partition's jobs, or -ENOMEM.
 */
int gpu_pmu_jobs_attach(struct gpu_pmu_jobs *jobs, struct gpu_pmu_source *source)
{
	struct gpu_pmu_jobs *other;
	int err = 0;

	mutex_lock(&attach_lock);
	list_for_each_entry(other, &attached, node) {
		if (other->part == source->part)
			err = -EEXIST;
	}
	jobs->part = source->part;
	if (!err && subscriber)
		err = subscriber->attach(jobs);
	if (!err)
		list_add_tail(&jobs->node, &attached);
	mutex_unlock(&attach_lock);
	return err;
}
EXPORT_SYMBOL_GPL(gpu_pmu_jobs_attach);

/* Undoes gpu_pmu_jobs_attach(). Jobs may be outstanding, and count no further. May sleep. */
void gpu_pmu_jobs_detach(struct gpu_pmu_jobs *jobs)
{
	mutex_lock(&attach_lock);
	list_del(&jobs->node);
	if (subscriber)
		subscriber->detach(jobs);
	mutex_unlock(&attach_lock);
}
EXPORT_SYMBOL_GPL(gpu_pmu_jobs_detach);

/* There can be one subscriber. It is told of the sources that are attached already. */
int gpu_pmu_jobs_subscribe(const struct gpu_pmu_job_subscriber *ops)
{
	struct gpu_pmu_jobs *jobs;
	int err = 0;

	mutex_lock(&attach_lock);
	list_for_each_entry(jobs, &attached, node) {
		err = ops->attach(jobs);
		if (!err)
			continue;
		list_for_each_entry_continue_reverse(jobs, &attached, node)
			ops->detach(jobs);
		break;
	}
	subscriber = err ? NULL : ops;
	mutex_unlock(&attach_lock);
	return err;
}
EXPORT_SYMBOL_GPL(gpu_pmu_jobs_subscribe);

void gpu_pmu_jobs_unsubscribe(void)
{
	struct gpu_pmu_jobs *jobs;

	mutex_lock(&attach_lock);
	list_for_each_entry(jobs, &attached, node)
		subscriber->detach(jobs);
	subscriber = NULL;
	mutex_unlock(&attach_lock);
}
EXPORT_SYMBOL_GPL(gpu_pmu_jobs_unsubscribe);
