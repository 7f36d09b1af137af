/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A partition is a GPU, or a part of one, that has a PMU. It joins that PMU to the sources that
 * supply counts, through a running total for each event.
 *
 * Unregistering a PMU that has events is a use after free before Linux 6.16. So a partition lives
 * until the module unloads, which each open event prevents, and a device that goes away takes only
 * its source with it.
 *
 * Lock order, outermost first:
 *
 *   registry_lock (registry.c)
 *     &gpu_pmu_partition.enable_lock
 *       the CPU hotplug lock
 *         perf's context mutex and lock; or the locks under which a source reports
 *           &gpu_pmu_poll.lock, &gpu_pmu_perf.samplers_lock, or gpu_pmu_away_lock
 *             the hrtimer base lock, or any other under which a tracepoint causes a read
 *               &gpu_pmu_totals.lock
 *                 the locks that a source's snapshot takes
 */
#ifndef GPU_PMU_CORE_H
#define GPU_PMU_CORE_H

#include <linux/prandom.h>

#include "perf/perf.h"

struct gpu_pmu_source {
	struct gpu_pmu_input input;
	struct device *dev;		/* with a reference */
	struct gpu_pmu_partition *part;
	struct list_head node;		/* in the partition's sources */
	u64 wanted;			/* what the want callback was told; under enable_lock */
	atomic_t nr_awaiting;		/* opens in its await callback, which keep it listed */
	unsigned int irqs[GPU_PMU_MAX_IRQS];
};

/* The timer that refreshes a partition's totals well inside the fastest wrap. */
struct gpu_pmu_poll {
	raw_spinlock_t lock;	/* protects the rest; any context but NMI */
	struct hrtimer timer;
	u32 interval_ns;	/* 0 while it is off */
	bool jitter;
	struct rnd_state random;
};

struct gpu_pmu_partition {
	struct gpu_pmu_totals totals;
	struct gpu_pmu_perf perf;
	struct gpu_pmu_poll poll;
	struct list_head sources;	/* changed under registry_lock and enable_lock */
	/*
	 * Protects the list of sources, and serializes attaching, enabling and disabling them.
	 * Process context, but never under perf's context mutex.
	 */
	struct mutex enable_lock;
	struct work_struct enable_work;	/* enables sources for an open that holds that mutex */
	u64 events;			/* what its last sources offered; under registry_lock */
	bool shadowed;			/* its name is a prefix of another PMU's */
	bool has_task_events;		/* set by gpu_pmu_task, so that no other GPU reuses it */
};

struct gpu_pmu_source *gpu_pmu_source_create(struct device *dev, const struct gpu_pmu_desc *desc,
					     void *priv);
void gpu_pmu_source_destroy(struct gpu_pmu_source *source);

struct gpu_pmu_partition *gpu_pmu_partition_create(const char *device, unsigned int number,
						   unsigned int id);
void gpu_pmu_partition_destroy(struct gpu_pmu_partition *part);
int gpu_pmu_partition_rename(struct gpu_pmu_partition *part, const char *device,
			     unsigned int number);
void gpu_pmu_partition_set_attached(struct gpu_pmu_source *source, bool attached);
void gpu_pmu_partition_unlist(struct gpu_pmu_source *source);

void gpu_pmu_poll_setup(struct gpu_pmu_poll *poll);
void gpu_pmu_poll_update(struct gpu_pmu_partition *part);
u32 gpu_pmu_poll_jitter(u32 interval_ns, u32 random);

#endif
