// SPDX-License-Identifier: GPL-2.0
/* The simulated GPU's driver, and an example of a source whose counters the core reads. */

#include <linux/pm_runtime.h>
#include <linux/string.h>

#include "driver.h"

#define AUTOSUSPEND_MS	50

#define BUSY(_event) {								\
	.event = _event, .width = 32, .mul = SIM_TICK_NS, .div = 1,		\
	.max_rate = NSEC_PER_SEC / SIM_TICK_NS,					\
}

#define BUS(_event) {								\
	.event = _event, .width = 32, .mul = SIM_BEAT_BYTES, .div = 1,		\
	.max_rate = SIM_MAX_BEATS_PER_SEC, .needs_slot = true,			\
}

static const struct gpu_pmu_counter sim_counters[] = {
	BUSY(GPU_PMU_RENDER_BUSY),
	BUSY(GPU_PMU_COPY_BUSY),
	BUSY(GPU_PMU_MEDIA_BUSY),
	BUSY(GPU_PMU_ANY_BUSY),
	BUSY(GPU_PMU_GEOMETRY_BUSY),
	BUSY(GPU_PMU_FRAGMENT_BUSY),
	BUSY(GPU_PMU_COMPUTE_BUSY),
	BUS(GPU_PMU_TEXTURE_READ),
	BUS(GPU_PMU_LOAD_STORE_READ),
	BUS(GPU_PMU_LOAD_STORE_WRITE),
	BUS(GPU_PMU_TILE_WRITE),
	BUS(GPU_PMU_MEMORY_READ),
	BUS(GPU_PMU_MEMORY_WRITE),
	{
		.event = GPU_PMU_INTERRUPTS, .width = 32, .mul = 1, .div = 1,
		/* Many runs can end at once, each with an interrupt. */
		.max_rate = 100 * SIM_MAX_IRQS_PER_SEC,
	},
};

static void sim_select(void *priv, unsigned int slot, enum gpu_pmu_event event)
{
	struct sim_partition *part = priv;

	WRITE_ONCE(part->slot_event[slot], event);
	part->reprogram = true;
}

static void program_slots(struct sim_partition *part)
{
	for (unsigned int slot = 0; slot < SIM_MAX_SLOTS; slot++) {
		enum gpu_pmu_event event = part->slot_event[slot];

		sim_write(part->hw, SIM_REG_SELECT(slot),
			  event ? SIM_FIRST_BUS + event - GPU_PMU_TEXTURE_READ : 0);
	}
	part->reprogram = false;
}

static unsigned int register_of(struct sim_partition *part, enum gpu_pmu_event event)
{
	unsigned int slot = 0;

	if (event <= GPU_PMU_COMPUTE_BUSY)
		return SIM_REG_BUSY(event - GPU_PMU_RENDER_BUSY);
	if (event == GPU_PMU_INTERRUPTS)
		return SIM_REG_INTERRUPTS;

	/* The core asks only for a bus that sim_select() has put into a slot. */
	while (part->slot_event[slot] != event)
		slot++;
	return SIM_REG_SLOT(slot);
}

/*
 * Read the generation register last: it changes at a reset, and is all ones during a fault.
 * A reset or a short fault may have come amid the reads of the counters, so then read them again.
 */
static int sim_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct sim_partition *part = priv;

	if (part->reprogram)
		program_slots(part);

	for (int pass = 0; pass < 2; pass++) {
		bool all_ones = false;
		unsigned int event;
		u32 generation;

		gpu_pmu_for_each_event(event, snapshot->wanted) {
			snapshot->value[event] = sim_read(part->hw, register_of(part, event));
			all_ones |= snapshot->value[event] == U32_MAX;
		}

		generation = sim_read(part->hw, SIM_REG_GENERATION);
		if (generation == U32_MAX)
			break;
		if (generation == part->generation && (!all_ones || pass))
			return 0;

		snapshot->restarted |= generation != part->generation;
		part->generation = generation;
	}
	return -EIO;
}

static int sim_runtime_suspend(struct device *dev)
{
	const struct sim_platform_data *gpu = dev_get_platdata(dev);
	struct sim_partition *parts = dev_get_drvdata(dev);

	for (unsigned int i = 0; i < gpu->nr_partitions; i++) {
		/* System sleep can come amid work. Stop that before the last snapshot. */
		sim_set_running(parts[i].hw, false);
		gpu_pmu_suspend(parts[i].source);
		sim_power_off(parts[i].hw);
	}
	return 0;
}

static int sim_runtime_resume(struct device *dev)
{
	const struct sim_platform_data *gpu = dev_get_platdata(dev);
	struct sim_partition *parts = dev_get_drvdata(dev);

	for (unsigned int i = 0; i < gpu->nr_partitions; i++) {
		sim_power_on(parts[i].hw);
		parts[i].reprogram = true;
		gpu_pmu_resume(parts[i].source);
		sim_set_running(parts[i].hw, true);
	}
	return 0;
}

static void power_off_action(void *hw)
{
	sim_set_running(hw, false);
	sim_power_off(hw);
}

static void detach_jobs_action(void *jobs)
{
	gpu_pmu_jobs_detach(jobs);
}

static int add_partition(struct device *dev, struct sim_partition *part, unsigned int number)
{
	const struct sim_platform_data *gpu = dev_get_platdata(dev);
	const struct gpu_pmu_desc desc = {
		.name = "sim",
		.partition = number,
		.counters = sim_counters,
		.nr_counters = ARRAY_SIZE(sim_counters),
		.nr_slots = gpu->nr_slots,
		.ops.snapshot = sim_snapshot,
		.ops.select = sim_select,
	};
	int err;

	part->dev = dev;
	part->hw = &gpu->partitions[number];
	sim_power_on(part->hw);
	sim_set_running(part->hw, true);
	err = devm_add_action_or_reset(dev, power_off_action, part->hw);
	if (err)
		return err;

	part->source = devm_gpu_pmu_register(dev, &desc, part);
	if (IS_ERR(part->source))
		return PTR_ERR(part->source);

	return gpu_pmu_jobs_attach(&part->hw->jobs, part->source) ?:
	       devm_add_action_or_reset(dev, detach_jobs_action, &part->hw->jobs);
}

static int sim_probe(struct platform_device *pdev)
{
	struct device *dev = &pdev->dev;
	struct sim_platform_data *gpu = dev_get_platdata(dev);
	struct sim_partition *parts;
	int err = 0;

	/* driver_override can offer us any platform device. */
	if (strcmp(pdev->name, sim_driver.driver.name))
		return -ENODEV;

	parts = devm_kcalloc(dev, gpu->nr_partitions, sizeof(*parts), GFP_KERNEL);
	if (!parts)
		return -ENOMEM;
	dev_set_drvdata(dev, parts);

	for (unsigned int i = 0; !err && i < gpu->nr_partitions; i++)
		err = add_partition(dev, &parts[i], i);
	if (err)
		return err;

	pm_runtime_set_active(dev);
	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_mark_last_busy(dev);
	err = devm_pm_runtime_enable(dev);

	for (unsigned int i = 0; !err && i < gpu->nr_partitions; i++)
		err = sim_debugfs_add(&parts[i]);
	return err;
}

static DEFINE_RUNTIME_DEV_PM_OPS(sim_pm_ops, sim_runtime_suspend, sim_runtime_resume, NULL);

struct platform_driver sim_driver = {
	.probe = sim_probe,
	.driver = {
		.name = "gpu_pmu_sim",
		.pm = pm_ptr(&sim_pm_ops),
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
	},
};
