// SPDX-License-Identifier: GPL-2.0
/* The PCI driver, which takes its steps in the order of i915's probe and remove. */

#include <linux/pm_runtime.h>

#include "model.h"

/* Commands need a bound GPU, and its engines can be defined only while it is unbound. */
static void set_bound(struct gpu *gpu, struct pci_dev *pdev)
{
	mutex_lock(&gpu->command_lock);
	engines_stop_and_park(gpu);
	raw_spin_lock_irq(&gpu->lock);
	gpu->pdev = pdev;
	raw_spin_unlock_irq(&gpu->lock);
	mutex_unlock(&gpu->command_lock);
}

static void remove_hardware(struct gpu *gpu, struct pci_dev *pdev)
{
	set_bound(gpu, NULL);
	cancel_delayed_work_sync(&gpu->park_work);
	model_intel_detach(pdev);
}

/* i915 carries on without a PMU. */
static void add_pmu(struct gpu *gpu)
{
	mutex_lock(&gpu->command_lock);
	gpu->pmu = pmu_add(gpu);
	mutex_unlock(&gpu->command_lock);
}

static void remove_pmu(struct gpu *gpu)
{
	WARN(READ_ONCE(gpu->truth.open),
	     "i915's PMU goes with events open, which is a use after free before Linux 6.16\n");

	mutex_lock(&gpu->command_lock);
	if (gpu->pmu)
		pmu_remove(gpu->pmu);
	gpu->pmu = NULL;
	gpu->callbacks.pmu = NULL;
	mutex_unlock(&gpu->command_lock);
}

static int i915_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	int number = model_intel_number(pdev);
	struct gpu *gpu;
	int err;

	if (number < 0)
		return number;

	gpu = &gpus[number];
	err = model_intel_attach(pdev, &gpu->for_registers);
	if (err)
		return err;

	pci_set_drvdata(pdev, gpu);
	set_bound(gpu, pdev);

	add_pmu(gpu);
	gpu->card = card_add(gpu, &pdev->dev);
	if (IS_ERR(gpu->card)) {
		remove_pmu(gpu);
		remove_hardware(gpu, pdev);
		return PTR_ERR(gpu->card);
	}

	pm_runtime_set_autosuspend_delay(&pdev->dev, gpu->set.autosuspend_ms);
	pm_runtime_mark_last_busy(&pdev->dev);
	pm_runtime_use_autosuspend(&pdev->dev);
	if (gpu->set.integrated)
		pm_runtime_allow(&pdev->dev);
	pm_runtime_put_autosuspend(&pdev->dev);
	return 0;
}

static void i915_remove(struct pci_dev *pdev)
{
	struct gpu *gpu = pci_get_drvdata(pdev);

	pm_runtime_get_sync(&pdev->dev);
	pm_runtime_dont_use_autosuspend(&pdev->dev);
	remove_pmu(gpu);
	card_remove(gpu->card);
	remove_hardware(gpu, pdev);
}

static int power_down(struct device *dev)
{
	model_intel_set_power(to_pci_dev(dev), false);
	return 0;
}

static int power_up(struct device *dev)
{
	model_intel_set_power(to_pci_dev(dev), true);
	return 0;
}

static int runtime_resume(struct device *dev)
{
	struct gpu *gpu = dev_get_drvdata(dev);

	raw_spin_lock_irq(&gpu->lock);
	gpu->truth.resumes++;
	raw_spin_unlock_irq(&gpu->lock);
	return power_up(dev);
}

/* i915 lets no work outlast a system sleep. */
static int system_suspend(struct device *dev)
{
	struct gpu *gpu = dev_get_drvdata(dev);

	mutex_lock(&gpu->command_lock);
	engines_stop_and_park(gpu);
	mutex_unlock(&gpu->command_lock);
	return power_down(dev);
}

static const struct dev_pm_ops i915_pm = {
	SYSTEM_SLEEP_PM_OPS(system_suspend, power_up)
	RUNTIME_PM_OPS(power_down, runtime_resume, NULL)
};

/* It lists no devices: a test picks one with driver_override. */
struct pci_driver i915_driver = {
	.name = "i915",
	.probe = i915_probe,
	.remove = i915_remove,
	.driver.pm = &i915_pm,
};
