/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between the kernels that we build for. Distributions
 * backport, so nothing here tests a version: probes.h comes from probes.c.
 */
#ifndef GPU_PMU_COMPAT_H
#define GPU_PMU_COMPAT_H

#include <linux/device.h>
#include <linux/dma-fence.h>
#include <linux/hrtimer.h>
#include <linux/perf_event.h>

#include "probes.h"

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* An opt-in for sampling has been proposed in place of today's opt-out. */
#ifdef PERF_PMU_CAP_SAMPLING
#define GPU_PMU_CAP_SAMPLING	PERF_PMU_CAP_SAMPLING
#else
#define GPU_PMU_CAP_SAMPLING	0
#endif

/* Buses became const in 6.4. */
#define gpu_pmu_bus_type	typeof(*((struct device *)0)->bus)

/* Newer kernels clear the pointer when a fence signals. Hold rcu_read_lock(). */
static inline const struct dma_fence_ops *gpu_pmu_fence_ops(const struct dma_fence *fence)
{
	return (__force const struct dma_fence_ops *)READ_ONCE(fence->ops);
}

static inline bool gpu_pmu_has_extra_config(const struct perf_event_attr *attr)
{
#ifdef HAVE_ATTR_CONFIG3
	if (attr->config3)
		return true;
#endif
#ifdef HAVE_ATTR_CONFIG4
	if (attr->config4)
		return true;
#endif
	return attr->config1 || attr->config2;
}

#endif
