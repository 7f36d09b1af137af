/* SPDX-License-Identifier: GPL-2.0 */
/* The arithmetic of one counter: wraps, plausibility and conversion. */
#ifndef GPU_PMU_METER_H
#define GPU_PMU_METER_H

#include <linux/atomic.h>
#include <linux/gpu_pmu.h>
#include <linux/math64.h>
#include <linux/time64.h>

/* A counter that can wrap faster than this cannot be polled reliably. */
#define GPU_PMU_MIN_WRAP_NS	NSEC_PER_MSEC

/**
 * struct gpu_pmu_meter - a counter's description, prepared for use, and its state
 * @next: the next wanted counter
 * @total: its event's total in units, then in counts
 * @mask: its highest value
 * @last: its value at the last accepted snapshot, or 0 if reading clears it
 * @delta: its advance in the snapshot that is being judged
 * @rate: the most counts per nanosecond, plus 1 %, with 32 fractional bits
 * @wrap_ns: the least time in which it can pass through all its values
 * @mul: one count is @mul / @div units
 * @div: see @mul
 * @carry: the part of a unit not yet reported, in 1 / @div
 * @event: see &struct gpu_pmu_counter
 * @saturates: see &struct gpu_pmu_counter
 * @slot: its slot, while it has one
 */
struct gpu_pmu_meter {
	struct gpu_pmu_meter *next;
	atomic64_t *total;
	u64 mask;
	u64 last;
	u64 delta;
	u64 rate;
	u64 wrap_ns;
	u32 mul;
	u32 div;
	u32 carry;
	u8 event;
	bool saturates;
	u8 slot;
};

const char *gpu_pmu_meter_init(struct gpu_pmu_meter *meter, const struct gpu_pmu_counter *counter,
			       const struct gpu_pmu_desc *desc);
void gpu_pmu_meter_set_clock(struct gpu_pmu_meter *meter, u32 hz);
u64 gpu_pmu_meter_divide(struct gpu_pmu_meter *meter, u64 counts);

/*
 * Notes a new value, and returns whether the counter can have got there in
 * @elapsed_ns, which must be less than a wrap. Two counts allow for rounding.
 */
static inline bool gpu_pmu_meter_judge(struct gpu_pmu_meter *meter, u64 value, u64 elapsed_ns)
{
	meter->delta = (value - meter->last) & meter->mask;
	return meter->delta <= mul_u64_u64_shr(elapsed_ns, meter->rate, 32) + 2;
}

/* Might the counter have advanced further than it shows? */
static inline bool gpu_pmu_meter_overran(const struct gpu_pmu_meter *meter, u64 elapsed_ns)
{
	return elapsed_ns >= meter->wrap_ns && (!meter->saturates || meter->delta == meter->mask);
}

/* Makes the value last judged the one to count from. */
static __always_inline void gpu_pmu_meter_advance(struct gpu_pmu_meter *meter)
{
	if (likely(!meter->saturates))
		meter->last += meter->delta;
}

static inline void gpu_pmu_meter_skip(struct gpu_pmu_meter *meter)
{
	gpu_pmu_meter_advance(meter);
	meter->delta = 0;
}

/* Writers are serialized. The type only keeps lockless readers from tearing. */
static __always_inline void gpu_pmu_total_add(atomic64_t total[2], u64 units, u64 raw)
{
	atomic64_set(&total[false], atomic64_read(&total[false]) + units);
	atomic64_set(&total[true], atomic64_read(&total[true]) + raw);
}

static __always_inline void gpu_pmu_meter_count(struct gpu_pmu_meter *meter, u64 counts)
{
	u64 units = likely(meter->div == 1) ? counts * meter->mul :
					      gpu_pmu_meter_divide(meter, counts);

	gpu_pmu_total_add(meter->total, units, counts);
}

#endif
