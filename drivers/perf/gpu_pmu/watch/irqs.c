// SPDX-License-Identifier: GPL-2.0
/* Finds the interrupts that a device's driver handles. */

#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irqdesc.h>
#include <linux/pci.h>
#include <linux/platform_device.h>

#include "watch.h"

static int nth_irq(struct device *dev, unsigned int n)
{
	if (dev_is_pci(dev))
		return pci_irq_vector(to_pci_dev(dev), n);
	if (dev_is_platform(dev))
		return platform_get_irq_optional(to_platform_device(dev), n);
	return -ENXIO;
}

/* Returns 0, 1, or 2 for more. */
static unsigned int count_handlers(unsigned int irq)
{
	struct irq_data *data;
	unsigned int count = 0;

	rcu_read_lock();
	data = irq_get_irq_data(irq);
	if (data) {
		struct irq_desc *desc = irq_data_to_desc(data);

		raw_spin_lock_irq(&desc->lock);
		count = desc->action ? 1 + !!desc->action->next : 0;
		raw_spin_unlock_irq(&desc->lock);
	}
	rcu_read_unlock();
	return count;
}

/* Returns how many IRQs it has put into @irqs, or 0 if one is shared or there are too many. */
unsigned int gpu_pmu_find_irqs(struct device *dev, unsigned int irqs[GPU_PMU_MAX_IRQS])
{
	unsigned int count = 0;
	int irq;

	/* A virtio device's interrupts are those of its transport. */
	if (!dev_is_pci(dev) && !dev_is_platform(dev) && dev->parent)
		dev = dev->parent;

	for (unsigned int n = 0; (irq = nth_irq(dev, n)) > 0; n++) {
		unsigned int handlers = count_handlers(irq);

		if (!handlers)
			continue;
		/* The kernel's count for a shared line includes the other devices. */
		if (handlers > 1 || count == GPU_PMU_MAX_IRQS)
			return 0;
		irqs[count++] = irq;
	}
	return count;
}
EXPORT_SYMBOL_GPL(gpu_pmu_find_irqs);
