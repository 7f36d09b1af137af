/* SPDX-License-Identifier: GPL-2.0 */
/* What the v3d driver calls in place of the kernel's functions. See redirect.h. */
#ifndef MODEL_V3D_H
#define MODEL_V3D_H

#include <linux/platform_device.h>

void __iomem *model_v3d_ioremap(struct platform_device *pdev, const char *name);
unsigned long model_v3d_timeout(unsigned int ms);

#endif
