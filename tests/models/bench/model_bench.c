// SPDX-License-Identifier: GPL-2.0
/*
 * A source whose registers are plain memory, so that the benchmark sees the core's
 * cost and none of a model's. A counter advances by one whenever it is read.
 */

#include <linux/device.h>
#include <linux/gpu_pmu.h>
#include <linux/module.h>

static unsigned int partitions = 1;
module_param(partitions, uint, 0444);
MODULE_PARM_DESC(partitions, "Number of partitions (default 1)");

/* The simulator's rates. */
#define COUNTER(_event) \
	{ .event = _event, .width = 32, .mul = 1280, .div = 1, .max_rate = 781250 }

static const struct gpu_pmu_counter counters[] = {
	COUNTER(GPU_PMU_RENDER_BUSY), COUNTER(GPU_PMU_COPY_BUSY), COUNTER(GPU_PMU_MEDIA_BUSY),
	COUNTER(GPU_PMU_ANY_BUSY), COUNTER(GPU_PMU_GEOMETRY_BUSY), COUNTER(GPU_PMU_FRAGMENT_BUSY),
	COUNTER(GPU_PMU_COMPUTE_BUSY),
	{ .event = GPU_PMU_MEMORY_READ, .width = 32, .mul = 16, .div = 1, .max_rate = 6250000000 },
};

static u32 registers[GPU_PMU_MAX_PARTITIONS][GPU_PMU_NR_VALUES];
static struct device *device;

static int bench_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	unsigned int event;
	u32 *regs = priv;

	gpu_pmu_for_each_event(event, snapshot->wanted)
		snapshot->value[event] = ++regs[event];
	return 0;
}

static int __init bench_init(void)
{
	struct gpu_pmu_desc desc = {
		.name = "bench",
		.counters = counters,
		.nr_counters = ARRAY_SIZE(counters),
		.ops.snapshot = bench_snapshot,
	};
	int err = 0;

	if (partitions > GPU_PMU_MAX_PARTITIONS)
		return -EINVAL;

	device = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(device))
		return PTR_ERR(device);

	for (; !err && desc.partition < partitions; desc.partition++)
		err = PTR_ERR_OR_ZERO(devm_gpu_pmu_register(device, &desc,
							    registers[desc.partition]));
	if (err)
		root_device_unregister(device);
	return err;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	root_device_unregister(device);
}
module_exit(bench_exit);

MODULE_DESCRIPTION("A gpu_pmu source that costs next to nothing");
MODULE_LICENSE("GPL");
