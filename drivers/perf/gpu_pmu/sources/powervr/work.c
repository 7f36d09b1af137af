// SPDX-License-Identifier: GPL-2.0
/* Pairs the firmware's begin and end events, and adds up the time between them. */

#include <linux/kernel.h>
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

/* Returns true if the work was still counting. */
static bool stop_counting(struct powervr_work_list *list, struct powervr_work *work)
{
	if (work->given_up)
		return false;
	busy_union_end(&list->busy, work->type->groups, list->now);
	work->given_up = true;
	return true;
}

/* Likewise. */
static bool remove_work(struct powervr_work_list *list, unsigned int i)
{
	bool was_counting = stop_counting(list, &list->open[i]);

	list->nr_open--;
	memmove(&list->open[i], &list->open[i + 1], (list->nr_open - i) * sizeof(list->open[0]));
	return was_counting;
}

bool powervr_work_begin(struct powervr_work_list *list, const struct powervr_work *work)
{
	bool full = list->nr_open == POWERVR_MAX_OPEN_WORK;

	if (full)
		remove_work(list, 0);
	list->open[list->nr_open++] = *work;
	if (!work->given_up)
		busy_union_begin(&list->busy, work->type->groups, list->now);
	return full;
}

/* The names can differ: work that began as "TA" can end as "PMOOM_TAPAUSE". */
static bool is_same_work(const struct powervr_work *a, const struct powervr_work *b)
{
	return a->type->master == b->type->master && a->type->groups == b->type->groups &&
	       a->context == b->context && a->job == b->job;
}

bool powervr_work_end(struct powervr_work_list *list, const struct powervr_work *work)
{
	bool doubt = powervr_work_is_unknown(work);
	int i = list->nr_open;

	while (--i >= 0 && !is_same_work(&list->open[i], work))
		;
	/* It began before the GPU was attached, or its begin event was lost. */
	if (i < 0)
		return true;

	remove_work(list, i);
	/* A data master ends its work in order, so its older work has ended without an event. */
	while (--i >= 0) {
		if (list->open[i].type->master == work->type->master)
			doubt |= remove_work(list, i);
	}
	return doubt;
}

/* The work stays in the list, so that it is doubtful until it is known to have ended. */
bool powervr_work_give_up_all(struct powervr_work_list *list)
{
	bool doubt = false;

	for (unsigned int i = 0; i < list->nr_open; i++)
		doubt |= stop_counting(list, &list->open[i]);
	return doubt;
}

/* For when no work can be running, though it is not known when it ended. */
bool powervr_work_end_all(struct powervr_work_list *list)
{
	bool doubt = powervr_work_give_up_all(list);

	list->nr_open = 0;
	return doubt;
}

/* Is there open work whose time may be going uncounted, or be counted wrongly? */
bool powervr_work_is_doubtful(const struct powervr_work_list *list, s64 now)
{
	for (unsigned int i = 0; i < list->nr_open; i++) {
		const struct powervr_work *work = &list->open[i];

		if (work->given_up || powervr_work_is_unknown(work) ||
		    now - work->timestamp > OVERDUE_NS)
			return true;
	}
	return false;
}
