// SPDX-License-Identifier: GPL-2.0
/* Our busy time beside the driver's own, from DRM fdinfo and from its own PMU. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure/compare.h"
#include "measure/own_pmu.h"
#include "measure/vendor_load.h"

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

/**
 * struct comparison - what a verdict rests on
 * @ours: our side
 * @theirs: the driver's
 * @face_value: the driver's busiest engine, were no queued job counted in it
 * @upper_bound: our side may be too high, and says so
 * @cannot_count: our side has no figure
 * @lost: our side is doubtful
 * @excuse: why the driver's side is missing or doubtful, or NULL
 * @incomplete: why the driver's side may be too low, or NULL
 * @nr_engines: how many engines it has
 * @tolerance: in percentage points
 */
struct comparison {
	struct bounds ours;
	struct bounds theirs;
	double face_value;
	bool upper_bound;
	bool cannot_count;
	bool lost;
	const char *excuse;
	const char *incomplete;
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
		printf("  %-11s %-18s %s\n", part->name, events[event].label,
		       figure_text(event, interval_figure(last, event)).text);
	for_each_event(event, part->no_slot)
		printf("  %-11s %-18s no free counter slot\n", part->name, events[event].label);

	if (last->counted & EVENT_BIT(EVENT_ANY))
		parts = EVENT_BIT(EVENT_ANY);
	for_each_event(event, parts)
		add_part(&comparison->ours, interval_figure(last, event), 1);
	comparison->cannot_count |= last->counted && !(last->counted & parts);
	comparison->upper_bound |= source_gives_upper_bound(part);
	comparison->lost |= last->count[EVENT_LOST] || !last->counted;
}

static const char *why_clients_are_hidden(const struct clients *clients)
{
	if (clients->denied)
		return geteuid() ? "other users' clients are hidden; run as root" :
		       "clients may be hidden; root needs CAP_SYS_PTRACE and CAP_DAC_OVERRIDE";
	/* Only the first pid namespace has the kernel's threads. */
	if (!file_contains("/proc/2", "comm", "kthreadd"))
		return "/proc hides processes, as in a pid namespace; run on the host, as root";
	return NULL;
}

static const char *why_fdinfo_is_no_use(const struct gpu *gpu, const struct clients *clients,
					const struct usage *sum, bool suspended)
{
	if (!sum->nr_engines && !driver_named(gpu->driver)->fdinfo.exists)
		return "this driver gives no engine time in fdinfo to compare with";
	if (profiling_to_set(gpu))
		return "the driver gives no engine time while its profiling is off";
	if (suspended)
		return "the GPU was suspended, and we did not wake it; try again under a load";
	if (!sum->valid)
		return "clients came or went; try again under a steady load";
	if (sum->stepped_back)
		return "the driver's engine time stepped back; try again";
	if (sum->nr_engines)
		return NULL;
	if (clients->nr_descriptors)
		return "no client reports engine time; none has run a job, or the driver is old";
	return why_clients_are_hidden(clients) ?: "no client has the GPU open; start a load";
}

static void report_fdinfo(struct comparison *comparison, const struct gpu *gpu,
			  const struct clients *clients, bool suspended)
{
	struct usage sum = fdinfo_sum(clients);

	for (size_t i = 0; i < sum.nr_engines; i++) {
		const struct engine *engine = &sum.engines[i];
		char *name = printable(engine->name);

		printf("  %-11s %-18s %.1f %%\n", "fdinfo", name, engine->percent);
		add_part(&comparison->theirs, engine->percent, jobs_counted_at_once(gpu, engine));
		comparison->face_value = fmax(comparison->face_value,
					      engine->percent / (engine->capacity ?: 1));
		free(name);
	}
	comparison->excuse = why_fdinfo_is_no_use(gpu, clients, &sum, suspended);
	comparison->incomplete = why_clients_are_hidden(clients);
	if (!comparison->incomplete && !comparison->theirs.high &&
	    driver_named(gpu->driver)->fdinfo.at_job_end)
		comparison->incomplete = "fdinfo shows only jobs that have ended; try shorter ones";
}

static bool falls_short_of(const struct comparison *comparison, double percent)
{
	return comparison->ours.high < fmin(percent, 100) - comparison->tolerance;
}

