/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the hardware models share: register windows whose accesses call a model,
 * and interrupts that software raises. It knows nothing of any GPU.
 */
#ifndef MODEL_IO_H
#define MODEL_IO_H

#include <linux/list.h>
#include <linux/sizes.h>
#include <linux/types.h>

struct device;
struct resource;

/* Memory that scripts/vm keeps from the kernel, for windows that ioremap() really maps. */
#define MODEL_RAM_BASE	(IS_ENABLED(CONFIG_ARM64) ? 0xbe000000 : 0x20000000)
#define MODEL_RAM_SIZE	SZ_32M

/**
 * struct model_window - a range of physical addresses that a model answers for
 * @start: its first address
 * @size: its length
 * @read: answers a 32-bit read. Any context, usually inside a snapshot, where
 *	ktime_get_mono_fast_ns() is safe and ktime_get() is not.
 * @write: takes a 32-bit write, likewise
 * @node: private
 */
struct model_window {
	phys_addr_t start;
	size_t size;
	u32 (*read)(struct model_window *window, u32 offset);
	void (*write)(struct model_window *window, u32 offset, u32 value);
	struct list_head node;
};

void model_window_add(struct model_window *window);
void model_window_remove(struct model_window *window);

void __iomem *model_ioremap(phys_addr_t start, size_t size);
void model_iounmap(const void __iomem *address);
/* Stands in for devm_ioremap_resource(), and so returns an ERR_PTR() on failure. */
void __iomem *model_devm_ioremap_resource(struct device *dev, const struct resource *resource);
u32 model_readl(const void __iomem *address);
void model_writel(u32 value, void __iomem *address);

/* Returns an interrupt that request_irq() accepts, or a negative errno. */
int model_irq_create(void);
void model_irq_destroy(int irq);
void model_irq_raise(int irq);

#endif
