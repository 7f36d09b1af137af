/* SPDX-License-Identifier: GPL-2.0 */
/* What the panfrost driver calls in place of the kernel's functions. See redirect.h. */
#ifndef BOARD_H
#define BOARD_H

#include <linux/io-pgtable.h>
#include <linux/platform_device.h>

void __iomem *model_panfrost_ioremap(struct platform_device *pdev, unsigned int index);
const void *model_panfrost_match_data(const struct device *dev);
struct io_pgtable_ops *model_panfrost_alloc_page_table(enum io_pgtable_fmt format,
						       struct io_pgtable_cfg *config, void *cookie);
void model_panfrost_free_page_table(struct io_pgtable_ops *ops);
unsigned long model_panfrost_timeout(unsigned int ms);

#endif
