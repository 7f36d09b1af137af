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

/* Exported since Linux 4.1, but declared only in a header that is private to RCU. */
#ifdef CONFIG_TINY_RCU
static inline void rcu_expedite_gp(void) { }
static inline void rcu_unexpedite_gp(void) { }
#else
void rcu_expedite_gp(void);
void rcu_unexpedite_gp(void);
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

#ifdef HAVE_CPU_PMU_CONTEXT

/* A CPU has one context for all PMUs, and within that a part for each. */
static inline struct perf_event_pmu_context *gpu_pmu_context_part(struct pmu *pmu, int cpu)
{
#ifdef HAVE_CPU_PMU_CONTEXT_POINTER
	struct perf_cpu_pmu_context * __percpu *contexts =
		(__force struct perf_cpu_pmu_context * __percpu *)pmu->cpu_pmu_context;

	return &per_cpu(*contexts, cpu)->epc;
#else
	return &per_cpu_ptr(pmu->cpu_pmu_context, cpu)->epc;
#endif
}

/* The context that holds a PMU's events on one CPU. It may be NULL if there are none. */
static inline struct perf_event_context *gpu_pmu_cpu_context(struct pmu *pmu, int cpu)
{
	return READ_ONCE(gpu_pmu_context_part(pmu, cpu)->ctx);
}

/* The number of those events, which count until they have been freed. */
static inline unsigned int gpu_pmu_context_events(struct pmu *pmu, int cpu)
{
	int references = atomic_read(&gpu_pmu_context_part(pmu, cpu)->refcount);

#ifdef HAVE_CPU_PMU_CONTEXT_POINTER
	/* From the first event on, the PMU holds a reference too. */
	references--;
#endif
	return max(references, 0);
}

/* The PMU that schedules @event: for a software event, maybe another. Hold rcu_read_lock(). */
static inline struct pmu *gpu_pmu_context_pmu(struct perf_event *event)
{
	struct perf_event_pmu_context *part = READ_ONCE(event->pmu_ctx);

	return part ? part->pmu : NULL;
}

#else /* Before Linux 6.2, each PMU has contexts of its own. */

static inline struct perf_event_context *gpu_pmu_cpu_context(struct pmu *pmu, int cpu)
{
	return &per_cpu_ptr(pmu->pmu_cpu_context, cpu)->ctx;
}

static inline unsigned int gpu_pmu_context_events(struct pmu *pmu, int cpu)
{
	return refcount_read(&gpu_pmu_cpu_context(pmu, cpu)->refcount) - 1;
}

static inline struct pmu *gpu_pmu_context_pmu(struct perf_event *event)
{
	return READ_ONCE(event->ctx)->pmu;
}

#endif

#endif
