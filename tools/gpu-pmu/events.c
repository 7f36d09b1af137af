// SPDX-License-Identifier: GPL-2.0
/* The events that the tool counts, and how each becomes a figure. */

#include "events.h"

const struct event_info events[NR_EVENTS] = {
	[EVENT_RENDER] = { "render-group-busy", "render-group", UNIT_PERCENT },
	[EVENT_GEOMETRY] = { "geometry-busy", "geometry", UNIT_PERCENT },
	[EVENT_FRAGMENT] = { "fragment-busy", "fragment", UNIT_PERCENT },
	[EVENT_COMPUTE] = { "compute-busy", "compute", UNIT_PERCENT },
	[EVENT_COPY] = { "copy-group-busy", "copy-group", UNIT_PERCENT },
	[EVENT_MEDIA] = { "media-group-busy", "media-group", UNIT_PERCENT },
	[EVENT_ANY] = { "any-engine-group-busy", "any-engine-group", UNIT_PERCENT },
	[EVENT_MEMORY_READ] = { "memory-read-bytes", "memory-read", UNIT_BYTE_RATE },
	[EVENT_MEMORY_WRITE] = { "memory-write-bytes", "memory-write", UNIT_BYTE_RATE },
	[EVENT_TEXTURE_READ] = { "texture-read-bytes", "texture-read", UNIT_BYTE_RATE },
	[EVENT_LOAD_STORE_READ] = { "load-store-read-bytes", "load-store-read", UNIT_BYTE_RATE },
	[EVENT_LOAD_STORE_WRITE] = { "load-store-write-bytes", "load-store-write", UNIT_BYTE_RATE },
	[EVENT_TILE_WRITE] = { "tile-write-bytes", "tile-write", UNIT_BYTE_RATE },
	[EVENT_INTERRUPTS] = { "interrupts", "interrupts", UNIT_RATE },
	[EVENT_SUSPENDED] = { "suspended-time", "suspended", UNIT_PERCENT },
	[EVENT_RESETS] = { "resets", "resets", UNIT_COUNT },
	[EVENT_LOST] = { "lost-samples", "lost-samples", UNIT_COUNT },
};

double event_figure(enum event event, uint64_t count, uint64_t elapsed_ns)
{
	switch (events[event].unit) {
	case UNIT_PERCENT:
		return 100.0 * count / elapsed_ns;
	case UNIT_COUNT:
		return count;
	default:
		return (double)count * NSEC_PER_SEC / elapsed_ns;
	}
}

/* Such as "64.2 %" or "3.10 GB/s". */
struct figure_text figure_text(enum event event, double figure)
{
	static const char * const prefixes[] = { "", "k", "M", "G", "T", "P" };
	enum unit unit = events[event].unit;
	struct figure_text result;
	int power = 0;

	if (unit == UNIT_PERCENT || unit == UNIT_COUNT) {
		snprintf(result.text, sizeof(result.text), unit == UNIT_COUNT ? "%.0f" : "%.1f %%",
			 figure);
		return result;
	}

	for (; figure >= 999.5 && *prefixes[power] != 'P'; power++)
		figure /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f %s%s/s",
		 !figure || figure >= 99.95 ? 0 : figure >= 9.995 ? 1 : 2, figure, prefixes[power],
		 unit == UNIT_BYTE_RATE ? "B" : "");
	return result;
}
