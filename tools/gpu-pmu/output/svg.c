// SPDX-License-Identifier: GPL-2.0
/* A timeline as a plot, with a lane for each track that is not surely 0 throughout. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/drawings.h"
#include "output/plot.h"

#define NOTE_LETTERS	90
#define MAX_RINGS	6
#define KEYS_IN_A_LINE	4
#define SHADES		"Pale: peaks, or part of a job. Red: doubtful. Grey: no figure."
#define LEFT_OUT	"with less GPU time: %zu. A trace has them all."

static const char style[] =
	"text{font:12px sans-serif;fill:#222}.title{font-weight:bold;font-size:13px}\n"
	".note{fill:#666;font-size:11px}.tick{text-anchor:middle}.lane{fill:#f3f4f6}\n"
	".load{fill:#2e8b57}.traffic{fill:#2b6cb0}.other{fill:#7c6f9b}.peak{opacity:.3}\n"
	".cpu{fill:#c97a1b}.power{fill:#b7950b}.wait{fill:#556070}.part{opacity:.6}\n"
	".p1{fill:#3b6fd4}.p2{fill:#d9569a}.p3{fill:#12a0ab}.p4{fill:#8e5bc4}.p5{fill:#86a31a}\n"
	".p6{fill:#96613f}.p7{fill:#233a70}.p8{fill:#d1a400}.rest{fill:#8a8f98}\n"
	".inside{fill:#fff;font-size:11px}.swap{stroke:#fff;stroke-width:.6}\n"
	".lost{fill:#e02424;opacity:.45}.gap{fill:#999;opacity:.6}line{stroke:#666}\n";

/* Such as "16.7 ms". */
static struct figure_text time_text(double ms)
{
	struct figure_text result;

	if (ms >= 999.5)
		snprintf(result.text, sizeof(result.text), "%.1f s", ms / 1000);
	else if (ms >= 0.9995)
		snprintf(result.text, sizeof(result.text), "%.3g ms", ms);
	else
		snprintf(result.text, sizeof(result.text), "%.0f µs", ms * 1000);
	return result;
}

/* @like is an event whose figures have the track's unit. */
static void draw_figures(struct plot *plot, const char *label, const char *class, enum event like,
			 const struct track *track, const struct track *doubts)
{
	struct track_summary summary = plot_summary(plot, track);
	double full = fmax(summary.peak, events[like].unit == UNIT_PERCENT ? 100 : 0);
	struct figure_text full_text = figure_text(like, full);
	char *mean = NULL;

	if (events[like].unit != UNIT_COUNT && !isnan(summary.mean))
		mean = format_text("mean %s", figure_text(like, summary.mean).text);
	draw_lane(plot, &(struct lane){
		.label = label, .note = mean, .class = class, .height = LANE, .track = track,
		.doubts = doubts, .full = full, .full_text = full_text.text,
	});
	free(mean);
}

/* For a lane whose track has the milliseconds that something took. */
static void draw_times(struct plot *plot, struct lane lane)
{
	struct figure_text full_text;

	/* A wait of microseconds must not fill its lane. */
	lane.full = fmax(plot_summary(plot, lane.track).peak, 1);
	full_text = time_text(lane.full);
	lane.full_text = full_text.text;
	lane.sparse = true;
	draw_lane(plot, &lane);
}

/* For text that can hold the name of a device, a process or a file. */
static void draw_spelled(struct plot *plot, const char *class, double x, int dy, const char *bytes)
{
	char *text = printable(bytes);

	draw_text(plot, class, x, dy, text);
	free(text);
}

/* Takes a text from format_text(), and frees it. */
static void draw_note(struct plot *plot, char *text)
{
	draw_spelled(plot, "note", LEFT, LINE / 2, text);
	plot->y += LINE;
	free(text);
}

static void draw_title(struct plot *plot, const char *title)
{
	draw_spelled(plot, "title", MARGIN, LINE - 4, title);
	plot->y += LINE + 8;
}

