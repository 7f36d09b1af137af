/* SPDX-License-Identifier: GPL-2.0 */
/* Which of the kernel's clocks the driver stamps its events with. Callers hold the GPU's lock. */
#ifndef GPU_PMU_POWERVR_CLOCK_H
#define GPU_PMU_POWERVR_CLOCK_H

#include <linux/time64.h>
#include <linux/types.h>

/*
 * The driver converts the firmware's timer with an estimated rate, so a timestamp
 * may be ahead of its clock. Clocks that are closer than this cannot be told apart.
 */
#define POWERVR_CLOCK_ERROR_NS	(100 * NSEC_PER_MSEC)

/**
 * struct powervr_clock - what the timestamps so far say of their clock
 * @offset: how far that clock is ahead of CLOCK_MONOTONIC
 * @chosen: the index, among the candidate clocks, of the one that fitted the last timestamp best
 * @ruled_out: a bit for each candidate on which a timestamp lay in the future
 */
struct powervr_clock {
	s64 offset;
	unsigned int chosen;
	unsigned int ruled_out;
};

/**
 * enum powervr_fit - how a timestamp fits the kernel's clocks
 * @POWERVR_FITS: it is on the same scale as the timestamp before
 * @POWERVR_FITS_ANOTHER: it is plausible, but on another clock than the one before
 * @POWERVR_FITS_NONE: it is in the future or too old on every clock that has not been ruled out
 */
enum powervr_fit {
	POWERVR_FITS,
	POWERVR_FITS_ANOTHER,
	POWERVR_FITS_NONE,
};

enum powervr_fit powervr_clock_fit(struct powervr_clock *clock, s64 timestamp);

/* Converts a time of CLOCK_MONOTONIC to the scale of the timestamps. */
static inline s64 powervr_clock_convert(const struct powervr_clock *clock, s64 monotonic)
{
	return monotonic + clock->offset;
}

#endif
