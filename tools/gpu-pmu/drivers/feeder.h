/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the counters that a driver gives only to programs. */
#ifndef FEEDER_H
#define FEEDER_H

#include <linux/gpu_pmu.h>

#include "base/ticker.h"
#include "model/gpu.h"

#define FEED_MODULE	"gpu_pmu_feed"
/* Nanoseconds of busy time. The highest rate leaves room for a driver whose clock is fast. */
#define BUSY_NS_COUNTER	((struct gpu_pmu_feed_counter){ 1, 1, 2 * NSEC_PER_SEC })

/**
 * struct fed_partition - a part of a GPU that gets a PMU, as its vendor sees it
 * @path: the GPU's directory in /sys/devices
 * @description: what the kernel is told. The vendor fills in all but type, bus, device and name.
 * @identity: tells apart two partitions that have had one number and one description
 * @state: from start() to stop(), &feeder.state_size bytes that begin as zeros
 * @period_ns: the time from one read() to the next. It begins as half of the description's
 *	delay_ns, and start() and read() may change it. Unless the last reading was blind, the
 *	next must be written within delay_ns of that one's time, or the wait is flagged.
 * @lag_ns: start() sets this if it varies how late read() finds counts. They are then held until
 *	their reading is this old, or the next read() is due, so that their release never runs dry.
 * @wanted: its events that are open. When one is added, read() is called at once.
 * @only_source: there is no PMU, and so no other source that could stand in for this one
 * @outdated: start() and read() set this to have the GPU described again
 */
struct fed_partition {
	const char *path;
	struct gpu_pmu_feed_description description;
	uint64_t identity;
	void *state;
	uint64_t period_ns;
	uint64_t lag_ns;
	uint64_t wanted;
	bool only_source;
	bool outdated;
};

/* describe() sets @again_ns, also if it fails, to be called again after that long. */
struct fed_partitions {
	struct fed_partition *list;
	size_t count;
	uint64_t again_ns;
};

/**
 * struct feeder - one way to read counters from user space
 * @name: the source's name in sysfs
 * @help: if set, it runs only with an option named after its driver, which this describes
 * @warning: what that option costs, which is printed first
 * @own_event: if set, an event that no other default route gives, and so shows that a PMU is fed
 * @only_if_wanted: counting is so costly that it waits for one of its own events to be
 *	opened. By default any event of the PMU starts it, so that no group member is late.
 * @lacks_busy_time: it only adds to the events of a back end, which its GPUs need all the same
 * @state_size: see &fed_partition.state
 * @is_needed: whether the GPU at @path calls for the service. It wakes no GPU. NULL means yes.
 * @describe: adds the partitions of the GPU at @path, and keeps nothing open. It is called
 *	at each bind, at SIGHUP, and for &fed_partition.outdated. Partitions that come
 *	out as before go on undisturbed, and all do if it fails.
 * @start: begins to count. If it fails, it must hold nothing.
 * @read: fills in the counts since the last call, and any flags. The reading arrives as
 *	zeros, but for a "counting" that has all described events, and a "time_ns" of now,
 *	which it moves back if the driver's figures are older. The kernel spreads the counts
 *	over the time since the last "time_ns", so that must advance with them. The first call
 *	follows @start at once, and its counts may be dropped. A failure is followed by @stop.
 * @stop: lets go of all that would keep the GPU awake or its driver loaded
 *
 * A failure is an allocated sentence that names the cause; success is NULL. It is logged
 * unless it repeats the last one. After one in @start or @read the partition is blind,
 * and @start is tried again, at most once a second, for as long as an event is open.
 *
 * Each GPU has a thread, which makes all calls for its partitions, so they may block.
 * What a vendor shares between GPUs needs a lock.
 */
struct feeder {
	const char *name;
	const char *help;
	const char *warning;
	enum gpu_pmu_event own_event;
	bool only_if_wanted;
	bool lacks_busy_time;
	size_t state_size;
	bool (*is_needed)(const char *path);
	char *(*describe)(const char *path, struct fed_partitions *found);
	char *(*start)(struct fed_partition *partition);
	char *(*read)(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading);
	void (*stop)(struct fed_partition *partition);
};

/* Sets have a bit for the kernel's number of each event. */
uint64_t described_events(const struct gpu_pmu_feed_description *description);
uint64_t events_with_counts(const struct gpu_pmu_feed_reading *reading);
const char *method_name(const struct gpu_pmu_feed_description *description);

/* For the vendors' use. */
struct fed_partition *add_partition(struct fed_partitions *partitions);
int open_node(const char *path, const char *pattern, const char *directory, char **failure);
char *errno_failure(const char *action);

/* Marks one event's readers alone. Its count is used if it has one, and else it is blind. */
static inline void doubt_event(struct gpu_pmu_feed_reading *reading, int event)
{
	reading->counting &= ~(1ULL << event);
}

/* Moves a reading's time back. A clock can be younger than @ns, and a time of 0 means now. */
static inline uint64_t earlier_by(uint64_t time_ns, uint64_t ns)
{
	return time_ns > ns ? time_ns - ns : 1;
}

#endif
