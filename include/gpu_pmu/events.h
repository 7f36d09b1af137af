/* SPDX-License-Identifier: GPL-2.0 */
/* The events' names and units. The modules and the tool include this, and it is not installed. */
#ifndef GPU_PMU_EVENTS_H
#define GPU_PMU_EVENTS_H

#include <linux/gpu_pmu.h>

#define GPU_PMU_NR_EVENTS	(GPU_PMU_TASK_JOBS + 1)

enum gpu_pmu_kind { GPU_PMU_KIND_BUSY, GPU_PMU_KIND_BUS, GPU_PMU_KIND_TALLY, GPU_PMU_KIND_STATUS };

struct gpu_pmu_event_info {
	const char *name;	/* NULL if no gpu_pmu PMU can have it */
	const char *unit;	/* NULL for a plain count */
	enum gpu_pmu_kind kind;
	const char *beats_name;	/* the name under which it counts bus beats, or NULL */
	const char *task_name;	/* that of the gpu_task event with the same number, or NULL */
	const char *scale;	/* what one count is of the unit, or NULL for 1 */
};

#define GPU_PMU_BUSY(name, task_name)	{ name, "ns", GPU_PMU_KIND_BUSY, NULL, task_name, NULL }
#define GPU_PMU_BUS(name, beats_name)	{ name, "bytes", GPU_PMU_KIND_BUS, beats_name, NULL, NULL }
#define GPU_PMU_OTHER(name, unit, kind, task_name) \
	{ name, unit, GPU_PMU_KIND_##kind, NULL, task_name, NULL }

/* The initializer of an array of GPU_PMU_NR_EVENTS rows, indexed by number. */
#define GPU_PMU_EVENT_TABLE {									\
	[GPU_PMU_RENDER_BUSY]	   = GPU_PMU_BUSY("render-group-busy", "task-render-busy"),	\
	[GPU_PMU_COPY_BUSY]	   = GPU_PMU_BUSY("copy-group-busy", "task-copy-busy"),		\
	[GPU_PMU_MEDIA_BUSY]	   = GPU_PMU_BUSY("media-group-busy", "task-media-busy"),	\
	[GPU_PMU_ANY_BUSY]	   = GPU_PMU_BUSY("any-engine-group-busy", "task-busy"),	\
	[GPU_PMU_GEOMETRY_BUSY]	   = GPU_PMU_BUSY("geometry-busy", NULL),			\
	[GPU_PMU_FRAGMENT_BUSY]	   = GPU_PMU_BUSY("fragment-busy", NULL),			\
	[GPU_PMU_COMPUTE_BUSY]	   = GPU_PMU_BUSY("compute-busy", "task-compute-busy"),		\
	[GPU_PMU_SHADER_BUSY]	   = GPU_PMU_BUSY("shader-busy", NULL),				\
	[GPU_PMU_TENSOR_BUSY]	   = GPU_PMU_BUSY("tensor-busy", NULL),				\
	[GPU_PMU_THROTTLED_TIME]   = GPU_PMU_OTHER("throttled-time", "ns", TALLY, NULL),	\
	[GPU_PMU_TEXTURE_READ]	   = GPU_PMU_BUS("texture-read-bytes", "texture-read-beats"),	\
	[GPU_PMU_LOAD_STORE_READ]  = GPU_PMU_BUS("load-store-read-bytes",			\
						 "load-store-read-beats"),			\
	[GPU_PMU_LOAD_STORE_WRITE] = GPU_PMU_BUS("load-store-write-bytes",			\
						 "load-store-write-beats"),			\
	[GPU_PMU_TILE_WRITE]	   = GPU_PMU_BUS("tile-write-bytes", "tile-write-beats"),	\
	[GPU_PMU_MEMORY_READ]	   = GPU_PMU_BUS("memory-read-bytes", "memory-read-beats"),	\
	[GPU_PMU_MEMORY_WRITE]	   = GPU_PMU_BUS("memory-write-bytes", "memory-write-beats"),	\
	[GPU_PMU_MEMORY]	   = GPU_PMU_BUS("memory-bytes", NULL),				\
	[GPU_PMU_PCIE_RX]	   = GPU_PMU_BUS("pcie-rx-bytes", NULL),			\
	[GPU_PMU_PCIE_TX]	   = GPU_PMU_BUS("pcie-tx-bytes", NULL),			\
	[GPU_PMU_LINK_RX]	   = GPU_PMU_BUS("link-rx-bytes", NULL),			\
	[GPU_PMU_LINK_TX]	   = GPU_PMU_BUS("link-tx-bytes", NULL),			\
	[GPU_PMU_ENERGY]	   = { "energy", "Joules", GPU_PMU_KIND_TALLY, NULL, NULL,	\
				       "1e-6" },						\
	[GPU_PMU_INTERRUPTS]	   = GPU_PMU_OTHER("interrupts", NULL, TALLY, NULL),		\
	[GPU_PMU_SUSPENDED_TIME]   = GPU_PMU_OTHER("suspended-time", "ns", STATUS, NULL),	\
	[GPU_PMU_RESETS]	   = GPU_PMU_OTHER("resets", NULL, STATUS, NULL),		\
	[GPU_PMU_LOST_SAMPLES]	   = GPU_PMU_OTHER("lost-samples", NULL, STATUS,		\
						   "task-lost-samples"),			\
	[GPU_PMU_TASK_JOBS]	   = GPU_PMU_OTHER(NULL, NULL, TALLY, "task-jobs"),		\
}

#endif
