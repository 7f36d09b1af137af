// SPDX-License-Identifier: GPL-2.0
/*
 * Feeds a GPU's partitions from a table of totals that its firmware keeps. One read of the table
 * serves them all. A read restarts the GPU's idle timer, so we pause while it is idle (rest.h).
 */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "drivers/firmware.h"
#include "drivers/rest.h"
#include "model/events.h"

#define PERIOD_NS	(100 * NSEC_PER_MSEC)
/* How much older than its read a table can be. */
#define MAX_AGE_NS	(10 * NSEC_PER_MSEC)
/* How far the firmware's clock may fall behind ours between two tables. */
#define DRIFT_NS	(2 * NSEC_PER_MSEC)
/* After a slower read, only the firmware's clock can say when the table was written. */
#define SLOW_READ_NS	(20 * NSEC_PER_MSEC)

/**
 * struct table_poll - what a GPU's partitions share. All times are monotonic.
 * @rest: the pauses that let the GPU suspend
 * @state: whether the GPU could be asked at the last poll
 * @due: when the next poll is
 * @table: the newest table
 * @table_ns: when @table was written, or 0 if there has been none since the last suspend
 * @undated: @table_ns is a guess
 * @origin: where the firmware's clock stood when we began to measure its unit
 * @tick_ns: that unit, or 0 if it is not known yet
 * @failed: the last poll failed
 * @resetting: the driver refuses reads, as it does during a reset
 * @nr_gaps: how often the totals may have started again
 * @nr_resets: how many of those times were resets
 */
struct table_poll {
	struct rest rest;
	enum rest_state state;
	uint64_t due;
	struct firmware_table table;
	uint64_t table_ns;
	bool undated;
	struct dated_value origin;
	double tick_ns;
	bool failed;
	bool resetting;
	unsigned int nr_gaps;
	unsigned int nr_resets;
};

/* Each GPU is fed by a thread of its own, so this is the state of one GPU. */
static __thread struct table_poll gpu;

/* Reads in one call, since a driver makes a new table for each. Returns the length or -errno. */
ssize_t read_bytes(const char *path, void *bytes, size_t size, off_t offset)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0)
		return -errno;
	length = pread(fd, bytes, size, offset);
	if (length < 0)
		length = -errno;
	close(fd);
	return length;
}

static bool shows_work(const struct firmware *firmware, const struct firmware_table *table,
		       uint64_t now)
{
	unsigned int work = firmware->work;
	struct baseline baseline = { .good = { gpu.table.entries[work].value, gpu.table_ns } };
	struct step step = total_follow(&baseline, table->entries[work], now,
					firmware->max_rates[work]);

	return step.count > firmware->idle_rate * (now - gpu.table_ns) / NSEC_PER_SEC;
}

/*
 * Returns when @table was written, given that it was read between @before and @after. It prefers
 * the firmware's clock, since by ours a steady load would read a percent high and low in turn.
 */
static uint64_t date_table(const struct firmware_table *table, double tick_ns, uint64_t before,
			   uint64_t after)
{
	double claimed = gpu.table_ns + (table->clock.value - gpu.table.clock.value) * tick_ns;
	uint64_t earliest = earlier_by(before, MAX_AGE_NS);

	if (!tick_ns) {
		gpu.undated = after - before > SLOW_READ_NS;
		return after;
	}
	/* The clocks drift apart slowly. A sudden difference is a stall of the firmware. */
	gpu.undated = claimed + DRIFT_NS < earliest || claimed > after + MAX_AGE_NS;
	return MIN(MAX(claimed, earliest), after);
}

/* Measures the unit of a clock that has no documented one, and starts again after any doubt. */
static void measure_tick(uint64_t clock, uint64_t now)
{
	if (gpu.undated) {
		gpu.origin.time_ns = 0;
		gpu.tick_ns = 0;
	} else if (!gpu.origin.time_ns || clock <= gpu.origin.value) {
		gpu.origin = (struct dated_value){ clock, now };
	} else if (now - gpu.origin.time_ns > 2.5 * PERIOD_NS) {
		gpu.tick_ns = (double)(now - gpu.origin.time_ns) / (clock - gpu.origin.value);
	}
}

