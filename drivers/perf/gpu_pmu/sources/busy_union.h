/* SPDX-License-Identifier: GPL-2.0 */
/* The time during which each engine group had any work, however much overlapped. */
#ifndef GPU_PMU_BUSY_UNION_H
#define GPU_PMU_BUSY_UNION_H

#include <linux/gpu_pmu.h>
#include <linux/time64.h>

/* The groups that a kind of work keeps busy. */
#define WORK_UNKNOWN	BIT(GPU_PMU_ANY_BUSY)
#define WORK_RENDER	(WORK_UNKNOWN | BIT(GPU_PMU_RENDER_BUSY))
#define WORK_COPY	(WORK_UNKNOWN | BIT(GPU_PMU_COPY_BUSY))
#define WORK_MEDIA	(WORK_UNKNOWN | BIT(GPU_PMU_MEDIA_BUSY))
#define WORK_GEOMETRY	(WORK_RENDER | BIT(GPU_PMU_GEOMETRY_BUSY))
#define WORK_FRAGMENT	(WORK_RENDER | BIT(GPU_PMU_FRAGMENT_BUSY))
#define WORK_COMPUTE	(WORK_RENDER | BIT(GPU_PMU_COMPUTE_BUSY))

#define NR_GROUPS	(GPU_PMU_COMPUTE_BUSY + 1)

/**
 * struct busy_union - the busy time of each group, indexed by event
 * @depth: how many pieces of work are open
 * @ns: the time so far; while any is open, less the time at which the first began
 */
struct busy_union {
	unsigned int depth[NR_GROUPS];
	u64 ns[NR_GROUPS];
};

/* The times given to these three must never fall. */

static inline void busy_union_begin(struct busy_union *busy, u8 groups, u64 now)
{
	unsigned int group;

	gpu_pmu_for_each_event(group, groups) {
		if (!busy->depth[group]++)
			busy->ns[group] -= now;
	}
}

static inline void busy_union_end(struct busy_union *busy, u8 groups, u64 now)
{
	unsigned int group;

	gpu_pmu_for_each_event(group, groups) {
		if (!--busy->depth[group])
			busy->ns[group] += now;
	}
}

static inline u64 busy_union_read(const struct busy_union *busy, unsigned int group, u64 now)
{
	return busy->ns[group] + (busy->depth[group] ? now : 0);
}

/* Fills @counters with one that counts nanoseconds for each of @groups. Returns how many. */
static inline unsigned int busy_union_counters(struct gpu_pmu_counter *counters, u8 groups)
{
	unsigned int group, count = 0;

	gpu_pmu_for_each_event(group, groups) {
		counters[count++] = (struct gpu_pmu_counter) {
			.event = group, .width = 64, .mul = 1, .div = 1, .max_rate = NSEC_PER_SEC,
		};
	}
	return count;
}

#endif
