// SPDX-License-Identifier: GPL-2.0
/* A GPU as the one device on a PCI bus in software. */

#include <linux/pm_runtime.h>

#include "model.h"

static struct gpu *gpu_on(struct pci_bus *bus)
{
	return container_of(bus->sysdata, struct gpu, slot.sysdata);
}

static int read_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	const struct slot *slot = &gpu_on(bus)->slot;
	u32 word = 0;

	if (devfn)
		return PCIBIOS_DEVICE_NOT_FOUND;

	if (where / 4 == PCI_VENDOR_ID / 4 || where / 4 == PCI_SUBSYSTEM_VENDOR_ID / 4)
		word = slot->device << 16 | slot->vendor;
	else if (where / 4 == PCI_CLASS_REVISION / 4)
		word = slot->class << 8;
	*value = word >> where % 4 * BITS_PER_BYTE & GENMASK(size * BITS_PER_BYTE - 1, 0);
	return PCIBIOS_SUCCESSFUL;
}

static int ignore_write(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops config_ops = { .read = read_config, .write = ignore_write };

/* The PCI core has enabled runtime PM, but forbids it and holds a reference for the driver. */
static int slot_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct device *dev = &pdev->dev;
	int ret;

	if (pdev->bus->ops != &config_ops ||
	    strcmp(gpu_on(pdev->bus)->driver_name, dev->driver->name))
		return -ENODEV;

	ret = card_bind(dev, gpu_on(pdev->bus));
	if (ret)
		return ret;
	pm_runtime_allow(dev);
	pm_runtime_put_noidle(dev);
	return 0;
}

static void slot_remove(struct pci_dev *pdev)
{
	pm_runtime_get_noresume(&pdev->dev);
	pm_runtime_forbid(&pdev->dev);
	pm_runtime_dont_use_autosuspend(&pdev->dev);
}

int slot_register_driver(struct pci_driver *driver, const char *name)
{
	/* QEMU's own devices have another subsystem vendor. */
	static const struct pci_device_id ids[] = {
		{ PCI_DEVICE_SUB(PCI_ANY_ID, PCI_ANY_ID, PCI_VENDOR_ID_ATI, PCI_ANY_ID) },
		{ PCI_DEVICE_SUB(PCI_ANY_ID, PCI_ANY_ID, PCI_VENDOR_ID_INTEL, PCI_ANY_ID) },
		{}
	};

	driver->name = name;
	driver->id_table = ids;
	driver->probe = slot_probe;
	driver->remove = slot_remove;
	driver->driver.pm = &card_pm_ops;
	return pci_register_driver(driver);
}

struct device *slot_plug(struct gpu *gpu)
{
	struct slot *slot = &gpu->slot;
	struct pci_dev *pdev;
	LIST_HEAD(resources);

#ifdef CONFIG_X86
	slot->sysdata = (struct pci_sysdata) { .domain = SLOT_DOMAIN, .node = NUMA_NO_NODE };
#else
	/* Elsewhere a root needs what only firmware describes. */
	return ERR_PTR(-EOPNOTSUPP);
#endif
	slot->numbers = (struct resource) { .start = gpu->id, .end = gpu->id };
	slot->numbers.flags = IORESOURCE_BUS;
	pci_add_resource(&resources, &slot->numbers);
	pci_lock_rescan_remove();
	slot->bus = pci_scan_root_bus(NULL, gpu->id, &config_ops, &slot->sysdata, &resources);
	if (slot->bus) {
		pdev = list_first_entry(&slot->bus->devices, struct pci_dev, bus_list);
		pdev->irq = gpu->irq;
		pci_bus_add_devices(slot->bus);
	}
	pci_unlock_rescan_remove();
	pci_free_resource_list(&resources);
	return slot->bus ? &pdev->dev : ERR_PTR(-ENOMEM);
}

void slot_unplug(struct slot *slot)
{
	struct pci_host_bridge *bridge = to_pci_host_bridge(slot->bus->bridge);

	pci_lock_rescan_remove();
	pci_stop_root_bus(slot->bus);
	pci_remove_root_bus(slot->bus);
	pci_unlock_rescan_remove();
	pci_free_host_bridge(bridge);
}
