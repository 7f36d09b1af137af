/* SPDX-License-Identifier: GPL-2.0 */
/* A partition's 64-bit totals, and which input each of them comes from. */
#ifndef GPU_PMU_LEDGER_H
#define GPU_PMU_LEDGER_H

#include "totals/input.h"

/* A value for each event: first in the event's unit, then in the hardware's. */
struct gpu_pmu_values {
	u64 of[GPU_PMU_NR_EVENTS][2];
};

/**
 * struct gpu_pmu_totals - everything that a partition has counted
 * @lock: protects the rest, the inputs, and the baselines and counts of perf's events.
 *	Any context, through gpu_pmu_lock(); an NMI only tries it.
 * @clock: gives monotonic nanoseconds
 * @inputs: the attached inputs, those with the best method first
 * @lead: the input that supplies render-group-busy, or else the first, or NULL
 * @label: that of the latest @lead, with the longest delay of any input that supplies
 * @in_use: the events that have users
 * @watched: the inputs' events that are in use, or all of them if none is. A doubt
 *	about one of these raises lost-samples.
 * @blind: one of @watched has no input that can see. Also read without @lock.
 * @awake: an input's GPU has power, so the totals may move. Also read without @lock.
 * @suspended: suspended-time is in use, and running
 * @suspended_at: up to when it has been counted
 * @users: the number of users of each event
 * @values: the totals, which never fall and outlive their inputs
 */
struct gpu_pmu_totals {
	raw_spinlock_t lock;
	u64 (*clock)(void);
	struct list_head inputs;
	struct gpu_pmu_input *lead;
	struct gpu_pmu_label label;
	u64 in_use;
	u64 watched;
	bool blind;
	bool awake;
	bool suspended;
	u64 suspended_at;
	unsigned int users[GPU_PMU_NR_EVENTS];
	struct gpu_pmu_values values;
};

/* All of these need the lock. */
void gpu_pmu_choose_inputs(struct gpu_pmu_totals *totals, bool lost);
void gpu_pmu_count_suspended_time(struct gpu_pmu_totals *totals);

static inline void gpu_pmu_add(struct gpu_pmu_totals *totals, unsigned int event, u64 units,
			       u64 counts)
{
	totals->values.of[event][false] += units;
	totals->values.of[event][true] += counts;
}

static inline void gpu_pmu_lose(struct gpu_pmu_totals *totals)
{
	gpu_pmu_add(totals, GPU_PMU_LOST_SAMPLES, 1, 1);
}

/* A mishap of an input that only stands by makes no figure doubtful. */
static inline bool gpu_pmu_input_matters(const struct gpu_pmu_totals *totals,
					 const struct gpu_pmu_input *input)
{
	return input->supplies & totals->watched;
}

static inline void gpu_pmu_lose_for(struct gpu_pmu_totals *totals,
				    const struct gpu_pmu_input *input)
{
	if (gpu_pmu_input_matters(totals, input))
		gpu_pmu_lose(totals);
}

/* The clock may step back by a few nanoseconds when it is adjusted. */
static inline u64 gpu_pmu_time_between(u64 from, u64 to)
{
	return (s64)(to - from) < 0 ? 0 : to - from;
}

#endif
