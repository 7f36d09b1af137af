// SPDX-License-Identifier: GPL-2.0
/* Loads and replays, and the two timers by which the driver looks at them, all run on demand. */

#include <linux/math64.h>
#include <linux/pm_runtime.h>

#include "model.h"

#define GPU_SLICES	7

/* The links belong to the whole GPU, so an instance's traffic counts there too. */
static void move_bytes(struct gpu *gpu, unsigned int index, u64 ns)
{
	struct load *load = &gpu->loads[index];

	for (int flow = 0; flow < NR_FLOWS; flow++) {
		u64 bytes = mul_u64_u64_div_u64(ns, load->bytes_per_second[flow], NSEC_PER_SEC);

		load->work.moved[flow] += bytes;
		if (index)
			gpu->loads[0].work.moved[flow] += bytes;
	}
}

static void add_slices(struct gpu *gpu, unsigned int index, u64 ns, u64 ticks)
{
	static const enum engine sliced[] = { GRAPHICS, SHADER, TENSOR };
	struct work *whole = &gpu->loads[0].work;

	for (int i = 0; i < ARRAY_SIZE(sliced); i++) {
		u64 load = gpu->loads[index].millionths[sliced[i]] * gpu->state.units[index].slices;

		whole->done[sliced[i]] += ns * load / GPU_SLICES;
		whole->ticks_done[sliced[i]] += ticks * load / GPU_SLICES;
	}
}

static void run_unit(struct gpu *gpu, unsigned int index, u64 until)
{
	const struct traits *traits = &gpu->state.traits;
	const struct unit *unit = &gpu->state.units[index];
	struct load *load = &gpu->loads[index], *whole = &gpu->loads[0];
	u64 ns = clamp(load->end, gpu->now, until) - gpu->now;
	u64 ticks = clock_ticks(gpu, ns), bytes;

	/* The memory's peak is two transfers of the bus's width in each cycle. */
	bytes = mul_u64_u64_div_u64(ns * load->millionths[DRAM],
				    traits->bus_bits / 4 * traits->memory_mhz *
				    unit->memory_eighths, 8 * FULL_LOAD * NSEC_PER_USEC);
	load->bytes += bytes;
	load->work.time = until;
	load->work.ticks += clock_ticks(gpu, until - gpu->now);
	for (int engine = 0; engine < NR_ENGINES; engine++) {
		load->work.done[engine] += ns * load->millionths[engine];
		load->work.ticks_done[engine] += ticks * load->millionths[engine];
	}

	move_bytes(gpu, index, ns);
	if (index) {
		whole->bytes += bytes;
		add_slices(gpu, index, ns, ticks);
		whole->work.done[DRAM] += ns * load->millionths[DRAM] * unit->memory_eighths / 8;
	}
}

static void end_period(struct gpu *gpu)
{
	const struct work *work = &gpu->loads[0].work, *start = &gpu->period_start;
	enum tk_offsets clock = gpu->state.traits.boot_stamps ? TK_OFFS_BOOT : TK_OFFS_REAL;
	struct period *period;

	if (!gpu->suspended) {
		processes_look(gpu, gpu->state.nr_periods);
		period = &gpu->state.periods[gpu->state.nr_periods++ % MAX_PERIODS];
		period->end_us = ktime_to_us(ktime_mono_to_any(work->time, clock));
		for (int engine = 0; engine < NR_ENGINES; engine++)
			period->percent[engine] = (work->done[engine] - start->done[engine]) /
						  (work->time - start->time) / (FULL_LOAD / 100);
	}
	gpu->period_start = *work;
}

static void begin_step(struct gpu *gpu, unsigned int index)
{
	struct replay *replay = &gpu->replay;
	const struct step *step = &replay->steps[index];
	struct load *load = &gpu->loads[0];

	replay->playing = index;
	replay->step_end = 0;
	if (index == replay->nr_steps)
		return;

	replay->step_end = gpu->now + step->ns;
	load->millionths[GRAPHICS] = step->graphics;
	load->millionths[DRAM] = step->dram;
	load->millionths[SHADER] = step->shader;
	load->millionths[TENSOR] = step->tensor;
	load->bytes_per_second[PCIE_TX] = step->pcie_tx;
	load->bytes_per_second[PCIE_RX] = step->pcie_rx;
	for (int i = 0; i < step->nr_processes; i++)
		gpu->activities[i].seen[RENDERING] = step->seen_percent[i];
}

