// SPDX-License-Identifier: GPL-2.0
/* A timeline's tracks, and what the trace and the plot both say of jobs and frames. */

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

/* Returns each frame's milliseconds, which hold while it lasts. The caller frees the points. */
struct track frame_times(const struct process_tracks *process)
{
	const uint64_t *ends = process->frames;
	struct track track = {};

	for (size_t i = 1; i < process->nr_frames; i++) {
		if (ends[i] > ends[i - 1])
			track_add(&track, ends[i - 1], ends[i],
				  (double)(ends[i] - ends[i - 1]) / NSEC_PER_MSEC);
	}
	return track;
}

/* Returns the submitter's name, and what is not known of the job. The caller frees the text. */
char *job_name(const struct timeline *timeline, const struct job *job)
{
	return format_text("%s%s%s", timeline->processes[job->process].name,
			   job->submitted ? "" : " (submitted earlier)",
			   job->unfinished ? " (unfinished)" : "");
}
