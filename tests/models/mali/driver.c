// SPDX-License-Identifier: GPL-2.0
/* Stand-ins for the three Mali drivers: their names, resources and power management. */

#include <linux/clk.h>
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/mod_devicetable.h>
#include <linux/pm_runtime.h>

#include "model.h"
#include "uses_scheduler.h"

#define AUTOSUSPEND_MS	50

static void set_power(bool on)
{
	unsigned long flags = gpu_lock();

	gpu.powered = on;
	gpu.truth.resumes += on;
	/* panthor soft-resets the GPU at each suspend. Its power domain may then go off. */
	if (!on && gpu.traits.loses_power)
		ipa_lose_power();
	else if (!on)
		ipa_reset();
	registers_mirror_power();
	gpu_unlock(flags);
}

static int stand_in_suspend(struct device *dev)
{
	set_power(false);
	clk_disable_unprepare(dev_get_drvdata(dev));
	return 0;
}

static int try_suspend(struct device *dev)
{
	while (READ_ONCE(gpu.traits.suspend) == SUSPEND_HANGS)
		fsleep(USEC_PER_MSEC);
	return READ_ONCE(gpu.traits.suspend) == SUSPEND_FAILS ? -EBUSY : stand_in_suspend(dev);
}

static int stand_in_resume(struct device *dev)
{
	int err = clk_prepare_enable(dev_get_drvdata(dev));

	if (!err)
		set_power(true);
	return err;
}

static irqreturn_t stand_in_interrupt(int irq, void *dev)
{
	return IRQ_HANDLED;
}

/* Both mainline drivers wake the GPU to shut it down. */
static void shut_down(void *dev)
{
	pm_runtime_get_sync(dev);
	pm_runtime_dont_use_autosuspend(dev);
	pm_runtime_disable(dev);
	stand_in_suspend(dev);
	pm_runtime_set_suspended(dev);
	pm_runtime_put_noidle(dev);
}

static int stand_in_probe(struct platform_device *pdev)
{
	struct resource *window = platform_get_resource(pdev, IORESOURCE_MEM, 0);
	struct device *dev = &pdev->dev;
	struct clk *clk = devm_clk_get_optional(dev, NULL);
	int err;

	if (IS_ERR(clk))
		return PTR_ERR(clk);
	dev_set_drvdata(dev, clk);

	if (!devm_request_mem_region(dev, window->start, resource_size(window), dev_name(dev)))
		return -EBUSY;

	for (int i = 0; i < NR_GPU_IRQS; i++) {
		err = devm_request_irq(dev, platform_get_irq(pdev, i), stand_in_interrupt,
				       IRQF_SHARED, dev_name(dev), dev);
		if (err)
			return err;
	}

	err = stand_in_add_devfreq(dev);
	if (err)
		return err;

	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_enable(dev);
	pm_runtime_get_sync(dev);
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
	return devm_add_action_or_reset(dev, shut_down, dev);
}

/* Like the real drivers, this suspends for system sleep whoever holds a reference. */
static DEFINE_RUNTIME_DEV_PM_OPS(stand_in_pm, try_suspend, stand_in_resume, NULL);

static const struct platform_device_id stand_in_ids[] = {
	{ .name = BOARD_DEVICE_NAME },
	{}
};

#define STAND_IN(_name) {					\
	.probe = stand_in_probe,				\
	.id_table = stand_in_ids,				\
	.driver.name = _name,					\
	.driver.pm = &stand_in_pm,				\
	.driver.probe_type = PROBE_FORCE_SYNCHRONOUS,		\
}

struct platform_driver stand_ins[NR_STAND_INS] = {
	[PANTHOR] = STAND_IN("panthor"),
	[PANFROST] = STAND_IN("panfrost"),
	[KBASE] = STAND_IN("mali"),
};
