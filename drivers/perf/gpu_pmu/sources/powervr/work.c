// SPDX-License-Identifier: GPL-2.0
/* Pairs the firmware's begin and end events, and adds up the time between them. */

#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/string.h>

#include "work.h"

/*
 * Work that a reset or a preemption ended may get no end event. Work that has been
 * open for this long goes on counting, but may be of that kind.
 */
#define OVERDUE_NS	(4LL * NSEC_PER_SEC)

/* Imagination's term for a unit of the GPU that takes work from a queue of its own. */
enum data_master {
	MASTER_GEOMETRY,
	MASTER_FRAGMENT,
	MASTER_COMPUTE,
	MASTER_2D,
	MASTER_RAY,
	MASTER_SCENE,
	MASTER_NONE,
	MASTER_UNKNOWN,
};

static const struct powervr_work_type {
	const char *name;
	enum data_master master;
	u8 groups;
} work_types[] = {
	{ "TA",			MASTER_GEOMETRY,	WORK_GEOMETRY },
	{ "PMOOM_TAPAUSE",	MASTER_GEOMETRY,	WORK_GEOMETRY },
	{ "PMOOM_TARESUME",	MASTER_GEOMETRY,	WORK_GEOMETRY },
	{ "3D",			MASTER_FRAGMENT,	WORK_FRAGMENT },
	{ "3DSPM",		MASTER_FRAGMENT,	WORK_FRAGMENT },
	{ "TQ3D",		MASTER_FRAGMENT,	WORK_COPY },
	{ "TQ2D",		MASTER_2D,		WORK_COPY },
	{ "TDM",		MASTER_2D,		WORK_COPY },
	{ "CDM",		MASTER_COMPUTE,		WORK_COMPUTE },
	{ "RTU",		MASTER_RAY,		WORK_RENDER },
	{ "SHG",		MASTER_SCENE,		WORK_RENDER },
	{ "NULL",		MASTER_NONE,		0 },
}, unknown_type = { NULL, MASTER_UNKNOWN, WORK_UNKNOWN };

const struct powervr_work_type *powervr_work_find_type(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(work_types); i++) {
		if (!strcmp(name, work_types[i].name))
			return &work_types[i];
	}
	return &unknown_type;
}

/* Such work counts as any-engine-group-busy, and is missing from its own group. */
bool powervr_work_is_unknown(const struct powervr_work *work)
{
	return work->type == &unknown_type;
}

static u8 possible_groups(const struct powervr_work *work)
{
	return powervr_work_is_unknown(work) ? ALL_GROUPS : work->type->groups;
}

/* Returns the work's groups if it was still counting. */
static u8 stop_counting(struct powervr_work_list *list, struct powervr_work *work)
{
	if (work->given_up)
		return 0;
	busy_union_end(&list->busy, work->type->groups, list->now);
	work->given_up = true;
	return possible_groups(work);
}

/* Likewise. */
static u8 remove_work(struct powervr_work_list *list, unsigned int i)
{
	u8 groups = stop_counting(list, &list->open[i]);

	list->nr_open--;
	memmove(&list->open[i], &list->open[i + 1], (list->nr_open - i) * sizeof(list->open[0]));
	return groups;
}

u8 powervr_work_begin(struct powervr_work_list *list, const struct powervr_work *work)
{
	u8 doubtful = 0;

	if (list->nr_open == POWERVR_MAX_OPEN_WORK) {
		doubtful = possible_groups(&list->open[0]);
		remove_work(list, 0);
	}
	list->open[list->nr_open++] = *work;
	if (!work->given_up)
		busy_union_begin(&list->busy, work->type->groups, list->now);
	return doubtful;
}

/* The names can differ: work that began as "TA" can end as "PMOOM_TAPAUSE". */
static bool is_same_work(const struct powervr_work *a, const struct powervr_work *b)
{
	return a->type->master == b->type->master && a->type->groups == b->type->groups &&
	       a->context == b->context && a->job == b->job;
}

u8 powervr_work_end(struct powervr_work_list *list, const struct powervr_work *work)
{
	u8 doubtful = powervr_work_is_unknown(work) ? NAMED_GROUPS : 0;
	int i = list->nr_open;

	while (--i >= 0 && !is_same_work(&list->open[i], work))
		;
	/* It began before the GPU was attached, or its begin event was lost. */
	if (i < 0)
		return possible_groups(work);

	/* A data master ends its work in order, so its older work has ended without an event. */
	if (!list->open[i].given_up)
		list->unknown_masters &= ~BIT(work->type->master);
	remove_work(list, i);
	while (--i >= 0) {
		if (list->open[i].type->master == work->type->master)
			doubtful |= remove_work(list, i);
	}
	return doubtful;
}

/* The work stays in the list, so that it is doubtful until it is known to have ended. */
u8 powervr_work_give_up_all(struct powervr_work_list *list)
{
	u8 doubtful = 0;

	for (unsigned int i = 0; i < list->nr_open; i++)
		doubtful |= stop_counting(list, &list->open[i]);
	return doubtful;
}

/* For when no work can be running, though it is not known when it ended. */
u8 powervr_work_end_all(struct powervr_work_list *list)
{
	u8 doubtful = powervr_work_give_up_all(list);

	list->nr_open = 0;
	list->unknown_masters = 0;
	return doubtful;
}

/* Events have been missed, so any data master may have begun work. */
void powervr_work_lose_track(struct powervr_work_list *list)
{
	list->unknown_masters = BIT(MASTER_NONE) - 1;
	list->unknown_since = ktime_get_mono_fast_ns();
}

static u8 groups_of_masters(unsigned int masters)
{
	u8 groups = 0;

	for (int i = 0; i < ARRAY_SIZE(work_types); i++) {
		if (masters & BIT(work_types[i].master))
			groups |= work_types[i].groups;
	}
	return groups;
}

/*
 * Returns the groups whose time may be going uncounted, or be counted wrongly. @now is @monotonic
 * on the scale of the timestamps.
 */
u8 powervr_work_doubtful_groups(const struct powervr_work_list *list, s64 now, s64 monotonic)
{
	u8 doubtful = 0;

	/* Most data masters never get work, and would stay unknown on a GPU that never rests. */
	if (monotonic - list->unknown_since <= OVERDUE_NS)
		doubtful = groups_of_masters(list->unknown_masters);

	for (unsigned int i = 0; i < list->nr_open; i++) {
		const struct powervr_work *work = &list->open[i];

		if (work->given_up || now - work->timestamp > OVERDUE_NS)
			doubtful |= possible_groups(work);
		else if (powervr_work_is_unknown(work))
			doubtful |= NAMED_GROUPS;
	}
	return doubtful;
}