static void draw_event_list(struct plot *plot, const char *heading, uint64_t set)
{
	char line[NOTE_LETTERS + MAX_EVENT_NAME + sizeof(", ")] = "";
	int length = 0;
	enum event event;

	if (set)
		draw_text(plot, "note", MARGIN, LINE / 2, heading);
	for_each_event(event, set) {
		bool last = set >> event == 1;

		length += sprintf(line + length, "%s%s", events[event].label, last ? "" : ", ");
		if (last || length >= NOTE_LETTERS) {
			draw_text(plot, "note", LEFT, LINE / 2, line);
			plot->y += LINE;
			length = 0;
		}
	}
}

static const char *class_of(enum event event)
{
	if (is_busy_event(event))
		return "load";
	if (events[event].unit == UNIT_WATTS)
		return "power";
	return events[event].unit == UNIT_BYTE_RATE ? "traffic" : "other";
}

/* Under each job, a bar as high as its wait was long. */
static void draw_waits(struct plot *plot, const struct job_ring *ring)
{
	struct track waits = {}, unknown = {};
	double sum = 0;
	size_t count = 0;
	char *mean = NULL;

	for (const struct job *job = ring->jobs; job < ring->jobs + ring->nr_jobs; job++) {
		double ms = (double)(job->started - job->submitted) / NSEC_PER_MSEC;

		if (job->submitted) {
			track_add(&waits, job->started, job->ended, ms);
			sum += ms;
			count++;
		} else {
			track_add(&unknown, job->started, job->ended, 1);
		}
	}
	if (count)
		mean = format_text("mean %s", time_text(sum / count).text);
	draw_times(plot, (struct lane){
		.label = "wait in the queue", .note = mean, .class = "wait", .height = LOW_LANE,
		.track = &waits, .doubts = &unknown,
	});
	free(waits.points);
	free(unknown.points);
	free(mean);
}

/* Says whose colour is which, for the processes that have jobs on @recording. */
static void draw_key(struct plot *plot, const struct recording *recording)
{
	const struct timeline *timeline = plot->timeline;
	bool has_jobs[MAX_PROCESSES + 1] = {};
	int count = 0;

	for (size_t i = 0; i < timeline->nr_processes; i++) {
		for (size_t gpu = 0; gpu < timeline->processes[i].nr_gpus; gpu++)
			has_jobs[MIN(i, MAX_PROCESSES)] |=
				timeline->processes[i].gpus[gpu].recording == recording;
	}
	for (size_t i = 0; i <= MAX_PROCESSES; i++) {
		int x = LEFT + count % KEYS_IN_A_LINE * COLUMNS / KEYS_IN_A_LINE;

		if (!has_jobs[i])
			continue;
		if (count && x == LEFT)
			plot->y += LINE;
		fprintf(plot->file, "<rect class='%s' x='%d' y='%d' width='10' height='10'/>\n",
			process_class(i), x, plot->y);
		draw_spelled(plot, "note", x + 14, LINE / 2,
			     i < MAX_PROCESSES ? timeline->processes[i].name : "the rest");
		count++;
	}
	plot->y += LINE;
}

static void draw_jobs(struct plot *plot, const struct recording *recording)
{
	size_t count = recording->nr_rings;

	for (size_t i = 0; i < count && i < MAX_RINGS; i++) {
		draw_job_lane(plot, recording->rings[i], &recording->process_losses);
		draw_waits(plot, recording->rings[i]);
	}
	if (count)
		draw_key(plot, recording);
	if (count > MAX_RINGS)
		draw_note(plot, format_text("Rings left out, " LEFT_OUT, count - MAX_RINGS));
	if (recording->never_ran.nr_jobs)
		draw_note(plot, format_text("Jobs that ended without running: %zu.",
					    recording->never_ran.nr_jobs));
}

static void draw_recording(struct plot *plot, const struct recording *recording)
{
	enum event load = recording->tracks[EVENT_RENDER].length ? EVENT_RENDER : EVENT_COMPUTE;
	uint64_t idle = 0;
	enum event event;

	draw_title(plot, recording->title);
	if (*recording->limits) {
		draw_text(plot, "note", MARGIN, 2, recording->limits + 1);
		plot->y += LINE;
	}
	for_each_event(event, ALL_EVENTS) {
		const struct track *track = &recording->tracks[event];
		const struct track *doubts = &recording->doubts[event];

		if (!track->length)
			continue;
		if (event == load || track_rises_above_zero(track) ||
		    track_rises_above_zero(doubts))
			draw_figures(plot, events[event].label, class_of(event), event, track,
				     doubts);
		else
			idle |= EVENT_BIT(event);
	}
	draw_jobs(plot, recording);
	draw_event_list(plot, "0 throughout:", idle);
	draw_event_list(plot, "no free counter slot:", recording->no_slot);
}

