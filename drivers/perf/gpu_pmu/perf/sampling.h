/* SPDX-License-Identifier: GPL-2.0 */
/* Sampling events, which need perf_tp_event(). */
#ifndef GPU_PMU_PERF_SAMPLING_H
#define GPU_PMU_PERF_SAMPLING_H

#include "perf/pmu.h"

/* Until the CPU that the events have left is offline, it may write their buffers too. */
static inline bool gpu_pmu_sampling_is_held(const struct gpu_pmu_perf *perf)
{
	int former_cpu = READ_ONCE(perf->former_cpu);

	return READ_ONCE(perf->returning) ||
	       (former_cpu >= 0 && cpu_online(former_cpu) && cpu_dying(former_cpu));
}

#ifdef CONFIG_EVENT_TRACING

void gpu_pmu_sampling_setup(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_wake(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_settle(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_flush(struct gpu_pmu_perf *perf);
int gpu_pmu_sampling_init(struct perf_event *event);
void gpu_pmu_sampling_destroy(struct perf_event *event);
void gpu_pmu_sampling_add(struct perf_event *event);
void gpu_pmu_sampling_del(struct perf_event *event);
void gpu_pmu_sampling_start(struct perf_event *event);

#else

static inline void gpu_pmu_sampling_setup(struct gpu_pmu_perf *perf) { }
static inline void gpu_pmu_sampling_wake(struct gpu_pmu_perf *perf) { }
static inline void gpu_pmu_sampling_settle(struct gpu_pmu_perf *perf) { }
static inline void gpu_pmu_sampling_flush(struct gpu_pmu_perf *perf) { }
static inline int gpu_pmu_sampling_init(struct perf_event *event) { return 0; }
static inline void gpu_pmu_sampling_destroy(struct perf_event *event) { }
static inline void gpu_pmu_sampling_add(struct perf_event *event) { }
static inline void gpu_pmu_sampling_del(struct perf_event *event) { }
static inline void gpu_pmu_sampling_start(struct perf_event *event) { }

#endif

#endif
