/* SPDX-License-Identifier: GPL-2.0 */
/* The arithmetic of one hardware counter: wraps, plausibility and conversion. */
#ifndef GPU_PMU_METER_H
#define GPU_PMU_METER_H

#include <linux/gpu_pmu.h>
#include <linux/math64.h>
#include <linux/time64.h>

/**
 * struct gpu_pmu_meter - a counter's description, prepared for use, and its state
 * @mask: its highest value
 * @rate: the most counts per nanosecond, plus 1 %, with 32 fractional bits; 0 if unknown
 * @wrap_ns: if it is pulled, the least time in which it can pass through all its values
 * @last: if it is pulled, its value at the last good snapshot; 0 if reading clears it
 * @allowance: if it is pushed, the counts that may have happened and not yet arrived
 * @mul: one count is @mul / @div units
 * @div: see @mul
 * @carry: the part of a unit not yet reported, in 1 / @div
 * @saturates: see &struct gpu_pmu_counter
 * @slot: its slot, while it has one
 */
struct gpu_pmu_meter {
	u64 mask;
	u64 rate;
	u64 wrap_ns;
	u64 last;
	u64 allowance;
	u32 mul;
	u32 div;
	u32 carry;
	bool saturates;
	u8 slot;
};

const char *gpu_pmu_meter_init(struct gpu_pmu_meter *meter, const struct gpu_pmu_counter *counter,
			       const struct gpu_pmu_desc *desc);
void gpu_pmu_meter_set_clock(struct gpu_pmu_meter *meter, u32 hz);
u64 gpu_pmu_meter_convert(struct gpu_pmu_meter *meter, u64 counts);

/* How far the counter has advanced, if it now reads @value. */
static inline u64 gpu_pmu_meter_delta(const struct gpu_pmu_meter *meter, u64 value)
{
	return (value - meter->last) & meter->mask;
}

/* The most that it can count in @elapsed_ns. Two counts allow for rounding. */
static inline u64 gpu_pmu_meter_limit(const struct gpu_pmu_meter *meter, u64 elapsed_ns)
{
	return mul_u64_u64_shr(elapsed_ns, meter->rate, 32) + 2;
}

#endif