static void draw_cpu(struct plot *plot, const char *title, const struct track *track)
{
	draw_title(plot, title);
	if (track->length)
		draw_figures(plot, "cpu", "cpu", EVENT_RENDER, track, &(struct track){});
}

/* A bar for each frame, with a hairline between two where they are wide enough. */
static void draw_frames(struct plot *plot, const struct process_tracks *process, const char *class)
{
	size_t count = process->nr_frames;
	uint64_t first = process->frames[0], last = process->frames[count - 1];
	double width = plot_position(plot, last) - plot_position(plot, first);
	struct track times = frame_times(process);
	int top = plot->y;
	char *note;

	if (first < last)
		note = format_text("%zu frames, %.1f /s", count,
				   (double)(count - 1) * NSEC_PER_SEC / (last - first));
	else
		note = must(strdup("1 frame"));
	draw_times(plot, (struct lane){
		.label = "frame time", .note = note, .class = class, .height = LANE,
		.track = &times, .doubts = &plot->timeline->frame_doubts,
	});
	free(times.points);
	free(note);
	if (width < 3 * count)
		return;
	fputs("<path class='swap' d='", plot->file);
	for (size_t i = 0; i < count; i++)
		fprintf(plot->file, "M%.1f %dv%d", LEFT + plot_position(plot, process->frames[i]),
			top, LANE);
	fputs("'/>\n", plot->file);
}

static void draw_process(struct plot *plot, const struct process_tracks *process, const char *class)
{
	char *title = format_text("%s (pid %u)", process->name, process->pid);

	draw_cpu(plot, process->pid ? title : process->name, &process->cpu);
	for (const struct process_gpu *gpu = process->gpus; gpu < process->gpus + process->nr_gpus;
	     gpu++)
		draw_figures(plot, gpu->recording->pmu, class, EVENT_RENDER, &gpu->track,
			     &gpu->recording->process_losses);
	if (process->nr_frames)
		draw_frames(plot, process, class);
	free(title);
}

static void draw_processes(struct plot *plot)
{
	size_t count = plot->timeline->nr_processes;

	for (size_t i = 0; i < count && i < MAX_PROCESSES; i++)
		draw_process(plot, &plot->timeline->processes[i], process_class(i));
	if (count > MAX_PROCESSES)
		draw_note(plot,
			  format_text("Processes left out, " LEFT_OUT, count - MAX_PROCESSES));
}

static void draw_footnotes(struct plot *plot)
{
	const struct timeline *timeline = plot->timeline;

	plot->y -= LINE / 2;
	draw_note(plot, format_text("0 s is %.6f s on the monotonic clock. " SHADES,
				    (double)timeline->begin / NSEC_PER_SEC));
	if (timeline->frames_unseen)
		draw_note(plot, format_text("Frames: %s.", timeline->frames_unseen));
}

void write_svg(FILE *file, const struct timeline *timeline)
{
	struct plot plot = { .timeline = timeline, .y = MARGIN };
	char *body;
	size_t size;

	/* The height comes first in the file, but is known last. */
	plot.file = must(open_memstream(&body, &size));
	for (const struct recording *each = timeline->first; each; each = each->next)
		draw_recording(&plot, each);
	if (timeline->cpu.length)
		draw_cpu(&plot, "CPUs", &timeline->cpu);
	draw_processes(&plot);
	draw_axis(&plot);
	draw_footnotes(&plot);
	close_output(plot.file, "the plot");

	fprintf(file, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d'", WIDTH, plot.y);
	fprintf(file, " viewBox='0 0 %d %d'>\n<style>%s</style>\n", WIDTH, plot.y, style);
	fprintf(file, "<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n", body);
	free(body);
}
