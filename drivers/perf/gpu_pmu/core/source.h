/* SPDX-License-Identifier: GPL-2.0 */
/* A registered source: its input to the totals, and what ties that to a device. */
#ifndef GPU_PMU_CORE_SOURCE_H
#define GPU_PMU_CORE_SOURCE_H

#include <linux/irq_work.h>

#include "totals/input.h"

/**
 * struct gpu_pmu_source - a registered source
 * @input: the source as the totals see it
 * @dev: its device, with a reference
 * @fallback: see &struct gpu_pmu_desc
 * @shared: see &struct gpu_pmu_desc
 * @nr_irqs: the used length of @irqs
 * @irqs: see &struct gpu_pmu_desc
 * @too_fast: the first event to exceed its highest rate, or 0; under the totals' lock
 * @log_work: logs that, which a snapshot cannot
 * @part: its partition
 * @node: in the partition's list
 * @attached: it counts. Written under both registry_lock and the partition's enable_lock.
 * @enabled: its enable callback is in effect; under the partition's enable_lock
 * @wanted: what its want callback was last told; likewise
 */
struct gpu_pmu_source {
	struct gpu_pmu_input input;
	struct device *dev;
	bool fallback;
	bool shared;
	unsigned int nr_irqs;
	unsigned int irqs[GPU_PMU_MAX_IRQS];
	unsigned int too_fast;
	struct irq_work log_work;
	struct gpu_pmu_partition *part;
	struct list_head node;
	bool attached;
	bool enabled;
	u64 wanted;
};

struct gpu_pmu_source *gpu_pmu_source_create(struct device *dev, const struct gpu_pmu_desc *desc,
					     void *priv);
void gpu_pmu_source_destroy(struct gpu_pmu_source *source);

#endif
