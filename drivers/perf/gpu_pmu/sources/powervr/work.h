/* SPDX-License-Identifier: GPL-2.0 */
/* The work that a PowerVR GPU has begun and not ended, and its time. Callers serialize. */
#ifndef GPU_PMU_POWERVR_WORK_H
#define GPU_PMU_POWERVR_WORK_H

#include "sources/busy_union.h"

#define POWERVR_MAX_OPEN_WORK	32
#define POWERVR_GROUPS		(WORK_GEOMETRY | WORK_FRAGMENT | WORK_COMPUTE | WORK_COPY)

/**
 * struct powervr_work - a piece of work, as its begin or end event describes it
 * @type: its kind
 * @context: its firmware context
 * @job: the driver's number for it
 * @timestamp: that of the event
 * @given_up: its end event may have been missed, so it no longer counts, although it
 *	may still be running
 */
struct powervr_work {
	const struct powervr_work_type *type;
	u32 context;
	u32 job;
	s64 timestamp;
	bool given_up;
};

/**
 * struct powervr_work_list - the open work
 * @now: the time up to which @busy is counted, on the scale of the timestamps. Work
 *	begins and ends at this time. It may fall only while no work is counting.
 * @busy: each group's busy time
 * @unknown_masters: a bit for each data master that may have work whose begin event was missed
 * @unknown_since: CLOCK_MONOTONIC when events were last missed
 * @nr_open: the used length of @open
 * @open: the work, oldest first
 */
struct powervr_work_list {
	s64 now;
	struct busy_union busy;
	unsigned int unknown_masters;
	s64 unknown_since;
	unsigned int nr_open;
	struct powervr_work open[POWERVR_MAX_OPEN_WORK];
};

const struct powervr_work_type *powervr_work_find_type(const char *name);
bool powervr_work_is_unknown(const struct powervr_work *work);

/* These four return the groups whose busy time they leave in doubt. */
u8 powervr_work_begin(struct powervr_work_list *list, const struct powervr_work *work);
u8 powervr_work_end(struct powervr_work_list *list, const struct powervr_work *work);
u8 powervr_work_give_up_all(struct powervr_work_list *list);
u8 powervr_work_end_all(struct powervr_work_list *list);

void powervr_work_lose_track(struct powervr_work_list *list);
u8 powervr_work_doubtful_groups(const struct powervr_work_list *list, s64 now, s64 monotonic);

static inline bool powervr_work_is_counting(const struct powervr_work_list *list)
{
	return list->busy.depth[GPU_PMU_ANY_BUSY];
}

#endif
