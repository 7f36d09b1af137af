/* SPDX-License-Identifier: GPL-2.0 */
/* Turns the totals, which all events share, into the count of one. Interrupts are off. */
#ifndef GPU_PMU_PERF_COUNT_H
#define GPU_PMU_PERF_COUNT_H

#include <linux/bitfield.h>

#include "perf/pmu.h"

#define GPU_PMU_CONFIG_EVENT	GENMASK_ULL(7, 0)
#define GPU_PMU_CONFIG_RAW	BIT_ULL(8)

/**
 * struct gpu_pmu_batch - one snapshot, shared by the callbacks of one operation of perf's
 * @depth: how many operations are nested on this CPU
 * @taken: @values has been filled
 * @values: a copy of the totals that are in use
 */
struct gpu_pmu_batch {
	unsigned int depth;
	bool taken;
	struct gpu_pmu_values values;
};

enum gpu_pmu_advance {
	GPU_PMU_BASELINE_ONLY,
	/* These two also add the delta to the event's count, unless it is PERF_HES_UPTODATE. */
	GPU_PMU_COUNT,
	GPU_PMU_COUNT_AND_STOP,
};

static inline unsigned int gpu_pmu_event_number(const struct perf_event *event)
{
	return FIELD_GET(GPU_PMU_CONFIG_EVENT, event->hw.config);
}

static inline bool gpu_pmu_event_is_raw(const struct perf_event *event)
{
	return event->hw.config & GPU_PMU_CONFIG_RAW;
}

void gpu_pmu_batch_begin(struct gpu_pmu_perf *perf);
void gpu_pmu_batch_end(struct gpu_pmu_perf *perf);
u64 gpu_pmu_advance(struct perf_event *event, enum gpu_pmu_advance how);

#endif
