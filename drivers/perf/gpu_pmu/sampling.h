/* SPDX-License-Identifier: GPL-2.0 */
/* Sampling events, which need perf_tp_event(). */
#ifndef GPU_PMU_SAMPLING_H
#define GPU_PMU_SAMPLING_H

#include "partition.h"

#ifdef CONFIG_EVENT_TRACING

void gpu_pmu_sampling_setup(struct gpu_pmu_partition *part);
void gpu_pmu_sampling_wake(struct gpu_pmu_partition *part);
void gpu_pmu_sampling_settle(struct gpu_pmu_partition *part);
void gpu_pmu_sampling_flush(struct gpu_pmu_partition *part);
int gpu_pmu_sampling_init(struct perf_event *event);
void gpu_pmu_sampling_destroy(struct perf_event *event);
void gpu_pmu_sampling_add(struct perf_event *event);
void gpu_pmu_sampling_del(struct perf_event *event);
void gpu_pmu_sampling_start(struct perf_event *event);

#else

static inline void gpu_pmu_sampling_setup(struct gpu_pmu_partition *part) { }
static inline void gpu_pmu_sampling_wake(struct gpu_pmu_partition *part) { }
static inline void gpu_pmu_sampling_settle(struct gpu_pmu_partition *part) { }
static inline void gpu_pmu_sampling_flush(struct gpu_pmu_partition *part) { }
static inline int gpu_pmu_sampling_init(struct perf_event *event) { return 0; }
static inline void gpu_pmu_sampling_destroy(struct perf_event *event) { }
static inline void gpu_pmu_sampling_add(struct perf_event *event) { }
static inline void gpu_pmu_sampling_del(struct perf_event *event) { }
static inline void gpu_pmu_sampling_start(struct perf_event *event) { }

#endif

#endif
