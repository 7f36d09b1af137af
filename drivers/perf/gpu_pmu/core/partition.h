/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A partition joins sources, their totals and a PMU.
 *
 * Lock order, outermost first:
 *
 *   registry_lock (registry.c)
 *     &gpu_pmu_partition.enable_lock
 *       the CPU hotplug lock
 *         perf's context mutex and lock; or the locks under which a source reports
 *           &gpu_pmu_poll.lock, or &gpu_pmu_perf.samplers_lock
 *             the hrtimer base lock, or any other under which a tracepoint causes a read
 *               &gpu_pmu_totals.lock
 *                 the locks that a source's snapshot takes
 *
 * Unregistering a PMU that has events is a use after free before Linux 6.16. So
 * a partition lives until the module unloads, which each open event prevents,
 * and a device that goes away only takes its source with it.
 */
#ifndef GPU_PMU_CORE_PARTITION_H
#define GPU_PMU_CORE_PARTITION_H

#include <linux/mutex.h>

#include "core/poll.h"
#include "core/source.h"
#include "perf/pmu.h"

/**
 * struct gpu_pmu_partition - one partition of a GPU
 * @totals: its counts
 * @perf: its PMU
 * @poll: its poll timer
 * @node: in the list of all partitions; under registry_lock
 * @sources: its sources, attached or not; changed under registry_lock and @enable_lock
 * @enable_lock: orders enabling and disabling the sources with their attachment.
 *	Process context, and never under perf's context mutex.
 * @enable_work: enables the sources for an event that may not take @enable_lock
 */
struct gpu_pmu_partition {
	struct gpu_pmu_totals totals;
	struct gpu_pmu_perf perf;
	struct gpu_pmu_poll poll;
	struct list_head node;
	struct list_head sources;
	struct mutex enable_lock;	/* sources, and whether each is enabled */
	struct work_struct enable_work;
};

struct gpu_pmu_partition *gpu_pmu_partition_create(const char *device, unsigned int number,
						   unsigned int id);
void gpu_pmu_partition_destroy(struct gpu_pmu_partition *part);
int gpu_pmu_partition_set_device(struct gpu_pmu_partition *part, const char *device,
				 unsigned int number);
void gpu_pmu_partition_add_source(struct gpu_pmu_partition *part, struct gpu_pmu_source *source);
void gpu_pmu_partition_remove_source(struct gpu_pmu_source *source);
void gpu_pmu_partition_attach(struct gpu_pmu_source *source);
void gpu_pmu_partition_detach(struct gpu_pmu_source *source);
void gpu_pmu_partition_update_timers(struct gpu_pmu_partition *part);

#endif
