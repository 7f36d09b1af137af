// SPDX-License-Identifier: GPL-2.0
/* A timeline in the JSON Trace Event Format, which Perfetto opens. */

#include <math.h>

#include "formats/jsonutil.h"
#include "formats/timeline.h"

/* Each recording poses as a process, with a number that no real one can have. */
#define FIRST_PID	(4 * 1024 * 1024 + 1)

static struct json_object *new_event(const char *phase, const char *name, int pid,
				     struct json_object **arguments)
{
	struct json_object *event = must(json_object_new_object());

	*arguments = must(json_object_new_object());
	add_string(event, "ph", phase);
	add_string(event, "name", name);
	add_number(event, "pid", 0, pid);
	add_member(event, "args", *arguments);
	return event;
}

static void write_title(FILE *file, int pid, const char *title)
{
	struct json_object *arguments, *event = new_event("M", "process_name", pid, &arguments);

	add_string(arguments, "name", title);
	print_json(file, event);
}

/* Perfetto names the track "@name @unit". */
static void write_counter(FILE *file, int pid, const char *name, const char *unit,
			  struct point point)
{
	struct json_object *arguments, *event = new_event("C", name, pid, &arguments);

	add_number(event, "ts", 3, point.time / 1000.0);
	add_number(arguments, unit, point.figure == floor(point.figure) ? 0 : 6, point.figure);
	fputs(",\n", file);
	print_json(file, event);
}

/* A counter track cannot have a gap. It falls to 0, and so does the track "measured". */
static void write_track(FILE *file, int pid, enum event event, const struct track *track)
{
	static const char * const units[] = {
		[UNIT_PERCENT] = "%",
		[UNIT_BYTE_RATE] = "bytes/s",
		[UNIT_RATE] = "per second",
		[UNIT_COUNT] = "count",
	};
	bool measured = false;

	for (size_t i = 0; i < track->length; i++) {
		struct point point = track->points[i];
		bool gap = isnan(point.figure);

		write_counter(file, pid, events[event].label, units[events[event].unit],
			      (struct point){ point.time, gap ? 0 : point.figure });
		if (event == EVENT_LOST && measured == gap) {
			measured = !gap;
			write_counter(file, pid, "measured", "flag",
				      (struct point){ point.time, measured });
		}
	}
}

/* Event by event, since a tree of all of them would take many times the recording's memory. */
void write_trace(FILE *file, const struct timeline *timeline)
{
	int pid = FIRST_PID;
	enum event event;

	fputs("{\"traceEvents\":[\n", file);
	for (const struct recording *each = timeline->first; each; each = each->next, pid++) {
		if (pid != FIRST_PID)
			fputs(",\n", file);
		write_title(file, pid, each->title);
		for_each_event(event, ALL_EVENTS)
			write_track(file, pid, event, &each->tracks[event]);
	}
	fputs("\n],\"metadata\":{\"clock-domain\":\"LINUX_CLOCK_MONOTONIC\"}}\n", file);
}
