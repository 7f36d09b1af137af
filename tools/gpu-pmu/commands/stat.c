// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu stat */

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "base/replacement.h"
#include "base/ticker.h"
#include "commands/command.h"
#include "measure/service.h"
#include "measure/tasks.h"
#include "output/summary.h"

/* Time suspended comes from no counter. It is never late, and goes on after a command. */
#define LATE_EVENTS	(~EVENT_BIT(EVENT_SUSPENDED))
/* The kernel marks the wait for a source that pushes its counts. No other is later than this. */
#define QUIET_NS	(NSEC_PER_SEC / 4)

static struct {
	struct monitor monitor;
	uint64_t count;
	char *output;
	bool json;
} options = { .monitor.quiet = true, .monitor.own_time_will_do = true };

/* Gives each partition a result. One that appears during the run has missed its start. */
static void add_results(struct run *run, const struct monitor *monitor, uint64_t missed)
{
	const struct partition *part = monitor->first;

	for (size_t i = 0; part; i++, part = part->next) {
		if (i < run->nr_results)
			continue;
		run->results = append(run->results, &run->nr_results, sizeof(*run->results));
		run->results[i] = (struct result){ .part = part, .missed = missed, .own_ns = NAN };
	}
}

static bool is_late(const struct partition *part)
{
	return part->counting && part->source.delay_ns;
}

/* A mark that comes with no loss says only that a late source's counts are still on their way. */
static uint64_t lasting_doubts(const struct partition *part)
{
	if (is_late(part) && !part->last.count[EVENT_LOST])
		return 0;
	return part->last.doubtful;
}

/* Adds the latest counts of the events in @set. */
static void add_interval(struct result *result, uint64_t set)
{
	const struct interval *last = &result->part->last;
	enum event event;

	result->measured_ns += last->end - last->begin;
	result->missed |= ~last->counted & set;
	result->doubtful |= lasting_doubts(result->part) & set;
	result->no_slot |= result->part->no_slot;
	for_each_event(event, last->counted & set) {
		result->count[event] += last->count[event];
		result->counted_ns[event] += last->end - last->begin;
	}
	/* An interval that was left out has this count alone. */
	if (!last->counted)
		result->count[EVENT_LOST] += last->count[EVENT_LOST];
}

static void add_intervals(struct run *run, const struct monitor *monitor)
{
	monitor_identify(monitor);
	add_results(run, monitor, UINT64_MAX);
	for (struct result *result = run->results; result < run->results + run->nr_results;
	     result++) {
		add_interval(result, UINT64_MAX);
		result->unfed |= feeder_is_missing(result->part);
	}
}

/* Returns one for each of the run's results. */
static struct task_counter *count_own_time(const struct run *run, pid_t pid)
{
	struct task_counter *counters = must(calloc(run->nr_results, sizeof(*counters)));

	for (size_t i = 0; i < run->nr_results; i++) {
		const struct partition *part = run->results[i].part;
		int error = 0;

		counters[i] = (struct task_counter){ -1, -1 };
		if (part->counting || part->error == EACCES)
			error = task_counter_open(&counters[i], part, pid);
		/* Without permission, the monitor's note has said so. */
		if (error && !(error == EACCES && options.monitor.denied))
			notice("cannot count the command's own time on %s: %s", part->name,
			       strerror(error));
	}
	return counters;
}

/* Each tick looks for GPUs that have come or gone. Only the command's end ends the run. */
static void follow_command(struct run *run, struct monitor *monitor, struct ticker *ticker,
			   struct child *child)
{
	ticker->endless = true;
	while (!child_has_exited(child)) {
		if (ticker_wait(ticker, -1) == WAKE_TICK) {
			monitor_update(monitor);
			add_intervals(run, monitor);
		}
	}
	child_wait(child);
}

static uint64_t longest_delay(const struct monitor *monitor)
{
	uint64_t delay_ns = 0;
	struct partition *part;

	for_each_partition(part, monitor)
		delay_ns = MAX(delay_ns, is_late(part) ? part->source.delay_ns : 0);
	return delay_ns;
}

/* Returns false if a signal cut the interval short. */
static bool read_after(struct monitor *monitor, uint64_t ns)
{
	bool whole = !nanosleep(&(struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC }, NULL);

	monitor_read(monitor);
	return whole;
}

static bool late_counts_may_come(const struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		for_each_event(event, is_late(part) ? part->last.counted & LATE_EVENTS : 0) {
			if (part->last.count[event] || (part->last.doubtful & EVENT_BIT(event)))
				return true;
		}
	}
	return false;
}

/* A late source that was already counting for someone else may yet deliver earlier work. */
static void wait_for_earlier_counts(struct monitor *monitor)
{
	uint64_t left_ns = longest_delay(monitor);

	while (left_ns) {
		uint64_t ns = MIN(left_ns, QUIET_NS);

		read_after(monitor, ns);
		left_ns = late_counts_may_come(monitor) ? left_ns - ns : 0;
	}
}

/*
 * Whether over 1 % of a count may be of work that was done after the command's end. The
 * partition's latest interval began when all of the command's own counts had arrived.
 */
