// SPDX-License-Identifier: GPL-2.0
/* Compile probes, never linked. See compat.h for what each one decides. */

#ifdef PROBE_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *probe = hrtimer_setup;
#endif

#ifdef PROBE_PREPARE_JOB
#include <drm/gpu_scheduler.h>
struct drm_sched_backend_ops probe = { .prepare_job = NULL };
#endif

#ifdef PROBE_INIT_ARGS
#include <drm/gpu_scheduler.h>
int probe = sizeof(struct drm_sched_init_args);
#endif

#ifdef PROBE_NUM_RQS
#include <drm/gpu_scheduler.h>
int probe = offsetof(struct drm_gpu_scheduler, num_rqs);
#endif

#ifdef PROBE_STAT_RESET
#include <drm/gpu_scheduler.h>
int probe = DRM_GPU_SCHED_STAT_RESET;
#endif

#ifdef PROBE_JOB_CREDITS
#include <drm/gpu_scheduler.h>
int probe = offsetof(struct drm_sched_job, credits);
#endif

#ifdef PROBE_CLIENT_ID
#include <drm/gpu_scheduler.h>
int probe = offsetof(struct drm_sched_fence, drm_client_id);
#endif

#ifdef PROBE_START_FULL_RECOVERY
#include <drm/gpu_scheduler.h>
void (*probe)(struct drm_gpu_scheduler *sched, bool full_recovery) = drm_sched_start;
#endif

#ifdef PROBE_START_ERRNO
#include <drm/gpu_scheduler.h>
void (*probe)(struct drm_gpu_scheduler *sched, int error) = drm_sched_start;
#endif

#ifdef PROBE_DRIVER_DATE
#include <drm/drm_drv.h>
struct drm_driver probe = { .date = NULL };
#endif
