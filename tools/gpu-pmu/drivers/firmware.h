/* SPDX-License-Identifier: GPL-2.0 */
/* Feeds a GPU's partitions from a table of totals that its firmware keeps. */
#ifndef FIRMWARE_H
#define FIRMWARE_H

#include <sys/types.h>

#include "drivers/feeder.h"
#include "drivers/totals.h"

#define FIRMWARE_DELAY_NS	(250 * NSEC_PER_MSEC)
/* The firmware sleeps with its GPU, but the card may draw power all the same. */
#define UNSEEN_ENERGY		"energy-while-suspended"

/* total_follow() checks each rise, so the kernel need not. After a pause, one can be huge. */
#define FIRMWARE_COUNTER(mul, div) \
	((struct gpu_pmu_feed_counter){ mul, div, GPU_PMU_FEED_MAX_RATE })

/**
 * struct table_change - what has happened between two tables
 * @table: the later table
 * @elapsed_ns: the time between them; 0 if there was no earlier table
 * @steps: how far each total has moved
 */
struct table_change {
	const struct firmware_table *table;
	uint64_t elapsed_ns;
	struct step steps[MAX_ENTRIES];
};

/**
 * struct firmware - one kind of table
 * @clock_ns: the unit of the table's clock, or 0 to have the unit measured
 * @max_rates: the most that each total gains in a second; 0 for an entry that is no total
 * @work: the index of the total that shows whether the GPU works
 * @idle_rate: the most that this total gains in a second while the GPU is idle
 * @read_table: returns why it failed, or NULL. It sets *@error if a system call failed.
 * @is_held: if set, tells without touching the GPU whether its driver keeps it awake
 * @count: turns a change into a partition's counts and doubts
 */
struct firmware {
	unsigned int clock_ns;
	double max_rates[MAX_ENTRIES];
	unsigned int work;
	double idle_rate;
	char *(*read_table)(struct fed_partition *partition, struct firmware_table *table,
			    int *error);
	bool (*is_held)(const char *path);
	void (*count)(const struct fed_partition *partition, const struct table_change *change,
		      struct gpu_pmu_feed_reading *reading);
};

/**
 * struct firmware_reader - the &fed_partition.state that firmware_read() needs
 * @started: there has been a reading
 * @baselines: what each total is counted from
 * @table_ns: the time of the last table that was counted or passed over, or 0
 * @uncounted: the events for which that table gave nothing
 * @nr_gaps: how often the GPU's totals may have restarted, as of the last counted table
 * @nr_resets: how many of those times were resets
 * @behind: the next table can include work from time that was already reported, so mark it
 */
struct firmware_reader {
	bool started;
	struct baseline baselines[MAX_ENTRIES];
	uint64_t table_ns;
	uint64_t uncounted;
	unsigned int nr_gaps;
	unsigned int nr_resets;
	bool behind;
};

char *firmware_read(const struct firmware *firmware, struct fed_partition *partition,
		    struct gpu_pmu_feed_reading *reading);
void report_step(const struct fed_partition *partition, struct gpu_pmu_feed_reading *reading,
		 int event, struct step step);
struct step energy_step(const struct table_change *change, unsigned int entry);
ssize_t read_bytes(const char *path, void *bytes, size_t size, off_t offset);

#endif
