// SPDX-License-Identifier: GPL-2.0
/* The table of events, from which the sets of events and the files in sysfs are made. */

#include "totals/totals.h"

#define BUSY(name)		{ name, "ns", GPU_PMU_KIND_BUSY }
#define BUS(name, beats_name)	{ name, "bytes", GPU_PMU_KIND_BUS, beats_name }

const struct gpu_pmu_event_info gpu_pmu_events[GPU_PMU_NR_EVENTS] = {
	[GPU_PMU_RENDER_BUSY]		= BUSY("render-group-busy"),
	[GPU_PMU_COPY_BUSY]		= BUSY("copy-group-busy"),
	[GPU_PMU_MEDIA_BUSY]		= BUSY("media-group-busy"),
	[GPU_PMU_ANY_BUSY]		= BUSY("any-engine-group-busy"),
	[GPU_PMU_GEOMETRY_BUSY]		= BUSY("geometry-busy"),
	[GPU_PMU_FRAGMENT_BUSY]		= BUSY("fragment-busy"),
	[GPU_PMU_COMPUTE_BUSY]		= BUSY("compute-busy"),
	[GPU_PMU_TEXTURE_READ]		= BUS("texture-read-bytes", "texture-read-beats"),
	[GPU_PMU_LOAD_STORE_READ]	= BUS("load-store-read-bytes", "load-store-read-beats"),
	[GPU_PMU_LOAD_STORE_WRITE]	= BUS("load-store-write-bytes", "load-store-write-beats"),
	[GPU_PMU_TILE_WRITE]		= BUS("tile-write-bytes", "tile-write-beats"),
	[GPU_PMU_MEMORY_READ]		= BUS("memory-read-bytes", "memory-read-beats"),
	[GPU_PMU_MEMORY_WRITE]		= BUS("memory-write-bytes", "memory-write-beats"),
	[GPU_PMU_MEMORY]		= BUS("memory-bytes", NULL),
	[GPU_PMU_INTERRUPTS]		= { "interrupts", NULL, GPU_PMU_KIND_IRQ },
	[GPU_PMU_SUSPENDED_TIME]	= { "suspended-time", "ns", GPU_PMU_KIND_STATUS },
	[GPU_PMU_RESETS]		= { "resets", NULL, GPU_PMU_KIND_STATUS },
	[GPU_PMU_LOST_SAMPLES]		= { "lost-samples", NULL, GPU_PMU_KIND_STATUS },
};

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
