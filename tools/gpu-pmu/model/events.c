// SPDX-License-Identifier: GPL-2.0
/* The events that the tool has met, and how each becomes a figure. */

#include <stdlib.h>
#include <string.h>

#include "model/events.h"

#define NAME_LETTERS	"abcdefghijklmnopqrstuvwxyz0123456789-_"

#define EVENT(number, name, label, unit) { name, label, UNIT_##unit, false, GPU_PMU_##number }

unsigned int nr_events = NR_FIXED_EVENTS;
struct event_info events[MAX_EVENTS] = {
	[EVENT_RENDER] = EVENT(RENDER_BUSY, "render-group-busy", "render-group", PERCENT),
	[EVENT_GEOMETRY] = EVENT(GEOMETRY_BUSY, "geometry-busy", "geometry", PERCENT),
	[EVENT_FRAGMENT] = EVENT(FRAGMENT_BUSY, "fragment-busy", "fragment", PERCENT),
	[EVENT_COMPUTE] = EVENT(COMPUTE_BUSY, "compute-busy", "compute", PERCENT),
	[EVENT_COPY] = EVENT(COPY_BUSY, "copy-group-busy", "copy-group", PERCENT),
	[EVENT_MEDIA] = EVENT(MEDIA_BUSY, "media-group-busy", "media-group", PERCENT),
	[EVENT_ANY] = EVENT(ANY_BUSY, "any-engine-group-busy", "any-engine-group", PERCENT),
	[EVENT_MEMORY_READ] = EVENT(MEMORY_READ, "memory-read-bytes", "memory-read", BYTE_RATE),
	[EVENT_MEMORY_WRITE] = EVENT(MEMORY_WRITE, "memory-write-bytes", "memory-write", BYTE_RATE),
	[EVENT_TEXTURE_READ] = EVENT(TEXTURE_READ, "texture-read-bytes", "texture-read", BYTE_RATE),
	[EVENT_LOAD_STORE_READ] = EVENT(LOAD_STORE_READ, "load-store-read-bytes", "load-store-read",
					BYTE_RATE),
	[EVENT_LOAD_STORE_WRITE] = EVENT(LOAD_STORE_WRITE, "load-store-write-bytes",
					 "load-store-write", BYTE_RATE),
	[EVENT_TILE_WRITE] = EVENT(TILE_WRITE, "tile-write-bytes", "tile-write", BYTE_RATE),
	[EVENT_INTERRUPTS] = EVENT(INTERRUPTS, "interrupts", "interrupts", RATE),
	[EVENT_SUSPENDED] = EVENT(SUSPENDED_TIME, "suspended-time", "suspended", PERCENT),
	[EVENT_RESETS] = EVENT(RESETS, "resets", "resets", COUNT),
	[EVENT_LOST] = EVENT(LOST_SAMPLES, "lost-samples", "lost-samples", COUNT),
};

/* The other events that a feeder can count. Without the modules, sysfs cannot name them. */
static const struct event_info further_events[] = {
	EVENT(MEMORY, "memory-bytes", "memory", BYTE_RATE),
	{}
};

/* Takes the kernel's number of an event that a feeder counts. Any thread may call it. */
const struct event_info *event_numbered(enum gpu_pmu_event number)
{
	const struct event_info *info;

	for (info = events; info < events + NR_FIXED_EVENTS; info++) {
		if (info->number == number)
			return info;
	}
	for (info = further_events; info->name; info++) {
		if (info->number == number)
			return info;
	}
	die("event %#x has no name", number);
}

/* Returns NO_EVENT for one that has not been met. */
enum event event_find(const char *name)
{
	enum event event;

	for_each_event(event, ALL_EVENTS) {
		if (!strcmp(name, events[event].name))
			return event;
	}
	return NO_EVENT;
}

/* Like event_numbered(), but for the main thread, where it also gives the event a place. */
enum event event_of_number(enum gpu_pmu_event number)
{
	const struct event_info *info = event_numbered(number);
	enum event event = event_find(info->name);

