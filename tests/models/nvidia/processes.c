// SPDX-License-Identifier: GPL-2.0
/* Each process's true time, and the driver's estimate of it from one look in each period. */

#include <linux/jhash.h>

#include "model.h"

void processes_run(struct gpu *gpu, u64 ns)
{
	for (int i = 0; i < gpu->nr_places; i++)
		gpu->activities[i].busy_ns += ns * gpu->activities[i].percent / 100;
}

/* An H100 seems to give all of a period's work to whichever process it finds running. */
static void give_all_to_one(struct gpu *gpu, u64 period, unsigned int total)
{
	unsigned int drawn = jhash_1word(period, 0) % total, below = 0;

	for (int i = 0; i < gpu->nr_places; i++) {
		u8 *percent = &gpu->activities[i].looks[period % MAX_PERIODS][RENDERING];
		bool found = drawn >= below && drawn < below + *percent;

		below += *percent;
		*percent = found ? min(total, 100U) : 0;
	}
}

void processes_look(struct gpu *gpu, u64 period)
{
	unsigned int total = 0;

	for (int i = 0; i < gpu->nr_places; i++) {
		struct activity *activity = &gpu->activities[i];

		memcpy(activity->looks[period % MAX_PERIODS], activity->seen, NR_USES);
		total += activity->seen[RENDERING];
	}
	if (total && gpu->state.traits.coarse_looks)
		give_all_to_one(gpu, period, total);
}

static u8 average(const struct activity *activity, enum use use, u64 first, u64 end)
{
	unsigned int sum = 0;

	for (u64 period = first; period < end; period++)
		sum += activity->looks[period % MAX_PERIODS][use];
	return sum / (end - first);
}

void processes_average(const struct gpu *gpu, struct usage_query *query)
{
	const struct gpu_state *state = &gpu->state;
	u64 end = state->nr_periods, first = end - min(end, state->traits.periods ?: MAX_PERIODS);

	while (first < end && state->periods[first % MAX_PERIODS].end_us <= query->since_us)
		first++;
	if (first == end)
		return;

	query->end_us = state->periods[(end - 1) % MAX_PERIODS].end_us;
	for (int i = 0; i < gpu->nr_places; i++) {
		struct usage *usage = &query->processes[i];

		usage->pid = state->processes[i].pid;
		for (int use = 0; usage->pid && use < NR_USES; use++)
			usage->percent[use] = average(&gpu->activities[i], use, first, end);
	}
}
