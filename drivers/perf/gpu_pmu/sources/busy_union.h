/* SPDX-License-Identifier: GPL-2.0 */
/* The time during which each engine group had any work, however much overlapped. */
#ifndef GPU_PMU_BUSY_UNION_H
#define GPU_PMU_BUSY_UNION_H

#include <linux/gpu_pmu.h>
#include <linux/time64.h>

/* The groups that a kind of work keeps busy, with BIT() of each group's busy event. */
#define WORK_UNKNOWN	BIT(GPU_PMU_ANY_BUSY)
#define WORK_RENDER	(WORK_UNKNOWN | BIT(GPU_PMU_RENDER_BUSY))
#define WORK_COPY	(WORK_UNKNOWN | BIT(GPU_PMU_COPY_BUSY))
#define WORK_MEDIA	(WORK_UNKNOWN | BIT(GPU_PMU_MEDIA_BUSY))
#define WORK_GEOMETRY	(WORK_RENDER | BIT(GPU_PMU_GEOMETRY_BUSY))
#define WORK_FRAGMENT	(WORK_RENDER | BIT(GPU_PMU_FRAGMENT_BUSY))
#define WORK_COMPUTE	(WORK_RENDER | BIT(GPU_PMU_COMPUTE_BUSY))
/* An NPU is no renderer. */
#define WORK_NEURAL	(WORK_UNKNOWN | BIT(GPU_PMU_COMPUTE_BUSY))

#define NR_GROUPS	(GPU_PMU_COMPUTE_BUSY + 1)
#define ALL_GROUPS	(WORK_GEOMETRY | WORK_FRAGMENT | WORK_COMPUTE | WORK_COPY | WORK_MEDIA)
/* Work of an unknown kind may be missing from any of these. */
#define NAMED_GROUPS	(ALL_GROUPS & ~WORK_UNKNOWN)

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

/**
 * struct busy_doubt - the doubts that a snapshot cannot find by looking at the present
 * @recent: the groups whose time may have been wrong at some point since the previous snapshot
 * @reported: the groups that the previous snapshot gave as doubtful, and which are still marked
 */
struct busy_doubt {
	u8 recent;
	u8 reported;
};

/* Tells @snapshot of the groups in @lasting, which are in doubt now, and of past doubts. */
static inline void busy_doubt_report(struct busy_doubt *doubt, u8 lasting,
				     struct gpu_pmu_snapshot *snapshot)
{
	u8 passed = doubt->recent & ~doubt->reported & ~lasting;

	snapshot->doubtful = lasting;
	/* "lost" marks every event, so use it only if any-engine-group-busy was in doubt too. */
	if (!(doubt->recent & BIT(GPU_PMU_ANY_BUSY)))
		snapshot->doubtful |= passed & snapshot->baselined;
	else if (passed & snapshot->baselined)
		snapshot->lost = true;
	doubt->recent = 0;
	doubt->reported = lasting;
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
