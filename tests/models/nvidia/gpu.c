// SPDX-License-Identifier: GPL-2.0
/* Steady loads, and the two clocks by which the driver looks at them. Nothing runs in between. */

#include <linux/math64.h>
#include <linux/pm_runtime.h>

#include "model.h"

#define GPU_SLICES	7

static void run_unit(struct gpu *gpu, unsigned int index, u64 until)
{
	const struct traits *traits = &gpu->state.traits;
	const struct unit *unit = &gpu->state.units[index];
	struct load *load = &gpu->loads[index], *whole = &gpu->loads[0];
	u64 ns = clamp(load->end, gpu->now, until) - gpu->now;
	u64 bytes;

	/* The memory's peak is two transfers of the bus's width in each cycle. */
	bytes = mul_u64_u64_div_u64(ns * load->thousandths[DRAM],
				    traits->bus_bits / 4 * traits->memory_mhz *
				    unit->memory_eighths, 8 * 1000 * NSEC_PER_USEC);
	load->bytes += bytes;
	load->work.time = until;
	for (int engine = 0; engine < NR_ENGINES; engine++)
		load->work.done[engine] += ns * load->thousandths[engine];

	if (index) {
		whole->bytes += bytes;
		whole->work.done[GRAPHICS] += ns * load->thousandths[GRAPHICS] * unit->slices /
					      GPU_SLICES;
		whole->work.done[DRAM] += ns * load->thousandths[DRAM] * unit->memory_eighths / 8;
	}
}

static void end_period(struct gpu *gpu)
{
	const struct work *work = &gpu->loads[0].work, *start = &gpu->period_start;
	struct period *period;

	if (!gpu->suspended) {
		period = &gpu->state.periods[gpu->state.nr_periods++ % MAX_PERIODS];
		period->end_us = ktime_to_us(ktime_mono_to_real(work->time));
		for (int engine = 0; engine < NR_ENGINES; engine++)
			period->percent[engine] = (work->done[engine] - start->done[engine]) /
						  (work->time - start->time) / 10;
	}
	gpu->period_start = *work;
}

void gpu_catch_up(struct gpu *gpu)
{
	struct gpu_state *state = &gpu->state;
	u64 refresh_ns = state->traits.refresh_ms * NSEC_PER_MSEC;
	u64 period_ns = state->traits.period_ms * NSEC_PER_MSEC;
	u64 now = ktime_get_ns();

	while (gpu->dev && gpu->now < now) {
		u64 refresh = roundup(gpu->now + 1, refresh_ns);
		u64 period = roundup(gpu->now + 1, period_ns);
		u64 until = min3(now, refresh, period);

		for (int i = 0; i < NR_UNITS; i++)
			if (state->units[i].serial)
				run_unit(gpu, i, until);
		for (int i = 0; until == refresh && i < NR_UNITS; i++)
			state->units[i].refreshed = gpu->loads[i].work;
		if (until == period)
			end_period(gpu);
		gpu->now = until;
	}
}

/* A load holds the GPU awake. Whoever starts one has woken it already. */
void gpu_update_hold(struct gpu *gpu)
{
	u64 end = 0;

	for (int i = 0; i < NR_UNITS; i++)
		end = max(end, gpu->loads[i].end);

	if (end > gpu->now) {
		if (!gpu->held)
			pm_runtime_get_noresume(gpu->dev);
		mod_delayed_work(system_long_wq, &gpu->idle_work,
				 nsecs_to_jiffies(min_t(u64, end - gpu->now, NSEC_PER_SEC)) + 1);
	} else if (gpu->held) {
		pm_runtime_mark_last_busy(gpu->dev);
		pm_runtime_put_autosuspend(gpu->dev);
	}
	gpu->held = end > gpu->now;
}

static void check_for_idle(struct work_struct *work)
{
	struct gpu *gpu = container_of(work, struct gpu, idle_work.work);

	mutex_lock(&nvidia_lock);
	gpu_catch_up(gpu);
	gpu_update_hold(gpu);
	mutex_unlock(&nvidia_lock);
}

void gpu_init(struct gpu *gpu)
{
	gpu->state.units[0] = (struct unit) {
		.serial = 1, .slices = GPU_SLICES, .memory_eighths = 8,
	};
	INIT_DELAYED_WORK(&gpu->idle_work, check_for_idle);
}