/* Makes @table the newest, unless its clock shows that the firmware has not rewritten it. */
static void take_table(const struct firmware *firmware, const struct firmware_table *table,
		       uint64_t before, uint64_t after)
{
	bool has_clock = gpu.table_ns && table->clock.bits && gpu.table.clock.bits;
	double tick_ns = firmware->clock_ns ?: gpu.tick_ns;

	if (has_clock && table->clock.value == gpu.table.clock.value)
		return;
	if (gpu.resetting || (has_clock && table->clock.value < gpu.table.clock.value)) {
		gpu.nr_gaps++;
		gpu.nr_resets++;
		gpu.resetting = false;
		has_clock = false;
	}
	if (!has_clock) {
		gpu.origin.time_ns = 0;
		tick_ns = 0;
	}
	gpu.table_ns = date_table(table, tick_ns, before, after);
	gpu.table = *table;
	measure_tick(table->clock.value, after);
}

static char *query(const struct firmware *firmware, struct fed_partition *partition)
{
	uint64_t before = monotonic_ns(), after;
	struct firmware_table table = {};
	char *failure;
	int error = 0;

	failure = firmware->read_table(partition, &table, &error);
	after = monotonic_ns();
	if (!failure) {
		rest_note_reading(&gpu.rest, shows_work(firmware, &table, after));
		take_table(firmware, &table, before, after);
		return NULL;
	}
	if (error != EPERM && error != EBUSY && error != ENODATA)
		return failure;

	/* Either the GPU has begun to suspend since we looked, or it is being reset. */
	gpu.resetting |= error != ENODATA && !gpu_is_suspended(partition->path);
	free(failure);
	return NULL;
}

static char *poll_gpu(const struct firmware *firmware, struct fed_partition *partition)
{
	const char *path = partition->path;
	char *failure = NULL;

	gpu.rest.length_ns = rest_length(path, 0);
	if (gpu.rest.length_ns &&
	    (gpu_is_held(path) || (firmware->is_held && firmware->is_held(path))))
		gpu.rest.length_ns = 0;
	if (!gpu.rest.length_ns)
		rest_end(&gpu.rest);

	gpu.state = rest_state(&gpu.rest, path);
	if (gpu.state == SUSPENDED) {
		gpu.table_ns = 0;
		gpu.resetting = false;
		gpu.nr_gaps++;
	} else if (gpu.state == MAY_QUERY) {
		failure = query(firmware, partition);
		gpu.failed = failure;
	}
	/* Retries would keep the GPU awake. */
	if (failure)
		rest_begin(&gpu.rest);
	return failure;
}

/*
 * While a feeder with GPU_PMU_FEED_PREFERRED is blind, the kernel falls back on another source.
 * That source cannot see the same work, and would count an unmarked 0. So such a feeder marks
 * its rows instead of going blind.
 */
static bool has_fallback(const struct fed_partition *partition)
{
	return (partition->description.flags & GPU_PMU_FEED_PREFERRED) && !partition->only_source;
}

/* Puts @step into @reading, if the partition has that event. */
void report_step(const struct fed_partition *partition, struct gpu_pmu_feed_reading *reading,
		 int event, struct step step)
{
	if (!partition->description.counters[event].mul)
		return;
	reading->counts[event] = step.count;
	if (!step.doubtful)
		return;
	if (!step.count && has_fallback(partition) && is_busy_event(event_of_number(event)))
		reading->flags |= GPU_PMU_FEED_LOST;
	else
		doubt_event(reading, event);
}

/* A GPU that is awake draws power, so a total of energy that stands still is stuck. */
struct step energy_step(const struct table_change *change, unsigned int entry)
{
	struct step step = change->steps[entry];

