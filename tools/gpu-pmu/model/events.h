/* SPDX-License-Identifier: GPL-2.0 */
/* The events that the tool knows so far, and how each one's count becomes a figure. */
#ifndef EVENTS_H
#define EVENTS_H

#include <linux/gpu_pmu.h>

#include "base/util.h"

#define MAX_EVENTS	64
#define MAX_EVENT_NAME	48

/*
 * An index into events[]. It gives the order of display, and the order in which buses
 * get counter slots. These first ones have a fixed place in the output, whether or not
 * a PMU offers them. All others follow as they are found in sysfs, and need no entry.
 */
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
	NR_FIXED_EVENTS,
	NO_EVENT = MAX_EVENTS
};

/* A set of events has this bit for each. */
#define EVENT_BIT(event)	(1ULL << (event))
#define FIXED_EVENTS		(EVENT_BIT(NR_FIXED_EVENTS) - 1)
#define ALL_EVENTS		(UINT64_MAX >> (64 - nr_events))

#define for_each_event(event, set)							\
	for (uint64_t __left = (set); __left && ((event) = __builtin_ctzll(__left), true);	\
	     __left &= __left - 1)

enum unit {
	UNIT_PERCENT,
	UNIT_BYTE_RATE,
	/* The count is of microjoules. */
	UNIT_WATTS,
	UNIT_RATE,
	UNIT_COUNT,
};

/**
 * struct event_info - one event
 * @name: its name in sysfs
 * @label: its name beside a figure
 * @unit: the figure's unit
 * @raw: it repeats another event in the hardware's own unit
 * @number: the kernel's number for it, or 0 if it was found in sysfs
 */
struct event_info {
	const char *name;
	const char *label;
	enum unit unit;
	bool raw;
	enum gpu_pmu_event number;
};

/**
 * struct unit_info - how counts and figures are written
 * @name: the figure's unit on a track
 * @figure_suffix: ends the figure's key in a record
 * @amount_suffix: ends the amount's key there
 * @amount_symbol: follows the amount in text
 * @counts_per_amount: how many counts make one second, byte or Joule
 * @amount_decimals: as many as keep an amount exact
 */
struct unit_info {
	const char *name;
	const char *figure_suffix;
	const char *amount_suffix;
	const char *amount_symbol;
	double counts_per_amount;
	int amount_decimals;
};

struct figure_text {
	char text[32];
};

extern struct event_info events[MAX_EVENTS];
extern unsigned int nr_events;
extern const struct unit_info units[];

const char *event_name(enum gpu_pmu_event number);
enum event event_of_number(enum gpu_pmu_event number);
void event_learn_fed(const char *name);
enum event event_find(const char *name);
enum event event_learn(const char *directory, const char *name);
uint64_t default_events(void);
void event_learn_beats(const char *name);
bool is_busy_event(enum event event);
bool is_engine_event(enum event event);
double event_figure(enum event event, uint64_t count, uint64_t elapsed_ns);
struct figure_text figure_text(enum event event, double figure);

#endif
