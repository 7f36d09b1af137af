// SPDX-License-Identifier: GPL-2.0
/* The render node: open files, their ioctls and their fdinfo. */

#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "compat.h"
#include "model.h"

/* A scheduler frees a client's last job, and cannot destroy itself from there. */
static struct workqueue_struct *destroyer;
static atomic_t nr_clients;
static atomic64_t last_client_id;

static unsigned int client_kib;
module_param(client_kib, uint, 0644);
MODULE_PARM_DESC(client_kib, "The memory that each client's fdinfo gives, or 0 for none");

static void client_destroy(struct work_struct *work)
{
	struct client *client = container_of(work, struct client, destroy);
	struct card *card = client->card;
	struct gpu *gpu = card->gpu;

	raw_spin_lock_irq(&gpu->lock);
	for (int engine = 0; engine < NR_ENGINES; engine++) {
		for (int i = 0; i < client->abandoned[engine]; i++)
			groups_end(gpu->truth.outer, engine);
	}
	raw_spin_unlock_irq(&gpu->lock);

	mutex_lock(&card->mutex);
	for (int i = 0; i < gpu->nr_rings; i++) {
		if (client->contexts[i] && gpu->per_context)
			queue_destroy(client->contexts[i]->queue);
		kfree(client->contexts[i]);
	}
	mutex_unlock(&card->mutex);

	kfree(client);
	drm_dev_put(&card->drm);
	if (atomic_dec_and_test(&nr_clients))
		wake_up_var(&nr_clients);
}

static void client_release(struct kref *kref)
{
	queue_work(destroyer, &container_of(kref, struct client, kref)->destroy);
}

void client_put(struct client *client)
{
	kref_put(&client->kref, client_release);
}

static int client_open(struct drm_device *drm, struct drm_file *file)
{
	struct client *client = kzalloc(sizeof(*client), GFP_KERNEL);
	int ret;

	if (!client)
		return -ENOMEM;
	kref_init(&client->kref);
	INIT_WORK(&client->destroy, client_destroy);
	client->card = container_of(drm, struct card, drm);
	ret = fences_open(client, file);
	if (ret) {
		kfree(client);
		return ret;
	}
	client->id = atomic64_inc_return(&last_client_id);
	drm_dev_get(drm);
	atomic_inc(&nr_clients);
	file->driver_priv = client;
	return 0;
}

static void client_close(struct drm_device *drm, struct drm_file *file)
{
	struct client *client = file->driver_priv;

	WRITE_ONCE(client->closer, current);
	for (int i = 0; i < MAX_RINGS; i++) {
		if (client->contexts[i])
			drm_sched_entity_fini(&client->contexts[i]->entity);
	}
	WRITE_ONCE(client->closer, NULL);
	client_put(client);
}

static int context_create(struct client *client, unsigned int ring)
{
	struct card *card = client->card;
	struct drm_gpu_scheduler *sched;
	struct context *context;
	struct queue *queue;
	int ret;

	context = kzalloc(sizeof(*context), GFP_KERNEL);
	if (!context)
		return -ENOMEM;
	queue = card->shared[ring] ?: queue_create(card, &card->gpu->rings[ring]);
	if (IS_ERR(queue)) {
		ret = PTR_ERR(queue);
		goto free_context;
	}
	if (!card->gpu->per_context)
		card->shared[ring] = queue;

	/* A queue that is left over goes with the card. */
	sched = &queue->sched;
	ret = drm_sched_entity_init(&context->entity, DRM_SCHED_PRIORITY_NORMAL, &sched, 1, NULL);
	if (ret)
		goto free_context;
	context->queue = queue;
	client->contexts[ring] = context;
	return 0;

free_context:
	kfree(context);
	return ret;
}

/* Returns the last job's fence. */
static struct drm_sched_fence *submit_all(struct client *client, const struct model_submit *args)
{
	struct drm_sched_fence *fence;
	int ret;

	if (client->card->unbound)
		return ERR_PTR(-ENODEV);
	ret = client->contexts[args->ring] ? 0 : context_create(client, args->ring);
	if (ret)
		return ERR_PTR(ret);

	fence = job_submit(client, args);
	for (u32 i = 1; i < args->count && !IS_ERR(fence); i++) {
		dma_fence_put(&fence->finished);
		cond_resched();
		fence = job_submit(client, args);
	}
	return fence;
}

