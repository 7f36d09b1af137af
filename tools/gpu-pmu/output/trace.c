// SPDX-License-Identifier: GPL-2.0
/* A timeline in the JSON Trace Event Format, which Perfetto opens. */

#include <math.h>
#include <stdlib.h>

#include "output/jsonutil.h"
#include "output/drawings.h"

/* What is no process poses as one, with a number that no real one can have. */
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
	if (pid != FIRST_PID)
		fputs(",\n", file);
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

/* A counter track cannot have a gap, so it falls to 0. */
static void write_track(FILE *file, int pid, const char *name, const char *unit,
			const struct track *track)
{
	for (size_t i = 0; i < track->length; i++) {
		struct point point = track->points[i];

		point.figure = isnan(point.figure) ? 0 : point.figure;
		write_counter(file, pid, name, unit, point);
	}
}

/* Tells the gaps of @track from its zeros. */
static void write_measured(FILE *file, int pid, const struct track *track)
{
	bool measured = false;

	for (size_t i = 0; i < track->length; i++) {
		if (measured != !!isnan(track->points[i].figure))
			continue;
		measured = !measured;
		write_counter(file, pid, "measured", "flag",
			      (struct point){ track->points[i].time, measured });
	}
}

static void write_recording(FILE *file, int pid, const struct recording *recording)
{
	char *title = format_text("%s%s", recording->title, recording->limits);
	enum event event;

	write_title(file, pid, title);
	free(title);
	for_each_event(event, ALL_EVENTS)
		write_track(file, pid, events[event].label, units[events[event].unit].name,
			    &recording->tracks[event]);
	for_each_event(event, ALL_EVENTS) {
		char *name = format_text("%s-doubtful", events[event].label);

		if (track_rises_above_zero(&recording->doubts[event]))
			write_track(file, pid, name, "flag", &recording->doubts[event]);
		free(name);
	}
	write_measured(file, pid, &recording->tracks[EVENT_LOST]);
	write_track(file, pid, "task-lost-samples", "flag", &recording->process_losses);
}

static void write_cpu(FILE *file, int pid, const char *title, const struct track *track)
{
	write_title(file, pid, title);
	write_track(file, pid, "cpu", "%", track);
	write_measured(file, pid, track);
}

/* Perfetto merges all that has one PID, so a second process with it takes *@spare_pid. */
static void write_process(FILE *file, const struct process_tracks *process, int *spare_pid)
{
	int pid = process->pid && !process->pid_is_taken ? (int)process->pid : (*spare_pid)++;
	char *title = format_text("%s (pid %u)", process->name, process->pid);
	const struct process_gpu *gpus = process->gpus;

	write_cpu(file, pid, process->pid_is_taken ? title : process->name, &process->cpu);
	free(title);
	for (size_t i = 0; i < process->nr_gpus; i++)
		write_track(file, pid, gpus[i].recording->pmu, "%", &gpus[i].track);
}

/* Event by event, since a tree of all of them would take many times the recording's memory. */
void write_trace(FILE *file, const struct timeline *timeline)
{
	const struct process_tracks *processes = timeline->processes;
	int pid = FIRST_PID;

	fputs("{\"traceEvents\":[\n", file);
	for (const struct recording *each = timeline->first; each; each = each->next)
		write_recording(file, pid++, each);
	if (timeline->cpu.length)
		write_cpu(file, pid++, "CPUs", &timeline->cpu);
	for (size_t i = 0; i < timeline->nr_processes; i++)
		write_process(file, &processes[i], &pid);
	fputs("\n],\"metadata\":{\"clock-domain\":\"LINUX_CLOCK_MONOTONIC\"}}\n", file);
}
