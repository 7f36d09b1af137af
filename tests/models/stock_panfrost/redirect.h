/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The compiler includes this before each file of the panfrost driver. It sends
 * to the model what an x86-64 guest lacks: the registers, a device tree and
 * Arm's page tables.
 */
#ifndef REDIRECT_H
#define REDIRECT_H

#include <linux/io-pgtable.h>
#include <linux/io.h>
#include <linux/jiffies.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_opp.h>

#include "board.h"
#include "model_io.h"

#undef readl
#undef readl_relaxed
#undef writel
#define readl				model_readl
#define readl_relaxed			model_readl
#define writel				model_writel
#define devm_platform_ioremap_resource	model_panfrost_ioremap
#define of_device_get_match_data	model_panfrost_match_data
#define alloc_io_pgtable_ops		model_panfrost_alloc_page_table
#define free_io_pgtable_ops		model_panfrost_free_page_table
#define msecs_to_jiffies		model_panfrost_timeout

/* The board has no table of clock rates, so the driver does without devfreq. */
static inline int no_opp_table(struct device *dev)
{
	return -ENODEV;
}

#define devm_pm_opp_of_add_table	no_opp_table

#endif