/* However often the driver counts each moment, it counts none on a GPU that is idle. */
static bool is_below(const struct comparison *comparison)
{
	return falls_short_of(comparison, comparison->ours.high ? comparison->theirs.low :
			      fmax(comparison->theirs.low, comparison->face_value));
}

static bool is_above(const struct comparison *comparison)
{
	return comparison->ours.low > fmin(comparison->theirs.high, 100) + comparison->tolerance;
}

static const char *why_no_verdict(const struct comparison *comparison)
{
	if (comparison->cannot_count)
		return "its PMU cannot count";
	if (comparison->excuse)
		return comparison->excuse;
	if (comparison->lost)
		return "samples were lost; try again, and then see 'dmesg | grep gpu_pmu'";
	if (comparison->tolerance > 2 * TOLERANCE)
		return "the two readings were too far apart; try a longer --duration";
	if (fmax(comparison->ours.high, comparison->theirs.high) < 2 * TOLERANCE)
		return "the GPU was nearly idle; try again under a load";
	return is_above(comparison) ? comparison->incomplete : NULL;
}

/* Prints the verdict. Unless it is @final, a disagreement is only announced. */
static enum verdict judge(const struct comparison *comparison, bool final)
{
	bool below = is_below(comparison), above = is_above(comparison);
	const char *excuse = why_no_verdict(comparison);

	if (excuse) {
		printf("  verdict: none: %s\n", excuse);
		return VERDICT_NONE;
	}
	if (below || (above && !comparison->upper_bound)) {
		printf("  %s: ours is %s\n", final ? "verdict: DISAGREE" : "to be measured again",
		       below ? "lower" : "higher");
		return VERDICT_DISAGREE;
	}

	if (above)
		puts("  verdict: ours is higher, as an upper bound may be");
	else if (falls_short_of(comparison, comparison->face_value))
		puts("  verdict: ours is lower, as it may be where fdinfo adds up queued jobs");
	else
		printf("  verdict: agree within %.1f points\n", comparison->tolerance);
	return VERDICT_CONSISTENT;
}

/* The driver does not say which partition an engine is on, so our side is a range over all. */
static struct comparison compare_group(const struct comparison *whole, enum event group,
				       const struct monitor *monitor, const struct gpu *gpu,
				       const struct usage *engines)
{
	struct comparison comparison = { .lost = whole->lost, .tolerance = whole->tolerance };
	struct partition *part;
	bool counted = false;

	for_each_partition(part, monitor) {
		if (part->gpu != gpu || !(part->last.counted & EVENT_BIT(group)))
			continue;
		add_part(&comparison.ours, interval_figure(&part->last, group), 1);
		counted = true;
	}
	for (size_t i = 0; counted && i < engines->nr_engines; i++) {
		if (!vendor_of(gpu)->engine_is_in(engines->engines[i].name, group))
			continue;
		add_part(&comparison.theirs, engines->engines[i].percent, 1);
		comparison.nr_engines++;
	}
	return comparison;
}

/* Ranks the engine groups: one that disagrees decides the verdict, and otherwise the busiest. */
static double weight(const struct comparison *comparison)
{
	return is_below(comparison) || is_above(comparison) ? INFINITY : comparison->theirs.high;
}

/* Prints the driver's figures and a verdict, which is a disagreement if any group has one. */
static enum verdict judge_by_pmu(const struct comparison *whole, const struct monitor *monitor,
				 const struct gpu *gpu, const struct own_pmu *own)
{
	struct comparison decisive = { .lost = whole->lost, .tolerance = whole->tolerance };
	enum event group;

	print_printable(stdout, "%s over the same time, by %s's own PMU:\n", gpu->name,
			gpu->driver);
	if (own->error || !own->usage.nr_engines) {
		printf("  verdict: none: %s\n",
		       own->error ? strerror(own->error) : "it has no engine's busy time");
		return VERDICT_NONE;
	}

	for (size_t i = 0; i < own->usage.nr_engines; i++)
		printf("  %-11s %-18s %.1f %%\n", gpu->driver, own->usage.engines[i].name,
		       own->usage.engines[i].percent);
	for_each_event(group, ALL_EVENTS) {
		struct comparison each = compare_group(whole, group, monitor, gpu, &own->usage);

		if (!each.nr_engines)
			continue;
		printf("  %-11s %-18s %.1f to %.1f %%%s\n", gpu->driver, events[group].label,
		       each.theirs.low, fmin(each.theirs.high, 100),
		       is_below(&each) ? ", ours is lower" :
		       is_above(&each) ? ", ours is higher" : "");
		if (weight(&each) > weight(&decisive))
			decisive = each;
	}
	return judge(&decisive, true);
}

