// SPDX-License-Identifier: GPL-2.0
/* The arithmetic of one hardware counter: wraps, plausibility and conversion. */

#include "totals/meter.h"

/* Keeps the fixed-point rate, and its product with a time, within 64 bits. */
#define MAX_RATE	BIT_ULL(48)

static void set_rate(struct gpu_pmu_meter *meter, u64 max_rate)
{
	max_rate += DIV_ROUND_UP_ULL(max_rate, 100);
	meter->rate = mul_u64_u64_div_u64(max_rate, BIT_ULL(32), NSEC_PER_SEC) + 1;

	if (div64_u64(meter->mask, max_rate) >= U64_MAX / NSEC_PER_SEC)
		meter->wrap_ns = U64_MAX;
	else
		meter->wrap_ns = mul_u64_u64_div_u64(meter->mask, NSEC_PER_SEC, max_rate);
}

/* Returns NULL, or what is wrong with @counter. */
const char *gpu_pmu_meter_init(struct gpu_pmu_meter *meter, const struct gpu_pmu_counter *counter,
			       const struct gpu_pmu_desc *desc)
{
	if (!counter->width || counter->width > 64)
		return "its width is not 1 to 64 bits";
	if (counter->clocked && (counter->mul || counter->div || !desc->clock_hz))
		return "it is clocked, which takes a clock rate and no ratio";
	if (!counter->clocked && (!counter->mul || !counter->div))
		return "its ratio has a 0";

	*meter = (struct gpu_pmu_meter) {
		.mask = GENMASK_ULL(counter->width - 1, 0),
		.mul = counter->clocked ? NSEC_PER_SEC : counter->mul,
		.div = counter->clocked ? desc->clock_hz : counter->div,
		.saturates = counter->saturates,
	};

	if (counter->max_rate && counter->max_rate <= MAX_RATE)
		set_rate(meter, counter->max_rate);

	if (desc->ops.snapshot && !meter->rate)
		return "its highest rate is 0 or above 2^48";
	/* No timer could poll it reliably. */
	if (desc->ops.snapshot && meter->wrap_ns < NSEC_PER_MSEC)
		return "it can wrap within a millisecond";
	return NULL;
}

void gpu_pmu_meter_set_clock(struct gpu_pmu_meter *meter, u32 hz)
{
	meter->carry = div_u64((u64)meter->carry * hz, meter->div);
	meter->div = hz;
}

/* Divides before it multiplies, so that only a result past 64 bits overflows. */
u64 gpu_pmu_meter_convert(struct gpu_pmu_meter *meter, u64 counts)
{
	u64 units;
	u32 rest;

	if (meter->div == 1)
		return counts * meter->mul;

	units = div_u64_rem(counts, meter->div, &rest) * meter->mul;
	return units + div_u64_rem((u64)rest * meter->mul + meter->carry, meter->div,
				   &meter->carry);
}
