// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the jobs that a GPU already has when it is attached, of which no tracepoint will tell
 * until they end. The kernel keeps no list of jobs or of schedulers. But a driver puts each job's
 * fence into the buffers that the job uses, or into a sync object, and open DRM files hold those.
 */

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_syncobj.h>
#include <linux/dma-fence-unwrap.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>

#include "sched.h"

/* That of /dev/accel/accelN, which Linux 6.1 does not have. */
#define ACCELERATOR_MAJOR	261

/* A sync object gets the lowest free handle, so none is expected after this many free ones. */
#define MAX_FREE_HANDLES	4096

/* Anyone can hold any number of files, buffers and fences, and binding other devices waits. */
#define MAX_SEARCH_JIFFIES	HZ

static void adopt_from_fence(struct sched_gpu *gpu, struct dma_fence *container)
{
	struct dma_fence_unwrap cursor;
	struct dma_fence *fence;

	dma_fence_unwrap_for_each(fence, &cursor, container) {
		if (!sched_has_signaled(fence))
			gpu->driver->tracer->adopt(gpu, fence);
		if (!sched_search_goes_on(gpu)) {
			dma_fence_put(cursor.chain);
			return;
		}
	}
}

/* Returns a reference to the first buffer whose handle is at least @handle, and updates that. */
static struct drm_gem_object *next_buffer(struct drm_file *client, int *handle)
{
	struct drm_gem_object *buffer;

	spin_lock(&client->table_lock);
	buffer = idr_get_next(&client->object_idr, handle);
	if (buffer)
		drm_gem_object_get(buffer);
	spin_unlock(&client->table_lock);
	return buffer;
}

static void adopt_from_buffers(struct sched_gpu *gpu, struct drm_file *client)
{
	struct drm_gem_object *buffer;

	for (int handle = 0; sched_search_goes_on(gpu) && (buffer = next_buffer(client, &handle));
	     handle++) {
		struct dma_resv_iter cursor;
		struct dma_fence *fence;

		dma_resv_iter_begin(&cursor, buffer->resv, DMA_RESV_USAGE_BOOKKEEP);
		dma_resv_for_each_fence_unlocked(&cursor, fence)
			adopt_from_fence(gpu, fence);
		dma_resv_iter_end(&cursor);
		drm_gem_object_put(buffer);
	}
}

static void adopt_from_sync_objects(struct sched_gpu *gpu, struct drm_file *client)
{
	for (u32 handle = 1, last_used = 0; handle - last_used <= MAX_FREE_HANDLES; handle++) {
		struct drm_syncobj *object = drm_syncobj_find(client, handle);
		struct dma_fence *fence;

		if (!object)
			continue;
		last_used = handle;
		fence = drm_syncobj_fence_get(object);
		if (fence)
			adopt_from_fence(gpu, fence);
		dma_fence_put(fence);
		drm_syncobj_put(object);
		if (!sched_search_goes_on(gpu))
			return;
	}
}

/* For iterate_fd(). Takes a reference to a DRM file, and returns the descriptor after its own. */
static int take_if_drm(const void *result, struct file *file, unsigned int fd)
{
	struct inode *inode = file_inode(file);

	if (!S_ISCHR(inode->i_mode) || (file->f_mode & FMODE_PATH) || !file->private_data)
		return 0;
	if (imajor(inode) != DRM_MAJOR &&
	    (imajor(inode) != ACCELERATOR_MAJOR || !IS_ENABLED(CONFIG_DRM_ACCEL)))
		return 0;

	*(struct file **)result = get_file(file);
	return fd + 1;
}

/* Several drivers' nodes are not the GPU's own device, so every client is asked. */
static void adopt_from_file(struct sched_gpu *gpu, struct file *file)
{
	struct drm_file *client = file->private_data;

	/* A vendor's copy of DRM may have another layout. */
	if (client->filp != file)
		return;
	/* The fences of a device that has gone may never signal, and outlive their scheduler. */
	if (!READ_ONCE(client->minor->dev->registered))
		return;

	if (drm_core_check_feature(client->minor->dev, DRIVER_GEM))
		adopt_from_buffers(gpu, client);
	if (drm_core_check_feature(client->minor->dev, DRIVER_SYNCOBJ))
		adopt_from_sync_objects(gpu, client);
}

static void adopt_from_task(struct sched_gpu *gpu, struct task_struct *task)
{
	unsigned int next_fd = 0;

	while (sched_search_goes_on(gpu)) {
		struct file *file = NULL;

		task_lock(task);
		next_fd = iterate_fd(task->files, next_fd, take_if_drm, &file);
		task_unlock(task);
		if (!next_fd)
			return;

		adopt_from_file(gpu, file);
		fput(file);
	}
}

/*
 * Returns a reference to the first task whose ID is at least @id, and updates that. A thread that
 * shares its leader's files is passed over.
 */
static struct task_struct *next_task_with_files(int *id)
{
	struct task_struct *task = NULL;
	struct pid *pid;

	rcu_read_lock();
	for (; (pid = find_ge_pid(*id, &init_pid_ns)); ++*id) {
		*id = pid_nr(pid);
		task = pid_task(pid, PIDTYPE_PID);
		if (task && (thread_group_leader(task) ||
			     READ_ONCE(task->files) != READ_ONCE(task->group_leader->files)))
			break;
	}
	task = pid ? get_task_struct(task) : NULL;
	rcu_read_unlock();
	return task;
}

/*
 * The tracer's hooks must be attached already, so that no job falls between them and this. A job
 * that is not found marks the interval in which it ends.
 */
void sched_adopt_jobs(struct sched_gpu *gpu)
{
	struct task_struct *task;

	if (!IS_REACHABLE(CONFIG_DRM) || !gpu->driver->tracer->adopt)
		return;

	gpu->search_until = jiffies + MAX_SEARCH_JIFFIES;
	for (int id = 1; sched_search_goes_on(gpu) && (task = next_task_with_files(&id)); id++) {
		adopt_from_task(gpu, task);
		put_task_struct(task);
	}
}
