/* SPDX-License-Identifier: GPL-2.0 */
/* One partition's readings, on their way from its vendor to the kernel or to standard output. */
#ifndef FEED_H
#define FEED_H

#include "drivers/feeder.h"

#define NEVER	UINT64_MAX

/**
 * struct feed - a partition that is being fed. Only its GPU's thread touches it.
 * @vendor: who reads it
 * @partition: what the vendor sees
 * @device: the feed device, or -1 to print
 * @needed: the vendor should be counting. It is doing so while @partition has a state.
 * @started_at: when the vendor was last asked to start
 * @counted_until: the time_ns of the last reading
 * @due: when feed_tick() is next to be called, or NEVER
 * @last_failure: what was last logged, or NULL
 */
struct feed {
	const struct vendor *vendor;
	struct fed_partition partition;
	int device;
	bool needed;
	uint64_t started_at;
	uint64_t counted_until;
	uint64_t due;
	char *last_failure;
};

bool feed_open(struct feed *feed, bool print);
bool feed_take_request(struct feed *feed);
void feed_tick(struct feed *feed);
void feed_close(struct feed *feed);
void log_failure(const char *path, char **last, char *failure);

#endif
