/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Differences between the kernels that we build for, and what we assume of perf's internals.
 * Distributions backport, so nothing here tests a version: features.h comes from features.c.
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

/* Newer kernels clear fence->ops when a fence signals. Hold rcu_read_lock(). */
static inline const struct dma_fence_ops *gpu_pmu_fence_ops(const struct dma_fence *fence)
{
	return (__force const struct dma_fence_ops *)READ_ONCE(fence->ops);
}

/* Newer kernels have more fields after sig_data, such as config3. */
static inline bool gpu_pmu_has_more_config(const struct perf_event_attr *attr)
{
	const void *newer = &attr->sig_data + 1;

	return attr->config1 || attr->config2 || memchr_inv(newer, 0, (void *)(attr + 1) - newer);
}

/*
 * An event that has left its group may still point at a freed leader. Any other leader stays
 * under RCU or while interrupts are off, since perf frees events through RCU.
 */
static inline struct perf_event *gpu_pmu_leader_of(struct perf_event *event)
{
	if (READ_ONCE(event->attach_state) & PERF_ATTACH_GROUP)
		return READ_ONCE(event->group_leader);
	return event;
}

/* perf updates time_running before it calls read() or add(), and after del(). */
static inline u64 gpu_pmu_time_running(const struct perf_event *event)
{
	return READ_ONCE(event->total_time_running);
}

/*
 * Takes @ns off the time_running that read() gives for @event. That is the sum of the event's own
 * and of its exited children's, and only the second can be changed without perf's context lock.
 */
static inline void gpu_pmu_leave_out(struct perf_event *event, s64 ns)
{
	atomic64_sub(ns, &event->child_total_time_running);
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

/* How many events @pmu has on @cpu. A closed event is included until perf has freed it. */
static inline unsigned int gpu_pmu_context_events(struct pmu *pmu, int cpu)
{
	int references = atomic_read(&gpu_pmu_context_part(pmu, cpu)->refcount);

#ifdef HAVE_CPU_PMU_CONTEXT_POINTER
	/* From the first event on, the PMU holds a reference too. */
	references--;
#endif
	return max(references, 0);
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

#endif

#endif
