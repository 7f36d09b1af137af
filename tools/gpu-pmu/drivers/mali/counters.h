/* SPDX-License-Identifier: GPL-2.0 */
/* Which of a Mali's counters make up each event, under any driver. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include "drivers/feeder.h"

/* Counts are at most this late. */
#define MALI_DELAY_NS	(20 * NSEC_PER_MSEC)

/* In kbase's numbering. A GPU has a memory block for each L2 slice. */
enum mali_block { MALI_FRONT_END, MALI_TILER, MALI_MEMORY, MALI_CORE, MALI_NR_BLOCKS };

/* The counter at @index in each block of one kind adds to @event, or is taken from it. */
struct mali_term {
	enum gpu_pmu_event event;
	unsigned int index;
	bool subtract;
};

/* A list ends with GPU_PMU_NO_EVENT, and may be NULL. The front end counts cycles. */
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
