// SPDX-License-Identifier: GPL-2.0
/* The GPU at work. A job goes on by the clock, and is caught up with on demand. */

#include <linux/ktime.h>
#include <linux/math64.h>

#include "model.h"

/* panthor has the firmware turn idle cores off after this long. */
#define CORE_IDLE_NS	(10 * NSEC_PER_MSEC)

struct gpu gpu = {
	.lock = __RAW_SPIN_LOCK_UNLOCKED(gpu.lock),
};

bool gpu_has_job(void)
{
	return gpu.done[WORK_ACTIVE] < gpu.job[WORK_ACTIVE];
}

void gpu_start_job(void)
{
	memcpy(gpu.job, gpu.next_job, sizeof(gpu.job));
	memset(gpu.done, 0, sizeof(gpu.done));
	gpu.advanced_at = ktime_get_mono_fast_ns();
}

/* Every part of a job is spread evenly over its cycles. */
static void work_for(u64 ns)
{
	u32 hz = div_u64(gpu.hz * gpu.traits.clock_percent, 100);
	u64 cycles = min(gpu.done[WORK_ACTIVE] + mul_u64_u32_div(ns, hz, NSEC_PER_SEC),
			 gpu.job[WORK_ACTIVE]);
	u64 step[NR_WORK];

	for (int i = 0; i < NR_WORK; i++) {
		step[i] = mul_u64_u64_div_u64(gpu.job[i], cycles, gpu.job[WORK_ACTIVE]) -
			  gpu.done[i];
		gpu.done[i] += step[i];
		gpu.truth.work[i] += step[i];
	}
	for (int i = 0; i < ARRAY_SIZE(gpu.truth.picoseconds); i++)
		gpu.truth.picoseconds[i] += mul_u64_u64_div_u64(step[i], PSEC_PER_SEC, hz);

	gpu.worked_at = gpu.advanced_at + mul_u64_u32_div(step[WORK_ACTIVE], NSEC_PER_SEC, hz);
	ipa_count(step);
}

/* How long a slot that had always been occupied would have run jobs by @time. */
static u64 slot_time(u64 time)
{
	u64 periods, rest;

	if (!gpu.traits.slot_period_ns)
		return time;
	periods = div64_u64_rem(time, gpu.traits.slot_period_ns, &rest);
	return periods * gpu.traits.slot_busy_ns + min(rest, gpu.traits.slot_busy_ns);
}

bool gpu_slot_is_active(int slot)
{
	return (gpu.busy_slots & BIT(slot)) &&
	       slot_time(gpu.slots_at + 1) > slot_time(gpu.slots_at);
}

static void run_slots(void)
{
	u64 now = max(ktime_get_mono_fast_ns(), gpu.slots_at);

	if (gpu.busy_slots)
		gpu.truth.slots_ns += slot_time(now) - slot_time(gpu.slots_at);
	gpu.slots_at = now;
}

unsigned long gpu_lock(void)
{
	unsigned long flags;
	u64 now;

	raw_spin_lock_irqsave(&gpu.lock, flags);
	if (!gpu_is_csf())
		run_slots();
	if (!gpu_has_job() && !gpu.traits.cores_forget)
		return flags;

	now = max(ktime_get_mono_fast_ns(), gpu.advanced_at);
	if (gpu_has_job() && gpu.powered && !gpu.halted)
		work_for(now - gpu.advanced_at);
	if (gpu.traits.cores_forget && !gpu_has_job() && now - gpu.worked_at > CORE_IDLE_NS)
		ipa_cores_off();
	gpu.advanced_at = now;
	return flags;
}

void gpu_unlock(unsigned long flags)
{
	raw_spin_unlock_irqrestore(&gpu.lock, flags);
}

void gpu_set_rate(u32 hz)
{
	unsigned long flags = gpu_lock();

	gpu.hz = hz;
	gpu_unlock(flags);
}
