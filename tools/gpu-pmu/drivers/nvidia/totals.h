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
 * struct total - one of them, on its way into readings; all zero while it is not being read
 * @value: what NVML last gave
 * @read_at: when that read was due, by the monotonic clock
 * @left: what it has risen by and no reading has had yet
 * @from: the beginning of the time that @left covers
 * @to: its end
 * @doubtful: @left may be wrong, or belong to another time
 * @counting: a reading has said that it counts
 * @per_refresh: its last trusted rise for each refresh by the driver
 * @changing: that differed much from the one before
 * @slip: the refreshes that the last rise seemed to have too many, which can be -1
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
 * struct totals - a partition's totals; all zero to begin with, but for the first two
 * @events: those that come from here
 * @age_ns: how far before a read the readings date its value
 * @until: the last reading's time, or 0
 * @each: by &enum total_kind
 */
struct totals {
	uint64_t events;
	uint64_t age_ns;
	uint64_t until;
	struct total each[NR_TOTALS];
};

/* Both give the event's unit. The first part is NAN if the GPU does not tell. */
struct total_value total_read(const struct nvml *nvml, enum total_kind kind);
double total_rise(struct total_value before, struct total_value after, uint64_t ns, bool *sure);

uint64_t totals_events(bool with_links);
void totals_describe(const struct nvml *nvml, uint64_t events,
		     struct gpu_pmu_feed_description *description);
void totals_count(struct totals *totals, const struct nvml *nvml, uint64_t wanted, uint64_t due,
		  struct gpu_pmu_feed_reading *reading);

#endif
