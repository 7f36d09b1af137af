/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time from the buffer in which NVIDIA's driver keeps a percentage for each period. */
#ifndef BUFFER_H
#define BUFFER_H

#include "drivers/feeder.h"
#include "drivers/nvidia/nvml.h"

/* A period is at most a second, and it takes a few looks to know that no sample is coming. */
#define BUFFER_DELAY_NS		(1500 * NSEC_PER_MSEC)

/**
 * struct buffer - how far it has been read; all zero to begin with
 * @newest_us: the last sample's time, on a clock that NVML does not name
 * @period_us: the last distance between two samples that was no hole, or 0
 * @after_short_hole: the last sample followed a hole that is as short as a period can be
 * @read_at: the monotonic clock at the last reading
 * @news_at: the same at the last one that found a new sample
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
