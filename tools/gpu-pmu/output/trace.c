// SPDX-License-Identifier: GPL-2.0
/* A timeline in the JSON Trace Event Format, which Perfetto opens. */

#include <math.h>
#include <stdlib.h>

#include "output/jsonutil.h"
#include "output/drawings.h"

/* What is no process or thread poses as one, with a number that no real one can have. */
#define FIRST_PID	(4 * 1024 * 1024 + 1)

/**
 * struct trace - a trace that is being written
 * @file: where it goes
 * @timeline: what it shows
 * @pids: the number under which each of the timeline's processes appears
 * @spare_pid: the next number that is free for a process or a thread
 * @nr_jobs: how many jobs have been written
 */
struct trace {
	FILE *file;
	const struct timeline *timeline;
	int *pids;
	int spare_pid;
	uint64_t nr_jobs;
};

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

static void add_microseconds(struct json_object *object, const char *key, double ns)
{
	add_number(object, key, 3, ns / 1000);
}

static void write_event(FILE *file, struct json_object *event)
{
	fputs(",\n", file);
	print_json(file, event);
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

	add_microseconds(event, "ts", point.time);
	add_number(arguments, unit, point.figure == floor(point.figure) ? 0 : 6, point.figure);
	write_event(file, event);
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

/* Begins a track for slices, and returns its thread's number. */
static int write_thread(struct trace *trace, int pid, const char *name)
{
	struct json_object *arguments, *event = new_event("M", "thread_name", pid, &arguments);

	add_number(event, "tid", 0, trace->spare_pid);
	add_string(arguments, "name", name);
	write_event(trace->file, event);
	return trace->spare_pid++;
}

static void place_slice(struct json_object *event, int tid, uint64_t begin, uint64_t end)
{
	add_number(event, "tid", 0, tid);
	add_microseconds(event, "ts", begin);
	add_microseconds(event, "dur", end - begin);
}

/* Perfetto draws an arrow from a job's wait to its slice. @end is "flow_out" or "flow_in". */
static void add_arrow(const struct trace *trace, struct json_object *event, const char *end)
{
	add_number(event, "bind_id", 0, trace->nr_jobs);
	add_bool(event, end, true);
}

static struct json_object *new_wait(const struct trace *trace, const char *phase, const char *name,
				    const struct job *job, uint64_t time)
{
	struct json_object *arguments, *id = must(json_object_new_object());
	struct json_object *event = new_event(phase, name, trace->pids[job->process], &arguments);

	add_string(event, "cat", "wait");
	add_microseconds(event, "ts", time);
	/* Only a local ID keeps the track within its process. */
	add_number(id, "local", 0, trace->nr_jobs);
	add_member(event, "id2", id);
	return event;
}

/* A thread's slices must nest, and waits overlap freely, so these are asynchronous events. */
static void write_wait(struct trace *trace, const char *name, const struct job *job, bool ran)
{
	struct json_object *begin;

	if (!job->submitted)
		return;
	begin = new_wait(trace, "b", name, job, job->submitted);
	if (ran)
		add_arrow(trace, begin, "flow_out");
	write_event(trace->file, begin);
	write_event(trace->file, new_wait(trace, "e", name, job, job->started));
}

static void write_job(struct trace *trace, int pid, int tid, const struct job *job)
{
	char *name = job_name(trace->timeline, job);
	struct json_object *arguments, *event = new_event("X", name, pid, &arguments);

	place_slice(event, tid, job->started, job->ended);
	add_number(arguments, "pid", 0, trace->timeline->processes[job->process].pid);
	add_microseconds(arguments, "gpu_us", job->gpu_ns);
	if (job->submitted) {
		add_microseconds(arguments, "wait_us", job->started - job->submitted);
		add_arrow(trace, event, "flow_in");
	}
	write_event(trace->file, event);
	free(name);
}

static void write_jobs(struct trace *trace, int pid, const struct recording *recording)
{
	char *wait = format_text("never ran on %s", recording->pmu);

	for (size_t i = 0; i < recording->never_ran.nr_jobs; i++, trace->nr_jobs++)
		write_wait(trace, wait, &recording->never_ran.jobs[i], false);
	for (size_t number = 0; number < recording->nr_rings; number++) {
		const struct job_ring *ring = recording->rings[number];
		int tid = write_thread(trace, pid, ring->name);

		set_text(&wait, format_text("waits for %s %s", recording->pmu, ring->name));
		for (size_t i = 0; i < ring->nr_jobs; i++, trace->nr_jobs++) {
			write_wait(trace, wait, &ring->jobs[i], true);
			write_job(trace, pid, tid, &ring->jobs[i]);
		}
	}
	free(wait);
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

/* The first frame's start is unknown, so its slice has no length. */
static void write_frames(struct trace *trace, int pid, const struct process_tracks *process)
{
	const struct track *doubts = &trace->timeline->frame_doubts;
	int tid = write_thread(trace, pid, "frames");
	struct track times = frame_times(process);

	for (size_t i = 0; i < process->nr_frames; i++) {
		struct json_object *arguments, *event = new_event("X", "frame", pid, &arguments);

		place_slice(event, tid, process->frames[i ? i - 1 : 0], process->frames[i]);
		add_number(arguments, "number", 0, i + 1);
		write_event(trace->file, event);
	}
	write_track(trace->file, pid, "frame-time", "ms", &times);
	if (track_rises_above_zero(doubts))
		write_track(trace->file, pid, "frames-doubtful", "flag", doubts);
	free(times.points);
}

static void write_process(struct trace *trace, int pid, const struct process_tracks *process)
{
	char *title = format_text("%s (pid %u)", process->name, process->pid);
	const struct process_gpu *gpus = process->gpus;

	write_cpu(trace->file, pid, process->pid_is_taken ? title : process->name, &process->cpu);
	free(title);
	for (size_t i = 0; i < process->nr_gpus; i++)
		write_track(trace->file, pid, gpus[i].recording->pmu, "%", &gpus[i].track);
	if (process->nr_frames)
		write_frames(trace, pid, process);
}

static void write_metadata(FILE *file, const struct timeline *timeline)
{
	struct json_object *metadata = must(json_object_new_object());

	add_string(metadata, "clock-domain", "LINUX_CLOCK_MONOTONIC");
	if (timeline->frames_unseen)
		add_string(metadata, "frames-unseen", timeline->frames_unseen);
	print_json(file, metadata);
}

/* Event by event, since a tree of all of them would take many times the recording's memory. */
void write_trace(FILE *file, const struct timeline *timeline)
{
	struct trace trace = { .file = file, .timeline = timeline, .spare_pid = FIRST_PID };
	const struct recording *each;
	int pid = FIRST_PID;

	fputs("{\"traceEvents\":[\n", file);
	for (each = timeline->first; each; each = each->next)
		write_recording(file, trace.spare_pid++, each);
	if (timeline->cpu.length)
		write_cpu(file, trace.spare_pid++, "CPUs", &timeline->cpu);

	trace.pids = must(calloc(timeline->nr_processes + 1, sizeof(*trace.pids)));
	for (size_t i = 0; i < timeline->nr_processes; i++) {
		const struct process_tracks *process = &timeline->processes[i];

		/* Perfetto merges all that has one PID. */
		trace.pids[i] = process->pid;
		if (!process->pid || process->pid_is_taken)
			trace.pids[i] = trace.spare_pid++;
		write_process(&trace, trace.pids[i], process);
	}
	for (each = timeline->first; each; each = each->next)
		write_jobs(&trace, pid++, each);
	free(trace.pids);

	fputs("\n],\"metadata\":", file);
	write_metadata(file, timeline);
	fputs("}\n", file);
}
