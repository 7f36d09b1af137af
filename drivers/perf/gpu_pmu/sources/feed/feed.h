/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A feeder is a program that supplies counts. A feed is one of its open descriptors of the feed
 * device, and the source that it describes. A session lasts while the PMU has open events.
 *
 * Lock order, outermost first: feeds_lock (attach.c), the locks under which the core
 * calls a source, &feed.lock, the locks that the core takes when a source reports.
 */
#ifndef GPU_PMU_FEED_H
#define GPU_PMU_FEED_H

#include <linux/gpu_pmu.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/wait.h>

/**
 * struct feed_demand - what is asked of a feeder
 * @session: rises when the first event opens and when the last closes, so it is odd
 *	while the feeder should count
 * @events: the feeder's events that are open
 */
struct feed_demand {
	u64 session;
	u64 events;
};

/**
 * struct feed - a feeder, as the kernel sees it
 * @node: in the list of feeds that have a source; under feeds_lock
 * @dev: its GPU, from the description on. Only compared, under feeds_lock.
 * @holds_driver: it has GPU_PMU_FEED_HOLDS_DRIVER; under feeds_lock
 * @awaited: an unbind has detached it, and wants it closed; under feeds_lock
 * @described: the events that it has a counter for; set before @source
 * @delay_ns: how old its last reading may become; set before @source
 * @stands_by: it is preferred but only samples, so it is blind except for work that other sources
 *	cannot see; set before @source
 * @read_lock: keeps two readers from getting the same request. Process context.
 * @requests: where the feeder waits for a request
 * @readings: where an open waits for a reading
 * @silence: expires @delay_ns after the last reading's time, during a session
 * @lock: protects the rest. Process context and @silence's hard interrupt.
 * @source: the source, or NULL before the description and once @gone is set
 * @gone: the source has been detached
 * @sleeping: the system is on its way into or out of sleep
 * @demand: what the feeder should do
 * @told: the last demand that the feeder has read
 * @required: the open events, less those whose open is still waiting for the feeder
 * @answered: the session has had its first reading
 * @stalled: an open has waited in vain since the session's start and its last reading
 * @seeing: the last reading is not overdue, and did not say that the feeder is blind
 * @counting: the events that the last reading said are being counted, or estimated
 * @known: the open events that the feeder had heard of and dealt with by that reading
 */
struct feed {
	struct list_head node;
	struct device *dev;
	bool holds_driver;
	bool awaited;
	u64 described;
	u64 delay_ns;
	bool stands_by;
	struct mutex read_lock;		/* one request at a time */
	wait_queue_head_t requests;
	wait_queue_head_t readings;
	struct hrtimer silence;

	raw_spinlock_t lock;
	struct gpu_pmu_source *source;
	bool gone;
	bool sleeping;
	struct feed_demand demand;
	struct feed_demand told;
	u64 required;
	bool answered;
	bool stalled;
	bool seeing;
	u64 counting;
	u64 known;
};

/* attach.c */
int feed_attach(struct feed *feed, const struct gpu_pmu_feed_description *description);
void feed_detach(struct feed *feed);
int feed_watch_system(void);
void feed_unwatch_system(void);

/* session.c */
extern const struct gpu_pmu_ops feed_ops;
int feed_refuse(const char *reason);
void feed_init(struct feed *feed);
void feed_set_source(struct feed *feed, struct gpu_pmu_source *source);
struct gpu_pmu_source *feed_take_source(struct feed *feed);
void feed_set_sleeping(struct feed *feed, bool sleeping);
int feed_next_request(struct feed *feed, struct feed_demand *demand);
void feed_note_told(struct feed *feed, const struct feed_demand *demand);
int feed_take_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading);

#endif
