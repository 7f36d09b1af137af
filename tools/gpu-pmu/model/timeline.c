// SPDX-License-Identifier: GPL-2.0
/* Tracks. */

#include <math.h>

#include "model/timeline.h"

/* Adds a figure that holds from @begin to @end. Any time that it leaves out is a gap. */
void track_add(struct track *track, uint64_t begin, uint64_t end, double figure)
{
	struct point *last = track->length ? &track->points[track->length - 1] : NULL;

	if (last && last->time == begin && last[-1].figure == figure) {
		last->time = end;
		return;
	}
	if (!last || last->time != begin)
		track->points = append(track->points, &track->length, sizeof(*track->points));
	track->points[track->length - 1] = (struct point){ begin, figure };
	track->points = append(track->points, &track->length, sizeof(*track->points));
	track->points[track->length - 1] = (struct point){ end, NAN };
}

bool track_rises_above_zero(const struct track *track)
{
	for (size_t i = 0; i < track->length; i++) {
		if (track->points[i].figure > 0)
			return true;
	}
	return false;
}