	step.doubtful |= !step.count && change->elapsed_ns > PERIOD_NS / 2;
	return step;
}

static void count_table(const struct firmware *firmware, const struct fed_partition *partition,
			struct gpu_pmu_feed_reading *reading)
{
	struct firmware_reader *reader = partition->state;
	struct table_change change = { .table = &gpu.table };

	if (reader->nr_gaps != gpu.nr_gaps) {
		memset(reader->baselines, 0, sizeof(reader->baselines));
		reader->table_ns = 0;
		reader->behind = true;
	}
	if (reader->nr_resets != gpu.nr_resets)
		reading->flags |= GPU_PMU_FEED_RESET;
	if (reader->behind || gpu.undated)
		reading->flags |= GPU_PMU_FEED_LOST;

	if (reader->table_ns)
		change.elapsed_ns = gpu.table_ns - reader->table_ns;
	for (int i = 0; i < MAX_ENTRIES; i++) {
		if (firmware->max_rates[i])
			change.steps[i] = total_follow(&reader->baselines[i], gpu.table.entries[i],
						       gpu.table_ns, firmware->max_rates[i]);
	}
	firmware->count(partition, &change, reading);

	reader->table_ns = gpu.table_ns;
	reader->uncounted = ~reading->counting & ~events_with_counts(reading);
	reader->nr_gaps = gpu.nr_gaps;
	reader->nr_resets = gpu.nr_resets;
	reader->behind = gpu.undated;
}

static void fill_reading(const struct firmware *firmware, const struct fed_partition *partition,
			 struct gpu_pmu_feed_reading *reading)
{
	struct firmware_reader *reader = partition->state;
	bool is_new = gpu.table_ns > reader->table_ns;
	bool is_stale = reading->time_ns > gpu.table_ns + PERIOD_NS + MAX_AGE_NS;

	if (gpu.state == SUSPENDED) {
		reading->flags |= GPU_PMU_FEED_SUSPENDED;
		return;
	}
	if (!is_new && is_stale && gpu.state == MAY_QUERY && has_fallback(partition)) {
		reading->flags |= GPU_PMU_FEED_LOST;
		reader->behind = true;
		return;
	}

	if (is_new) {
		count_table(firmware, partition, reading);
	} else {
		reading->counting &= ~reader->uncounted;
		if (gpu.state == RESTING || is_stale)
			reading->flags |= GPU_PMU_FEED_BLIND;
	}
	if (gpu.table_ns)
		reading->time_ns = gpu.table_ns;
}

/* If the newest table is old, the next can include work from before @now, and must be marked. */
static void start_reader(struct firmware_reader *reader, uint64_t now)
{
	*reader = (struct firmware_reader) {
		.started = true,
		.nr_gaps = gpu.nr_gaps,
		.nr_resets = gpu.nr_resets,
		.behind = gpu.table_ns < earlier_by(now, 2 * MAX_AGE_NS),
	};
	if (reader->behind)
		reader->table_ns = gpu.table_ns;
}

/* Does the work of &feeder.read, for a partition whose state is a &struct firmware_reader. */
char *firmware_read(const struct firmware *firmware, struct fed_partition *partition,
		    struct gpu_pmu_feed_reading *reading)
{
	struct firmware_reader *reader = partition->state;
	uint64_t now = reading->time_ns;
	char *failure = NULL;

	/* A new reader ends a rest, and must not count from a table that is older than itself. */
	if (!reader->started && !gpu.failed)
		rest_end(&gpu.rest);
	if (!reader->started || now >= gpu.due)
		failure = poll_gpu(firmware, partition);
	if (now >= gpu.due + PERIOD_NS / 2)
		gpu.due = now;
	if (now >= gpu.due)
		gpu.due += PERIOD_NS;
	partition->period_ns = gpu.due - now;
	if (failure)
		return failure;

	if (!reader->started)
		start_reader(reader, now);
	fill_reading(firmware, partition, reading);
	return NULL;
}
