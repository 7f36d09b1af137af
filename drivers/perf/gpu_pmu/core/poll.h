/* SPDX-License-Identifier: GPL-2.0 */
/* The timer that refreshes a partition's totals well inside the fastest wrap. */
#ifndef GPU_PMU_CORE_POLL_H
#define GPU_PMU_CORE_POLL_H

#include <linux/hrtimer.h>
#include <linux/prandom.h>

#include "totals/totals.h"

/**
 * struct gpu_pmu_poll - a partition's poll timer
 * @totals: what it refreshes
 * @lock: protects the rest. Any context but NMI, outside the totals' lock.
 * @timer: the timer
 * @interval_ns: its interval, or 0 while it is off
 * @jitter: the interval varies at random
 * @random: the state of that randomness
 */
struct gpu_pmu_poll {
	struct gpu_pmu_totals *totals;
	raw_spinlock_t lock;
	struct hrtimer timer;
	u32 interval_ns;
	bool jitter;
	struct rnd_state random;
};

void gpu_pmu_poll_setup(struct gpu_pmu_poll *poll, struct gpu_pmu_totals *totals);
void gpu_pmu_poll_update(struct gpu_pmu_poll *poll);
u32 gpu_pmu_poll_jitter(u32 interval_ns, u32 random);

#endif
