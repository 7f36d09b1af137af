// SPDX-License-Identifier: GPL-2.0
/*
 * Passes the sources' jobs on to gpu_pmu_task. They are listed even while no task event is
 * open, so that the first one knows what is already outstanding, and whose it is.
 */

#include <linux/export.h>

#include "core/core.h"
#include "core/jobs.h"

DEFINE_RAW_SPINLOCK(gpu_pmu_job_lock);
EXPORT_SYMBOL_GPL(gpu_pmu_job_lock);

/* Protects the next two, and serializes the subscriber's attach and detach. Process context. */
static DEFINE_MUTEX(attach_lock);
static LIST_HEAD(attached);
static const struct gpu_pmu_job_ops *subscriber;

/* Call it once, when the public members are set and the others are zero. */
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

static inline void add_job(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, pid_t submitter)
{
	list_add_tail(&job->node, &jobs->outstanding);
	job->submitter = submitter;
	job->groups = 0;
	job->stray = !submitter;
	INIT_HLIST_HEAD(&job->claims);
}

/* The current task submits @job, which need not be initialized. */
void gpu_pmu_job_submit(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job)
{
	add_job(jobs, job, current->pid);
	job->cpu = smp_processor_id();
	job->user = gpu_pmu_quota_user(current_cred());
	if (jobs->watcher)
		jobs->watcher->submit(jobs->subscriber, job);
}
EXPORT_SYMBOL_GPL(gpu_pmu_job_submit);

/* The current task submits a job for which there is no room yet. It will start as a stray. */
void gpu_pmu_job_overrun(struct gpu_pmu_jobs *jobs)
{
	__set_bit(gpu_pmu_quota_user(current_cred()), jobs->overrun);
	if (jobs->watcher)
		jobs->watcher->submit(jobs->subscriber, NULL);
}
EXPORT_SYMBOL_GPL(gpu_pmu_job_overrun);

/* Takes the place of gpu_pmu_job_submit() for a job whose submitter is unknown. */
void gpu_pmu_job_add_stray(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job)
{
	add_job(jobs, job, 0);
}
EXPORT_SYMBOL_GPL(gpu_pmu_job_add_stray);

/**
 * gpu_pmu_job_start() - report that a job is with the hardware
 * @jobs: its partition's jobs
 * @job: the job, which is not running
 * @ring: any value that stands for a queue whose jobs execute one after another
 * @groups: BIT() of each busy event that it counts towards, GPU_PMU_ANY_BUSY among them
 * @now: the time
 */
void gpu_pmu_job_start(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, unsigned long ring,
		       u8 groups, u64 now)
{
	if (!list_is_last(&job->node, &jobs->outstanding))
		list_move_tail(&job->node, &jobs->outstanding);
	job->ring = ring;
	job->groups = groups;
	if (jobs->watcher)
		jobs->watcher->start(jobs->subscriber, job, now);
}
EXPORT_SYMBOL_GPL(gpu_pmu_job_start);

/* If @job is running, it stops. It may be started again. */
void gpu_pmu_job_stop(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, u64 now)
{
	if (jobs->watcher && job->groups)
		jobs->watcher->stop(jobs->subscriber, job, now);
	job->groups = 0;
}
EXPORT_SYMBOL_GPL(gpu_pmu_job_stop);

/* @job is over, whether or not it ever started, and its memory may be reused. */
void gpu_pmu_job_end(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, u64 now)
{
	gpu_pmu_job_stop(jobs, job, now);
	if (!hlist_empty(&job->claims))
		jobs->watcher->end(job);
	list_del(&job->node);
}
EXPORT_SYMBOL_GPL(gpu_pmu_job_end);

/* Raises task-lost-samples for every reader. With @blind, it rises until a call without. */
void gpu_pmu_jobs_doubt(struct gpu_pmu_jobs *jobs, bool blind)
{
	jobs->blind = blind;
	if (jobs->watcher)
		jobs->watcher->doubt(jobs->subscriber);
}
EXPORT_SYMBOL_GPL(gpu_pmu_jobs_doubt);

/* There can be one subscriber. It is told of the sources that are attached already. */
int gpu_pmu_jobs_subscribe(const struct gpu_pmu_job_ops *ops)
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
