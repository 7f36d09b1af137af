// SPDX-License-Identifier: GPL-2.0
#include <linux/gpu_pmu.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>

#define REG_POWER	0x0
#define REG_ID		0x4
#define REG_BUSY_TICKS	0x8
#define REG_READ_BEATS	0xc

struct example_gpu {
	void __iomem *regs;
	struct gpu_pmu_source *source;
};

/* A tick is 1280 ns, and a beat 32 bytes. */
static const struct gpu_pmu_counter example_counters[] = {
	{ .event = GPU_PMU_RENDER_BUSY, .width = 32, .mul = 1280, .div = 1, .max_rate = 781250 },
	{ .event = GPU_PMU_MEMORY_READ, .width = 32, .mul = 32, .div = 1, .max_rate = 10000000 },
};

static int example_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct example_gpu *gpu = priv;

	snapshot->value[GPU_PMU_RENDER_BUSY] = readl(gpu->regs + REG_BUSY_TICKS);
	snapshot->value[GPU_PMU_MEMORY_READ] = readl(gpu->regs + REG_READ_BEATS);
	/* A GPU that has dropped off the bus reads as all ones. */
	return readl(gpu->regs + REG_ID) == U32_MAX ? -EIO : 0;
}

static int example_suspend(struct device *dev)
{
	struct example_gpu *gpu = dev_get_drvdata(dev);

	gpu_pmu_suspend(gpu->source);
	writel(0, gpu->regs + REG_POWER);
	return 0;
}

static int example_resume(struct device *dev)
{
	struct example_gpu *gpu = dev_get_drvdata(dev);

	writel(1, gpu->regs + REG_POWER);
	gpu_pmu_resume(gpu->source);
	return 0;
}

static int example_probe(struct platform_device *pdev)
{
	static const struct gpu_pmu_desc desc = {
		.name = "example",
		.counters = example_counters,
		.nr_counters = ARRAY_SIZE(example_counters),
		/* The default is "on", and this GPU is off until its first resume. */
		.power = GPU_PMU_POWER_SUSPENDED,
		.ops.snapshot = example_snapshot,
	};
	struct example_gpu *gpu = devm_kzalloc(&pdev->dev, sizeof(*gpu), GFP_KERNEL);

	if (!gpu)
		return -ENOMEM;
	platform_set_drvdata(pdev, gpu);

	gpu->regs = devm_platform_ioremap_resource(pdev, 0);
	if (IS_ERR(gpu->regs))
		return PTR_ERR(gpu->regs);

	gpu->source = devm_gpu_pmu_register(&pdev->dev, &desc, gpu);
	if (IS_ERR(gpu->source))
		return PTR_ERR(gpu->source);

	/* Last, so that its callbacks run only while the source exists. */
	return devm_pm_runtime_enable(&pdev->dev);
}

/* This also runs the two callbacks around a system sleep. */
static DEFINE_RUNTIME_DEV_PM_OPS(example_pm_ops, example_suspend, example_resume, NULL);

static struct platform_driver example_driver = {
	.probe = example_probe,
	.driver = { .name = "example_gpu", .pm = pm_ptr(&example_pm_ops) },
};
module_platform_driver(example_driver);

MODULE_DESCRIPTION("A GPU driver that gives its counters to gpu_pmu");
MODULE_LICENSE("GPL");
