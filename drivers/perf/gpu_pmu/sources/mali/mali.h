/* SPDX-License-Identifier: GPL-2.0 */
/* Arm Mali GPUs, with either front end. */
#ifndef GPU_PMU_MALI_H
#define GPU_PMU_MALI_H

#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/notifier.h>

#include "watch/watch.h"
#include "estimate.h"

#define MALI_GPU_ID		0x000
/* The architecture's major number, and the product's within it. */
#define MALI_PRODUCT(gpu_id)	(((gpu_id) >> 16) & 0xf00f)

/**
 * struct mali_clock - the clock whose cycles a GPU counts
 * @clk: the clock
 * @source: the source that is told of its rate
 * @clk_notifier: hears of changes made through the clock framework
 * @devfreq: the GPU's devfreq, with a reference held, or NULL
 * @devfreq_notifier: hears of changes made through that
 * @lock: protects @hz, and keeps reports to @source in order. Process context,
 *	inside the locks of devfreq and of the clock framework.
 * @hz: the rate that @source was last given
 */
struct mali_clock {
	struct clk *clk;
	struct gpu_pmu_source *source;
	struct notifier_block clk_notifier;
	struct devfreq *devfreq;
	struct notifier_block devfreq_notifier;
	struct mutex lock;	/* hz */
	unsigned long hz;
};

int mali_clock_follow(struct mali_clock *clock, struct device *dev);
void mali_clock_unfollow(struct mali_clock *clock);

/**
 * struct mali_gpu - one GPU
 * @regs: its registers
 * @gpu_id: GPU_ID
 * @known: its front end knows the product
 * @csf: what a GPU with the Command Stream Frontend needs
 * @csf.layout: its counter indices
 * @csf.l2_features: L2_FEATURES
 * @csf.selected: our counters are written in the select registers. The core
 *	serializes the use of this and the next three.
 * @csf.programmed: APPLY was issued for them, and the block has not restarted since
 * @csf.unfinished: the command that was last issued, if we gave up waiting for it,
 *	or else 0
 * @csf.budget_us: how much longer the current snapshot may wait
 * @csf.clock: the clock that its front end counts
 * @jm: what a GPU with a Job Manager needs
 * @jm.slots: a bit for each job slot
 * @jm.now: the latest time of any snapshot; the core serializes its use
 * @jm.estimate: the busy time; likewise
 * @jm.unreachable: a status read as all ones at the last look; likewise
 */
struct mali_gpu {
	void __iomem *regs;
	u32 gpu_id;
	bool known;
	struct {
		const struct csf_layout *layout;
		u32 l2_features;
		bool selected;
		bool programmed;
		u32 unfinished;
		unsigned int budget_us;
		struct mali_clock clock;
	} csf;
	struct {
		unsigned long slots;
		u64 now;
		struct mali_estimate estimate;
		bool unreachable;
	} jm;
};

/**
 * struct mali_front_end - what differs between the two kinds of GPU
 * @size: how much of the register window it uses
 * @identify: see &struct gpu_pmu_backend; GPU_ID has been read. Returns whether
 *	it knows the product.
 * @attach: see &struct gpu_pmu_backend; called only for a known product
 * @detach: optional: see &struct gpu_pmu_backend
 * @release: likewise
 */
struct mali_front_end {
	size_t size;
	bool (*identify)(struct mali_gpu *gpu);
	int (*attach)(struct gpu_pmu_gpu *watched, struct mali_gpu *gpu);
	void (*detach)(struct mali_gpu *gpu);
	void (*release)(struct mali_gpu *gpu);
};

extern const struct mali_front_end mali_csf, mali_jm;

/* @products ends with 0. */
static inline bool mali_is_listed(const u16 *products, u16 product)
{
	while (*products && *products != product)
		products++;
	return *products;
}

#endif