static bool includes_later_work(const struct result *result, enum event event, uint64_t elapsed_ns)
{
	const struct interval *after = &result->part->last;
	double waited_ns = result->measured_ns - elapsed_ns, count = result->count[event];

	if (events[event].unit == UNIT_PERCENT && count > 1.01 * elapsed_ns)
		return true;
	return after->count[event] * waited_ns / (after->end - after->begin) > 0.01 * count;
}

/* A count that holds only what was done during the command is a share of the command's time. */
static void settle_late_counts(struct result *result, uint64_t elapsed_ns)
{
	const struct partition *part = result->part;
	uint64_t unknown = ~part->last.counted | lasting_doubts(part);
	enum event event;

	for_each_event(event, ALL_EVENTS & LATE_EVENTS & ~result->missed) {
		if ((unknown & EVENT_BIT(event)) || includes_later_work(result, event, elapsed_ns))
			result->doubtful |= EVENT_BIT(event);
		else
			result->counted_ns[event] = elapsed_ns;
	}
}

/*
 * The partitions whose counts come late go on counting until those of the command have arrived.
 * Whatever arrives in a further wait is of other work. That wait is long enough for a reading,
 * as no more than half of a delay is the time in which the kernel releases one.
 */
static void wait_for_late_counts(struct run *run, struct monitor *monitor)
{
	struct result *result, *end = run->results + run->nr_results;
	uint64_t delay_ns = longest_delay(monitor);
	bool whole;

	if (!delay_ns)
		return;

	whole = read_after(monitor, delay_ns);
	for (result = run->results; result < end; result++) {
		if (result->part->source.delay_ns)
			add_interval(result, LATE_EVENTS);
	}

	whole = whole && read_after(monitor, delay_ns / 2);
	for (result = run->results; result < end; result++) {
		if (!result->part->source.delay_ns)
			continue;
		result->missed |= whole ? 0 : LATE_EVENTS;
		settle_late_counts(result, run->elapsed_ns);
	}
}

/* The command's time is also in doubt if it lacks a kind of work that the other rows have. */
static void read_own_time(struct result *result, const struct task_counter *counter)
{
	result->own_ns = task_counter_read(counter, &result->own_doubtful);
	result->own_doubtful |= task_pmu_misses_more(result->part);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_usec * 1000ULL;
}

static void measure(struct run *run, struct monitor *monitor, struct child *child)
{
	struct task_counter *counters;
	struct ticker ticker;
	size_t nr_counters;
	uint64_t began;

	monitor_update(monitor);
	monitor_identify(monitor);
	add_results(run, monitor, 0);
	nr_counters = run->nr_results;
	counters = count_own_time(run, child->pid);
	ticker_start(&ticker, NSEC_PER_SEC);

	monitor_read(monitor);
	began = monotonic_ns();
	child_start(child);
	follow_command(run, monitor, &ticker, child);
	run->elapsed_ns = monotonic_ns() - began;
	monitor_read(monitor);
	for (size_t i = 0; i < nr_counters; i++)
		read_own_time(&run->results[i], &counters[i]);
	add_intervals(run, monitor);

	wait_for_late_counts(run, monitor);
	for (size_t i = 0; i < nr_counters; i++)
		task_counter_close(&counters[i]);
	free(counters);

	run->user_ns = timeval_ns(child->usage.ru_utime);
	run->system_ns = timeval_ns(child->usage.ru_stime);
	run->status = child_status(child);
}

static void run_stat(char **words)
{
	struct monitor *monitor = &options.monitor;
	struct destination where = { "standard error", stderr, 0 };
	struct run *runs = NULL;
	struct child child;
	size_t count = 0;
	FILE *file;

	if (!words)
		bad_usage("stat needs a command to run");
	if (options.output)
		where = find_destination(options.output);
	else
		check_stream(where.stream, where.path);
	monitor_start(monitor);
	/* Not in JSON's stream, which has the note as a member. */
	if (monitor->note && !(options.json && where.stream == stderr))
		notice("%s", monitor->note);
	wait_for_earlier_counts(monitor);
	do {
		runs = append(runs, &count, sizeof(*runs));
		child_prepare(&child, words, STDOUT_FILENO);
		measure(&runs[count - 1], monitor, &child);
	} while (count < options.count && !child.status && !ticker_stop_signal());

	file = destination_open(&where);
	for (size_t i = 0; options.json && i < count; i++)
		write_run_as_json(file, words, &runs[i], monitor->note);
	if (!options.json)
		write_summary(file, words, runs, count);
	destination_close(&where, file);

	/* Not in JSON's stream, which has the status already. */
	if (child.status && options.json && file == stderr)
		exit(child_status(&child));
	child_pass_on_failure(&child);
}

static const struct setting settings[] = {
	{ "repeat", 'r', "N", "run it N times, and give means", take_count, &options.count,
	  1, 1e9 },
	{ "json", 0, NULL, "print a record for each run", take_flag, .target = &options.json },
	{ "output", 'o', "FILE", "write there (default: standard error)", take_text,
	  .target = &options.output },
	DEVICE_SETTING(options.monitor),
	EVENTS_SETTING(options.monitor),
	{}
};

const struct command stat_command = {
	.name = "stat",
	.arguments = "-- COMMAND...",
	.help = "load, traffic, and COMMAND's own GPU and CPU time",
	.settings = settings,
	.run = run_stat,
};
