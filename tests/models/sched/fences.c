// SPDX-License-Identifier: GPL-2.0
/* Puts jobs' fences where drivers do: into a buffer that the jobs use, or into a sync object. */

#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_syncobj.h>
#include <linux/dma-fence-chain.h>
#include <linux/slab.h>

#include "model.h"

static void buffer_free(struct drm_gem_object *buffer)
{
	drm_gem_object_release(buffer);
	kfree(buffer);
}

static const struct drm_gem_object_funcs buffer_funcs = { .free = buffer_free };

static int open_buffer(struct client *client, struct drm_file *file)
{
	struct drm_gem_object *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	u32 handle;
	int ret;

	if (!buffer)
		return -ENOMEM;
	buffer->funcs = &buffer_funcs;
	drm_gem_private_object_init(&client->card->drm, buffer, PAGE_SIZE);
	ret = drm_gem_handle_create(file, buffer, &handle);
	drm_gem_object_put(buffer);
	client->buffer = buffer;
	return ret;
}

static int open_sync_object(struct client *client, struct drm_file *file)
{
	int ret = drm_syncobj_create(&client->sync_object, 0, NULL);
	u32 handle;

	if (ret)
		return ret;
	ret = drm_syncobj_get_handle(file, client->sync_object, &handle);
	drm_syncobj_put(client->sync_object);
	return ret;
}

int fences_open(struct client *client, struct drm_file *file)
{
	if (client->card->gpu->has_buffers)
		return open_buffer(client, file);
	if (client->card->gpu->has_sync_objects)
		return open_sync_object(client, file);
	return 0;
}

static void add_to_buffer(struct drm_gem_object *buffer, struct dma_fence *fence)
{
	dma_resv_lock(buffer->resv, NULL);
	if (!WARN_ON(dma_resv_reserve_fences(buffer->resv, 1)))
		dma_resv_add_fence(buffer->resv, fence, DMA_RESV_USAGE_BOOKKEEP);
	dma_resv_unlock(buffer->resv);
}

/* The sync object is a timeline, so the fence is one link in a chain. */
static void add_to_sync_object(struct drm_syncobj *object, struct dma_fence *fence)
{
	struct dma_fence_chain *link = dma_fence_chain_alloc();
	static atomic64_t last_point;

	if (!WARN_ON(!link))
		drm_syncobj_add_point(object, link, fence, atomic64_inc_return(&last_point));
}

void fences_publish(struct client *client, struct dma_fence *fence)
{
	if (client->buffer)
		add_to_buffer(client->buffer, fence);
	if (client->sync_object)
		add_to_sync_object(client->sync_object, fence);
}
