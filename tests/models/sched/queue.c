// SPDX-License-Identifier: GPL-2.0
/* Schedulers, and what drivers do to them when a GPU hangs. Callers hold the card's mutex. */

#include <linux/slab.h>

#include "compat.h"
#include "model.h"

struct queue *queue_create(struct card *card, const struct ring *ring)
{
	struct device *dev = card->gpu->no_sched_dev ? NULL : card->drm.dev;
	size_t name_size = strlen(ring->name) + 1;
	struct queue *queue;
	int ret;

	queue = kzalloc(struct_size(queue, name, name_size), GFP_KERNEL);
	if (!queue)
		return ERR_PTR(-ENOMEM);
	memcpy(queue->name, ring->name, name_size);
	queue->card = card;
	queue->ring = ring;
	queue->fence_context = dma_fence_context_alloc(1);

	ret = compat_sched_init(&queue->sched, &job_ops, card->gpu->depth, queue->name, dev);
	if (ret) {
		kfree(queue);
		return ERR_PTR(ret);
	}
	list_add(&queue->link, &card->queues);
	atomic_inc(&card->gpu->schedulers);
	return queue;
}

void queue_destroy(struct queue *queue)
{
	struct gpu *gpu = queue->card->gpu;

	list_del(&queue->link);
	drm_sched_fini(&queue->sched);
	kfree(queue);
	atomic_dec(&gpu->schedulers);
}

enum drm_gpu_sched_stat queue_timed_out(struct drm_sched_job *job)
{
	struct queue *queue = container_of(job->sched, struct queue, sched);

	drm_sched_stop(&queue->sched, job);
	if (queue->resubmit)
		drm_sched_resubmit_jobs(&queue->sched);
	else
		jobs_cut_short(queue->card, queue);
	compat_sched_start(&queue->sched);
	queue->timed_out = true;
	return DRM_GPU_SCHED_STAT_RESET;
}

static int force_timeout(struct queue *queue, bool resubmit)
{
	queue->resubmit = resubmit;
	queue->timed_out = false;
	/* Freeing an earlier job cancels the timeout, so one attempt may not do. */
	while (!queue->timed_out && !list_empty(&queue->sched.pending_list)) {
		drm_sched_fault(&queue->sched);
		flush_delayed_work(&queue->sched.work_tdr);
	}
	return queue->timed_out ? 0 : -ENOENT;
}

int queue_fault(struct queue *queue, enum model_fault_kind kind)
{
	bool restart = kind == MODEL_FAULT_RESTART;

	if (queue->stopped != restart)
		return -EBUSY;

	switch (kind) {
	case MODEL_FAULT_TIMEOUT:
	case MODEL_FAULT_RESUBMIT:
		return force_timeout(queue, kind == MODEL_FAULT_RESUBMIT);
	case MODEL_FAULT_EMERGENCY_STOP:
	case MODEL_FAULT_ABANDON:
		drm_sched_stop(&queue->sched, NULL);
		jobs_cut_short(queue->card, queue);
		jobs_drop(queue, kind == MODEL_FAULT_EMERGENCY_STOP);
		compat_sched_start(&queue->sched);
		return 0;
	case MODEL_FAULT_STOP:
		drm_sched_stop(&queue->sched, NULL);
		queue->stopped = true;
		return 0;
	case MODEL_FAULT_RESTART:
		jobs_cut_short(queue->card, queue);
		compat_sched_start(&queue->sched);
		queue->stopped = false;
		return 0;
	}
	return -EINVAL;
}
