/* SPDX-License-Identifier: GPL-2.0 */
/* A PMU's directory in sysfs. */
#ifndef GPU_PMU_PERF_SYSFS_H
#define GPU_PMU_PERF_SYSFS_H

#include "perf/pmu.h"

extern const struct attribute_group *gpu_pmu_attr_groups[];

void gpu_pmu_sysfs_init(void);
int gpu_pmu_sysfs_list(struct gpu_pmu_perf *perf, u64 events);

#endif
