// SPDX-License-Identifier: GPL-2.0
/*
 * Register windows and interrupts for the hardware models. An access that misses
 * its mapping or its window warns, which fails the test.
 */

#include <linux/device.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/ioport.h>
#include <linux/irq.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rculist.h>

#include "model_io.h"

/* Past the interrupts that a PC has wired. */
#define FIRST_IRQ	64
#define MAX_MAPPINGS	16
/* A mapping's addresses are its number, from 1, above this many bits of offset. */
#define OFFSET_BITS	28

/* Protects changes to both. Process context; accesses read them under RCU. */
static DEFINE_MUTEX(lock);
static LIST_HEAD(windows);
static struct mapping {
	phys_addr_t start;
	size_t size;
} mappings[MAX_MAPPINGS];

void model_window_add(struct model_window *window)
{
	mutex_lock(&lock);
	list_add_rcu(&window->node, &windows);
	mutex_unlock(&lock);
}
EXPORT_SYMBOL_GPL(model_window_add);

void model_window_remove(struct model_window *window)
{
	mutex_lock(&lock);
	list_del_rcu(&window->node);
	mutex_unlock(&lock);
	synchronize_rcu();
}
EXPORT_SYMBOL_GPL(model_window_remove);

static struct model_window *find_window(phys_addr_t start, size_t size)
{
	struct model_window *window;

	list_for_each_entry_rcu(window, &windows, node, lockdep_is_held(&lock)) {
		if (start >= window->start && start + size <= window->start + window->size)
			return window;
	}
	WARN(1, "no model answers for %zu bytes at %pa\n", size, &start);
	return NULL;
}

void __iomem *model_ioremap(phys_addr_t start, size_t size)
{
	unsigned long number = 0;

	mutex_lock(&lock);
	for (int i = 0; !number && i < MAX_MAPPINGS; i++) {
		if (mappings[i].size || !find_window(start, size))
			continue;
		mappings[i] = (struct mapping) { start, size };
		number = i + 1;
	}
	mutex_unlock(&lock);
	return (void __iomem *)(number << OFFSET_BITS);
}
EXPORT_SYMBOL_GPL(model_ioremap);

static struct mapping *mapping_of(const void __iomem *address)
{
	unsigned long i = ((unsigned long)address >> OFFSET_BITS) - 1;

	if (WARN(i >= MAX_MAPPINGS || !mappings[i].size, "the address is not mapped\n"))
		return NULL;
	return &mappings[i];
}

void model_iounmap(const void __iomem *address)
{
	struct mapping *mapping;

	mutex_lock(&lock);
	mapping = mapping_of(address);
	if (mapping)
		mapping->size = 0;
	mutex_unlock(&lock);
}
EXPORT_SYMBOL_GPL(model_iounmap);

static void unmap_action(void *address)
{
	model_iounmap((__force void __iomem *)address);
}

void __iomem *model_devm_ioremap_resource(struct device *dev, const struct resource *resource)
{
	void __iomem *address;
	int err;

	if (!resource)
		return IOMEM_ERR_PTR(-EINVAL);

	address = model_ioremap(resource->start, resource_size(resource));
	if (!address)
		return IOMEM_ERR_PTR(-ENOMEM);

	err = devm_add_action_or_reset(dev, unmap_action, (__force void *)address);
	return err ? IOMEM_ERR_PTR(err) : address;
}
EXPORT_SYMBOL_GPL(model_devm_ioremap_resource);

static struct model_window *resolve(const void __iomem *address, u32 *offset)
{
	unsigned long in_mapping = (unsigned long)address & GENMASK(OFFSET_BITS - 1, 0);
	struct mapping *mapping = mapping_of(address);
	struct model_window *window;

	if (!mapping || WARN(in_mapping >= mapping->size || in_mapping % sizeof(u32),
			     "offset %#lx is unaligned or past its mapping\n", in_mapping))
		return NULL;

	window = find_window(mapping->start + in_mapping, sizeof(u32));
	if (window)
		*offset = mapping->start + in_mapping - window->start;
	return window;
}

u32 model_readl(const void __iomem *address)
{
	struct model_window *window;
	u32 offset, value = U32_MAX;

	rcu_read_lock();
	window = resolve(address, &offset);
	if (window)
		value = window->read(window, offset);
	rcu_read_unlock();
	return value;
}
EXPORT_SYMBOL_GPL(model_readl);

void model_writel(u32 value, void __iomem *address)
{
	struct model_window *window;
	u32 offset;

	rcu_read_lock();
	window = resolve(address, &offset);
	if (window)
		window->write(window, offset, value);
	rcu_read_unlock();
}
EXPORT_SYMBOL_GPL(model_writel);

int model_irq_create(void)
{
	int irq = irq_alloc_desc_from(FIRST_IRQ, NUMA_NO_NODE);

	if (irq >= 0) {
		irq_set_chip_and_handler(irq, &dummy_irq_chip, handle_simple_irq);
		irq_clear_status_flags(irq, IRQ_NOREQUEST);
	}
	return irq;
}
EXPORT_SYMBOL_GPL(model_irq_create);

void model_irq_destroy(int irq)
{
	irq_free_desc(irq);
}
EXPORT_SYMBOL_GPL(model_irq_destroy);

void model_irq_raise(int irq)
{
	generic_handle_irq_safe(irq);
}
EXPORT_SYMBOL_GPL(model_irq_raise);

static void __exit model_io_exit(void)
{
	for (int i = 0; i < MAX_MAPPINGS; i++)
		WARN(mappings[i].size, "%pa was never unmapped\n", &mappings[i].start);
}
module_exit(model_io_exit);

MODULE_DESCRIPTION("Register windows and interrupts for gpu_pmu's test models");
MODULE_LICENSE("GPL");
