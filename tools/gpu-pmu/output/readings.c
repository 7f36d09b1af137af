// SPDX-License-Identifier: GPL-2.0
/* A feeder's records as lines of JSON, from any thread. */

#include <stdlib.h>

#include "model/events.h"
#include "output/readings.h"

static void print_text(const char *key, const char *bytes)
{
	char *text = printable(bytes);

	printf(",\"%s\":", key);
	print_quoted(stdout, text);
	free(text);
}

static void begin_line(const char *type, const struct gpu_pmu_feed_description *description)
{
	flockfile(stdout);
	printf("{\"type\":\"%s\",\"time\":%.6f", type, (double)monotonic_ns() / NSEC_PER_SEC);
	print_text("device", description->device);
	printf(",\"partition\":%u", description->partition);
	print_text("source", description->name);
}

/* Ends with what @counts come to for each event of @set, or what one count does if it is NULL. */
static void end_line(const char *key, const struct gpu_pmu_feed_description *description,
		     uint64_t set, const __u64 *counts)
{
	const char *comma = "";
	unsigned int event;

	printf(",\"%s\":{", key);
	for_each_event(event, set) {
		const struct gpu_pmu_feed_counter *counter = &description->counters[event];

		printf("%s\"%s\":%.*f", comma, event_name(event),
		       counter->div == 1 ? 0 : 6,
		       (counts ? counts[event] : 1.0) * counter->mul / counter->div);
		comma = ",";
	}
	puts("}}");
	flush_output(stdout, "standard output");
	funlockfile(stdout);
}

static char *print_description(struct feed *feed)
{
	const struct gpu_pmu_feed_description *description = &feed->partition.description;

	begin_line("description", description);
	print_text("method", method_name(description));
	printf(",\"delay_ns\":%llu", (unsigned long long)description->delay_ns);
	print_text("unseen", description->unseen);
	end_line("steps", description, described_events(description), NULL);
	return NULL;
}

static void print_flag(const char *key, bool set)
{
	printf(",\"%s\":%s", key, set ? "true" : "false");
}

static char *print_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	const struct gpu_pmu_feed_description *description = &feed->partition.description;
	uint64_t counted = reading->flags & GPU_PMU_FEED_BLIND ? 0 : reading->counting;
	const char *comma = "";
	unsigned int event;

	begin_line("reading", description);
	printf(",\"until\":%.6f", (double)reading->time_ns / NSEC_PER_SEC);
	print_flag("blind", reading->flags & GPU_PMU_FEED_BLIND);
	print_flag("lost", reading->flags & GPU_PMU_FEED_LOST);
	print_flag("reset", reading->flags & GPU_PMU_FEED_RESET);
	print_flag("suspended", reading->flags & GPU_PMU_FEED_SUSPENDED);
	fputs(",\"doubtful\":[", stdout);
	for_each_event(event, described_events(description) & ~reading->counting) {
		printf("%s\"%s\"", comma, event_name(event));
		comma = ",";
	}
	putchar(']');
	end_line("counts", description, counted | events_with_counts(reading), reading->counts);
	return NULL;
}

const struct sink printing_sink = { print_description, print_reading, NULL, NULL };
