/* SPDX-License-Identifier: GPL-2.0 */
/* Arm Mali GPUs, with either front end. */
#ifndef GPU_PMU_MALI_H
#define GPU_PMU_MALI_H

#include <gpu_pmu/mali.h>
#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/notifier.h>

#include "watch/watch.h"
#include "estimate.h"

#define MALI_GPU_ID		0x000

/* The events that count cycles. */
#define MALI_CLOCKED		(WORK_GEOMETRY | WORK_FRAGMENT | WORK_COMPUTE)

/**
 * struct mali_clock - the clock whose cycles a GPU counts
 * @clk: the clock
 * @source: the source that is told of its rate
 * @clk_notifier: hears of changes made through the clock framework
 * @devfreq: the GPU's devfreq, with a reference held, or NULL
 * @devfreq_notifier: hears of changes made through that
 * @gate: the GPU's power. Its lock protects the next two, and the queueing of @check.
 * @following: @check may be queued
 * @wanted: an event that counts cycles is open
 * @check: looks for changes that nobody announces
 * @cycles: the busy cycles that snapshots have seen
 * @overrun_ns: for margin_exceeded(), the errors from more cycles than @hz allows. Only snapshots
 *	use it, and the core serializes those.
 * @lock: protects the rest, and keeps reports to @source in order. Process context,
 *	inside the locks of devfreq and of the clock framework.
 * @hz: the rate that @source was last given; snapshots read it without the lock
 * @sure_cycles: how many of @cycles are known to have run at the rate used for them
 * @changes_ns: for margin_exceeded(), the errors from cycles that ran while the rate changed
 */
struct mali_clock {
	struct clk *clk;
	struct gpu_pmu_source *source;
	struct notifier_block clk_notifier;
	struct devfreq *devfreq;
	struct notifier_block devfreq_notifier;
	struct gpu_pmu_gate *gate;
	bool following;
	bool wanted;
	struct delayed_work check;
	atomic64_t cycles;
	u64 overrun_ns;
	struct mutex lock;	/* hz, sure_cycles, changes_ns */
	unsigned long hz;
	u64 sure_cycles;
	u64 changes_ns;
};

int mali_clock_follow(struct mali_clock *clock, struct device *dev);
void mali_clock_unfollow(struct mali_clock *clock);
void mali_clock_want(struct mali_clock *clock, bool wanted);
void mali_clock_plan_check(struct mali_clock *clock);
bool mali_clock_count(struct mali_clock *clock, u64 cycles, u64 elapsed_ns);

/**
 * struct mali_gpu - one GPU
 * @regs: its registers
 * @gpu_id: GPU_ID
 * @family: its counters, or NULL
 * @known: its front end knows the product
 * @csf: what a GPU with the Command Stream Frontend needs
 * @csf.l2_features: L2_FEATURES
 * @csf.selected: our counters are written in the select registers. The core
 *	serializes the use of this and the next five.
 * @csf.programmed: APPLY was issued for them, and the block has not restarted since
 * @csf.unfinished: the command that was last issued, if we gave up waiting for it,
 *	or else 0
 * @csf.budget_us: how much longer the current snapshot may wait
 * @csf.active: the busy cycles at the last good snapshot
 * @csf.read_at: the time just before that snapshot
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
	const struct mali_family *family;
	bool known;
	struct {
		u32 l2_features;
		bool selected;
		bool programmed;
		u32 unfinished;
		unsigned int budget_us;
		u64 active;
		u64 read_at;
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
 * @identify: see &struct gpu_pmu_backend; GPU_ID is that of a known family. Returns
 *	whether this front end can read the product.
 * @attach: see &struct gpu_pmu_backend; called only for a known product
 * @detach: optional: see &struct gpu_pmu_backend
 * @release: likewise
 * @power_changed: likewise
 */
struct mali_front_end {
	size_t size;
	bool (*identify)(struct mali_gpu *gpu);
	int (*attach)(struct gpu_pmu_gpu *watched, struct mali_gpu *gpu);
	void (*detach)(struct mali_gpu *gpu);
	void (*release)(struct mali_gpu *gpu);
	void (*power_changed)(struct mali_gpu *gpu);
};

extern const struct mali_front_end mali_csf, mali_jm;

#endif
