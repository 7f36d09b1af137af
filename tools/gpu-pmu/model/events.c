// SPDX-License-Identifier: GPL-2.0
/* The events that the tool knows so far, and how each one's count becomes a figure. */

#include <gpu_pmu/events.h>
#include <stdlib.h>
#include <string.h>

#include "model/events.h"

#define NAME_LETTERS	"abcdefghijklmnopqrstuvwxyz0123456789-_"

static const struct gpu_pmu_event_info kernel_events[GPU_PMU_NR_EVENTS] = GPU_PMU_EVENT_TABLE;

static const enum gpu_pmu_event fixed_numbers[NR_FIXED_EVENTS] = {
	[EVENT_RENDER] = GPU_PMU_RENDER_BUSY,
	[EVENT_GEOMETRY] = GPU_PMU_GEOMETRY_BUSY,
	[EVENT_FRAGMENT] = GPU_PMU_FRAGMENT_BUSY,
	[EVENT_COMPUTE] = GPU_PMU_COMPUTE_BUSY,
	[EVENT_COPY] = GPU_PMU_COPY_BUSY,
	[EVENT_MEDIA] = GPU_PMU_MEDIA_BUSY,
	[EVENT_ANY] = GPU_PMU_ANY_BUSY,
	[EVENT_MEMORY_READ] = GPU_PMU_MEMORY_READ,
	[EVENT_MEMORY_WRITE] = GPU_PMU_MEMORY_WRITE,
	[EVENT_TEXTURE_READ] = GPU_PMU_TEXTURE_READ,
	[EVENT_LOAD_STORE_READ] = GPU_PMU_LOAD_STORE_READ,
	[EVENT_LOAD_STORE_WRITE] = GPU_PMU_LOAD_STORE_WRITE,
	[EVENT_TILE_WRITE] = GPU_PMU_TILE_WRITE,
	[EVENT_INTERRUPTS] = GPU_PMU_INTERRUPTS,
	[EVENT_SUSPENDED] = GPU_PMU_SUSPENDED_TIME,
	[EVENT_RESETS] = GPU_PMU_RESETS,
	[EVENT_LOST] = GPU_PMU_LOST_SAMPLES,
};

const struct unit_info units[] = {
	[UNIT_PERCENT]	 = { "%", "_percent", "_seconds", "s", NSEC_PER_SEC, 9 },
	[UNIT_BYTE_RATE] = { "bytes/s", "_bytes_per_second", "_bytes", "B", 1, 0 },
	[UNIT_WATTS]	 = { "W", "_watts", "_joules", "J", 1e6, 6 },
	[UNIT_RATE]	 = { "per second", "_per_second", "", "", 1, 0 },
	[UNIT_COUNT]	 = { "count", "", "", "", 1, 0 },
};

struct event_info events[MAX_EVENTS];
unsigned int nr_events;

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) > strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static char *without_end(const char *text, const char *end)
{
	return must(strndup(text, strlen(text) - (ends_with(text, end) ? strlen(end) : 0)));
}

/* Time becomes a percentage, and anything else a rate. @unit may be NULL. */
static struct event_info describe_event(const char *name, const char *unit)
{
	struct event_info info = { .name = must(strdup(name)), .unit = UNIT_RATE };

	info.label = info.name;
	if (unit && !strcmp(unit, "ns")) {
		info.unit = UNIT_PERCENT;
		info.label = without_end(name, ends_with(name, "-busy") ? "-busy" : "-time");
	} else if (unit && !strcmp(unit, "bytes")) {
		info.unit = UNIT_BYTE_RATE;
		info.label = without_end(name, "-bytes");
	} else if (unit && !strcmp(unit, "Joules")) {
		info.unit = UNIT_WATTS;
	}
	return info;
}

/* Takes the kernel's number of an event. Any thread may call it. */
const char *event_name(enum gpu_pmu_event number)
{
	return kernel_events[number].name;
}

/* Returns NO_EVENT if events[] does not have the name yet. */
enum event event_find(const char *name)
{
	enum event event;

	for_each_event(event, ALL_EVENTS) {
		if (!strcmp(name, events[event].name))
			return event;
	}
	return NO_EVENT;
}

