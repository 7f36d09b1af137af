// SPDX-License-Identifier: GPL-2.0
/* A timeline as a plot, with a lane for each track that is not surely 0 throughout. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/drawings.h"

/* In pixels. */
#define MARGIN		14
#define LEFT		150
#define COLUMNS		640
#define WIDTH		(LEFT + COLUMNS + 90)
#define LANE		44
#define LINE		18

#define NOTE_LETTERS	90
#define MAX_PROCESSES	8

static const char style[] =
	"text{font:12px sans-serif;fill:#222}.title{font-weight:bold;font-size:13px}\n"
	".note{fill:#666;font-size:11px}.tick{text-anchor:middle}.lane{fill:#f3f4f6}\n"
	".load{fill:#2e8b57}.traffic{fill:#2b6cb0}.other{fill:#7c6f9b}.peak{opacity:.3}\n"
	".cpu{fill:#c97a1b}\n"
	".lost{fill:#e02424;opacity:.45}.gap{fill:#999;opacity:.6}line{stroke:#666}\n";

/* A track at the plot's resolution. A column without a figure has no @weight. */
struct column {
	double weight;
	double sum;
	double peak;
};

struct plot {
	FILE *file;
	const struct timeline *timeline;
	int y;
};

/* In columns, and at the edge for a time beyond it. */
static double position(const struct timeline *timeline, uint64_t time)
{
	time = MIN(MAX(time, timeline->begin), timeline->end);
	return (double)COLUMNS * (time - timeline->begin) / (timeline->end - timeline->begin);
}

/* Returns the whole track's summary. */
static struct column resample(const struct timeline *timeline, const struct track *track,
			      struct column *columns)
{
	struct column whole = {};

	memset(columns, 0, COLUMNS * sizeof(*columns));
	for (size_t i = 0; i + 1 < track->length; i++) {
		double from = position(timeline, track->points[i].time);
		double to = position(timeline, track->points[i + 1].time);
		double figure = track->points[i].figure;

		if (isnan(figure) || from == to)
			continue;
		for (int x = from; x < to && x < COLUMNS; x++) {
			double overlap = fmin(to, x + 1) - fmax(from, x);

			columns[x].weight += overlap;
			columns[x].sum += overlap * figure;
			columns[x].peak = fmax(columns[x].peak, figure);
		}
		whole.weight += to - from;
		whole.sum += (to - from) * figure;
		whole.peak = fmax(whole.peak, figure);
	}
	return whole;
}

static void draw_text(struct plot *plot, const char *class, double x, int dy, const char *text)
{
	fprintf(plot->file, "<text class='%s' x='%.1f' y='%d'>", class, x, plot->y + dy);
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(plot->file, "&#%d;", *text);
		else
			fputc(*text, plot->file);
	}
	fputs("</text>\n", plot->file);
}

static void draw_box(struct plot *plot, const char *class, int x, int width)
{
	fprintf(plot->file, "<rect class='%s' x='%d' y='%d' width='%d' height='%d'/>\n", class,
		LEFT + x, plot->y, width, LANE);
}

static void draw_area(struct plot *plot, const char *class, const struct column *columns,
		      double full, bool peaks)
{
	double bottom = plot->y + LANE, y = bottom;

	fprintf(plot->file, "<path class='%s%s' d='M%d %.1f", class, peaks ? " peak" : "", LEFT, y);
	for (int x = 0; x < COLUMNS; x++) {
		const struct column *column = &columns[x];
		double figure = peaks || !column->weight ? column->peak :
							   column->sum / column->weight;
		double next = bottom - round(10 * LANE * figure / full) / 10;

		if (next != y)
			fprintf(plot->file, "H%dV%.1f", LEFT + x, next);
		y = next;
	}
	fprintf(plot->file, "H%dV%.1fZ'/>\n", LEFT + COLUMNS, bottom);
}

static const char *shade(const struct column *column, const struct column *lost)
{
	return !column->weight ? "gap" : lost->peak ? "lost" : NULL;
}

static void draw_shades(struct plot *plot, const struct column *columns, const struct column *lost)
{
	for (int from = 0, to; from < COLUMNS; from = to) {
		const char *class = shade(&columns[from], &lost[from]);

		to = from + 1;
		while (to < COLUMNS && shade(&columns[to], &lost[to]) == class)
			to++;
		if (class)
			draw_box(plot, class, from, to - from);
	}
}

