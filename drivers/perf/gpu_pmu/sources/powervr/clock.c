// SPDX-License-Identifier: GPL-2.0
/*
 * Finds out which of the kernel's clocks the driver stamps its events with.
 *
 * Releases 23.1 and 26.1 use sched_clock(). Release 23.3 uses CLOCK_MONOTONIC unless
 * it was built otherwise, and the driver's SecondaryOSClockSource setting can select
 * either of them, or CLOCK_MONOTONIC_RAW, at any time. The tracepoints look the same
 * in each case, so the timestamps have to tell: an event arrives soon after it
 * happened, and never before.
 */

#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/sched/clock.h>

#include "clock.h"

/* A timestamp that is older than this is taken to be wrong rather than late. */
#define MAX_AGE_NS	(8LL * NSEC_PER_SEC)

enum powervr_fit powervr_clock_fit(struct powervr_clock *clock, s64 timestamp)
{
	s64 candidates[] = { sched_clock(), ktime_get_raw_fast_ns(), ktime_get_mono_fast_ns() };
	/* Read last, so that a delay here cannot make an unfinished job count for too long. */
	s64 monotonic = ktime_get_mono_fast_ns();
	s64 least_age = MAX_AGE_NS, offset;
	int best = -1;
	bool jumped;

	for (int i = 0; i < ARRAY_SIZE(candidates); i++) {
		s64 age = candidates[i] - timestamp;

		if (age < -POWERVR_CLOCK_ERROR_NS)
			clock->ruled_out |= BIT(i);
		if (!(clock->ruled_out & BIT(i)) && abs(age) < least_age) {
			least_age = abs(age);
			best = i;
		}
	}
	if (best < 0) {
		clock->ruled_out = 0;
		return POWERVR_FITS_NONE;
	}

	offset = candidates[best] - monotonic;
	jumped = best != clock->chosen && abs(offset - clock->offset) > POWERVR_CLOCK_ERROR_NS;
	clock->offset = offset;
	clock->chosen = best;
	return jumped ? POWERVR_FITS_ANOTHER : POWERVR_FITS;
}
