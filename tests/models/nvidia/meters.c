// SPDX-License-Identifier: GPL-2.0
/* Energy, and the time for which a limit holds the clock down. */

#include "model.h"

#define NANOJOULES_PER_MILLIJOULE	1000000

u32 meters_milliwatts(const struct gpu *gpu)
{
	const struct step *step = &gpu->replay.steps[gpu->replay.playing];

	if (gpu->suspended)
		return 0;
	if (gpu->replay.step_end && step->milliwatts)
		return step->milliwatts;
	return gpu->state.traits.milliwatts;
}

/* The two limits hold at the same moments, as far as their shares of the time allow. */
void meters_run(struct gpu *gpu, u64 ns)
{
	const struct traits *traits = &gpu->state.traits;
	u64 power_ns = ns * traits->power_limited / 100;
	u64 thermal_ns = ns * traits->thermal_limited / 100;

	if (gpu->suspended)
		return;
	if (traits->limited_mhz && gpu_work_end(gpu) > gpu->now)
		power_ns = ns;

	gpu->nanojoules += ns * meters_milliwatts(gpu) / 1000;
	gpu->state.limit_ns[POWER_LIMIT] += power_ns;
	gpu->state.limit_ns[THERMAL_LIMIT] += thermal_ns;
	gpu->throttled_ns += max(power_ns, thermal_ns);
}

void meters_refresh_energy(struct gpu *gpu)
{
	gpu->state.millijoules = (gpu->nanojoules + gpu->energy_offset) / NANOJOULES_PER_MILLIJOULE;
}

void meters_restart_energy(struct gpu *gpu, u64 millijoules)
{
	gpu->energy_offset = millijoules * NANOJOULES_PER_MILLIJOULE - gpu->nanojoules;
	meters_refresh_energy(gpu);
}
