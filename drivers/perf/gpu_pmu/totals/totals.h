/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a partition's totals right. This header is all that the layers above need. */
#ifndef GPU_PMU_TOTALS_H
#define GPU_PMU_TOTALS_H

#include "totals/coverage.h"
#include "totals/judge.h"
#include "totals/release.h"
#include "totals/select.h"

void gpu_pmu_totals_init(struct gpu_pmu_totals *totals, u64 (*clock)(void));

/* These take the totals' lock. */
void gpu_pmu_input_attach(struct gpu_pmu_input *input);
void gpu_pmu_input_detach(struct gpu_pmu_input *input);
int gpu_pmu_totals_use(struct gpu_pmu_totals *totals, unsigned int event);
void gpu_pmu_totals_unuse(struct gpu_pmu_totals *totals, unsigned int event);
u64 gpu_pmu_totals_in_use(struct gpu_pmu_totals *totals);
void gpu_pmu_totals_poll(struct gpu_pmu_totals *totals);
u32 gpu_pmu_totals_poll_ns(struct gpu_pmu_totals *totals, bool *jitter);

/* The rest need the totals' lock. An input need not be attached: one on standby reports too. */
void gpu_pmu_input_set_power(struct gpu_pmu_input *input, enum gpu_pmu_power power);
void gpu_pmu_input_set_clock(struct gpu_pmu_input *input, u32 hz);
void gpu_pmu_input_reset(struct gpu_pmu_input *input);

static inline void gpu_pmu_input_refresh(struct gpu_pmu_input *input)
{
	if (input->reading && !READ_ONCE(*input->desc.idle))
		gpu_pmu_take_snapshot(input);
	if (input->counting_irqs)
		gpu_pmu_count_irqs(input);
}

static inline void gpu_pmu_totals_refresh(struct gpu_pmu_totals *totals)
{
	struct gpu_pmu_input *input;

	list_for_each_entry(input, &totals->inputs, node)
		gpu_pmu_input_refresh(input);
	if (totals->timed)
		gpu_pmu_pass_time(totals);
}

/*
 * Call this after handing an event's total to a reader. While an event is blind or doubtful, the
 * next read of lost-samples must differ, whoever makes it and even if that has ended by then.
 * Raising the total after each read does that without a timer.
 */
static inline void gpu_pmu_totals_were_read(struct gpu_pmu_totals *totals, unsigned int event)
{
	if (event == GPU_PMU_LOST_SAMPLES && totals->troubled)
		gpu_pmu_add(totals, event, 1, 1);
}

#endif
