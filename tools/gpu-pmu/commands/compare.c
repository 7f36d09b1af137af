// SPDX-License-Identifier: GPL-2.0
/* Our busy time beside the driver's own, from DRM fdinfo and from i915's PMU. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/compare.h"
#include "machine/fdinfo.h"
#include "machine/i915.h"
#include "ticker.h"

/* In percentage points. */
#define TOLERANCE	5.0

/*
 * The two sides divide a GPU up differently. What both can bound is the time with
 * anything busy: at least that of the busiest part, at most the sum of all parts.
 */
struct bounds {
	double low;
	double high;
};

struct comparison {
	struct bounds ours;
	struct bounds theirs;
	bool upper_bound;
	bool cannot_count;
	bool lost;
	bool clients_changed;
	size_t nr_engines;
	double tolerance;
};

static void add_part(struct bounds *bounds, double percent, double engines)
{
	if (isnan(percent))
		return;
	bounds->low = fmax(bounds->low, percent / engines);
	bounds->high += percent;
}

static void report_partition(struct comparison *comparison, const struct partition *part)
{
	const struct interval *last = &part->last;
	uint64_t parts = EVENT_BIT(EVENT_RENDER) | EVENT_BIT(EVENT_COPY) | EVENT_BIT(EVENT_MEDIA);
	enum event event;

	for_each_event(event, last->counted)
		printf("  %-11s %-18s %s\n", part->pmu.name, events[event].label,
		       figure_text(event, interval_figure(last, event)).text);
	for_each_event(event, part->no_slot)
		printf("  %-11s %-18s no free counter slot\n", part->pmu.name, events[event].label);

	if (last->counted & EVENT_BIT(EVENT_ANY))
		parts = EVENT_BIT(EVENT_ANY);
	for_each_event(event, parts)
		add_part(&comparison->ours, interval_figure(last, event), 1);
	comparison->cannot_count |= last->counted && !(last->counted & parts);
	comparison->upper_bound |= pmu_gives_upper_bound(&part->pmu);
	comparison->lost |= last->count[EVENT_LOST] || !last->counted;
}

static void report_fdinfo(struct comparison *comparison, const struct usage *sum)
{
	for (size_t i = 0; i < sum->nr_engines; i++) {
		const struct engine *engine = &sum->engines[i];
		char *name = printable(engine->name);

		printf("  %-11s %-18s %.1f %%\n", "fdinfo", name, engine->percent);
		add_part(&comparison->theirs, engine->percent, engine->capacity ?: 1);
		free(name);
	}
	comparison->nr_engines = sum->nr_engines;
	comparison->clients_changed |= !sum->valid;
}

static const char *why_no_verdict(const struct comparison *comparison)
{
	if (comparison->cannot_count)
		return "its PMU cannot count";
	if (comparison->clients_changed)
		return "clients came or went; try again under a steady load";
	if (!comparison->nr_engines)
		return "no client that we can see reports engine time; start a load, and be root";
	if (comparison->lost)
		return "samples were lost; try again, and then see 'dmesg | grep gpu_pmu'";
	if (comparison->tolerance > 2 * TOLERANCE)
		return "the two readings were too far apart; try a longer --duration";
	if (fmax(comparison->ours.high, comparison->theirs.high) < 2 * TOLERANCE)
		return "the GPU was nearly idle; try again under a load";
	return NULL;
}

/* fdinfo adds up clients whose work overlaps, and so even its busiest engine can pass 100 %. */
static bool is_below(const struct comparison *comparison)
{
	return comparison->ours.high < fmin(comparison->theirs.low, 100) - comparison->tolerance;
}

static bool is_above(const struct comparison *comparison)
{
	return comparison->ours.low > fmin(comparison->theirs.high, 100) + comparison->tolerance;
}

/* Prints the verdict, and returns false if the two sides disagree. */
static bool judge(const struct comparison *comparison)
{
	bool below = is_below(comparison), above = is_above(comparison);
	bool disagree = below || (above && !comparison->upper_bound);
	const char *excuse = why_no_verdict(comparison);

	if (excuse)
		printf("  verdict: none: %s\n", excuse);
	else if (disagree)
		printf("  verdict: DISAGREE: ours is %s\n", below ? "lower" : "higher");
	else if (above)
		puts("  verdict: ours is higher, as an upper bound may be");
	else
		printf("  verdict: agree within %.1f points\n", comparison->tolerance);
	return excuse || !disagree;
}

static bool reads_intel_registers(const struct partition *part, const struct gpu *gpu)
{
	return part->group.size && !strcmp(part->pmu.device, gpu->name) &&
	       !strcmp(part->pmu.source, "intel");
}

