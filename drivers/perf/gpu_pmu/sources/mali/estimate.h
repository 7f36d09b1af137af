/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Busy time from status polls: what a poll finds is taken to hold until the next.
 * Readers only advance the time, so they cannot bias the estimate, and it never
 * exceeds the time that has passed.
 */
#ifndef GPU_PMU_MALI_ESTIMATE_H
#define GPU_PMU_MALI_ESTIMATE_H

#include "sources/busy_union.h"

#define MALI_ESTIMATE_POLL_NS	NSEC_PER_MSEC

/**
 * struct mali_estimate - the estimate
 * @groups: the groups that the last poll found busy
 * @busy: their time
 */
struct mali_estimate {
	u8 groups;
	struct busy_union busy;
};

static inline void mali_estimate_found(struct mali_estimate *estimate, u8 groups, u64 now)
{
	busy_union_end(&estimate->busy, estimate->groups, now);
	busy_union_begin(&estimate->busy, groups, now);
	estimate->groups = groups;
}

#endif
