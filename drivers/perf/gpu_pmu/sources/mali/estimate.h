/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Busy time from status polls: what a poll finds is taken to hold until the next.
 * Readers only advance the time, so they cannot bias the estimate, and it never
 * exceeds the time that has passed. It is in doubt where the polls are too few for
 * the load: if they come late, or if the status changes nearly as often as they come.
 */
#ifndef GPU_PMU_MALI_ESTIMATE_H
#define GPU_PMU_MALI_ESTIMATE_H

#include <linux/math64.h>

#include "sources/busy_union.h"
#include "sources/margin.h"

#define MALI_ESTIMATE_POLL_NS	NSEC_PER_MSEC
/* Polls vary by half an interval. Any time beyond this has gone unwatched. */
#define MALI_ESTIMATE_LATE_NS	(2 * MALI_ESTIMATE_POLL_NS)
#define MALI_ESTIMATE_MARGIN_NS	(10 * NSEC_PER_MSEC)
/*
 * The errors at the starts and ends of jobs mostly cancel out. So a twelfth of the time
 * is tolerated, which is enough for 80 jobs a second, for an error of under five points.
 */
#define MALI_ESTIMATE_TOLERATED_PART	12

/**
 * struct mali_estimate - the estimate
 * @groups: the groups that the last poll found busy
 * @busy: their time
 * @polled_at: the time of the last poll
 * @margins: for each group, the sum of errors that margin_exceeded() keeps
 */
struct mali_estimate {
	u8 groups;
	struct busy_union busy;
	u64 polled_at;
	u64 margins[NR_GROUPS];
};

/* Goes on from @now with @groups busy, whatever came before. */
static inline void mali_estimate_set(struct mali_estimate *estimate, u8 groups, u64 now)
{
	busy_union_end(&estimate->busy, estimate->groups, now);
	busy_union_begin(&estimate->busy, groups, now);
	estimate->groups = groups;
	estimate->polled_at = now;
}

static inline u64 mali_estimate_unwatched_ns(const struct mali_estimate *estimate, u64 now)
{
	return max_t(s64, now - estimate->polled_at - MALI_ESTIMATE_LATE_NS, 0);
}

/* A poll has found @groups busy. Returns those whose time since the last poll is in doubt. */
static inline u8 mali_estimate_found(struct mali_estimate *estimate, u8 groups, u64 now)
{
	u64 unwatched_ns = mali_estimate_unwatched_ns(estimate, now);
	u64 watched_ns = now - estimate->polled_at - unwatched_ns;
	unsigned int group;
	u8 doubtful = 0;

	gpu_pmu_for_each_event(group, WORK_FRAGMENT) {
		u64 error_ns = unwatched_ns;

		if ((groups ^ estimate->groups) & BIT(group))
			error_ns += watched_ns / 2;
		if (margin_exceeded(&estimate->margins[group], MALI_ESTIMATE_MARGIN_NS, error_ns,
				    div_u64(watched_ns, MALI_ESTIMATE_TOLERATED_PART)))
			doubtful |= BIT(group);
	}
	mali_estimate_set(estimate, groups, now);
	return doubtful;
}

#endif
