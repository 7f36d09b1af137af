/* SPDX-License-Identifier: GPL-2.0 */
/* Passes a partition's readings from a vendor's code to the kernel, or to another sink. */
#ifndef FEED_H
#define FEED_H

#include "drivers/feeder.h"

struct feed;

/**
 * struct sink - where readings go. Each GPU's thread calls it.
 * @open: takes a partition's description. It may set &feed.requests, and otherwise gets readings
 *	all the time. Returns why it failed, or NULL.
 * @take: takes a reading. Returns why it failed, or NULL.
 * @close: may be NULL. It is called also after @open has failed.
 * @log: if set, gets each new failure in place of standard error
 */
struct sink {
	char *(*open)(struct feed *feed);
	char *(*take)(struct feed *feed, const struct gpu_pmu_feed_reading *reading);
	void (*close)(struct feed *feed);
	void (*log)(const char *device, const char *failure);
};

/**
 * struct feed - a partition that is being fed. Only its GPU's thread touches it.
 * @feeder: who reads it
 * @sink: who gets the readings
 * @partition: what the vendor sees
 * @requests: gives the feed device's requests to start and stop, or is -1
 * @channel: for the sink that counts without the kernel
 * @is_open: the sink has taken the description. Until then, each tick offers it again.
 * @needed: the vendor should be counting. It is doing so while @partition has a state.
 * @started_at: when the vendor was last asked to start
 * @counted_until: the time_ns of the last reading
 * @held: that reading, while it waits for &fed_partition.lag_ns. Otherwise its type is 0.
 * @read_due: when the vendor is next to be read, while there is a @held
 * @due: when feed_tick() is next to be called, or NEVER
 * @last_failure: what was last logged, or NULL
 */
struct feed {
	const struct feeder *feeder;
	const struct sink *sink;
	struct fed_partition partition;
	int requests;
	struct channel *channel;
	bool is_open;
	bool needed;
	uint64_t started_at;
	uint64_t counted_until;
	struct gpu_pmu_feed_reading held;
	uint64_t read_due;
	uint64_t due;
	char *last_failure;
};

/* The kernel's feed device. */
extern const struct sink kernel_sink;

void feed_open(struct feed *feed);
bool feed_take_request(struct feed *feed);
void feed_tick(struct feed *feed);
void feed_close(struct feed *feed);
void log_failure(const struct sink *sink, const char *path, char **last, char *failure);

#endif
