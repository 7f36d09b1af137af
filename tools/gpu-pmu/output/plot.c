// SPDX-License-Identifier: GPL-2.0
/* The parts of a timeline's plot. However long the recording, a lane has a bounded size. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/plot.h"

/* With more jobs than this, a ring's lane shows who had how much of each column. */
#define MAX_SLICES	(COLUMNS / 2)
/* In pixels. */
#define THINNEST_SLICE	0.5
#define LETTER		7

/* A track at the plot's resolution. A column without a figure has no @weight. */
struct column {
	double weight;
	double sum;
	double peak;
};

/* In columns, and at the edge for a time beyond it. */
double plot_position(const struct plot *plot, uint64_t time)
{
	const struct timeline *timeline = plot->timeline;

	time = MIN(MAX(time, timeline->begin), timeline->end);
	return (double)COLUMNS * (time - timeline->begin) / (timeline->end - timeline->begin);
}

/* Adds a figure that holds between two positions. */
static void fill(struct column *columns, double from, double to, double figure)
{
	for (int x = from; x < to && x < COLUMNS; x++) {
		double overlap = fmin(to, x + 1) - fmax(from, x);

		columns[x].weight += overlap;
		columns[x].sum += overlap * figure;
		columns[x].peak = fmax(columns[x].peak, figure);
	}
}

static void resample(const struct plot *plot, const struct track *track, struct column *columns)
{
	memset(columns, 0, COLUMNS * sizeof(*columns));
	for (size_t i = 0; i + 1 < track->length; i++) {
		double from = plot_position(plot, track->points[i].time);
		double to = plot_position(plot, track->points[i + 1].time);

		if (!isnan(track->points[i].figure) && from < to)
			fill(columns, from, to, track->points[i].figure);
	}
}

struct track_summary plot_summary(const struct plot *plot, const struct track *track)
{
	struct column columns[COLUMNS], whole = {};

	resample(plot, track, columns);
	for (int x = 0; x < COLUMNS; x++) {
		whole.weight += columns[x].weight;
		whole.sum += columns[x].sum;
		whole.peak = fmax(whole.peak, columns[x].peak);
	}
	return (struct track_summary){ whole.weight ? whole.sum / whole.weight : NAN, whole.peak };
}

/* Takes an index into &timeline.processes. */
const char *process_class(size_t process)
{
	static const char * const classes[MAX_PROCESSES + 1] = {
		"p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "rest"
	};

	return classes[MIN(process, MAX_PROCESSES)];
}

void draw_text(struct plot *plot, const char *class, double x, int dy, const char *text)
{
	fprintf(plot->file, "<text class='%s' x='%.1f' y='%d'>", class, x, plot->y + dy);
	print_markup(plot->file, text);
	fputs("</text>\n", plot->file);
}

static void draw_box(struct plot *plot, const char *class, int x, int width, int height)
{
	fprintf(plot->file, "<rect class='%s' x='%d' y='%d' width='%d' height='%d'/>\n", class,
		LEFT + x, plot->y, width, height);
}

static void draw_area(struct plot *plot, const struct lane *lane, const struct column *columns,
		      bool peaks)
{
	double bottom = plot->y + lane->height, y = bottom;

	fprintf(plot->file, "<path class='%s%s' d='M%d %.1f", lane->class, peaks ? " peak" : "",
		LEFT, y);
	for (int x = 0; x < COLUMNS; x++) {
		const struct column *column = &columns[x];
		double figure = peaks || !column->weight ? column->peak :
							   column->sum / column->weight;
		double next = bottom;

		if (figure)
			next -= round(10 * lane->height * figure / lane->full) / 10;
		if (next != y)
			fprintf(plot->file, "H%dV%.1f", LEFT + x, next);
		y = next;
	}
	fprintf(plot->file, "H%dV%.1fZ'/>\n", LEFT + COLUMNS, bottom);
}

static const char *shade(const struct column *columns, const struct column *doubts, int x)
{
	if (columns && !columns[x].weight)
		return "gap";
	return doubts[x].peak ? "lost" : NULL;
}

