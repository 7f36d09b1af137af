/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The compiler includes this before each file of the v3d driver. It sends the
 * register accesses to the model, and lets a test lengthen the job timeout.
 */
#ifndef REDIRECT_H
#define REDIRECT_H

#include <linux/io.h>
#include <linux/jiffies.h>

#include "model_io.h"
#include "model_v3d.h"

#undef readl
#undef writel
#define readl					model_readl
#define writel					model_writel
#define devm_platform_ioremap_resource_byname	model_v3d_ioremap
#define msecs_to_jiffies			model_v3d_timeout

#endif
