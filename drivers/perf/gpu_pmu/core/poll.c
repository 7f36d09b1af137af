// SPDX-License-Identifier: GPL-2.0
/* A partition's one poll timer, which runs only while events are open and the GPU is awake. */

#include <linux/random.h>

#include "compat/compat.h"
#include "core/core.h"

/* Spreads @random evenly over half to one and a half intervals. */
u32 gpu_pmu_poll_jitter(u32 interval_ns, u32 random)
{
	return interval_ns / 2 + reciprocal_scale(random, interval_ns);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_poll_jitter);

static u32 next_interval(struct gpu_pmu_poll *poll)
{
	if (!poll->jitter)
		return poll->interval_ns;
	return gpu_pmu_poll_jitter(poll->interval_ns, prandom_u32_state(&poll->random));
}

static enum hrtimer_restart poll_totals(struct hrtimer *timer)
{
	struct gpu_pmu_poll *poll = container_of(timer, struct gpu_pmu_poll, timer);
	enum hrtimer_restart restart = HRTIMER_NORESTART;

	gpu_pmu_totals_poll(&container_of(poll, struct gpu_pmu_partition, poll)->totals);

	/* gpu_pmu_poll_update() may have stopped the timer meanwhile, or started it anew. */
	raw_spin_lock(&poll->lock);
	if (poll->interval_ns && !hrtimer_is_queued(timer)) {
		hrtimer_forward_now(timer, next_interval(poll));
		restart = HRTIMER_RESTART;
	}
	raw_spin_unlock(&poll->lock);
	return restart;
}

/* Call it after a change of sources, users or power. */
void gpu_pmu_poll_update(struct gpu_pmu_partition *part)
{
	struct gpu_pmu_poll *poll = &part->poll;
	unsigned long flags;
	u32 old_ns;

	raw_spin_lock_irqsave(&poll->lock, flags);
	old_ns = poll->interval_ns;
	poll->interval_ns = gpu_pmu_totals_poll_ns(&part->totals, &poll->jitter);
	if (old_ns && !poll->interval_ns)
		hrtimer_try_to_cancel(&poll->timer);
	else if (old_ns != poll->interval_ns)
		hrtimer_start(&poll->timer, next_interval(poll), HRTIMER_MODE_REL_HARD);
	raw_spin_unlock_irqrestore(&poll->lock, flags);
}

void gpu_pmu_poll_setup(struct gpu_pmu_poll *poll)
{
	raw_spin_lock_init(&poll->lock);
	/* get_random_u32() takes a lock that sleeps on PREEMPT_RT, so only seed with it. */
	prandom_seed_state(&poll->random, get_random_u64());
	hrtimer_setup(&poll->timer, poll_totals, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
}
