// SPDX-License-Identifier: GPL-2.0
/* Page tables that only this model can walk. The driver's addresses have 32 bits. */

#include <linux/io.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "board.h"
#include "page_table.h"

struct page_table {
	struct io_pgtable_ops ops;
	u32 transtab;
};

/* The page frames of all tables, so that a register that outlives its table finds nothing. */
static DEFINE_XARRAY(frames);

static unsigned long key(u32 transtab, u32 address)
{
	return (unsigned long)transtab << 32 | address >> PAGE_SHIFT;
}

static u32 transtab_of(struct io_pgtable_ops *ops)
{
	return container_of(ops, struct page_table, ops)->transtab;
}

void *page_table_look_up(u32 transtab, u32 address)
{
	void *frame = xa_load(&frames, key(transtab, address));

	return frame ? phys_to_virt(PFN_PHYS(xa_to_value(frame))) + offset_in_page(address) : NULL;
}

static int map_pages(struct io_pgtable_ops *ops, unsigned long iova, phys_addr_t paddr,
		     size_t size, size_t count, int prot, gfp_t gfp, size_t *mapped)
{
	int err = 0;

	for (*mapped = 0; !err && *mapped < size * count; *mapped += PAGE_SIZE)
		err = xa_insert(&frames, key(transtab_of(ops), iova + *mapped),
				xa_mk_value(PHYS_PFN(paddr + *mapped)), gfp);
	return err;
}

static size_t unmap_pages(struct io_pgtable_ops *ops, unsigned long iova, size_t size,
			  size_t count, struct iommu_iotlb_gather *gather)
{
	for (size_t done = 0; done < size * count; done += PAGE_SIZE)
		xa_erase(&frames, key(transtab_of(ops), iova + done));
	return size * count;
}

static phys_addr_t iova_to_phys(struct io_pgtable_ops *ops, unsigned long iova)
{
	void *memory = page_table_look_up(transtab_of(ops), iova);

	return memory ? virt_to_phys(memory) : 0;
}

struct io_pgtable_ops *model_panfrost_alloc_page_table(enum io_pgtable_fmt format,
						       struct io_pgtable_cfg *config, void *cookie)
{
	struct page_table *table = kzalloc(sizeof(*table), GFP_KERNEL);
	static atomic_t tables;

	if (!table)
		return NULL;

	table->ops.map_pages = map_pages;
	table->ops.unmap_pages = unmap_pages;
	table->ops.iova_to_phys = iova_to_phys;
	table->transtab = atomic_inc_return(&tables);
	config->arm_mali_lpae_cfg.transtab = table->transtab;
	return &table->ops;
}
EXPORT_SYMBOL_GPL(model_panfrost_alloc_page_table);

void model_panfrost_free_page_table(struct io_pgtable_ops *ops)
{
	u32 transtab = transtab_of(ops);
	unsigned long index;
	void *frame;

	xa_for_each_range(&frames, index, frame, key(transtab, 0), key(transtab, U32_MAX))
		xa_erase(&frames, index);
	kfree(container_of(ops, struct page_table, ops));
}
EXPORT_SYMBOL_GPL(model_panfrost_free_page_table);
