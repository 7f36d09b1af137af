// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps counts current while their tasks sleep. perf then reads an event without calling its
 * PMU, so neither a long job nor a loss would show. The timer runs only while there is either.
 */

#include "compat/compat.h"
#include "task.h"

#define TICK_NS		(4 * NSEC_PER_MSEC)

static void settle(struct task_account *account)
{
	struct task_charge *charge;

	task_account_settle(account);
	list_for_each_entry(charge, &account->charges, account_node) {
		if (!account->sampler || !charge->running)
			break;
		task_sample_settle(charge);
	}
}

static void settle_active(struct list_head *node)
{
	struct task_account *account = list_entry(node, struct task_account, active_node);

	settle(account);
	if (!account->nr_running[TASK_COUNTED] && !account->nr_running[TASK_DOUBTED])
		list_del_init(node);
}

static void settle_any(struct list_head *node)
{
	settle(list_entry(node, struct task_account, node));
}

/* Drops the lock between accounts, since a user can open thousands. */
static void visit_all(struct list_head *accounts, void (*visit)(struct list_head *node))
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	LIST_HEAD(left);

	list_splice_init(accounts, &left);
	while (!list_empty(&left)) {
		list_move(left.next, accounts);
		visit(accounts->next);
		gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
		flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	}
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct task_gpu *gpu = container_of(timer, struct task_gpu, tick);
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	bool new_losses, again;

	if (gpu->nr_accounts)
		task_catch_up(gpu);
	new_losses = gpu->new_losses;
	gpu->new_losses = false;
	WRITE_ONCE(gpu->reporting, new_losses);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);

	visit_all(&gpu->active, settle_active);
	if (new_losses)
		visit_all(&gpu->accounts, settle_any);

	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	if (!gpu->nr_accounts)
		WRITE_ONCE(gpu->reporting, false);
	/* Run on after short jobs, so that a stream of them does not start the timer for each. */
	again = gpu->nr_accounts &&
		(gpu->nr_rings[GPU_TASK_BUSY] || gpu->started || gpu->reporting);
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
