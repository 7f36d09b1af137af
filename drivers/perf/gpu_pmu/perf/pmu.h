/* SPDX-License-Identifier: GPL-2.0 */
/* The PMU through which perf reads a partition's totals. */
#ifndef GPU_PMU_PERF_PMU_H
#define GPU_PMU_PERF_PMU_H

#include <linux/perf_event.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "totals/totals.h"

struct gpu_pmu_perf;

/**
 * struct gpu_pmu_perf_ops - how a PMU tells the core of its events
 * @open: an event with this number is being opened. Returns 0 or a negative errno. May
 *	sleep, but unless @may_wait is set, the caller holds perf's context mutex.
 * @close: undo @open. May sleep.
 */
struct gpu_pmu_perf_ops {
	int (*open)(struct gpu_pmu_perf *perf, unsigned int event, bool may_wait);
	void (*close)(struct gpu_pmu_perf *perf, unsigned int event);
};

/**
 * struct gpu_pmu_perf - one PMU
 * @pmu: what perf knows
 * @name: the PMU's name
 * @ops: the calls to the core
 * @totals: what its events count
 * @device: the name of the GPU's device; the core sets it under the totals' lock
 * @partition: the partition's number within the device; likewise
 * @listed: the events that have files in sysfs; the core serializes changes
 * @batches: for each CPU, the snapshot that one operation of perf's shares
 * @cpu: the CPU that owns the events; written under the CPU hotplug lock
 * @former_cpu: the CPU that the events last left as it went offline, or -1; likewise
 * @returning: they are being moved back to the preferred CPU; likewise
 * @hotplug_node: the instance of the CPU hotplug state
 * @samplers_lock: protects @samplers. Any context but NMI, and not from perf's read.
 * @samplers: the sampling events that perf has added
 * @wake_call: restarts their timers on @cpu
 * @wake_pending: bit 0 is set while @wake_call is on its way
 * @leftover_work: holds the module while other PMUs' events are left in our contexts
 * @leftover_delay: the jiffies for which it was last queued
 */
struct gpu_pmu_perf {
	struct pmu pmu;
	char name[GPU_PMU_NAME_SIZE];
	const struct gpu_pmu_perf_ops *ops;
	struct gpu_pmu_totals *totals;
	const char *device;
	unsigned int partition;
	u64 listed;
	struct gpu_pmu_batch __percpu *batches;

	int cpu;
	int former_cpu;
	bool returning;
	struct hlist_node hotplug_node;

	raw_spinlock_t samplers_lock;
	struct list_head samplers;
	call_single_data_t wake_call;
	unsigned long wake_pending;

	struct delayed_work leftover_work;
	unsigned int leftover_delay;
};

static inline struct gpu_pmu_perf *to_gpu_pmu_perf(struct pmu *pmu)
{
	return container_of(pmu, struct gpu_pmu_perf, pmu);
}

int gpu_pmu_perf_init(void);
void gpu_pmu_perf_exit(void);
int gpu_pmu_perf_register(struct gpu_pmu_perf *perf, unsigned int id);
void gpu_pmu_perf_unregister(struct gpu_pmu_perf *perf);

#endif