/* @like is an event whose figures have the track's unit. */
static void draw_lane(struct plot *plot, const char *label, const char *class, enum event like,
		      const struct track *track, const struct track *losses)
{
	struct column columns[COLUMNS], whole = resample(plot->timeline, track, columns);
	double full = fmax(whole.peak, events[like].unit == UNIT_PERCENT ? 100 : 0);
	struct column lost[COLUMNS];
	char *mean;

	resample(plot->timeline, losses, lost);
	draw_box(plot, "lane", 0, COLUMNS);
	draw_area(plot, class, columns, full, true);
	draw_area(plot, class, columns, full, false);
	draw_shades(plot, columns, lost);
	draw_text(plot, "label", MARGIN, LANE / 2 - 2, label);
	draw_text(plot, "note", LEFT + COLUMNS + 6, 9, figure_text(like, full).text);
	draw_text(plot, "note", LEFT + COLUMNS + 6, LANE, "0");
	if (events[like].unit != UNIT_COUNT && whole.weight) {
		mean = format_text("mean %s", figure_text(like, whole.sum / whole.weight).text);
		draw_text(plot, "note", MARGIN, LANE / 2 + 12, mean);
		free(mean);
	}
	plot->y += LANE + 8;
}

static void draw_title(struct plot *plot, const char *title)
{
	draw_text(plot, "title", MARGIN, LINE - 4, title);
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
	return events[event].unit == UNIT_BYTE_RATE ? "traffic" : "other";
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
			draw_lane(plot, events[event].label, class_of(event), event, track, doubts);
		else
			idle |= EVENT_BIT(event);
	}
	draw_event_list(plot, "0 throughout:", idle);
	draw_event_list(plot, "no free counter slot:", recording->no_slot);
}

static void draw_cpu(struct plot *plot, const char *title, const struct track *track)
{
	draw_title(plot, title);
	if (track->length)
		draw_lane(plot, "cpu", "cpu", EVENT_RENDER, track, &(struct track){});
}

static void draw_process(struct plot *plot, const struct process_tracks *process)
{
	char *title = format_text("%s (pid %u)", process->name, process->pid);

	draw_cpu(plot, process->pid ? title : process->name, &process->cpu);
	for (const struct process_gpu *gpu = process->gpus; gpu < process->gpus + process->nr_gpus;
	     gpu++)
		draw_lane(plot, gpu->recording->pmu, "load", EVENT_RENDER, &gpu->track,
			  &gpu->recording->process_losses);
	free(title);
}

static void draw_processes(struct plot *plot)
{
	size_t count = plot->timeline->nr_processes;
	char *text;

	for (size_t i = 0; i < count && i < MAX_PROCESSES; i++)
		draw_process(plot, &plot->timeline->processes[i]);
	if (count <= MAX_PROCESSES)
		return;
	text = format_text("Processes left out, with less GPU time: %zu. A trace has them all.",
			   count - MAX_PROCESSES);
	draw_text(plot, "note", LEFT, LINE / 2, text);
	plot->y += LINE;
	free(text);
}

static void draw_axis(struct plot *plot)
{
	double seconds = (double)(plot->timeline->end - plot->timeline->begin) / NSEC_PER_SEC;
	double step = pow(10, ceil(log10(seconds / 10)));
	char *text;

	step /= seconds / step < 2 ? 5 : seconds / step < 5 ? 2 : 1;
	for (int tick = 0; tick * step <= seconds; tick++) {
		double x = LEFT + COLUMNS * tick * step / seconds;

		fprintf(plot->file, "<line x1='%.1f' x2='%.1f' y1='%d' y2='%d'/>\n", x, x, plot->y,
			plot->y + 5);
		text = format_text("%g s", tick * step);
		draw_text(plot, "tick", x, LINE, text);
		free(text);
	}
	plot->y += 2 * LINE;

	text = format_text("0 s is %.6f s on the monotonic clock. %s",
			   (double)plot->timeline->begin / NSEC_PER_SEC,
			   "Pale: peaks. Red: doubtful. Grey: no figure.");
	draw_text(plot, "note", LEFT, 0, text);
	free(text);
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
	close_output(plot.file, "the plot");

	fprintf(file, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d'", WIDTH,
		plot.y + MARGIN);
	fprintf(file, " viewBox='0 0 %d %d'>\n<style>%s</style>\n", WIDTH, plot.y + MARGIN, style);
	fprintf(file, "<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n", body);
	free(body);
}
