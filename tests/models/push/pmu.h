/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KBASE_PMU_H
#define KBASE_PMU_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

struct device;
struct gpu_pmu_source;
struct kbase_hw;

/**
 * struct kbase_pmu - what a driver keeps for one partition's PMU
 * @hw: the partition
 * @source: the core's handle
 * @work: dumps the counters, while @holds is 0
 * @lock: protects @holds, and the starting and stopping of @work. Process context.
 * @holds: the reasons not to dump: one while no event is open, one while suspended
 */
struct kbase_pmu {
	struct kbase_hw *hw;
	struct gpu_pmu_source *source;
	struct delayed_work work;
	struct mutex lock; /* never taken by the worker */
	unsigned int holds;
};

int kbase_pmu_add(struct kbase_pmu *pmu, struct device *dev, struct kbase_hw *hw,
		  unsigned int partition);
void kbase_pmu_remove(struct kbase_pmu *pmu);
void kbase_pmu_resume(struct kbase_pmu *pmu);
void kbase_pmu_suspend(struct kbase_pmu *pmu);

#endif
