/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between the kernels that we build for. Distributions
 * backport, so nothing here tests a version: features.h comes from features.c.
 */
#ifndef GPU_PMU_COMPAT_H
#define GPU_PMU_COMPAT_H

#include <linux/device.h>
#include <linux/dma-fence.h>
#include <linux/hrtimer.h>
#include <linux/perf_event.h>

#include "features.h"

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_LOCAL64_TRY_CMPXCHG
static __always_inline bool local64_try_cmpxchg(local64_t *local, s64 *old, s64 new)
{
	s64 expected = *old;

	*old = local64_cmpxchg(local, expected, new);
	return *old == expected;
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

/* The events in a PMU's context on one CPU, counted until they have been freed. */
static inline unsigned int gpu_pmu_context_events(struct pmu *pmu, int cpu)
{
#if defined(HAVE_CPU_PMU_CONTEXT_POINTER)
	struct perf_cpu_pmu_context * __percpu *contexts =
		(__force struct perf_cpu_pmu_context * __percpu *)pmu->cpu_pmu_context;

	/* From the first event on, the PMU holds a reference too. */
	return max(atomic_read(&per_cpu(*contexts, cpu)->epc.refcount) - 1, 0);
#elif defined(HAVE_CPU_PMU_CONTEXT)
	return atomic_read(&per_cpu_ptr(pmu->cpu_pmu_context, cpu)->epc.refcount);
#else
	return refcount_read(&per_cpu_ptr(pmu->pmu_cpu_context, cpu)->ctx.refcount) - 1;
#endif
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