static int submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct client *client = file->driver_priv;
	const struct model_submit *args = data;
	struct card *card = client->card;
	struct drm_sched_fence *fence;
	struct dma_fence *awaited;
	int ret = 0;

	if (args->ring >= card->gpu->nr_rings || args->kind > MODEL_JOB_ERROR || !args->count ||
	    args->wait > MODEL_WAIT_FINISHED || args->length_ns > KTIME_MAX ||
	    (args->length_ns && args->kind != MODEL_JOB_TIMED))
		return -EINVAL;

	mutex_lock(&card->mutex);
	fence = submit_all(client, args);
	mutex_unlock(&card->mutex);
	if (IS_ERR(fence))
		return PTR_ERR(fence);

	if (args->wait != MODEL_WAIT_NONE) {
		awaited = args->wait == MODEL_WAIT_STARTED ? &fence->scheduled : &fence->finished;
		/* Restarting the call would submit the jobs again. */
		ret = dma_fence_wait(awaited, true) ? -EINTR : 0;
		/* This takes the fence's lock, and so waits out its tracepoint and callbacks. */
		dma_fence_get_status(awaited);
	}
	dma_fence_put(&fence->finished);
	return ret;
}

struct kernel_submission {
	struct drm_file *file;
	struct model_submit *args;
};

static long submit_delegated(void *data)
{
	struct kernel_submission *delegation = data;

	return submit_ioctl(NULL, delegation->args, delegation->file);
}

static int delegate_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct kernel_submission delegation = { file, data };

	return work_on_cpu(raw_smp_processor_id(), submit_delegated, &delegation);
}

static int release_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct card *card = container_of(drm, struct card, drm);
	const struct model_release *args = data;

	if (args->ring >= card->gpu->nr_rings && args->ring != MODEL_ALL)
		return -EINVAL;

	mutex_lock(&card->mutex);
	jobs_release(card, args->ring == MODEL_ALL ? NULL : &card->gpu->rings[args->ring],
		     args->count);
	mutex_unlock(&card->mutex);
	return 0;
}

static int fault_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct client *client = file->driver_priv;
	const struct model_fault *args = data;
	struct card *card = client->card;
	int ret;

	mutex_lock(&card->mutex);
	if (card->unbound)
		ret = -ENODEV;
	else if (args->ring >= card->gpu->nr_rings || !client->contexts[args->ring])
		ret = -EINVAL;
	else
		ret = queue_fault(client->contexts[args->ring]->queue, args->kind);
	mutex_unlock(&card->mutex);
	return ret;
}

/* Linux 6.1 has no drm_show_fdinfo(). */
static void show_fdinfo(struct seq_file *out, struct file *filp)
{
	struct client *client = ((struct drm_file *)filp->private_data)->driver_priv;
	struct gpu *gpu = client->card->gpu;
	u64 busy[ENGINE_NONE];

	raw_spin_lock_irq(&gpu->lock);
	for (int engine = 0; engine < ENGINE_NONE; engine++)
		busy[engine] = stopwatch_read(&client->busy[engine]);
	raw_spin_unlock_irq(&gpu->lock);

	seq_printf(out, "drm-driver:\t%s\ndrm-client-id:\t%llu\n", gpu->driver_name, client->id);
	for (int engine = 0; engine < ENGINE_NONE; engine++)
		seq_printf(out, "drm-engine-%s:\t%llu ns\n", engine_names[engine], busy[engine]);
	if (client_kib)
		seq_printf(out, "drm-resident-vram:\t%u KiB\n", client_kib);
}

static const struct drm_ioctl_desc ioctls[] = {
	DRM_IOCTL_DEF_DRV(MODEL_SUBMIT, submit_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(MODEL_RELEASE, release_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(MODEL_FAULT, fault_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(MODEL_DELEGATE, delegate_ioctl, DRM_RENDER_ALLOW),
};

static const struct file_operations fops = {
	.owner = THIS_MODULE,
	DRM_GEM_FOPS,
	.show_fdinfo = show_fdinfo,
};

void client_fill_driver(struct drm_driver *driver)
{
	driver->driver_features = DRIVER_GEM | DRIVER_RENDER | DRIVER_SYNCOBJ;
	driver->desc = "Test driver on the DRM scheduler";
	driver->open = client_open;
	driver->postclose = client_close;
	driver->ioctls = ioctls;
	driver->num_ioctls = ARRAY_SIZE(ioctls);
	driver->fops = &fops;
	compat_set_date(driver);
}

int clients_init(void)
{
	destroyer = alloc_ordered_workqueue(KBUILD_MODNAME, 0);
	return destroyer ? 0 : -ENOMEM;
}

/* Every file is closed and every card unbound, but their last jobs may not be freed yet. */
void clients_exit(void)
{
	wait_var_event(&nr_clients, !atomic_read(&nr_clients));
	destroy_workqueue(destroyer);
}
