/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interface of a feeder: code that reads counters which a driver gives only to user space,
 * and passes them on as readings. A partition or event is "blind" while nothing counts it.
 */
#ifndef FEEDER_H
#define FEEDER_H

#include <linux/gpu_pmu.h>

#include "base/ticker.h"
#include "model/gpu.h"

#define FEED_MODULE	"gpu_pmu_feed"
/* Nanoseconds of busy time. The limit of 2 s a second allows for a driver's fast clock. */
#define BUSY_NS_COUNTER	((struct gpu_pmu_feed_counter){ 1, 1, 2 * NSEC_PER_SEC })

/**
 * struct fed_partition - a part of a GPU that gets a PMU, as its feeder sees it
 * @path: the GPU's directory in /sys/devices
 * @description: what the kernel is told. describe() fills in all but type, bus, device and name.
 * @identity: a partition is replaced when this changes, even if @description does not
 * @state: from start() to stop(), &feeder.state_size bytes that begin as zeros
 * @period_ns: the time from one read() to the next. It begins as half of the description's
 *	delay_ns, and start() and read() may change it. Unless the last reading was blind, the
 *	next must be written within delay_ns of that one's time, or the rows are marked.
 * @lag_ns: start() sets this if read() finds counts after a varying delay. A reading is then held
 *	until it is this old, or the next read() is due. Else a steady load would show gaps.
 * @wanted: the events that are open. When one is added, read() is called at once.
 * @only_source: the tool reads this without a PMU, so no other source can take over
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

/* What describe() found. It may set @again_ns, even if it fails, to be called again that soon. */
struct fed_partitions {
	struct fed_partition *list;
	size_t count;
	uint64_t again_ns;
};

/**
 * struct feeder - one way to read counters from user space
 * @name: the source's name in sysfs
 * @help: if set, the feeder needs an option named after its driver, and this is its help text
 * @warning: what that option costs, which is printed first
 * @own_event: if set, an event that no other default source has, so a PMU that has it is fed
 * @only_if_wanted: counting is costly, so it starts only when one of this feeder's events is
 *	opened. By default any event of the PMU starts it, so that no group member is late.
 * @lacks_busy_time: the feeder only adds events, so its GPUs need a kernel module as well
 * @state_size: see &fed_partition.state
 * @is_needed: whether the GPU at @path needs the daemon. It wakes no GPU. NULL means yes.
 * @describe: adds the partitions of the GPU at @path, and keeps nothing open. It is called
 *	at each bind, at SIGHUP, and for &fed_partition.outdated. A partition that is
 *	described as before keeps counting, and so do all if the call fails.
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
 * State that a feeder shares between GPUs needs a lock.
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

/* A set of events has a bit for each &enum gpu_pmu_event. */
uint64_t described_events(const struct gpu_pmu_feed_description *description);
uint64_t events_with_counts(const struct gpu_pmu_feed_reading *reading);
const char *method_name(const struct gpu_pmu_feed_description *description);

/* Helpers for the code of each feeder. */
struct fed_partition *add_partition(struct fed_partitions *partitions);
int open_node(const char *path, const char *pattern, const char *directory, char **failure);
char *errno_failure(const char *action);

/* Marks the rows of this event only. If the reading has no count for it, the event is blind. */
static inline void doubt_event(struct gpu_pmu_feed_reading *reading, int event)
{
	reading->counting &= ~(1ULL << event);
}

/* Subtracts @ns, but stops at 1 soon after boot, since a reading's time of 0 means "now". */
static inline uint64_t earlier_by(uint64_t time_ns, uint64_t ns)
{
	return time_ns > ns ? time_ns - ns : 1;
}

#endif
