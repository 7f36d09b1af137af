// SPDX-License-Identifier: GPL-2.0
/* A PCI root in software, with devices that have nothing but an identity. */

#include "model.h"

static struct pci_sysdata sysdata = { .domain = GPU_DOMAIN, .node = NUMA_NO_NODE };
static struct resource bus_numbers = { .start = GPU_BUS, .end = GPU_BUS, .flags = IORESOURCE_BUS };
static struct pci_bus *root;
static unsigned long plugged;

static int read_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	static const u32 config[PCI_CFG_SPACE_SIZE / 4] = {
		[PCI_VENDOR_ID / 4] = GPU_DEVICE_ID << 16 | GPU_VENDOR_ID,
		[PCI_CLASS_REVISION / 4] = PCI_CLASS_DISPLAY_3D << 16,
	};

	if (PCI_FUNC(devfn) || !test_bit(PCI_SLOT(devfn), &plugged) ||
	    where + size > sizeof(config))
		return PCIBIOS_DEVICE_NOT_FOUND;

	*value = 0;
	memcpy(value, (const u8 *)config + where, size);
	return PCIBIOS_SUCCESSFUL;
}

static int write_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops config_ops = {
	.read = read_config,
	.write = write_config,
};

bool bus_has(struct pci_dev *pdev)
{
	return pdev->bus->ops == &config_ops;
}

int bus_plug(unsigned int index)
{
	struct pci_dev *pdev;

	set_bit(index, &plugged);
	pci_lock_rescan_remove();
	pdev = pci_scan_single_device(root, PCI_DEVFN(index, 0));
	pci_bus_add_devices(root);
	pci_unlock_rescan_remove();
	return pdev ? 0 : -ENODEV;
}

int bus_create(void)
{
	LIST_HEAD(resources);

	pci_add_resource(&resources, &bus_numbers);
	pci_lock_rescan_remove();
	root = pci_scan_root_bus(NULL, GPU_BUS, &config_ops, &sysdata, &resources);
	pci_unlock_rescan_remove();
	if (!root)
		pci_free_resource_list(&resources);
	return root ? 0 : -ENOMEM;
}

void bus_destroy(void)
{
	struct pci_host_bridge *bridge = to_pci_host_bridge(root->bridge);

	pci_lock_rescan_remove();
	pci_stop_root_bus(root);
	pci_remove_root_bus(root);
	pci_unlock_rescan_remove();
	/* The scan made it, and the removal only unregisters it. */
	pci_free_host_bridge(bridge);
}
