/* SPDX-License-Identifier: GPL-2.0 */
/* The CPU that owns a PMU's events. */
#ifndef GPU_PMU_PERF_OWNER_H
#define GPU_PMU_PERF_OWNER_H

#include "perf/pmu.h"

int gpu_pmu_owner_init(void);
void gpu_pmu_owner_exit(void);
int gpu_pmu_owner_add(struct gpu_pmu_perf *perf);
void gpu_pmu_owner_remove(struct gpu_pmu_perf *perf);
void gpu_pmu_owner_reconsider(struct gpu_pmu_perf *perf);
bool gpu_pmu_owner_delays_group(struct perf_event *event);

#endif
