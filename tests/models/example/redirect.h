/* SPDX-License-Identifier: GPL-2.0 */
/* Sends the example's register accesses to its model. */
#include <linux/io.h>
#include <linux/platform_device.h>

#include "model_io.h"

static inline void __iomem *ioremap_in_model(struct platform_device *pdev, unsigned int index)
{
	return model_devm_ioremap_resource(&pdev->dev,
					   platform_get_resource(pdev, IORESOURCE_MEM, index));
}

#undef readl
#undef writel
#define readl				model_readl
#define writel				model_writel
#define devm_platform_ioremap_resource	ioremap_in_model
