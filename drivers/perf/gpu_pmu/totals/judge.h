/* SPDX-License-Identifier: GPL-2.0 */
/* Checks an input's counts, and adds the plausible ones to the totals, whose lock is held. */
#ifndef GPU_PMU_JUDGE_H
#define GPU_PMU_JUDGE_H

#include "totals/state.h"

void gpu_pmu_take_snapshot(struct gpu_pmu_input *input);
void gpu_pmu_drop_baselines(struct gpu_pmu_input *input);
void gpu_pmu_count_reset(struct gpu_pmu_input *input);
void gpu_pmu_count_irqs(struct gpu_pmu_input *input);
void gpu_pmu_count_push(struct gpu_pmu_input *input, const u64 *delta, u64 until);

#endif
