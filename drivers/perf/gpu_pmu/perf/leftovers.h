/* SPDX-License-Identifier: GPL-2.0 */
/* Holds the module while perf keeps other PMUs' events in our contexts. */
#ifndef GPU_PMU_PERF_LEFTOVERS_H
#define GPU_PMU_PERF_LEFTOVERS_H

#include "perf/pmu.h"

void gpu_pmu_leftovers_setup(struct gpu_pmu_perf *perf);
void gpu_pmu_leftovers_check(struct perf_event *event);

#endif
