/* SPDX-License-Identifier: GPL-2.0 */
/* A timeline's intervals, and sums of time in each that become tracks. */
#ifndef TIME_GRID_H
#define TIME_GRID_H

#include "model/timeline.h"

/* Interval i lasts from times[i] to times[i + 1]. The last is still going on. */
struct time_grid {
	uint64_t *times;
	size_t nr_times;
};

/* Nanoseconds in each interval that had any, in order. */
struct amounts {
	struct amount {
		size_t interval;
		uint64_t ns;
	} *each;
	size_t length;
};

/* The intervals from @first up to, but without, @end. */
struct stretch {
	size_t first;
	size_t end;
};

static inline size_t current_interval(const struct time_grid *grid)
{
	return grid->nr_times - 1;
}

void grid_begin_interval(struct time_grid *grid, uint64_t now);
void amounts_add(struct amounts *amounts, size_t interval, uint64_t ns);
void amounts_spread(struct amounts *amounts, const struct time_grid *grid, uint64_t begin,
		    uint64_t end, uint64_t ns);
void amounts_level(struct amounts *amounts, const struct time_grid *grid);
struct track amounts_track(const struct amounts *amounts, const struct time_grid *grid,
			   const struct stretch *gaps, size_t nr_gaps);

#endif
