// SPDX-License-Identifier: GPL-2.0
/* The graphics clock, and the clock by which GPM weighs busy time, as an H100 showed them. */

#include "model.h"

/* This long after the last use, the clock drops to a little above its rest, and then sinks. */
#define LINGER_NS	(2 * NSEC_PER_SEC)
#define SINK_MHZ	200
#define SINK_NS		NSEC_PER_SEC
/* The longest that a process took from its start to its first kernel. */
#define START_UP_NS	(400 * NSEC_PER_MSEC)

static bool has_context(const struct gpu *gpu)
{
	for (int i = 0; i < gpu->nr_places; i++)
		if (gpu->state.processes[i].pid)
			return true;
	return false;
}

u32 clock_mhz(const struct gpu *gpu)
{
	const struct traits *traits = &gpu->state.traits;
	u64 sunk_ns;

	if (gpu->replay.step_end)
		return gpu->replay.steps[gpu->replay.playing].mhz;
	if (gpu_work_end(gpu) > gpu->now)
		return traits->limited_mhz ?: traits->mhz;
	if (has_context(gpu) || gpu->now < gpu->slows_at)
		return traits->mhz;

	sunk_ns = min_t(u64, gpu->now - gpu->slows_at, SINK_NS);
	return min(traits->mhz, traits->rest_mhz + SINK_MHZ * (SINK_NS - sunk_ns) / SINK_NS);
}

/* GPM weighs each instant by 0.4 + 0.6 x the clock / the highest clock. */
u64 clock_ticks(const struct gpu *gpu, u64 ns)
{
	u64 highest = gpu->state.traits.mhz;

	if (!highest)
		return ns;
	return ns * (4 * highest + 6 * clock_mhz(gpu)) / (10 * highest);
}

/* Call this for each stretch of time from now to @until, within which no load ends. */
void clock_note_use(struct gpu *gpu, u64 until)
{
	bool in_use = has_context(gpu) || gpu_work_end(gpu) > gpu->now;

	if (gpu->replay.step_end)
		in_use = gpu->loads[0].millionths[GRAPHICS];
	if (in_use)
		gpu->slows_at = until + LINGER_NS;
}

static void add_missed_ticks(const struct gpu *gpu, struct work *work, u64 from)
{
	if (work->time > from)
		work->ticks += work->time - from - clock_ticks(gpu, work->time - from);
}

/*
 * A real process raises the clock with its context, well before its first kernel, so the short
 * interval in which work begins is weighed evenly. Our loads begin without notice. So the idle time
 * since a recent sample, which no reader has seen yet, is weighed again at the highest clock.
 */
void clock_raise(struct gpu *gpu)
{
	u64 from = max(gpu->last_sampled, gpu->slows_at);

	if (gpu->replay.step_end || gpu->now - gpu->last_sampled > START_UP_NS)
		return;

	for (int i = 0; i < NR_UNITS; i++) {
		add_missed_ticks(gpu, &gpu->loads[i].work, from);
		add_missed_ticks(gpu, &gpu->loads[i].latched, from);
		add_missed_ticks(gpu, &gpu->state.units[i].refreshed, from);
	}
	gpu->slows_at = gpu->now + LINGER_NS;
}