static enum verdict judge_by_vendor(const struct gpu *gpu, struct vendor_load *load)
{
	struct comparison comparison = {
		.ours = { load->ours, load->ours },
		.theirs = { load->theirs, load->theirs },
		.lost = load->lost,
		.excuse = load->excuse,
		.tolerance = TOLERANCE + load->slack,
	};
	enum verdict verdict;

	putchar('\n');
	print_printable(stdout, "%s over %g s, by its vendor's figure:\n", gpu->name,
			load->seconds);
	if (!load->excuse) {
		printf("  %-11s %-18s %.1f %%\n", "gpu_pmu", events[EVENT_RENDER].label,
		       load->ours);
		printf("  %-11s %-18s %.1f %%\n", load->vendor, "load", load->theirs);
		if (load->is_our_origin)
			comparison.excuse = "ours is made from that figure, and there is no other";
	}
	verdict = judge(&comparison, true);
	free(load->excuse);
	return verdict;
}

/* Returns how far apart in time the sides' readings can be. */
static uint64_t read_all(struct monitor *monitor, const struct gpu *gpu, struct clients *clients,
			 struct own_pmu *own)
{
	uint64_t begin;

	fdinfo_scan(clients, gpu);
	begin = monotonic_ns();
	monitor_read(monitor);
	own_pmu_read(own);
	fdinfo_read(clients, gpu);
	return monotonic_ns() - begin;
}

/* Measures, and prints each side and a verdict. */
static struct verdicts measure(struct monitor *monitor, const struct gpu *gpu,
			       uint64_t duration_ns, bool final)
{
	struct comparison comparison = {};
	struct verdicts verdicts = {};
	struct clients clients = {};
	struct partition *part;
	struct own_pmu own = {};
	struct ticker ticker;
	uint64_t skew_ns;
	bool suspended;

	for_each_partition(part, monitor) {
		if (!own.exists && part->counting && part->gpu == gpu)
			own_pmu_open(&own, part);
	}
	skew_ns = read_all(monitor, gpu, &clients, &own);
	suspended = clients.suspended;

	putchar('\n');
	print_printable(stdout, "%s over %g s, with %zu DRM client%s:\n", gpu->name,
			(double)duration_ns / NSEC_PER_SEC, clients.count,
			clients.count == 1 ? "" : "s");
	flush_output(stdout, "standard output");
	ticker_start(&ticker, duration_ns);
	if (!ticker_next(&ticker))
		die("interrupted");
	skew_ns += read_all(monitor, gpu, &clients, &own);
	own_pmu_close(&own);
	comparison.tolerance = TOLERANCE + 100.0 * skew_ns / duration_ns;

	for_each_partition(part, monitor) {
		if (part->gpu != gpu)
			continue;
		if (part->counting)
			report_partition(&comparison, part);
		else if (part->error)
			comparison.cannot_count = true;
	}
	report_fdinfo(&comparison, gpu, &clients, suspended || clients.suspended);
	fdinfo_free(&clients);
	verdicts.by_fdinfo = judge(&comparison, final);
	if (own.exists)
		verdicts.by_pmu = judge_by_pmu(&comparison, monitor, gpu, &own);
	return verdicts;
}

/*
 * Two readings of fdinfo miss a client that lived only between them, and cannot tell that a
 * client's time has stepped back a little. So a disagreement counts only if it repeats.
 */
struct verdicts compare_with_driver(struct monitor *monitor, struct gpu *gpu,
				    uint64_t duration_ns)
{
	struct verdicts first, second;
	struct vendor_load load;

	/* Where a feeder gives the busy time, fdinfo misses that work. Ask the vendor. */
	if (vendor_load_measure(&load, monitor, gpu, duration_ns))
		return (struct verdicts){ .by_vendor = judge_by_vendor(gpu, &load) };

	first = measure(monitor, gpu, duration_ns, false);
	if (first.by_fdinfo != VERDICT_DISAGREE)
		return first;
	second = measure(monitor, gpu, duration_ns, true);
	if (first.by_pmu == VERDICT_DISAGREE)
		second.by_pmu = VERDICT_DISAGREE;
	return second;
}
