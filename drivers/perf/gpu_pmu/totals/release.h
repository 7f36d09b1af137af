/* SPDX-License-Identifier: GPL-2.0 */
/* Releases a late input's counts into the totals evenly. The caller holds their lock. */
#ifndef GPU_PMU_RELEASE_H
#define GPU_PMU_RELEASE_H

#include "totals/state.h"

void gpu_pmu_hold(struct gpu_pmu_input *input, unsigned int event, u64 units, u64 counts);
void gpu_pmu_end_push(struct gpu_pmu_input *input, u64 until);
bool gpu_pmu_release(struct gpu_pmu_input *input, u64 now);
void gpu_pmu_release_all(struct gpu_pmu_input *input);
u64 gpu_pmu_released_until(const struct gpu_pmu_input *input);
u64 gpu_pmu_held(const struct gpu_pmu_totals *totals, unsigned int event, bool raw);

#endif
