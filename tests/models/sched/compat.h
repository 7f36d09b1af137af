/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernels, even between point releases of one series. */
#ifndef MODEL_SCHED_COMPAT_H
#define MODEL_SCHED_COMPAT_H

#include <drm/drm_drv.h>
#include <drm/gpu_scheduler.h>

#include "features.h"
#include "model_hrtimer.h"

#ifndef HAVE_PREPARE_JOB
#define prepare_job dependency
#endif

#ifndef HAVE_STAT_RESET
#define DRM_GPU_SCHED_STAT_RESET DRM_GPU_SCHED_STAT_NOMINAL
#endif

/* The scheduler never times out by itself. */
static inline int compat_sched_init(struct drm_gpu_scheduler *sched,
				    const struct drm_sched_backend_ops *ops, u32 depth,
				    const char *name, struct device *dev)
{
#if defined(HAVE_INIT_ARGS)
	const struct drm_sched_init_args args = {
		.ops = ops,
#ifdef HAVE_NUM_RQS
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
		.credit_limit = depth,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = name,
		.dev = dev,
	};

	return drm_sched_init(sched, &args);
#elif defined(HAVE_NUM_RQS)
	return drm_sched_init(sched, ops, NULL, DRM_SCHED_PRIORITY_COUNT, depth, 0,
			      MAX_SCHEDULE_TIMEOUT, NULL, NULL, name, dev);
#else
	return drm_sched_init(sched, ops, depth, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL, name, dev);
#endif
}

static inline int compat_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
				  void *owner, u64 client_id)
{
#if defined(HAVE_CLIENT_ID)
	return drm_sched_job_init(job, entity, 1, owner, client_id);
#elif defined(HAVE_JOB_CREDITS)
	return drm_sched_job_init(job, entity, 1, owner);
#else
	return drm_sched_job_init(job, entity, owner);
#endif
}

static inline void compat_sched_start(struct drm_gpu_scheduler *sched)
{
#if defined(HAVE_START_FULL_RECOVERY)
	drm_sched_start(sched, true);
#elif defined(HAVE_START_ERRNO)
	drm_sched_start(sched, 0);
#else
	drm_sched_start(sched);
#endif
}

/* DRM_IOCTL_VERSION warns of a driver that leaves its date out. */
static inline void compat_set_date(struct drm_driver *driver)
{
#ifdef HAVE_DRIVER_DATE
	driver->date = "0";
#endif
}

#endif