	if (event != NO_EVENT)
		return event;
	if (nr_events == MAX_EVENTS)
		die("there are more than %d kinds of event", MAX_EVENTS);
	events[nr_events] = *info;
	return nr_events++;
}

/* Makes an event known that a feeder can count, if there is one of that name. */
void event_learn_fed(const char *name)
{
	for (const struct event_info *info = further_events; info->name; info++) {
		if (!strcmp(info->name, name))
			event_of_number(info->number);
	}
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) > strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static char *without_end(const char *text, const char *end)
{
	return must(strndup(text, strlen(text) - (ends_with(text, end) ? strlen(end) : 0)));
}

/* Time becomes a percentage, and anything else a rate. */
static struct event_info describe_event(const char *directory, const char *name)
{
	char *file = format_text("%s.unit", name), *unit = read_text(directory, file);
	struct event_info info = {
		.name = must(strdup(name)),
		.raw = file_contains(directory, name, "raw=1"),
	};

	if (unit && !strcmp(unit, "ns")) {
		info.unit = UNIT_PERCENT;
		info.label = without_end(name, ends_with(name, "-busy") ? "-busy" : "-time");
	} else if (unit && !strcmp(unit, "bytes")) {
		info.unit = UNIT_BYTE_RATE;
		info.label = without_end(name, "-bytes");
	} else {
		info.unit = UNIT_RATE;
		info.label = info.name;
	}
	free(file);
	free(unit);
	return info;
}

/* Returns the event for a file in a PMU's events/, or NO_EVENT for one like EVENT.unit. */
enum event event_learn(const char *directory, const char *name)
{
	enum event event = event_find(name);
	static bool told;

	if (event != NO_EVENT || name[strspn(name, NAME_LETTERS)] || strlen(name) > MAX_EVENT_NAME)
		return event;
	if (nr_events == MAX_EVENTS) {
		if (!told)
			notice("there are more than %d kinds of event; leaving out %s and the rest",
			       MAX_EVENTS, name);
		told = true;
		return NO_EVENT;
	}

	events[nr_events] = describe_event(directory, name);
	/* If the source has just left, the unit may have been missed. */
	return file_exists(directory, name) ? nr_events++ : NO_EVENT;
}

/* Those that are counted unless the user chooses. */
uint64_t default_events(void)
{
	enum event event;
	uint64_t set = 0;

	for_each_event(event, ALL_EVENTS)
		set |= events[event].raw ? 0 : EVENT_BIT(event);
	return set;
}

bool is_busy_event(enum event event)
{
	return events[event].unit == UNIT_PERCENT && ends_with(events[event].name, "-busy");
}

double event_figure(enum event event, uint64_t count, uint64_t elapsed_ns)
{
	switch (events[event].unit) {
	case UNIT_PERCENT:
		return 100.0 * count / elapsed_ns;
	case UNIT_COUNT:
		return count;
	default:
		return (double)count * NSEC_PER_SEC / elapsed_ns;
	}
}

/* Such as "64.2 %" or "3.10 GB/s". */
struct figure_text figure_text(enum event event, double figure)
{
	static const char * const prefixes[] = { "", "k", "M", "G", "T", "P" };
	enum unit unit = events[event].unit;
	struct figure_text result;
	int power = 0;

	if (unit == UNIT_PERCENT || unit == UNIT_COUNT) {
		snprintf(result.text, sizeof(result.text), unit == UNIT_COUNT ? "%.0f" : "%.1f %%",
			 figure);
		return result;
	}

	for (; figure >= 999.5 && *prefixes[power] != 'P'; power++)
		figure /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f %s%s/s",
		 !figure || figure >= 99.95 ? 0 : figure >= 9.995 ? 1 : 2, figure, prefixes[power],
		 unit == UNIT_BYTE_RATE ? "B" : "");
	return result;
}