/* Returns the index in events[] for the kernel's @number, and adds the event if need be. */
enum event event_of_number(enum gpu_pmu_event number)
{
	const struct gpu_pmu_event_info *known = &kernel_events[number];
	enum event event = nr_events ? event_find(known->name) : NO_EVENT;

	if (event != NO_EVENT)
		return event;
	if (nr_events == MAX_EVENTS)
		die("there are more than %d kinds of event", MAX_EVENTS);

	events[nr_events] = describe_event(known->name, known->unit);
	events[nr_events].number = number;
	if (known->kind == GPU_PMU_KIND_STATUS && !known->unit)
		events[nr_events].unit = UNIT_COUNT;
	return nr_events++;
}

static __constructor void place_fixed_events(void)
{
	for (enum event event = 0; event < NR_FIXED_EVENTS; event++)
		event_of_number(fixed_numbers[event]);
}

/* Makes an event known that a feeder can count. Without the modules, sysfs cannot name it. */
void event_learn_fed(const char *name)
{
	for (enum gpu_pmu_event number = 0; number < GPU_PMU_NR_EVENTS; number++) {
		if (event_name(number) && !strcmp(event_name(number), name))
			event_of_number(number);
	}
}

/* Returns the event for a file in a PMU's events/, or NO_EVENT for one like EVENT.unit. */
enum event event_learn(const char *directory, const char *name)
{
	enum event event = event_find(name);
	char *file, *unit;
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

	file = format_text("%s.unit", name);
	unit = read_text(directory, file);
	events[nr_events] = describe_event(name, unit);
	events[nr_events].raw = file_contains(directory, name, "raw=1");
	free(file);
	free(unit);
	/* If the source has just left, the unit may have been missed. */
	return file_exists(directory, name) ? nr_events++ : NO_EVENT;
}

/* The events that are counted unless the user chooses with --events. */
uint64_t default_events(void)
{
	enum event event;
	uint64_t set = 0;

	for_each_event(event, ALL_EVENTS)
		set |= events[event].raw ? 0 : EVENT_BIT(event);
	return set;
}

/* If @name is like memory-read-beats, adds it to events[], whether or not a GPU has it. */
void event_learn_beats(const char *name)
{
	if (event_find(name) != NO_EVENT || nr_events == MAX_EVENTS)
		return;
	for (enum gpu_pmu_event number = 0; number < GPU_PMU_NR_EVENTS; number++) {
		if (!kernel_events[number].beats_name ||
		    strcmp(kernel_events[number].beats_name, name))
			continue;
		events[nr_events] = describe_event(name, NULL);
		events[nr_events++].raw = true;
	}
}

bool is_busy_event(enum event event)
{
	return events[event].unit == UNIT_PERCENT && ends_with(events[event].name, "-busy");
}

/* Shader and tensor time say how well busy time is used, and are no work of their own. */
bool is_engine_event(enum event event)
{
	return is_busy_event(event) &&
	       strcmp(events[event].name, event_name(GPU_PMU_SHADER_BUSY)) &&
	       strcmp(events[event].name, event_name(GPU_PMU_TENSOR_BUSY));
}

double event_figure(enum event event, uint64_t count, uint64_t elapsed_ns)
{
	switch (events[event].unit) {
	case UNIT_PERCENT:
		return 100.0 * count / elapsed_ns;
	case UNIT_COUNT:
		return count;
	default:
		return count / units[events[event].unit].counts_per_amount * NSEC_PER_SEC /
		       elapsed_ns;
	}
}

/* Such as "64.2 %" or "3.10 GB/s". */
struct figure_text figure_text(enum event event, double figure)
{
	static const char * const prefixes[] = { "", "k", "M", "G", "T", "P" };
	enum unit unit = events[event].unit;
	struct figure_text result;
	int power = 0;

	if (unit == UNIT_COUNT) {
		snprintf(result.text, sizeof(result.text), "%.0f", figure);
		return result;
	}
	if (unit == UNIT_PERCENT || unit == UNIT_WATTS) {
		snprintf(result.text, sizeof(result.text), "%.1f %s", figure, units[unit].name);
		return result;
	}

	for (; figure >= 999.5 && *prefixes[power] != 'P'; power++)
		figure /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f %s%s/s",
		 !figure || figure >= 99.95 ? 0 : figure >= 9.995 ? 1 : 2, figure, prefixes[power],
		 unit == UNIT_BYTE_RATE ? "B" : "");
	return result;
}
