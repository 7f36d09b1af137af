// SPDX-License-Identifier: GPL-2.0
/* Turns a Mali's counters into a feeder's description and readings. */

#include "drivers/mali/counters.h"

char *mali_identify(uint64_t gpu_id, struct mali_counters *counters)
{
	const struct mali_family *family = mali_family_of(gpu_id);

	if (!family)
		return format_text("the counters of the Mali with GPU_ID 0x%08llx are unknown",
				   (unsigned long long)gpu_id);

	for (enum mali_block block = 0; block < MALI_NR_BLOCKS; block++)
		counters->terms[block] = family->terms[block]->event ? family->terms[block] : NULL;
	return NULL;
}

static void describe_block(const struct mali_counters *counters, enum mali_block block,
			   uint32_t beat_bytes, struct gpu_pmu_feed_description *description)
{
	const struct mali_term *term;

	for_each_term(term, counters->terms[block])
		description->counters[term->event] =
			(struct gpu_pmu_feed_counter){ beat_bytes, 1, MALI_MAX_BEATS_PER_SEC };
}

char *mali_describe_buses(const struct mali_counters *counters, uint32_t l2_features,
			  struct gpu_pmu_feed_description *description)
{
	if (!mali_bus_bytes(l2_features))
		return format_text("its external bus cannot be 2^%u bits wide", l2_features >> 24);

	/*
	 * gpu_pmu_kbase or gpu_pmu_sched may supply the same PMU. On an unbind, both kbase and
	 * panfrost free what we have open.
	 */
	description->flags = GPU_PMU_FEED_WHOLE_DEVICE | GPU_PMU_FEED_HOLDS_DRIVER;
	description->method = GPU_PMU_FEED_COUNTER;
	description->delay_ns = MALI_DELAY_NS;
	describe_block(counters, MALI_MEMORY, mali_bus_bytes(l2_features), description);
	describe_block(counters, MALI_CORE, MALI_CORE_BEAT_BYTES, description);
	return NULL;
}

void mali_add_term(const struct mali_term *term, uint64_t value,
		   struct gpu_pmu_feed_reading *reading)
{
	reading->counts[term->event] += term->subtract ? -value : value;
}
