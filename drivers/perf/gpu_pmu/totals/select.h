/* SPDX-License-Identifier: GPL-2.0 */
/* Chooses the input that each total comes from. The caller holds the totals' lock. */
#ifndef GPU_PMU_SELECT_H
#define GPU_PMU_SELECT_H

#include "totals/state.h"

void gpu_pmu_pass_time(struct gpu_pmu_totals *totals);
void gpu_pmu_choose_inputs(struct gpu_pmu_totals *totals, u64 lost);

#endif
