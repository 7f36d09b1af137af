// SPDX-License-Identifier: GPL-2.0
/* Feature tests, never linked. See compat.h for what each one decides. */

#ifdef TEST_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *feature = hrtimer_setup;
#endif

#ifdef TEST_PREPARE_JOB
#include <drm/gpu_scheduler.h>
struct drm_sched_backend_ops feature = { .prepare_job = NULL };
#endif

#ifdef TEST_INIT_ARGS
#include <drm/gpu_scheduler.h>
int feature = sizeof(struct drm_sched_init_args);
#endif

#ifdef TEST_NUM_RQS
#include <drm/gpu_scheduler.h>
int feature = offsetof(struct drm_gpu_scheduler, num_rqs);
#endif

#ifdef TEST_STAT_RESET
#include <drm/gpu_scheduler.h>
int feature = DRM_GPU_SCHED_STAT_RESET;
#endif

#ifdef TEST_JOB_CREDITS
#include <drm/gpu_scheduler.h>
int feature = offsetof(struct drm_sched_job, credits);
#endif

#ifdef TEST_CLIENT_ID
#include <drm/gpu_scheduler.h>
int feature = offsetof(struct drm_sched_fence, drm_client_id);
#endif

#ifdef TEST_START_FULL_RECOVERY
#include <drm/gpu_scheduler.h>
void (*feature)(struct drm_gpu_scheduler *sched, bool full_recovery) = drm_sched_start;
#endif

#ifdef TEST_START_ERRNO
#include <drm/gpu_scheduler.h>
void (*feature)(struct drm_gpu_scheduler *sched, int error) = drm_sched_start;
#endif

#ifdef TEST_DRIVER_DATE
#include <drm/drm_drv.h>
struct drm_driver feature = { .date = NULL };
#endif
