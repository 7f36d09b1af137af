/* SPDX-License-Identifier: GPL-2.0 */
/* The events that the tool counts, and how each becomes a figure. */
#ifndef EVENTS_H
#define EVENTS_H

#include "util.h"

/* The order of display, and the order in which buses get counter slots. */
enum event {
	EVENT_RENDER,
	EVENT_GEOMETRY,
	EVENT_FRAGMENT,
	EVENT_COMPUTE,
	EVENT_COPY,
	EVENT_MEDIA,
	EVENT_ANY,
	EVENT_MEMORY_READ,
	EVENT_MEMORY_WRITE,
	EVENT_TEXTURE_READ,
	EVENT_LOAD_STORE_READ,
	EVENT_LOAD_STORE_WRITE,
	EVENT_TILE_WRITE,
	EVENT_INTERRUPTS,
	EVENT_SUSPENDED,
	EVENT_RESETS,
	EVENT_LOST,
	NR_EVENTS
};

/* A set of events has this bit for each. */
#define EVENT_BIT(event)	(1U << (event))
#define ALL_EVENTS		(EVENT_BIT(NR_EVENTS) - 1)

#define for_each_event(event, set)							\
	for (unsigned int __left = (set); __left && ((event) = __builtin_ctz(__left), true);	\
	     __left &= __left - 1)

enum unit {
	UNIT_PERCENT,
	UNIT_BYTE_RATE,
	UNIT_RATE,
	UNIT_COUNT,
};

/**
 * struct event_info - one event
 * @name: its name in sysfs
 * @label: its name beside a figure
 * @unit: the figure's unit
 */
struct event_info {
	const char *name;
	const char *label;
	enum unit unit;
};

struct figure_text {
	char text[32];
};

extern const struct event_info events[NR_EVENTS];

static inline bool is_busy_event(enum event event)
{
	return event <= EVENT_ANY;
}

double event_figure(enum event event, uint64_t count, uint64_t elapsed_ns);
struct figure_text figure_text(enum event event, double figure);

#endif
