/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where the tool reads a GPU itself, this does what the kernel would do with a feeder's late
 * readings: it spreads their counts evenly, and decides which are doubtful. It reads no clock and
 * takes no lock. Sets and arrays go by the kernel's event numbers.
 */
#ifndef BACKLOG_H
#define BACKLOG_H

#include "drivers/feeder.h"

/* The counts and the doubtful events of some stretch of time. */
struct harvest {
	uint64_t count[GPU_PMU_FEED_NR_EVENTS];
	uint64_t doubtful;
};

/**
 * struct backlog - one partition's readings, from backlog_start() to backlog_free()
 * @description: what the feeder has said of the partition
 * @events: those of its events that are counted
 * @nr_readings: how many have come
 * @flowing: a reading has covered some time, so that counts are being released
 * @flags: those of the last reading
 * @unsure: the events that the last reading left out of its "counting"
 * @arrived_at: when the last reading came
 * @covered_until: the time up to which the readings hold the GPU's work
 * @held: the counts that are still to be released, oldest first, each until its due time
 * @nr_held: how many readings those are
 * @released_at: the time up to which counts have been released
 * @working: the events that had counts in the last reading with counts or time in it
 * @starved: those that have read idle since the last backlog_take(), for want of a reading
 * @starved_ns: for how long
 * @tainted: the events that have doubtful counts in @held
 * @tainted_until: when those will all have been released
 * @ready: what has been released since the last backlog_take()
 */
struct backlog {
	const struct gpu_pmu_feed_description *description;
	uint64_t events;
	uint64_t nr_readings;
	bool flowing;
	uint32_t flags;
	uint64_t unsure;
	uint64_t arrived_at;
	uint64_t covered_until;
	struct held *held;
	size_t nr_held;
	uint64_t released_at;
	uint64_t working;
	uint64_t starved;
	uint64_t starved_ns;
	uint64_t tainted;
	uint64_t tainted_until;
	struct harvest ready;
};

uint64_t backlog_delay(const struct gpu_pmu_feed_description *description);
void backlog_start(struct backlog *backlog, const struct gpu_pmu_feed_description *description,
		   uint64_t events, uint64_t now);
void backlog_add(struct backlog *backlog, const struct gpu_pmu_feed_reading *reading, uint64_t now);
void backlog_lose(struct backlog *backlog, uint64_t events);
struct harvest backlog_take(struct backlog *backlog, uint64_t since, uint64_t now);
void backlog_free(struct backlog *backlog);

#endif
