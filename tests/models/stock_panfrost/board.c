// SPDX-License-Identifier: GPL-2.0
/*
 * What an Arm board and its device tree give the panfrost driver: a platform
 * device with a clock, three interrupts and a power domain.
 */

#include <linux/clk-provider.h>
#include <linux/clkdev.h>
#include <linux/mod_devicetable.h>
#include <linux/module.h>
#include <linux/pm_domain.h>
#include <linux/pm_runtime.h>

#include "board.h"
#include "gpu.h"
#include "model_io.h"

/* Without a device tree, a device binds to the driver whose name it has. */
#define DEVICE_NAME	"panfrost"
#define COMPATIBLE	"arm,mali-bifrost"
#define CLOCK_HZ	800000000

static unsigned int timeout_factor = 1;
module_param(timeout_factor, uint, 0444);
MODULE_PARM_DESC(timeout_factor, "Multiplies the driver's timeouts, which a slow guest can exceed");

/* Owns the board's parts, which go when it does. */
static struct device *board;
static int irqs[NR_LINES];

unsigned long model_panfrost_timeout(unsigned int ms)
{
	return msecs_to_jiffies(ms * timeout_factor);
}
EXPORT_SYMBOL_GPL(model_panfrost_timeout);

void __iomem *model_panfrost_ioremap(struct platform_device *pdev, unsigned int index)
{
	return model_devm_ioremap_resource(&pdev->dev,
					   platform_get_resource(pdev, IORESOURCE_MEM, index));
}
EXPORT_SYMBOL_GPL(model_panfrost_ioremap);

const void *model_panfrost_match_data(const struct device *dev)
{
	for (const struct of_device_id *id = dev->driver->of_match_table; *id->compatible; id++) {
		if (!strcmp(id->compatible, COMPATIBLE))
			return id->data;
	}
	return NULL;
}
EXPORT_SYMBOL_GPL(model_panfrost_match_data);

static int domain_suspend(struct device *dev)
{
	int err = pm_generic_runtime_suspend(dev);

	if (!err)
		gpu_set_power(false);
	return err;
}

static int domain_resume(struct device *dev)
{
	gpu_set_power(true);
	return pm_generic_runtime_resume(dev);
}

/* For system sleep, the PM core falls back on the driver, which calls these too. */
static struct dev_pm_domain power_domain = {
	.ops = { RUNTIME_PM_OPS(domain_suspend, domain_resume, NULL) },
};

static void remove_clock(void *clock)
{
	clk_hw_unregister_fixed_rate(clock);
}

static int add_clock(void)
{
	struct clk_hw *clock = clk_hw_register_fixed_rate(NULL, KBUILD_MODNAME, NULL, 0, CLOCK_HZ);

	if (IS_ERR(clock))
		return PTR_ERR(clock);

	return devm_add_action_or_reset(board, remove_clock, clock) ?:
	       devm_clk_hw_register_clkdev(board, clock, NULL, DEVICE_NAME);
}

static void remove_irq(void *irq)
{
	model_irq_destroy(*(int *)irq);
}

static int add_irqs(void)
{
	int err = 0;

	for (int line = 0; !err && line < NR_LINES; line++) {
		irqs[line] = model_irq_create();
		if (irqs[line] < 0)
			return irqs[line];
		err = devm_add_action_or_reset(board, remove_irq, &irqs[line]);
	}
	return err;
}

static void remove_gpu(void *unused)
{
	gpu_destroy();
}

static int add_gpu(void)
{
	gpu_create(irqs);
	return devm_add_action_or_reset(board, remove_gpu, NULL);
}

static void remove_device(void *pdev)
{
	platform_device_unregister(pdev);
}

static int add_device(void)
{
	const struct resource resources[] = {
		DEFINE_RES_MEM(GPU_BASE, GPU_SIZE),
		DEFINE_RES_IRQ_NAMED(irqs[LINE_JOB], "job"),
		DEFINE_RES_IRQ_NAMED(irqs[LINE_MMU], "mmu"),
		DEFINE_RES_IRQ_NAMED(irqs[LINE_GPU], "gpu"),
	};
	struct platform_device *pdev = platform_device_alloc(DEVICE_NAME, PLATFORM_DEVID_NONE);
	int err;

	if (!pdev)
		return -ENOMEM;

	dev_pm_domain_set(&pdev->dev, &power_domain);
	err = platform_device_add_resources(pdev, resources, ARRAY_SIZE(resources)) ?:
	      platform_device_add(pdev);
	if (err) {
		platform_device_put(pdev);
		return err;
	}
	return devm_add_action_or_reset(board, remove_device, pdev);
}

static int __init board_init(void)
{
	int err;

	board = root_device_register("model-panfrost-board");
	if (IS_ERR(board))
		return PTR_ERR(board);

	err = add_clock() ?: add_irqs() ?: add_gpu() ?: add_device();
	if (err)
		root_device_unregister(board);
	return err;
}
module_init(board_init);

static void __exit board_exit(void)
{
	root_device_unregister(board);
}
module_exit(board_exit);

MODULE_DESCRIPTION("A Mali-G52 for the stock panfrost driver, to test gpu_pmu");
MODULE_LICENSE("GPL");
