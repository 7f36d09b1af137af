// SPDX-License-Identifier: GPL-2.0
/* A timeline's intervals, and sums of time in each that become tracks. */

#include <string.h>
#include <sys/param.h>

#include "measure/time_grid.h"

void grid_begin_interval(struct time_grid *grid, uint64_t now)
{
	grid->times = append(grid->times, &grid->nr_times, sizeof(now));
	grid->times[current_interval(grid)] = now;
}

static uint64_t length_of(const struct time_grid *grid, size_t interval)
{
	return grid->times[interval + 1] - grid->times[interval];
}

/* The search begins at the end, where most additions belong. */
void amounts_add(struct amounts *amounts, size_t interval, uint64_t ns)
{
	size_t place = amounts->length;

	if (!ns)
		return;
	while (place && amounts->each[place - 1].interval > interval)
		place--;
	if (place && amounts->each[place - 1].interval == interval) {
		amounts->each[place - 1].ns += ns;
		return;
	}
	amounts->each = append(amounts->each, &amounts->length, sizeof(*amounts->each));
	memmove(&amounts->each[place + 1], &amounts->each[place],
		(amounts->length - 1 - place) * sizeof(*amounts->each));
	amounts->each[place] = (struct amount){ interval, ns };
}

/* Divides @ns evenly over the time from @begin to @end. Any part before the grid is left out. */
void amounts_spread(struct amounts *amounts, const struct time_grid *grid, uint64_t begin,
		    uint64_t end, uint64_t ns)
{
	size_t interval = current_interval(grid);

	begin = MIN(begin, end - 1);
	for (; grid->times[interval] > begin; interval--) {
		uint64_t edge = MIN(grid->times[interval], end);
		uint64_t part = (double)ns * (end - edge) / (end - begin);

		amounts_add(amounts, interval, part);
		ns -= part;
		end = edge;
		if (!interval)
			return;
	}
	amounts_add(amounts, interval, ns);
}

/*
 * For time that cannot pass faster than the clock. A report is stamped a little after the time
 * that it covers, so whatever overfills an interval belongs to the interval before.
 */
void amounts_level(struct amounts *amounts, const struct time_grid *grid)
{
	for (size_t i = amounts->length; i-- > 1;) {
		struct amount *amount = &amounts->each[i];
		uint64_t room;

		if (amount->interval == current_interval(grid) ||
		    amount->interval != amount[-1].interval + 1)
			continue;
		room = MIN(amount->ns, length_of(grid, amount->interval));
		amount[-1].ns += amount->ns - room;
		amount->ns = room;
	}
}

/* *@next is the first amount not yet passed. */
static void add_stretch(struct track *track, const struct amounts *amounts,
			const struct time_grid *grid, size_t *next, struct stretch stretch)
{
	const uint64_t *times = grid->times;
	size_t first = stretch.first;

	for (; *next < amounts->length && amounts->each[*next].interval < stretch.end; ++*next) {
		struct amount amount = amounts->each[*next];

		if (amount.interval < first)
			continue;
		if (amount.interval > first)
			track_add(track, times[first], times[amount.interval], 0);
		first = amount.interval + 1;
		track_add(track, times[amount.interval], times[first],
			  100.0 * amount.ns / length_of(grid, amount.interval));
	}
	if (first < stretch.end)
		track_add(track, times[first], times[stretch.end], 0);
}

/* Returns percentages for all intervals that have ended, except in @gaps, which are in order. */
struct track amounts_track(const struct amounts *amounts, const struct time_grid *grid,
			   const struct stretch *gaps, size_t nr_gaps)
{
	size_t next = 0, first = 0;
	struct track track = {};

	for (size_t i = 0; i < nr_gaps; first = gaps[i++].end)
		add_stretch(&track, amounts, grid, &next, (struct stretch){ first, gaps[i].first });
	add_stretch(&track, amounts, grid, &next,
		    (struct stretch){ first, current_interval(grid) });
	return track;
}
