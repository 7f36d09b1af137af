/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Decides when the small errors of an estimate add up to a doubt.
 *
 * A source does not know when each reader began. So it adds up how far each step may be
 * off, less what it tolerates for that step. Over any run of steps that raised no doubt,
 * the errors then exceed the tolerated ones by no more than the limit.
 */
#ifndef GPU_PMU_MARGIN_H
#define GPU_PMU_MARGIN_H

#include <linux/minmax.h>
#include <linux/types.h>

/* Adds one step to @used_ns, which starts at 0. Returns whether that step is in doubt. */
static inline bool margin_exceeded(u64 *used_ns, u64 limit_ns, u64 error_ns, u64 tolerated_ns)
{
	u64 sum = max(*used_ns + error_ns, tolerated_ns) - tolerated_ns;

	*used_ns = min(sum, limit_ns);
	return sum > limit_ns;
}

#endif
