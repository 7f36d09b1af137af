/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What an event has counted since it last asked. Every read and every sample goes
 * through this, and so it is inline. Interrupts are off, as they are in all of
 * perf's calls for an added event.
 */
#ifndef GPU_PMU_DELTA_H
#define GPU_PMU_DELTA_H

#include "compat/compat.h"
#include "partition.h"
#include "snapshot.h"

/* Not in a group read, which holds the lock, nor if this has interrupted a holder. */
static __always_inline bool gpu_pmu_may_lock(void)
{
	return !__this_cpu_read(gpu_pmu_locks_held) && !in_nmi();
}

static __always_inline bool gpu_pmu_in_batch(const struct gpu_pmu_partition *part)
{
	return unlikely(READ_ONCE(part->batch.cpu) == smp_processor_id());
}

static __always_inline void gpu_pmu_refresh(struct gpu_pmu_partition *part)
{
	__gpu_pmu_lock(&part->lock);
	gpu_pmu_snapshot_refresh(&part->totals);
	__gpu_pmu_unlock(&part->lock);
}

static __always_inline u64 gpu_pmu_kept_total(const struct perf_event *event)
{
	return local64_read((local64_t *)event->hw.event_base);
}

/*
 * Moves the baseline up to the total, and returns how far that was. Only for an
 * event that is PERF_HES_UPTODATE, so that a read which interrupts leaves it alone.
 */
static __always_inline u64 gpu_pmu_event_delta(struct gpu_pmu_partition *part,
					       struct perf_event *event)
{
	u64 total, delta;

	if (gpu_pmu_may_lock()) {
		if (gpu_pmu_in_batch(part))
			return gpu_pmu_batch_delta(part, event);
		gpu_pmu_refresh(part);
	}
	total = gpu_pmu_kept_total(event);
	delta = total - local64_read(&event->hw.prev_count);
	local64_set(&event->hw.prev_count, total);
	return delta;
}

#endif
