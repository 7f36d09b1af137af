/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the layers above may do with a partition's totals. This layer knows neither
 * perf nor devices, and is given its clock, so that KUnit can drive it.
 */
#ifndef GPU_PMU_TOTALS_H
#define GPU_PMU_TOTALS_H

#include "totals/judge.h"

void gpu_pmu_totals_init(struct gpu_pmu_totals *totals, u64 (*clock)(void));

/* These take the totals' lock. */
void gpu_pmu_totals_attach(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input);
void gpu_pmu_totals_detach(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input);
int gpu_pmu_totals_use(struct gpu_pmu_totals *totals, unsigned int event);
void gpu_pmu_totals_unuse(struct gpu_pmu_totals *totals, unsigned int event);
bool gpu_pmu_totals_have_users(struct gpu_pmu_totals *totals);
void gpu_pmu_totals_poll(struct gpu_pmu_totals *totals);
u32 gpu_pmu_totals_poll_ns(struct gpu_pmu_totals *totals, bool *jitter);
void gpu_pmu_totals_lose(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input);

/* So do these. @input need not be attached: a fallback on standby reports too. */
void gpu_pmu_totals_set_enabled(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
				bool enabled);
void gpu_pmu_totals_set_blind(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			      bool blind);
void gpu_pmu_totals_set_power(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			      enum gpu_pmu_power power);
void gpu_pmu_totals_set_clock(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input, u32 hz);
void gpu_pmu_totals_reset(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input);
void gpu_pmu_totals_push(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			 const u64 *delta);

/* The caller of the rest holds the lock. */
static inline void gpu_pmu_refresh_input(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	if (input->reading && !READ_ONCE(*input->idle))
		gpu_pmu_take_snapshot(totals, input);
	if (input->counting_irqs)
		gpu_pmu_count_irqs(totals, input);
}

static inline void gpu_pmu_totals_refresh(struct gpu_pmu_totals *totals)
{
	struct gpu_pmu_input *input;

	list_for_each_entry(input, &totals->inputs, node)
		gpu_pmu_refresh_input(totals, input);
	if (totals->suspended)
		gpu_pmu_count_suspended_time(totals);
}

/*
 * Call this after handing an event's total to a reader. While the partition is blind, the
 * next read of lost-samples must differ, whoever makes it and even if the blindness has
 * ended by then. Raising the total after each read does that without a timer.
 */
static inline void gpu_pmu_totals_were_read(struct gpu_pmu_totals *totals, unsigned int event)
{
	if (event == GPU_PMU_LOST_SAMPLES && totals->blind)
		gpu_pmu_lose(totals);
}

#endif
