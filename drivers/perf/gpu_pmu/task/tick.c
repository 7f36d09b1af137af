// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps counts current while their tasks sleep. perf then reads an event without calling its
 * PMU, so neither a long job nor a loss would show. The timer runs only while there is either.
 */

#include "compat/compat.h"
#include "task.h"

#define TICK_NS		(4 * NSEC_PER_MSEC)

/* Drops the lock between accounts, since a user can open thousands. */
static void settle_all(struct list_head *accounts)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	LIST_HEAD(left);

	list_splice_init(accounts, &left);
	while (!list_empty(&left)) {
		struct task_account *account = list_first_entry(&left, struct task_account, node);
		struct task_claim *claim;

		list_del_init(&account->node);
		if (account->is_flag || account->nr_running)
			list_add(&account->node, accounts);
		task_account_settle(account);
		list_for_each_entry(claim, &account->claims, account_node) {
			if (!account->sampler || !claim->running)
				break;
			task_sample_settle(claim);
		}
		gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
		flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	}
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct task_gpu *gpu = container_of(timer, struct task_gpu, tick);
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	bool news, again;

	if (gpu->nr_accounts)
		task_catch_up(gpu);
	news = gpu->news;
	gpu->news = false;
	WRITE_ONCE(gpu->flagging, news);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);

	settle_all(&gpu->earning);
	if (news)
		settle_all(&gpu->flags);

	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	if (list_empty(&gpu->flags))
		WRITE_ONCE(gpu->flagging, false);
	/* Run on after short jobs, so that a stream of them does not start the timer for each. */
	again = gpu->nr_accounts && (gpu->nr_rings[GPU_TASK_BUSY] || gpu->started || gpu->flagging);
	gpu->ticking = again;
	gpu->started = false;
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);

	/* A kick may have queued the timer meanwhile, and it could then not be forwarded. */
	if (again && !hrtimer_is_queued(timer))
		hrtimer_start(timer, TICK_NS, HRTIMER_MODE_REL_SOFT);
	return HRTIMER_NORESTART;
}

static void kick(struct irq_work *work)
{
	hrtimer_start(&container_of(work, struct task_gpu, kick)->tick, 0, HRTIMER_MODE_REL_SOFT);
}

void task_tick_start(struct task_gpu *gpu)
{
	gpu->ticking = true;
	irq_work_queue(&gpu->kick);
}

/* The first loss reaches the flags at once, and those that follow it closely at the next tick. */
void task_tick_tell_flags(struct task_gpu *gpu)
{
	gpu->news = true;
	if (gpu->flagging || list_empty(&gpu->flags))
		return;
	WRITE_ONCE(gpu->flagging, true);
	task_tick_start(gpu);
}

void task_tick_setup(struct task_gpu *gpu)
{
	gpu->kick = IRQ_WORK_INIT_HARD(kick);
	hrtimer_setup(&gpu->tick, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
}

/* There must be no accounts. */
void task_tick_cancel(struct task_gpu *gpu)
{
	irq_work_sync(&gpu->kick);
	hrtimer_cancel(&gpu->tick);
}
