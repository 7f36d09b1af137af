// SPDX-License-Identifier: GPL-2.0
/* The foreign scheduler, for a module to include after defining SCHEDULER_EXPORT(). */

#include <linux/slab.h>
#include <linux/spinlock.h>

#include "scheduler.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* The lock of every fence. Only the dma_fence code takes it. */
static DEFINE_SPINLOCK(fence_lock);

static const char *fence_name(struct dma_fence *fence)
{
	return "drm_sched";
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_name,
	.get_timeline_name = fence_name,
};

int amddrm_sched_start_job(struct foreign_entity *entity)
{
	struct dma_fence *finished = kzalloc(sizeof(*finished), GFP_KERNEL);
	struct foreign_job *job = kzalloc(sizeof(*job), GFP_KERNEL);

	if (!finished || !job) {
		kfree(finished);
		kfree(job);
		return -ENOMEM;
	}
	dma_fence_init(finished, &fence_ops, &fence_lock, entity->context, ++entity->seqno);
	job->fence.finished = finished;
	list_add_tail(&job->link, &entity->jobs);

	trace_drm_sched_job(job, entity);
	trace_drm_sched_job_queue(job, entity);
	trace_drm_run_job(job, entity);
	trace_drm_sched_job_run(job, entity);
	return 0;
}

SCHEDULER_EXPORT(amddrm_sched_start_job);

void amddrm_sched_finish_jobs(struct foreign_entity *entity)
{
	struct foreign_job *job, *next;

	list_for_each_entry_safe(job, next, &entity->jobs, link) {
		trace_drm_sched_process_job(&job->fence);
		trace_drm_sched_job_done(&job->fence);
		dma_fence_signal(job->fence.finished);
		dma_fence_put(job->fence.finished);
		list_del(&job->link);
		kfree(job);
	}
}

SCHEDULER_EXPORT(amddrm_sched_finish_jobs);
