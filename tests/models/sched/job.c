// SPDX-License-Identifier: GPL-2.0
/* A job's life, from submission through the hardware to being freed. */

#include <linux/pm_runtime.h>
#include <linux/slab.h>

#include "compat.h"
#include "model.h"
#include "model_io.h"

struct hardware_fence {
	struct dma_fence base;
	/* The fence's own. */
	spinlock_t lock;
	const struct gpu *gpu;
	const struct ring *ring;
};

struct job {
	struct drm_sched_job base;
	struct client *client;
	struct queue *queue;
	enum model_job_kind kind;
	u64 length_ns;
	bool prepared;
	bool ran;
	/* What the ledger is to say of it, and its place there once it runs. */
	struct ledger_entry draft, *entry;
	/* In the card's running jobs. Whoever takes it out signals the fence. */
	struct list_head link;
	struct dma_fence *hardware;
	struct hrtimer timer;
	struct dma_fence_cb scheduled_cb;
	struct dma_fence_cb finished_cb;
};

static struct job *to_job(struct drm_sched_job *base)
{
	return container_of(base, struct job, base);
}

static const char *fence_driver_name(struct dma_fence *fence)
{
	return container_of(fence, struct hardware_fence, base)->gpu->driver_name;
}

static const char *fence_timeline_name(struct dma_fence *fence)
{
	const struct ring *ring = container_of(fence, struct hardware_fence, base)->ring;

	return ring->timeline ?: ring->name;
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_driver_name,
	.get_timeline_name = fence_timeline_name,
};

/* Newer kernels clear a signalled fence's ops unless it has a release, as PowerVR's have. */
static const struct dma_fence_ops timeline_fence_ops = {
	.get_driver_name = fence_driver_name,
	.get_timeline_name = fence_timeline_name,
	.release = dma_fence_free,
};

static struct dma_fence *fence_create(struct queue *queue)
{
	struct hardware_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL | __GFP_NOFAIL);

	spin_lock_init(&fence->lock);
	fence->gpu = queue->card->gpu;
	fence->ring = queue->ring;
	dma_fence_init(&fence->base, queue->ring->timeline ? &timeline_fence_ops : &fence_ops,
		       &fence->lock, queue->fence_context, ++queue->fence_seqno);
	return &fence->base;
}

static void fence_signal_and_put(struct dma_fence *fence)
{
	dma_fence_signal(fence);
	dma_fence_put(fence);
}

/* Returns the fence to signal once the GPU's lock is dropped. */
static struct dma_fence *take_off_hardware(struct job *job)
{
	struct card *card = job->queue->card;
	enum engine engine = job->queue->ring->engine;
	struct gpu *gpu = card->gpu;

	/* Under the lock, because an interrupt raised on two CPUs at once is lost. */
	if (!gpu->no_irq && !card->unbound)
		model_irq_raise(gpu->irq);
	list_del_init(&job->link);
	stopwatch_end(&job->client->busy[engine]);
	groups_end(gpu->truth.inner, engine);
	ledger_stamp(job->entry, INNER_END);
	return job->hardware;
}

static enum hrtimer_restart job_time_is_up(struct hrtimer *timer)
{
	struct job *job = container_of(timer, struct job, timer);
	struct gpu *gpu = job->queue->card->gpu;
	struct dma_fence *fence = NULL;
	unsigned long flags;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	if (!list_empty(&job->link))
		fence = take_off_hardware(job);
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
	if (fence)
		fence_signal_and_put(fence);
	return HRTIMER_NORESTART;
}

/* Finishes the oldest running job that fits, where NULL fits all. */
static bool finish_one(struct card *card, const struct queue *queue, const struct ring *ring,
		       bool only_held)
{
	struct dma_fence *fence = NULL;
	struct job *job;

	raw_spin_lock_irq(&card->gpu->lock);
	list_for_each_entry(job, &card->running, link) {
		if ((!queue || job->queue == queue) && (!ring || job->queue->ring == ring) &&
		    (!only_held || job->kind == MODEL_JOB_HELD)) {
			fence = take_off_hardware(job);
			break;
		}
	}
	raw_spin_unlock_irq(&card->gpu->lock);
	if (fence)
		fence_signal_and_put(fence);
	cond_resched();
	return fence;
}

void jobs_release(struct card *card, const struct ring *ring, unsigned int count)
{
	while (count && finish_one(card, NULL, ring, true))
		count--;
}

/* Takes a queue's jobs off the hardware, or those of every queue. */
void jobs_cut_short(struct card *card, const struct queue *queue)
{
	while (finish_one(card, queue, NULL, false))
		continue;
}

/* The scheduler asks for more dependencies just before its tracepoint for a run. */
static struct dma_fence *job_prepare(struct drm_sched_job *base, struct drm_sched_entity *entity)
{
	struct job *job = to_job(base);
	struct gpu *gpu = job->queue->card->gpu;

	/* Linux 6.1 also asks of the jobs that it is killing. */
	if (current == READ_ONCE(job->client->closer))
		return NULL;

	raw_spin_lock_irq(&gpu->lock);
	job->prepared = true;
	job->entry = ledger_add(gpu, &job->draft);
	ledger_stamp(job->entry, OUTER_BEGIN);
	groups_begin(gpu->truth.outer, job->queue->ring->engine);
	raw_spin_unlock_irq(&gpu->lock);
	return NULL;
}

static struct dma_fence *job_run(struct drm_sched_job *base)
{
	struct job *job = to_job(base);
	struct gpu *gpu = job->queue->card->gpu;
	struct dma_fence *fence = NULL, *over;

