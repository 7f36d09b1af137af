/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes a stand-in's module depend on gpu_sched, as the real driver's does.
 * gpu_pmu_sched attaches only to a driver that uses the kernel's own scheduler.
 */
#include <drm/gpu_scheduler.h>

static typeof(drm_sched_fini) * const scheduler_symbol __used = drm_sched_fini;
