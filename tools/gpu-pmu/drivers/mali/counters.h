/* SPDX-License-Identifier: GPL-2.0 */
/* Turns a Mali's counters into a feeder's description and readings, under any driver. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include <stddef.h>
#include <gpu_pmu/mali.h>

#include "drivers/feeder.h"

/* Counts are at most this late. */
#define MALI_DELAY_NS	(20 * NSEC_PER_MSEC)

/* For each kind of block, the counters to read: NULL, or a list ended by GPU_PMU_NO_EVENT. */
struct mali_counters {
	const struct mali_term *terms[MALI_NR_BLOCKS];
};

#define for_each_term(term, list) \
	for (const struct mali_term *__next = (list); ((term) = __next) && __next->event; __next++)

char *mali_identify(uint64_t gpu_id, struct mali_counters *counters);
char *mali_describe_buses(const struct mali_counters *counters, uint32_t l2_features,
			  struct gpu_pmu_feed_description *description);
void mali_add_term(const struct mali_term *term, uint64_t value,
		   struct gpu_pmu_feed_reading *reading);

#endif
