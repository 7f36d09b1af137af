/* SPDX-License-Identifier: GPL-2.0 */
/* Counts on every partition, as GPUs come and go. */
#ifndef MONITOR_H
#define MONITOR_H

#include "system/perf.h"

/**
 * struct group - a partition's open events, which one read() gives together
 * @size: how many there are; the first leads
 * @fd: their descriptors
 * @event: what each counts
 * @count: what each gave at the last read
 * @left_out_ns: what each one's time_running lacked when it was last read
 * @enabled_ns: perf's clock at the last read
 * @read_at: the monotonic clock as that read began, or 0
 * @fastest_ns: the shortest time that a read has taken, or 0
 * @open: the set of these events
 * @baselined: those that have been read
 * @marked: those whose own times showed a new mark just after that read
 * @cpu: the CPU that owned the PMU's events just after that read
 * @unsettled: a move to another CPU may spoil the interval that began with that read
 */
struct group {
	unsigned int size;
	int fd[MAX_EVENTS];
	enum event event[MAX_EVENTS];
	uint64_t count[MAX_EVENTS];
	uint64_t left_out_ns[MAX_EVENTS];
	uint64_t enabled_ns;
	uint64_t read_at;
	uint64_t fastest_ns;
	uint64_t open;
	uint64_t baselined;
	uint64_t marked;
	int cpu;
	bool unsettled;
};

/**
 * struct interval - what happened between two reads
 * @begin: when the first read began, in nanoseconds of the monotonic clock
 * @end: when the second began
 * @latest: when the second returned. The kernel took its counts between @end and then.
 * @counted: the events that counted all the way; none if there was no interval
 * @doubtful: the events whose figures may be wrong
 * @count: their counts. An interval that had to be left out has one lost sample.
 */
struct interval {
	uint64_t begin;
	uint64_t end;
	uint64_t latest;
	uint64_t counted;
	uint64_t doubtful;
	uint64_t count[MAX_EVENTS];
};

/**
 * struct partition - a partition, known by its device and number as in the kernel
 * @next: the next in order of appearance
 * @pmu: its description at the last scan that found it
 * @present: the last scan found it
 * @changed: that scan found another source, or other events
 * @group: its events
 * @error: the errno that keeps the group from opening, or 0
 * @no_slot: the events that wait for a counter slot
 * @last: the latest interval
 * @total: the sum of all intervals' counts
 * @total_ns: the sum of their lengths
 * @doubtful_ns: the part of that in which each event was doubtful
 * @priv: for the monitor's user
 */
struct partition {
	struct partition *next;
	struct pmu pmu;
	bool present;
	bool changed;
	struct group group;
	int error;
	uint64_t no_slot;
	struct interval last;
	uint64_t total[MAX_EVENTS];
	uint64_t total_ns;
	uint64_t doubtful_ns[MAX_EVENTS];
	void *priv;
};

/**
 * struct monitor - all partitions
 * @wanted: the events to count where they are offered, besides lost-samples; 0 for
 *	the default
 * @devices: the PMUs to count on, as for pmu_find_chosen()
 * @quiet: the caller shows &partition.error and &partition.no_slot, so print no notice
 * @started: monitor_start() has returned
 * @first: the list, which only grows
 */
struct monitor {
	uint64_t wanted;
	char * const *devices;
	bool quiet;
	bool started;
	struct partition *first;
};

static inline struct partition *take_present(struct partition **rest)
{
	struct partition *part = *rest;

	while (part && !part->present)
		part = part->next;
	*rest = part ? part->next : NULL;
	return part;
}

/* Leaves out those whose PMU has gone. */
#define for_each_partition(part, monitor) \
	for (struct partition *__rest = (monitor)->first; ((part) = take_present(&__rest));)

uint64_t monitor_events(const struct monitor *monitor);
void monitor_start(struct monitor *monitor);
void monitor_update(struct monitor *monitor);
void monitor_read(struct monitor *monitor);
double interval_figure(const struct interval *interval, enum event event);

#endif
