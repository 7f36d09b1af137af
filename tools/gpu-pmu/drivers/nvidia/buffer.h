/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time from the buffer in which NVIDIA's driver keeps a percentage for each period. */
#ifndef BUFFER_H
#define BUFFER_H

#include "drivers/feeder.h"
#include "drivers/nvidia/nvml.h"

/* A period is at most a second, and it takes a few looks to know that no sample is coming. */
#define BUFFER_DELAY_NS		(1500 * NSEC_PER_MSEC)

/**
 * struct buffer - how far the driver's buffer has been read; all zero to begin with
 * @newest_us: the last sample's time, on a clock that NVML does not name
 * @period_us: the driver's period, or 0. A "hole", in which it took no samples, is not one.
 * @after_short_hole: the last sample followed a hole that could also have been a long period
 * @read_at: the monotonic clock at the start of the last reading
 * @news_at: the same at the end of the last reading that found a new sample
 * @counted_until: the monotonic time up to which all work is counted
 */
struct buffer {
	uint64_t newest_us;
	uint64_t period_us;
	bool after_short_hole;
	uint64_t read_at;
	uint64_t news_at;
	uint64_t counted_until;
};

char *buffer_describe(const struct nvml *nvml, struct gpu_pmu_feed_description *description);
char *buffer_read(struct buffer *buffer, const struct nvml *nvml, uint64_t suspended_at,
		  struct gpu_pmu_feed_reading *reading);

#endif