	if (job->kind == MODEL_JOB_TIMED || job->kind == MODEL_JOB_HELD)
		fence = fence_create(job->queue);
	over = dma_fence_get(fence);

	/* A job that is run again goes on under the new fence, unless it has ended. */
	raw_spin_lock_irq(&gpu->lock);
	if (job->ran ? !list_empty(&job->link) : job->kind == MODEL_JOB_HELD || job->length_ns)
		swap(job->hardware, over);
	job->ran = true;
	gpu->truth.runs++;
	raw_spin_unlock_irq(&gpu->lock);

	if (over)
		fence_signal_and_put(over);
	return job->kind == MODEL_JOB_ERROR ? ERR_PTR(-EIO) : fence;
}

static ktime_t schedule_end(struct job *job)
{
	struct queue *queue = job->queue;
	ktime_t start = ktime_get();

	if (queue->card->gpu->in_order)
		start = max(start, queue->free_at);
	queue->free_at = ktime_add_safe(start, job->length_ns);
	return queue->free_at;
}

/* The hardware starts only here, because until now a PowerVR job's kind is unknown. */
static void job_scheduled(struct dma_fence *fence, struct dma_fence_cb *cb)
{
	struct job *job = container_of(cb, struct job, scheduled_cb);
	enum engine engine = job->queue->ring->engine;
	struct card *card = job->queue->card;
	unsigned long flags;

	if (!job->hardware)
		return;

	raw_spin_lock_irqsave(&card->gpu->lock, flags);
	ledger_stamp(job->entry, INNER_BEGIN);
	groups_begin(card->gpu->truth.inner, engine);
	stopwatch_begin(&job->client->busy[engine]);
	list_add_tail(&job->link, &card->running);
	if (job->kind == MODEL_JOB_TIMED || card->unbound)
		hrtimer_start(&job->timer, card->unbound ? 0 : schedule_end(job), HRTIMER_MODE_ABS);
	raw_spin_unlock_irqrestore(&card->gpu->lock, flags);
}

static void job_finished(struct dma_fence *fence, struct dma_fence_cb *cb)
{
	struct job *job = container_of(cb, struct job, finished_cb);
	struct gpu *gpu = job->queue->card->gpu;
	unsigned long flags;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	if (job->prepared)
		groups_end(gpu->truth.outer, job->queue->ring->engine);
	else
		gpu->truth.killed++;
	gpu->truth.finished++;
	ledger_stamp(job->entry, OUTER_END);
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
}

static void job_free(struct drm_sched_job *base)
{
	struct job *job = to_job(base);
	struct client *client = job->client;
	struct device *dev = client->card->drm.dev;

	hrtimer_cancel(&job->timer);
	/* A fence counts as signalled while its callbacks still run. This waits for them. */
	dma_fence_remove_callback(&base->s_fence->finished, &job->finished_cb);
	drm_sched_job_cleanup(base);
	kfree(job);
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
	client_put(client);
}

/* Frees a stopped scheduler's jobs behind its back. */
void jobs_drop(struct queue *queue, bool signal)
{
	struct drm_sched_job *base, *next;

	list_for_each_entry_safe(base, next, &queue->sched.pending_list, list) {
		list_del_init(&base->list);
		if (signal)
			dma_fence_signal(&base->s_fence->finished);
		else
			to_job(base)->client->abandoned[queue->ring->engine]++;
		job_free(base);
	}
}

const struct drm_sched_backend_ops job_ops = {
	.prepare_job = job_prepare,
	.run_job = job_run,
	.timedout_job = queue_timed_out,
	.free_job = job_free,
};

static void draft_entry(struct job *job)
{
	if (!(current->flags & PF_KTHREAD)) {
		job->draft.pid = task_tgid_nr(current);
		job->draft.tid = task_pid_nr(current);
	}
	job->draft.queue = job->queue->fence_context;
	job->draft.engine = job->queue->ring->engine;
	job->draft.submitted = ktime_get_ns();
}

/* Queues one job. The caller gets a reference to its finished fence. */
struct drm_sched_fence *job_submit(struct client *client, const struct model_submit *args)
{
	struct context *context = client->contexts[args->ring];
	struct drm_sched_fence *fence;
	struct job *job;
	int ret;

	job = kzalloc(sizeof(*job), GFP_KERNEL);
	if (!job)
		return ERR_PTR(-ENOMEM);
	ret = compat_job_init(&job->base, &context->entity, client, client->id);
	if (ret) {
		kfree(job);
		return ERR_PTR(ret);
	}

	kref_get(&client->kref);
	job->client = client;
	job->queue = context->queue;
	job->kind = args->kind;
	job->length_ns = args->length_ns;
	if (client->card->gpu->has_ledger)
		draft_entry(job);
	INIT_LIST_HEAD(&job->link);
	hrtimer_setup(&job->timer, job_time_is_up, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	/* This fails only where runtime PM is off, and then too takes its reference. */
	pm_runtime_get_sync(client->card->drm.dev);

	drm_sched_job_arm(&job->base);
	fence = job->base.s_fence;
	dma_fence_get(&fence->finished);
	dma_fence_add_callback(&fence->scheduled, &job->scheduled_cb, job_scheduled);
	dma_fence_add_callback(&fence->finished, &job->finished_cb, job_finished);
	fences_publish(client, &fence->finished);
	drm_sched_entity_push_job(&job->base);
	return fence;
}
