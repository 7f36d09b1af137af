/* SPDX-License-Identifier: GPL-2.0 */
/* What runtime PM tells of a GPU whose driver holds a reference while it has work. */
#ifndef GPU_PMU_RUNTIME_PM_H
#define GPU_PMU_RUNTIME_PM_H

#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/pm_runtime.h>

/*
 * Returns true if no work can be running. That is known long before the GPU suspends, and also
 * while power/control is "on", which holds one reference of its own.
 */
static inline bool gpu_is_unused(struct device *dev)
{
	return pm_runtime_enabled(dev) &&
	       atomic_read(&dev->power.usage_count) <= !dev->power.runtime_auto;
}

/* Looks for a pause in the GPU's work, such as the one between two frames. */
static inline bool gpu_wait_until_unused(struct device *dev)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(250);

	while (!gpu_is_unused(dev)) {
		if (!pm_runtime_enabled(dev) || time_after(jiffies, deadline))
			return false;
		usleep_range(500, 1000);
	}
	return true;
}

#endif
