// SPDX-License-Identifier: GPL-2.0
/* The feed device's records as lines of JSON, from any thread. */

#include "base/ticker.h"
#include "output/jsonutil.h"
#include "output/readings.h"

/* sysfs has these names only while the module is loaded, and printing needs no module. */
static const char *const event_names[GPU_PMU_FEED_NR_EVENTS] = {
	[GPU_PMU_RENDER_BUSY]		= "render-group-busy",
	[GPU_PMU_COPY_BUSY]		= "copy-group-busy",
	[GPU_PMU_MEDIA_BUSY]		= "media-group-busy",
	[GPU_PMU_ANY_BUSY]		= "any-engine-group-busy",
	[GPU_PMU_GEOMETRY_BUSY]		= "geometry-busy",
	[GPU_PMU_FRAGMENT_BUSY]		= "fragment-busy",
	[GPU_PMU_COMPUTE_BUSY]		= "compute-busy",
	[GPU_PMU_TEXTURE_READ]		= "texture-read-bytes",
	[GPU_PMU_LOAD_STORE_READ]	= "load-store-read-bytes",
	[GPU_PMU_LOAD_STORE_WRITE]	= "load-store-write-bytes",
	[GPU_PMU_TILE_WRITE]		= "tile-write-bytes",
	[GPU_PMU_MEMORY_READ]		= "memory-read-bytes",
	[GPU_PMU_MEMORY_WRITE]		= "memory-write-bytes",
	[GPU_PMU_MEMORY]		= "memory-bytes",
	[GPU_PMU_INTERRUPTS]		= "interrupts",
};

static const char *const method_names[] = {
	[GPU_PMU_FEED_COUNTER]		= "counter",
	[GPU_PMU_FEED_OUTSTANDING]	= "outstanding",
	[GPU_PMU_FEED_SAMPLED]		= "sampled",
};

static struct json_object *begin_line(const char *type,
				      const struct gpu_pmu_feed_description *description)
{
	struct json_object *line = must(json_object_new_object());
	char *device = printable(description->device);

	add_string(line, "type", type);
	add_number(line, "time", 6, (double)monotonic_ns() / NSEC_PER_SEC);
	add_string(line, "device", device);
	add_number(line, "partition", 0, description->partition);
	add_string(line, "source", description->name);
	free(device);
	return line;
}

static void end_line(struct json_object *line)
{
	flockfile(stdout);
	print_json(stdout, line);
	putchar('\n');
	flush_output(stdout, "standard output");
	funlockfile(stdout);
}

/* Adds what so many counts come to in the event's unit. */
static void add_amount(struct json_object *object,
		       const struct gpu_pmu_feed_description *description, int event,
		       uint64_t counts)
{
	const struct gpu_pmu_feed_counter *counter = &description->counters[event];

	add_number(object, event_names[event], counter->div == 1 ? 0 : 6,
		   (double)counts * counter->mul / counter->div);
}

void print_description(const struct gpu_pmu_feed_description *description)
{
	struct json_object *line = begin_line("description", description);
	struct json_object *steps = must(json_object_new_object());

	add_string(line, "method", method_names[description->method]);
	add_number(line, "delay_ns", 0, description->delay_ns);
	add_string(line, "unseen", description->unseen);
	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++) {
		if (description->counters[event].mul)
			add_amount(steps, description, event, 1);
	}
	add_member(line, "steps", steps);
	end_line(line);
}

static void add_flag(struct json_object *line, const char *name, bool set)
{
	add_member(line, name, must(json_object_new_boolean(set)));
}

void print_reading(const struct gpu_pmu_feed_description *description,
		   const struct gpu_pmu_feed_reading *reading)
{
	struct json_object *line = begin_line("reading", description);
	struct json_object *counts = must(json_object_new_object());
	struct json_object *doubtful = must(json_object_new_array());
	uint64_t counted = reading->flags & GPU_PMU_FEED_BLIND ? 0 : reading->counting;

	add_number(line, "until", 6, (double)reading->time_ns / NSEC_PER_SEC);
	add_flag(line, "blind", reading->flags & GPU_PMU_FEED_BLIND);
	add_flag(line, "lost", reading->flags & GPU_PMU_FEED_LOST);
	add_flag(line, "reset", reading->flags & GPU_PMU_FEED_RESET);
	add_flag(line, "suspended", reading->flags & GPU_PMU_FEED_SUSPENDED);
	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++) {
		if (reading->counts[event] || (counted >> event & 1))
			add_amount(counts, description, event, reading->counts[event]);
		if (description->counters[event].mul && !(reading->counting >> event & 1))
			json_object_array_add(doubtful,
					      must(json_object_new_string(event_names[event])));
	}
	add_member(line, "doubtful", doubtful);
	add_member(line, "counts", counts);
	end_line(line);
}
