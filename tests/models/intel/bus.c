// SPDX-License-Identifier: GPL-2.0
/* A PCI root in software for each GPU, which the PCI core scans as it would any other. */

#include "model.h"

#define FIRST_DOMAIN	0x100
#define GPU_DEVFN	PCI_DEVFN(2, 0)
#define PM_CAPABILITY	0xd0
/* Above 4 GiB, where firmware puts the real ones. */
#define TRAPPED_BASE	0x6000000000ULL

static struct gpu *gpu_of(struct pci_bus *bus)
{
	return container_of(to_pci_sysdata(bus), struct gpu, sysdata);
}

static u8 writable_bits(const struct gpu *gpu, int where)
{
	if (where >= PCI_BASE_ADDRESS_0 && where < PCI_BASE_ADDRESS_2)
		return -resource_size(&gpu->bar) >> (where - PCI_BASE_ADDRESS_0) * BITS_PER_BYTE;
	if (where == PM_CAPABILITY + PCI_PM_CTRL)
		return PCI_PM_CTRL_STATE_MASK;
	return where == PCI_COMMAND ? PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER : 0;
}

static int read_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	if (devfn != GPU_DEVFN || where + size > PCI_CFG_SPACE_SIZE)
		return PCIBIOS_DEVICE_NOT_FOUND;

	*value = 0;
	memcpy(value, gpu_of(bus)->config + where, size);
	return PCIBIOS_SUCCESSFUL;
}

static int write_config(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	struct gpu *gpu = gpu_of(bus);

	if (devfn != GPU_DEVFN || where + size > PCI_CFG_SPACE_SIZE)
		return PCIBIOS_DEVICE_NOT_FOUND;

	for (; size--; where++, value >>= BITS_PER_BYTE) {
		u8 mask = writable_bits(gpu, where);

		gpu->config[where] = (gpu->config[where] & ~mask) | (value & mask);
	}
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops config_ops = {
	.read = read_config,
	.write = write_config,
};

/* Returns NULL for a device that is not a model. */
struct gpu *bus_gpu_of(struct pci_dev *pdev)
{
	return pdev->bus->ops == &config_ops ? gpu_of(pdev->bus) : NULL;
}

static void fill_config(struct gpu *gpu)
{
	const u32 words[PCI_CFG_SPACE_SIZE / 4] = {
		[PCI_VENDOR_ID / 4] = gpu->set.device << 16 | 0x8086,
		[PCI_COMMAND / 4] = PCI_STATUS_CAP_LIST << 16 | PCI_COMMAND_MEMORY,
		[PCI_CLASS_REVISION / 4] = gpu->set.class << 8,
		[PCI_BASE_ADDRESS_0 / 4] = (u32)gpu->bar.start | PCI_BASE_ADDRESS_MEM_TYPE_64,
		[PCI_BASE_ADDRESS_1 / 4] = upper_32_bits(gpu->bar.start),
		[PCI_CAPABILITY_LIST / 4] = PM_CAPABILITY,
		/* Version 3 of the capability, and the last in the list. */
		[PM_CAPABILITY / 4] = 3 << 16 | PCI_CAP_ID_PM,
		[(PM_CAPABILITY + PCI_PM_CTRL) / 4] = PCI_PM_CTRL_NO_SOFT_RESET,
	};

	memcpy(gpu->config, words, sizeof(words));
}

static int scan(struct gpu *gpu)
{
	LIST_HEAD(resources);

	pci_add_resource(&resources, &gpu->bus_numbers);
	pci_add_resource(&resources, &gpu->bar);
	gpu->bus = pci_scan_root_bus(NULL, 0, &config_ops, &gpu->sysdata, &resources);
	if (!gpu->bus) {
		pci_free_resource_list(&resources);
		return -ENOMEM;
	}

	pci_bus_claim_resources(gpu->bus);
	pci_bus_add_devices(gpu->bus);
	/* The guest has a device of its own named 0000:00:02.0, so this must follow the naming. */
	if (gpu->set.domain_zero)
		gpu->sysdata.domain = 0;
	gpu->pdev = pci_get_slot(gpu->bus, GPU_DEVFN);
	return gpu->pdev ? 0 : -ENODEV;
}

int bus_plug(struct gpu *gpu)
{
	u64 start = gpu->set.in_ram ? MODEL_RAM_BASE : TRAPPED_BASE + gpu->number * SZ_1G;
	int err;

	if (gpu->bus)
		return -EBUSY;
	if (!gpu->set.tiles || gpu->set.tiles > MAX_TILES)
		return -EINVAL;

	gpu->sysdata.domain = FIRST_DOMAIN + gpu->number;
	gpu->sysdata.node = NUMA_NO_NODE;
	gpu->bus_numbers = (struct resource) { .flags = IORESOURCE_BUS };
	gpu->bar = (struct resource)DEFINE_RES_MEM(start, gpu->set.tiles * TILE_BYTES);
	fill_config(gpu);

	err = hardware_add(gpu);
	if (err)
		return err;

	pci_lock_rescan_remove();
	err = scan(gpu);
	pci_unlock_rescan_remove();
	if (!gpu->bus)
		hardware_remove(gpu);
	else if (err)
		bus_unplug(gpu);
	return err;
}

void bus_unplug(struct gpu *gpu)
{
	struct pci_host_bridge *bridge;

	if (!gpu->bus)
		return;

	bridge = to_pci_host_bridge(gpu->bus->bridge);
	pci_dev_put(gpu->pdev);
	pci_lock_rescan_remove();
	pci_stop_root_bus(gpu->bus);
	pci_remove_root_bus(gpu->bus);
	pci_unlock_rescan_remove();
	/* The scan made it, and the removal only unregisters it. */
	pci_free_host_bridge(bridge);
	gpu->pdev = NULL;
	gpu->bus = NULL;
	hardware_remove(gpu);
}
