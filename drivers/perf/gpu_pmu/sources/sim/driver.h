/* SPDX-License-Identifier: GPL-2.0 */
/* The simulated GPU's driver. */
#ifndef GPU_PMU_SIM_DRIVER_H
#define GPU_PMU_SIM_DRIVER_H

#include <linux/gpu_pmu.h>
#include <linux/platform_device.h>
#include <linux/wait.h>

#include "hardware.h"

/**
 * struct sim_partition - the driver's view of one partition
 * @dev: its GPU
 * @hw: its registers
 * @source: its handle from devm_gpu_pmu_register()
 * @generation: the generation register as last read
 * @slot_event: the bus event that the core has assigned to each programmable counter, or 0
 * @reprogram: the select registers may differ from @slot_event
 * @dir: its directory in debugfs
 * @unbinding: tells @writers to give up, since removing @dir waits for them
 * @writers: the tasks that wait in a write to "run"
 *
 * The core serializes the callbacks, which alone change @generation, @slot_event
 * and, while there is power, @reprogram. debugfs reads @slot_event without a lock.
 */
struct sim_partition {
	struct device *dev;
	struct sim_hardware *hw;
	struct gpu_pmu_source *source;
	u32 generation;
	enum gpu_pmu_event slot_event[SIM_MAX_SLOTS];
	bool reprogram;
	struct dentry *dir;
	bool unbinding;
	wait_queue_head_t writers;
};

extern struct platform_driver sim_driver;
extern struct dentry *sim_debugfs_root;

int sim_debugfs_add(struct sim_partition *part);

#endif
