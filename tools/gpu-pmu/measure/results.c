// SPDX-License-Identifier: GPL-2.0
/* Adds a monitor's intervals up to the results of a run, with the counts that come late. */

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/ticker.h"
#include "measure/estimate.h"
#include "measure/results.h"
#include "measure/service.h"

/* Time suspended comes from no counter. It is never late, and goes on after a command. */
#define LATE_EVENTS	(~EVENT_BIT(EVENT_SUSPENDED))
/*
 * How long to listen for earlier work. A feeder's counts are marked until they arrive, and those of
 * any other source come within this time.
 */
#define QUIET_NS	(NSEC_PER_SEC / 4)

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

/* Leaves out a late source's marks without lost samples: those say only that counts are due. */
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

/* Adds the monitor's latest interval. */
void results_add(struct run *run, const struct monitor *monitor)
{
	struct result *result;

	monitor_identify(monitor);
	add_results(run, monitor, UINT64_MAX);
	estimate_add(run, monitor, false);
	for_each_result(result, run) {
		add_interval(result, UINT64_MAX);
		result->unfed |= feeder_is_missing(result->part);
	}
}

static double latest_rate(const struct partition *part, enum event event)
{
	const struct interval *last = &part->last;

	return last->count[event] ? (double)last->count[event] / (last->end - last->begin) : 0;
}

/* Takes the latest interval for a measure of the work that was on its way when the run began. */
void results_note_earlier_work(struct run *run)
{
	struct result *result;
	enum event event;

	for_each_result(result, run) {
		for_each_event(event, result->part->last.counted)
			result->earlier_rate[event] = latest_rate(result->part, event);
	}
}

/* Call it after wait_for_earlier_counts() or results_end(), whose last interval it looks at. */
void results_begin(struct run *run, struct monitor *monitor)
{
	add_results(run, monitor, 0);
	results_note_earlier_work(run);
	monitor_update(monitor);
	monitor_identify(monitor);
	add_results(run, monitor, 0);
}

uint64_t longest_delay(const struct monitor *monitor)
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
	struct timespec length = to_timespec(ns);
	bool whole = !nanosleep(&length, NULL);

	monitor_read(monitor);
	return whole;
}

/* Energy and some buses never rest, so only busy time shows that more work may be on its way. */
static bool late_counts_may_come(const struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		for_each_event(event, is_late(part) ? part->last.counted & LATE_EVENTS : 0) {
			if ((part->last.count[event] && is_busy_event(event)) ||
			    (part->last.doubtful & EVENT_BIT(event)))
				return true;
		}
	}
	return false;
}

/* A late source that was already counting for someone else may yet deliver earlier work. */
void wait_for_earlier_counts(struct monitor *monitor)
{
	uint64_t left_ns = longest_delay(monitor);

	while (left_ns) {
		uint64_t ns = MIN(left_ns, QUIET_NS);

		read_after(monitor, ns);
		left_ns = late_counts_may_come(monitor) ? left_ns - ns : 0;
	}
}

/* Whether @gpu is known to have had no work just before the run, and none after it. */
static bool rested_on_both_sides(const struct run *run, const struct gpu *gpu)
{
	const struct result *result;
	bool known = false;
	enum event event;

	for_each_result(result, run) {
		for_each_event(event, result->part->gpu == gpu ? result->part->last.counted : 0) {
			if (!is_busy_event(event))
				continue;
			if (result->earlier_rate[event] || result->part->last.count[event])
				return false;
			known = true;
		}
	}
	return known;
}

/*
 * Takes other work out of a late source's count, or makes the count doubtful. The count also holds
 * what was done shortly before the run, and while we waited after it. The two times add up to that
 * wait, but how they divide is not known. The partition's latest interval began when all of the
 * run's own counts had arrived.
 */
static void settle_late_count(struct result *result, enum event event, uint64_t elapsed_ns,
			      bool rested)
{
	double waited_ns = result->measured_ns - elapsed_ns, count = result->count[event];
	double earlier = result->earlier_rate[event] * waited_ns;
	double later = latest_rate(result->part, event) * waited_ns;
	double most = MAX(earlier, later);
	/* A load that is much the same on both sides, as idle power is, has likely gone on. */
	bool steady = 3 * MIN(earlier, later) > most && most < count;
	uint64_t own = result->count[event] - (steady ? llround((earlier + later) / 2) : 0);
	bool overfull = events[event].unit == UNIT_PERCENT && own > 1.01 * elapsed_ns;
	double error = most;
	bool right;

	/* Work can pause at any moment, but what an idle GPU draws does not. */
	if (steady)
		error = (rested ? fabs(earlier - later) : most) / 2 +
			most * source_dating_error(result->part);
	right = !overfull && error <= 0.01 * own;
	if (!right)
		result->doubtful |= EVENT_BIT(event);
	/* Otherwise the figure is best given over all the time that was counted. */
	if (right || (steady && !overfull)) {
		result->count[event] = own;
		result->counted_ns[event] = elapsed_ns;
	}
}

static void settle_late_counts(const struct run *run, struct result *result)
{
	bool rested = rested_on_both_sides(run, result->part->gpu);
	uint64_t unknown = ~result->part->last.counted | lasting_doubts(result->part);
	enum event event;

	for_each_event(event, ALL_EVENTS & LATE_EVENTS & ~result->missed) {
		if (unknown & EVENT_BIT(event))
			result->doubtful |= EVENT_BIT(event);
		else
			settle_late_count(result, event, run->elapsed_ns, rested);
	}
}

/*
 * The partitions whose counts come late go on counting until those of the run have arrived.
 * Whatever arrives in a further wait is of other work. That wait is long enough for a reading,
 * as no more than half of a delay is the time in which the kernel releases one.
 */
void results_end(struct run *run, struct monitor *monitor)
{
	uint64_t delay_ns = longest_delay(monitor);
	struct result *result;
	bool whole;

	if (!delay_ns)
		return;

	whole = read_after(monitor, delay_ns);
	estimate_add(run, monitor, true);
	for_each_result(result, run) {
		if (result->part->source.delay_ns)
			add_interval(result, LATE_EVENTS);
	}

	whole = whole && read_after(monitor, delay_ns / 2);
	for_each_result(result, run) {
		if (!result->part->source.delay_ns)
			continue;
		result->missed |= whole ? 0 : LATE_EVENTS;
		settle_late_counts(run, result);
	}
}
