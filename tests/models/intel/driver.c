// SPDX-License-Identifier: GPL-2.0
/*
 * Stand-ins for the drivers that may own an Intel GPU. They list no devices: a
 * test picks one with driver_override. The registers may be touched only while
 * one of them is bound and has the device powered.
 */

#include <linux/interrupt.h>
#include <linux/pm_runtime.h>

#include "model.h"
#include "uses_scheduler.h"

static irqreturn_t handle_interrupt(int irq, void *data)
{
	return IRQ_HANDLED;
}

/* As with MSI, the interrupt exists only while the driver is bound. */
static int add_interrupt(struct pci_dev *pdev, struct gpu *gpu)
{
	int irq = model_irq_create();
	int err;

	if (irq < 0)
		return irq;

	err = request_irq(irq, handle_interrupt, IRQF_SHARED, dev_driver_string(&pdev->dev), gpu);
	if (err)
		model_irq_destroy(irq);
	else
		pdev->irq = irq;
	return err;
}

int model_intel_number(struct pci_dev *pdev)
{
	struct gpu *gpu = bus_gpu_of(pdev);

	return gpu ? gpu->number : -ENODEV;
}
EXPORT_SYMBOL_GPL(model_intel_number);

int model_intel_attach(struct pci_dev *pdev, struct model_intel_engines *engines)
{
	struct gpu *gpu = bus_gpu_of(pdev);
	int err = pcim_enable_device(pdev) ?: add_interrupt(pdev, gpu);

	if (err)
		return err;

	hardware_set_power(gpu, true);
	hardware_set_engines(gpu, engines);
	return 0;
}
EXPORT_SYMBOL_GPL(model_intel_attach);

void model_intel_detach(struct pci_dev *pdev)
{
	struct gpu *gpu = bus_gpu_of(pdev);

	hardware_set_engines(gpu, NULL);
	hardware_set_power(gpu, false);
	free_irq(pdev->irq, gpu);
	model_irq_destroy(pdev->irq);
	pdev->irq = 0;
}
EXPORT_SYMBOL_GPL(model_intel_detach);

void model_intel_set_power(struct pci_dev *pdev, bool on)
{
	hardware_set_power(bus_gpu_of(pdev), on);
}
EXPORT_SYMBOL_GPL(model_intel_set_power);

void model_intel_leave_rc6(struct pci_dev *pdev)
{
	hardware_set_idle(bus_gpu_of(pdev)->tiles, false);
}
EXPORT_SYMBOL_GPL(model_intel_leave_rc6);

static int stand_in_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct gpu *gpu = bus_gpu_of(pdev);
	int err;

	if (!gpu)
		return -ENODEV;

	err = model_intel_attach(pdev, NULL);
	if (err)
		return err;

	pci_set_drvdata(pdev, gpu);

	/* There is no physical function behind it, so the PCI core must never see the flag. */
	if (gpu->set.function == VIRTUAL_ON_HOST) {
		pdev->is_virtfn = true;
		return 0;
	}

	/* It stays awake until power/control says "auto". */
	pm_runtime_set_autosuspend_delay(&pdev->dev, 0);
	pm_runtime_use_autosuspend(&pdev->dev);
	pm_runtime_put_autosuspend(&pdev->dev);
	return 0;
}

static void stand_in_remove(struct pci_dev *pdev)
{
	if (!pdev->is_virtfn) {
		pm_runtime_get_noresume(&pdev->dev);
		pm_runtime_dont_use_autosuspend(&pdev->dev);
	}
	pdev->is_virtfn = false;
	model_intel_detach(pdev);
}

static int power_down(struct device *dev)
{
	hardware_set_power(dev_get_drvdata(dev), false);
	return 0;
}

static int power_up(struct device *dev)
{
	hardware_set_power(dev_get_drvdata(dev), true);
	return 0;
}

/* As in the real drivers, system sleep cuts power and leaves the runtime status active. */
static const struct dev_pm_ops stand_in_pm = {
	SYSTEM_SLEEP_PM_OPS(power_down, power_up)
	RUNTIME_PM_OPS(power_down, power_up, NULL)
};

#define STAND_IN(driver_name) {			\
	.name = driver_name,			\
	.probe = stand_in_probe,		\
	.remove = stand_in_remove,		\
	.driver.pm = &stand_in_pm,		\
}

/* "i915" is last, so that it can go while the others stay. */
static struct pci_driver stand_ins[] = { STAND_IN("xe"), STAND_IN("vfio-pci"), STAND_IN("i915") };
static int nr_registered;

static void keep_first(int count)
{
	while (nr_registered > count)
		pci_unregister_driver(&stand_ins[--nr_registered]);
}

void model_intel_give_up_i915(void)
{
	keep_first(ARRAY_SIZE(stand_ins) - 1);
}
EXPORT_SYMBOL_GPL(model_intel_give_up_i915);

int drivers_register(void)
{
	for (; nr_registered < ARRAY_SIZE(stand_ins); nr_registered++) {
		int err = pci_register_driver(&stand_ins[nr_registered]);

		if (err) {
			keep_first(0);
			return err;
		}
	}
	return 0;
}

void drivers_unregister(void)
{
	keep_first(0);
}