/* The replay begins now, @phase_ns after one of GPM's looks at the work. */
void gpu_play(struct gpu *gpu, u64 phase_ns)
{
	u64 refresh_ns = gpu->state.traits.refresh_ms * NSEC_PER_MSEC;
	struct load *load = &gpu->loads[0];

	if (gpu->replay.steps[0].mhz >= gpu->state.traits.mhz)
		clock_raise(gpu);
	gpu->refresh_offset = refresh_ns - gpu->now % refresh_ns + phase_ns;
	memset(load->millionths, 0, sizeof(load->millionths));
	memset(load->bytes_per_second, 0, sizeof(load->bytes_per_second));
	load->end = gpu->now;
	for (int i = 0; i < gpu->replay.nr_steps; i++)
		load->end += gpu->replay.steps[i].ns;
	begin_step(gpu, 0);
	gpu_update_hold(gpu);
}

u64 gpu_work_end(const struct gpu *gpu)
{
	u64 end = 0;

	for (int i = 0; i < NR_UNITS; i++)
		end = max(end, gpu->loads[i].end);
	return end;
}

/* Returns when a load or the clock next jumps, or @limit if that is sooner. */
static u64 next_change(const struct gpu *gpu, u64 limit)
{
	u64 changes[NR_UNITS + 2] = { gpu->slows_at, gpu->replay.step_end };

	for (int i = 0; i < NR_UNITS; i++)
		changes[i + 2] = gpu->loads[i].end;
	for (int i = 0; i < ARRAY_SIZE(changes); i++)
		if (changes[i] > gpu->now)
			limit = min(limit, changes[i]);
	return limit;
}

/* GPM looks at the work once in each period, and shows what it saw half a period later. */
static void refresh_gpm(struct gpu *gpu, u64 refresh_ns)
{
	u64 phase_ns = (gpu->now + gpu->refresh_offset) % refresh_ns;

	if (phase_ns == refresh_ns / 2)
		meters_refresh_energy(gpu);
	for (int i = 0; i < NR_UNITS; i++) {
		if (!phase_ns)
			gpu->loads[i].latched = gpu->loads[i].work;
		else if (phase_ns == refresh_ns / 2)
			gpu->state.units[i].refreshed = gpu->loads[i].latched;
	}
}

void gpu_catch_up(struct gpu *gpu)
{
	struct gpu_state *state = &gpu->state;
	u64 refresh_ns = state->traits.refresh_ms * NSEC_PER_MSEC;
	u64 period_ns = state->traits.period_ms * NSEC_PER_MSEC;
	u64 now = ktime_get_ns(), offset = gpu->refresh_offset;

	while (gpu->dev && gpu->now < now) {
		u64 refresh = roundup(gpu->now + offset + 1, refresh_ns / 2) - offset;
		u64 period = roundup(gpu->now + 1, period_ns);
		u64 until = next_change(gpu, min3(now, refresh, period));

		for (int i = 0; i < NR_UNITS; i++)
			if (state->units[i].serial)
				run_unit(gpu, i, until);
		meters_run(gpu, until - gpu->now);
		processes_run(gpu, until - gpu->now);
		clock_note_use(gpu, until);
		gpu->now = until;
		refresh_gpm(gpu, refresh_ns);
		if (until == period)
			end_period(gpu);
		if (until == gpu->replay.step_end)
			begin_step(gpu, gpu->replay.playing + 1);
	}
	state->mhz = clock_mhz(gpu);
	state->milliwatts = meters_milliwatts(gpu);
	memcpy(state->moved, gpu->loads[0].work.moved, sizeof(state->moved));
}

/* A load holds the GPU awake. Whoever starts one has woken it already. */
void gpu_update_hold(struct gpu *gpu)
{
	u64 end = gpu_work_end(gpu);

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
