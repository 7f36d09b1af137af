// SPDX-License-Identifier: GPL-2.0
/*
 * A partition's one poll timer. It runs only while events are open and the GPU
 * is awake, and at the same rate for any number of readers.
 */

#include <kunit/visibility.h>
#include <linux/random.h>

#include "compat/compat.h"
#include "partition.h"

/* Spreads @random evenly over half to one and a half intervals. */
u32 gpu_pmu_poll_jitter(u32 interval_ns, u32 random)
{
	return interval_ns / 2 + reciprocal_scale(random, interval_ns);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_poll_jitter);

static u32 next_interval(struct gpu_pmu_partition *part)
{
	if (!READ_ONCE(part->poll_jitter))
		return part->poll_ns;
	return gpu_pmu_poll_jitter(part->poll_ns, prandom_u32_state(&part->poll_random));
}

static enum hrtimer_restart poll_totals(struct hrtimer *timer)
{
	struct gpu_pmu_partition *part = container_of(timer, struct gpu_pmu_partition, poll_timer);
	enum hrtimer_restart restart = HRTIMER_NORESTART;

	__gpu_pmu_lock(&part->lock);
	gpu_pmu_totals_poll(&part->totals);
	__gpu_pmu_unlock(&part->lock);

	raw_spin_lock(&part->timer_lock);
	if (part->poll_ns && !hrtimer_is_queued(timer)) {
		hrtimer_forward_now(timer, next_interval(part));
		restart = HRTIMER_RESTART;
	}
	raw_spin_unlock(&part->timer_lock);
	return restart;
}

void gpu_pmu_poll_update(struct gpu_pmu_partition *part)
{
	unsigned long flags;
	u32 poll_ns;

	raw_spin_lock_irqsave(&part->timer_lock, flags);
	poll_ns = READ_ONCE(part->totals.poll_ns);
	if (poll_ns != part->poll_ns) {
		part->poll_ns = poll_ns;
		if (poll_ns)
			hrtimer_start(&part->poll_timer, next_interval(part),
				      HRTIMER_MODE_REL_HARD);
		else
			hrtimer_try_to_cancel(&part->poll_timer);
	}
	raw_spin_unlock_irqrestore(&part->timer_lock, flags);
}

void gpu_pmu_poll_setup(struct gpu_pmu_partition *part)
{
	/* get_random_u32() takes a lock that sleeps on PREEMPT_RT, so only seed with it. */
	prandom_seed_state(&part->poll_random, get_random_u64());
	hrtimer_setup(&part->poll_timer, poll_totals, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
}