/* i915 does not say which tile an engine is on, so our side is a range over the tiles. */
static struct comparison compare_group(const struct comparison *whole, enum event group,
				       const struct monitor *monitor, const struct gpu *gpu,
				       const struct usage *engines)
{
	struct comparison comparison = { .lost = whole->lost, .tolerance = whole->tolerance };
	struct partition *part;
	bool counted = false;

	for_each_partition(part, monitor) {
		if (!reads_intel_registers(part, gpu) || !(part->last.counted & EVENT_BIT(group)))
			continue;
		add_part(&comparison.ours, interval_figure(&part->last, group), 1);
		counted = true;
	}
	for (size_t i = 0; counted && i < engines->nr_engines; i++) {
		if (!i915_engine_is_in(&engines->engines[i], group))
			continue;
		add_part(&comparison.theirs, engines->engines[i].percent, 1);
		comparison.nr_engines++;
	}
	return comparison;
}

/* A group that disagrees says the most, and otherwise the busiest one. */
static double weight(const struct comparison *comparison)
{
	return is_below(comparison) || is_above(comparison) ? INFINITY : comparison->theirs.high;
}

/* Prints i915's figures and a verdict, and returns false if any group disagrees. */
static bool judge_by_i915(const struct comparison *whole, const struct monitor *monitor,
			  const struct gpu *gpu, const struct i915 *i915)
{
	struct comparison decisive = { .lost = whole->lost, .tolerance = whole->tolerance };
	enum event group;

	printf("%s over the same time, by i915's own PMU:\n", gpu->name);
	if (i915->error || !i915->usage.nr_engines) {
		printf("  verdict: none: %s\n",
		       i915->error ? strerror(i915->error) : "it has no engine's busy time");
		return true;
	}

	for (size_t i = 0; i < i915->usage.nr_engines; i++)
		printf("  %-11s %-18s %.1f %%\n", "i915", i915->usage.engines[i].name,
		       i915->usage.engines[i].percent);
	for_each_event(group, ALL_EVENTS) {
		struct comparison each = compare_group(whole, group, monitor, gpu, &i915->usage);

		if (!each.nr_engines)
			continue;
		printf("  %-11s %-18s %.1f to %.1f %%%s\n", "i915", events[group].label,
		       each.theirs.low, fmin(each.theirs.high, 100),
		       is_below(&each) ? ", ours is lower" :
		       is_above(&each) ? ", ours is higher" : "");
		if (weight(&each) > weight(&decisive))
			decisive = each;
	}
	decisive.nr_engines = i915->usage.nr_engines;
	return judge(&decisive);
}

/* Returns how far apart in time the sides' readings can be. */
static uint64_t read_all(struct monitor *monitor, const struct gpu *gpu, struct clients *clients,
			 struct i915 *i915)
{
	uint64_t begin;

	fdinfo_scan(clients, gpu);
	begin = monotonic_ns();
	monitor_read(monitor);
	i915_read(i915);
	fdinfo_read(clients, gpu);
	return monotonic_ns() - begin;
}

/* Measures, and prints each side and a verdict. */
struct disagreement compare_with_driver(struct monitor *monitor, const struct gpu *gpu,
					uint64_t duration_ns)
{
	struct clients clients = {};
	struct disagreement disagreement = {};
	struct comparison comparison = {};
	struct partition *part;
	struct i915 i915 = {};
	struct ticker ticker;
	struct usage sum;
	uint64_t skew_ns;

	for_each_partition(part, monitor) {
		if (!i915.exists && reads_intel_registers(part, gpu))
			i915_open(&i915, gpu);
	}
	skew_ns = read_all(monitor, gpu, &clients, &i915);

	printf("\n%s over %g s, with %zu DRM client%s:\n", gpu->name,
	       (double)duration_ns / NSEC_PER_SEC, clients.count, clients.count == 1 ? "" : "s");
	flush_output(stdout, "standard output");
	ticker_start(&ticker, duration_ns);
	if (!ticker_next(&ticker))
		die("interrupted");
	skew_ns += read_all(monitor, gpu, &clients, &i915);
	i915_close(&i915);
	comparison.tolerance = TOLERANCE + 100.0 * skew_ns / duration_ns;

	sum = fdinfo_sum(&clients);
	fdinfo_free(&clients);

	for_each_partition(part, monitor) {
		if (strcmp(part->pmu.device, gpu->name))
			continue;
		if (part->group.size)
			report_partition(&comparison, part);
		else if (part->error)
			comparison.cannot_count = true;
	}
	report_fdinfo(&comparison, &sum);
	disagreement.with_fdinfo = !judge(&comparison);
	if (i915.exists)
		disagreement.with_i915 = !judge_by_i915(&comparison, monitor, gpu, &i915);
	return disagreement;
}
