/* SPDX-License-Identifier: GPL-2.0 */
/* The table of events. A set of events has BIT_ULL() of each one's number. */
#ifndef GPU_PMU_EVENTS_H
#define GPU_PMU_EVENTS_H

#include <linux/gpu_pmu.h>

#define GPU_PMU_NR_EVENTS	(GPU_PMU_LOST_SAMPLES + 1)

/* The kinds of event. Sources count the first three, and the totals count the last. */
#define GPU_PMU_KIND_BUSY	BIT(0)
#define GPU_PMU_KIND_BUS	BIT(1)
#define GPU_PMU_KIND_IRQ	BIT(2)
#define GPU_PMU_KIND_STATUS	BIT(3)
#define GPU_PMU_SOURCE_KINDS	(GPU_PMU_KIND_BUSY | GPU_PMU_KIND_BUS | GPU_PMU_KIND_IRQ)

/**
 * struct gpu_pmu_event_info - one event
 * @name: its name, or NULL if its number means nothing
 * @unit: its unit, or NULL for a plain count
 * @kind: one of GPU_PMU_KIND_*
 * @beats_name: the name under which it counts bus beats, or NULL
 */
struct gpu_pmu_event_info {
	const char *name;
	const char *unit;
	unsigned int kind;
	const char *beats_name;
};

extern const struct gpu_pmu_event_info gpu_pmu_events[GPU_PMU_NR_EVENTS];

u64 gpu_pmu_events_of(unsigned int kinds);

#endif
