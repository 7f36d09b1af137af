/* SPDX-License-Identifier: GPL-2.0 */
/* Events from the running totals that NVML keeps for a whole GPU, such as its energy. */
#ifndef NVIDIA_TOTALS_H
#define NVIDIA_TOTALS_H

#include "drivers/feeder.h"
#include "drivers/nvidia/nvml.h"

enum total_kind { TOTAL_ENERGY, TOTAL_THROTTLED, TOTAL_LINK_RX, TOTAL_LINK_TX, NR_TOTALS };

/* Throttled time has a part for each limit, and the two can overlap. Other totals have one. */
struct total_value {
	double parts[2];
};

/**
 * struct total - the progress of one running total; all zero while it is not being read
 * @value: what NVML last gave
 * @read_at: when that read was due, by the monotonic clock
 * @left: the part of its rise that has not gone into a reading yet
 * @from: the beginning of the time that @left covers
 * @to: the end of that time
 * @doubtful: @left may be wrong, or belong to another time
 * @counting: a reading has reported this total's event as counted
 * @per_refresh: its last trusted rise for each refresh by the driver
 * @changing: @per_refresh differed much from its previous value
 * @slip: 1 or -1 if the last rise seemed to hold one refresh too many or too few, or else 0
 */
struct total {
	struct total_value value;
	uint64_t read_at;
	uint64_t left;
	uint64_t from;
	uint64_t to;
	bool doubtful;
	bool counting;
	double per_refresh;
	bool changing;
	int slip;
};

/**
 * struct totals - a partition's totals; all zero to begin with, but for @events and @age_ns
 * @events: the partition's events that come from running totals
 * @age_ns: how old a value is taken to be when NVML gives it
 * @until: the last reading's time, or 0
 * @each: by &enum total_kind
 */
struct totals {
	uint64_t events;
	uint64_t age_ns;
	uint64_t until;
	struct total each[NR_TOTALS];
};

/* Both work in the event's unit. parts[0] is NAN if the GPU does not have the total. */
struct total_value total_read(const struct nvml *nvml, enum total_kind kind);
double total_rise(struct total_value before, struct total_value after, uint64_t ns, bool *sure);

uint64_t totals_events(bool with_links);
void totals_describe(const struct nvml *nvml, uint64_t events,
		     struct gpu_pmu_feed_description *description);
void totals_count(struct totals *totals, const struct nvml *nvml, uint64_t wanted, uint64_t due,
		  struct gpu_pmu_feed_reading *reading);

#endif
