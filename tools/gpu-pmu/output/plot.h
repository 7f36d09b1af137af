/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of a timeline's plot, which are drawn from top to bottom. */
#ifndef PLOT_H
#define PLOT_H

#include "model/timeline.h"

/* In pixels. */
#define MARGIN		14
#define LEFT		170
#define COLUMNS		640
#define WIDTH		(LEFT + COLUMNS + 80)
#define LANE		44
#define LOW_LANE	26
#define LINE		18

/* So many processes have lanes and a colour of their own. */
#define MAX_PROCESSES	8

struct plot {
	FILE *file;
	const struct timeline *timeline;
	int y;
};

/**
 * struct lane - a track to draw
 * @label: its name
 * @note: a line under that, or NULL
 * @class: its style
 * @height: in pixels
 * @track: its figures
 * @doubts: above 0 where they may be wrong
 * @full: the figure at its top
 * @full_text: the same with its unit
 * @sparse: the track has figures only while something happens, and its gaps are no loss
 */
struct lane {
	const char *label;
	const char *note;
	const char *class;
	int height;
	const struct track *track;
	const struct track *doubts;
	double full;
	const char *full_text;
	bool sparse;
};

/* Of a track within the plot. @mean is NAN if it has no figure there. */
struct track_summary {
	double mean;
	double peak;
};

double plot_position(const struct plot *plot, uint64_t time);
struct track_summary plot_summary(const struct plot *plot, const struct track *track);
const char *process_class(size_t process);
void draw_text(struct plot *plot, const char *class, double x, int dy, const char *text);
void draw_lane(struct plot *plot, const struct lane *lane);
void draw_job_lane(struct plot *plot, const struct job_ring *ring, const struct track *losses);
void draw_axis(struct plot *plot);

#endif
