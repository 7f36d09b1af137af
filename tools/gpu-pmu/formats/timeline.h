/* SPDX-License-Identifier: GPL-2.0 */
/* A recording, and the formats that it is written in. */
#ifndef TIMELINE_H
#define TIMELINE_H

#include "pmus/events.h"

/* @figure holds from @time until the next point. NAN is no figure. */
struct point {
	uint64_t time;
	double figure;
};

/* A track that has any point ends with a NAN. */
struct track {
	struct point *points;
	size_t length;
};

/**
 * struct recording - one partition, for as long as it had one source
 * @next: the next recording
 * @title: the partition, its source, and any caveat
 * @end: the end of its last interval
 * @no_slot: the events that at some time had no counter slot
 * @tracks: the figures. That of lost-samples has one whenever the partition was measured.
 */
struct recording {
	struct recording *next;
	char *title;
	uint64_t end;
	uint64_t no_slot;
	struct track tracks[MAX_EVENTS];
};

/* Times are nanoseconds of the monotonic clock. */
struct timeline {
	uint64_t begin;
	uint64_t end;
	struct recording *first;
};

void write_trace(FILE *file, const struct timeline *timeline);
void write_svg(FILE *file, const struct timeline *timeline);

#endif