/* Shades a lane's doubts, and the gaps in @columns unless that is NULL, and names it. */
static void end_lane(struct plot *plot, const struct lane *lane, const struct column *columns)
{
	struct column doubts[COLUMNS];

	resample(plot, lane->doubts, doubts);
	for (int from = 0, to; from < COLUMNS; from = to) {
		const char *class = shade(columns, doubts, from);

		to = from + 1;
		while (to < COLUMNS && shade(columns, doubts, to) == class)
			to++;
		if (class)
			draw_box(plot, class, from, to - from, lane->height);
	}

	draw_text(plot, "label", MARGIN, lane->height / 2 - 2, lane->label);
	if (lane->full_text) {
		draw_text(plot, "note", LEFT + COLUMNS + 6, 9, lane->full_text);
		draw_text(plot, "note", LEFT + COLUMNS + 6, lane->height, "0");
	}
	if (lane->note)
		draw_text(plot, "note", MARGIN, lane->height / 2 + 12, lane->note);
	plot->y += lane->height + 8;
}

void draw_lane(struct plot *plot, const struct lane *lane)
{
	struct column columns[COLUMNS];

	resample(plot, lane->track, columns);
	draw_box(plot, "lane", 0, COLUMNS, lane->height);
	draw_area(plot, lane, columns, true);
	draw_area(plot, lane, columns, false);
	end_lane(plot, lane, lane->sparse ? NULL : columns);
}

static void draw_slice(struct plot *plot, const struct job *job)
{
	double from = plot_position(plot, job->started);
	double width = plot_position(plot, job->ended) - from;
	char *name;

	if (from == COLUMNS)
		return;
	/* A hairline keeps a job apart from the next. */
	width = fmax(width >= 3 ? width - THINNEST_SLICE : width, THINNEST_SLICE);
	fprintf(plot->file, "<rect class='job %s%s' x='%.1f' y='%d' width='%.1f' height='%d'/>\n",
		process_class(job->process), job->unfinished || !job->submitted ? " part" : "",
		LEFT + from, plot->y, width, LOW_LANE);
	name = job_name(plot->timeline, job);
	set_text(&name, printable(name));
	if (width >= LETTER * (strlen(name) + 1))
		draw_text(plot, "inside", LEFT + from + 4, LOW_LANE / 2 + 4, name);
	free(name);
}

/* Each process's area includes those before it, which are then drawn over it. */
static void draw_shares(struct plot *plot, const struct job_ring *ring)
{
	for (size_t top = MAX_PROCESSES + 1; top--;) {
		struct lane layer = { .class = process_class(top), .height = LOW_LANE, .full = 1 };
		struct column columns[COLUMNS] = {};
		bool has_jobs = false;

		for (const struct job *job = ring->jobs; job < ring->jobs + ring->nr_jobs; job++) {
			size_t process = MIN(job->process, MAX_PROCESSES);

			has_jobs |= process == top;
			if (process <= top)
				fill(columns, plot_position(plot, job->started),
				     plot_position(plot, job->ended), 1);
		}
		/* The time between jobs counts too. */
		for (int x = 0; x < COLUMNS; x++)
			columns[x].weight = 1;
		if (has_jobs)
			draw_area(plot, &layer, columns, false);
	}
}

void draw_job_lane(struct plot *plot, const struct job_ring *ring, const struct track *losses)
{
	char *note = format_text("%zu job%s", ring->nr_jobs, ring->nr_jobs == 1 ? "" : "s");
	struct lane lane = {
		.label = ring->name, .note = note, .height = LOW_LANE, .doubts = losses,
	};

	draw_box(plot, "lane", 0, COLUMNS, LOW_LANE);
	if (ring->nr_jobs > MAX_SLICES) {
		draw_shares(plot, ring);
		lane.full_text = "100 %";
	} else {
		for (size_t i = 0; i < ring->nr_jobs; i++)
			draw_slice(plot, &ring->jobs[i]);
	}
	end_lane(plot, &lane, NULL);
	free(note);
}

void draw_axis(struct plot *plot)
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
}
