// SPDX-License-Identifier: GPL-2.0
/* The events that the tool counts, and how each becomes a figure. */

#include "events.h"

#define BUSY(label)	{ label "-busy", label, UNIT_PERCENT }
#define BUS(label)	{ label "-bytes", label, UNIT_BYTES_PER_SECOND }

const struct event_info events[NR_EVENTS] = {
	[EVENT_RENDER]		 = BUSY("render-group"),
	[EVENT_GEOMETRY]	 = BUSY("geometry"),
	[EVENT_FRAGMENT]	 = BUSY("fragment"),
	[EVENT_COMPUTE]		 = BUSY("compute"),
	[EVENT_COPY]		 = BUSY("copy-group"),
	[EVENT_MEDIA]		 = BUSY("media-group"),
	[EVENT_ANY]		 = BUSY("any-engine-group"),
	[EVENT_MEMORY_READ]	 = BUS("memory-read"),
	[EVENT_MEMORY_WRITE]	 = BUS("memory-write"),
	[EVENT_TEXTURE_READ]	 = BUS("texture-read"),
	[EVENT_LOAD_STORE_READ]	 = BUS("load-store-read"),
	[EVENT_LOAD_STORE_WRITE] = BUS("load-store-write"),
	[EVENT_TILE_WRITE]	 = BUS("tile-write"),
	[EVENT_INTERRUPTS]	 = { "interrupts", "interrupts", UNIT_PER_SECOND },
	[EVENT_SUSPENDED]	 = { "suspended-time", "suspended", UNIT_PERCENT },
	[EVENT_RESETS]		 = { "resets", "resets", UNIT_COUNT },
	[EVENT_LOST]		 = { "lost-samples", "lost-samples", UNIT_COUNT },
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
		 unit == UNIT_BYTES_PER_SECOND ? "B" : "");
	return result;
}
