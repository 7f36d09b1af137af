/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sends the register accesses of whatever is included after it to the models, and
 * adds up the delays in each of its snapshots.
 */
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/pci.h>

#include "model_io.h"
#include "watch/watch.h"

static unsigned int longest_wait_us;
module_param(longest_wait_us, uint, 0444);
MODULE_PARM_DESC(longest_wait_us, "The most that one snapshot has spent in udelay()");

static DEFINE_PER_CPU(unsigned int, waited_us);
/* GPUs that are plugged in at the same time must be of one kind. */
static int (*real_snapshot)(void *priv, struct gpu_pmu_snapshot *snapshot);

static inline void counted_udelay(unsigned int us)
{
	this_cpu_add(waited_us, us);
	udelay(us);
}

static int timed_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	int err;

	this_cpu_write(waited_us, 0);
	err = real_snapshot(priv, snapshot);
	longest_wait_us = max(longest_wait_us, *this_cpu_ptr(&waited_us));
	return err;
}

static struct gpu_pmu_source *add_timed_source(struct gpu_pmu_gpu *gpu,
					       const struct gpu_pmu_desc *desc, void *priv)
{
	struct gpu_pmu_desc timed = *desc;

	real_snapshot = desc->ops.snapshot;
	timed.ops.snapshot = timed_snapshot;
	return gpu_pmu_gpu_add_source(gpu, &timed, priv);
}

#undef udelay
#define udelay			counted_udelay
#define gpu_pmu_gpu_add_source	add_timed_source

#undef ioremap
#undef iounmap
#undef readl
#undef writel
#define ioremap	model_ioremap
#define iounmap	model_iounmap
#define readl	model_readl
#define writel	model_writel
