/* SPDX-License-Identifier: GPL-2.0 */
/* The arithmetic of one counter: wraps, plausibility and conversion. */
#ifndef GPU_PMU_METER_H
#define GPU_PMU_METER_H

#include <linux/gpu_pmu.h>
#include <linux/math64.h>

/* A counter that can wrap faster than this cannot be polled reliably. */
#define GPU_PMU_MIN_WRAP_NS	NSEC_PER_MSEC

/**
 * struct gpu_pmu_meter - a counter's description, prepared for use, and its state
 * @mask: its highest value
 * @last: its value at the last accepted snapshot
 * @rate: the most counts per nanosecond, plus 1 %, with 32 fractional bits
 * @wrap_ns: the least time in which it can pass through all its values
 * @mul: one count is @mul / @div units
 * @div: see @mul
 * @carry: the part of a unit not yet reported, in 1 / @div
 * @saturates: see &struct gpu_pmu_counter
 * @slot: its slot, while it has one
 */
struct gpu_pmu_meter {
	u64 mask;
	u64 last;
	u64 rate;
	u64 wrap_ns;
	u32 mul;
	u32 div;
	u32 carry;
	bool saturates;
	u8 slot;
};

const char *gpu_pmu_meter_init(struct gpu_pmu_meter *meter, const struct gpu_pmu_counter *counter,
			       const struct gpu_pmu_desc *desc);
void gpu_pmu_meter_set_clock(struct gpu_pmu_meter *meter, u32 hz);
u64 gpu_pmu_meter_divide(struct gpu_pmu_meter *meter, u64 counts);

static inline u64 gpu_pmu_meter_delta(const struct gpu_pmu_meter *meter, u64 value)
{
	return (meter->saturates ? value : value - meter->last) & meter->mask;
}

/* Could the counter have advanced this far? Two counts allow for rounding. */
static inline bool gpu_pmu_meter_possible(const struct gpu_pmu_meter *meter, u64 delta,
					  u64 elapsed_ns)
{
	return elapsed_ns >= meter->wrap_ns ||
	       delta <= mul_u64_u64_shr(elapsed_ns, meter->rate, 32) + 2;
}

/* Might the counter have advanced further than it can show? */
static inline bool gpu_pmu_meter_overran(const struct gpu_pmu_meter *meter, u64 delta,
					 u64 elapsed_ns)
{
	return elapsed_ns >= meter->wrap_ns && (!meter->saturates || delta == meter->mask);
}

static inline u64 gpu_pmu_meter_convert(struct gpu_pmu_meter *meter, u64 counts)
{
	return meter->div == 1 ? counts * meter->mul : gpu_pmu_meter_divide(meter, counts);
}

#endif
