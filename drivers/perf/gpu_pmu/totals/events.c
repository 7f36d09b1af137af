// SPDX-License-Identifier: GPL-2.0
/* The table of events, from which the sets of events and the files in sysfs are made. */

#include "totals/state.h"

const struct gpu_pmu_event_info gpu_pmu_events[GPU_PMU_NR_EVENTS] = GPU_PMU_EVENT_TABLE;
EXPORT_SYMBOL_GPL(gpu_pmu_events);

/* The events that the core counts for every source. */
u64 gpu_pmu_status_events(void)
{
	u64 events = 0;

	for (unsigned int event = 0; event < GPU_PMU_NR_EVENTS; event++) {
		if (gpu_pmu_events[event].kind == GPU_PMU_KIND_STATUS)
			events |= BIT_ULL(event);
	}
	return events;
}
