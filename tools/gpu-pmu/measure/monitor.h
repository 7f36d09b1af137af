/* SPDX-License-Identifier: GPL-2.0 */
/* Counts on every partition, as GPUs come and go. */
#ifndef MONITOR_H
#define MONITOR_H

#include <errno.h>

#include "model/partition.h"

#define NO_PMU		"no GPU has a PMU; 'gpu-pmu doctor' says why"
#define NO_PERMISSION	"no permission to count GPU events"

/* An event that the user has named, for the PMU @pmu, or for all if that is NULL. */
struct choice {
	const char *pmu;
	enum event event;
};

/**
 * struct monitor - all partitions. The caller sets the members before @direct.
 * @wanted: the events to count where they are offered, besides lost-samples; 0 for
 *	the default
 * @choices: if there are any, they say where each of @wanted is counted
 * @nr_choices: how many there are
 * @devices: the partitions to count on, each by its name, its number or its GPU's name
 * @nr_devices: how many such words there are; 0 chooses all
 * @quiet: the caller shows &partition.error, &partition.no_slot and @note, so print no notice
 * @own_time_will_do: go on if we may use only the gpu_task PMUs, on our own children
 * @totals_will_do: a sensor's total may replace a costly event, unless --events names that
 * @direct: perf cannot be used, so the GPUs that have a feeder are read by our own threads
 * @denied: we may not count on a PMU
 * @note: a sentence that tells the user so, or NULL
 * @next_number: above the number in every partition's name
 * @found_any: a scan has found a partition, chosen or not
 * @started: monitor_start() has returned
 * @first: the list, which only grows
 * @noted: the one that the scan under way found last
 */
struct monitor {
	uint64_t wanted;
	struct choice *choices;
	size_t nr_choices;
	char **devices;
	size_t nr_devices;
	bool quiet;
	bool own_time_will_do;
	bool totals_will_do;
	bool direct;
	bool denied;
	char *note;
	unsigned int next_number;
	bool found_any;
	bool started;
	struct partition *first;
	struct partition *noted;
};

/**
 * struct reader - a way to count on a partition
 * @open: starts the monitor's events, or those that are still missing, and sets
 *	&partition.counting. Returns 0, or an errno after which @close is called.
 * @read: ends an interval. Returns false, and leaves it alone, if it has to be opened again.
 * @close: stops, if it is counting, and clears &partition.counting
 */
struct reader {
	int (*open)(const struct monitor *monitor, struct partition *part);
	bool (*read)(struct partition *part, struct interval *interval);
	void (*close)(struct partition *part);
};

/* The source left after the scan, and the next scan will show that. */
static inline bool source_left(int error)
{
	return error == ENODEV || error == ENOENT;
}

static inline struct partition *take_present(struct partition **rest)
{
	struct partition *part = *rest;

	while (part && !part->present)
		part = part->next;
	*rest = part ? part->next : NULL;
	return part;
}

/* Leaves out those that have gone. */
#define for_each_partition(part, monitor) \
	for (struct partition *__rest = (monitor)->first; ((part) = take_present(&__rest));)

uint64_t monitor_events(const struct monitor *monitor);
uint64_t monitor_events_on(const struct monitor *monitor, const struct partition *part);
void monitor_scan(struct monitor *monitor);
void monitor_find(struct monitor *monitor);
bool monitor_reads_directly(const struct monitor *monitor);
void monitor_identify(const struct monitor *monitor);
void monitor_start(struct monitor *monitor);
void monitor_update(struct monitor *monitor);
void monitor_read(struct monitor *monitor);

/* A reader's scan calls monitor_note() for each partition that it finds. */
void monitor_note(struct monitor *monitor, struct partition *found);

/* pmus.c */
bool any_pmu_is_attached(void);
int task_pmu_type(const struct partition *part);
void pmus_scan(struct monitor *monitor);

/* direct.c */
char *direct_start(void);
void direct_prepare_scan(const struct monitor *monitor);
void direct_take_over(struct partition *found);
void direct_scan(struct monitor *monitor);

#endif
