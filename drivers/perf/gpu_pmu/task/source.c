// SPDX-License-Identifier: GPL-2.0
/*
 * Follows a partition's source of jobs while there are accounts. Whenever a source or an account
 * comes or goes, the jobs that are outstanding have to be brought in line.
 */

#include "core/core.h"
#include "task.h"

#define JOBS_PER_LOCK	64

/* Any user can queue thousands of jobs, so long loops let other CPUs and interrupts in. */
static void let_others_in(unsigned long *flags)
	__must_hold(&gpu_pmu_job_lock)
{
	gpu_pmu_unlock(&gpu_pmu_job_lock, *flags);
	*flags = gpu_pmu_lock(&gpu_pmu_job_lock);
}

/*
 * Visits the outstanding jobs, and drops gpu_pmu_job_lock now and then. A job that is submitted or
 * started meanwhile goes to the end of the list, and so is visited after that, perhaps once more.
 */
static void walk_jobs(struct task_gpu *gpu, unsigned long *flags,
		      void (*visit)(void *context, struct gpu_pmu_job *job), void *context)
{
	struct list_head *jobs = &gpu->jobs->outstanding, place;
	unsigned int visited = 0;

	lockdep_assert_held(&gpu->walk_lock);
	list_add(&place, jobs);
	while (!list_is_last(&place, jobs)) {
		struct gpu_pmu_job *job = list_entry(place.next, struct gpu_pmu_job, node);

		list_move(&place, &job->node);
		visit(context, job);
		if (++visited % JOBS_PER_LOCK == 0)
			let_others_in(flags);
	}
	list_del(&place);
}

static void start_job(void *subscriber, struct gpu_pmu_job *job, u64 now)
{
	struct task_gpu *gpu = subscriber;

	if (!gpu->changing_rings)
		task_ring_enter(gpu, job, now);
}

static void end_job(struct gpu_pmu_job *job)
{
	struct task_charge *charge;
	struct hlist_node *next;

	hlist_for_each_entry_safe(charge, next, &job->charges, job_node)
		task_charge_end(charge);
}

static void doubt(void *subscriber)
{
	task_report_loss(subscriber, TASK_LOSS_ANYONE);
}

static const struct gpu_pmu_job_ops job_ops = {
	.submit = task_follow_new_job,
	.start = start_job,
	.stop = task_ring_leave,
	.end = end_job,
	.doubt = doubt,
};

static void update_announcing(struct task_gpu *gpu)
{
	if (!gpu->jobs)
		return;
	/* gpu_pmu_job_announce() takes no lock, and must then see the subscriber too. */
	smp_store_release(&gpu->jobs->announce, gpu->nr_announced ? task_announce_job : NULL);
}

/* A job that is running already takes its share, or waits behind an older one. */
static void take_up_job(void *context, struct gpu_pmu_job *job)
{
	struct task_gpu *gpu = context;

	if (job->groups && !job->on_ring)
		task_ring_enter(gpu, job, gpu->shared_until);
}

/* The accounts that are open did not see this job's submission. */
static void take_up_untracked_job(void *context, struct gpu_pmu_job *job)
{
	if (!job->on_ring)
		job->untracked = true;
	take_up_job(context, job);
}

static void give_up_job(void *context, struct gpu_pmu_job *job)
{
	struct task_gpu *gpu = context;

	task_ring_leave(gpu, job, gpu->shared_until);
	end_job(job);
}

static void change_rings(struct task_gpu *gpu, unsigned long *flags,
			 void (*change)(void *context, struct gpu_pmu_job *job))
{
	task_catch_up(gpu);
	gpu->changing_rings = true;
	gpu->jobs->watcher = &job_ops;
	walk_jobs(gpu, flags, change, gpu);
	gpu->changing_rings = false;
}

static void stop_watching(struct task_gpu *gpu, unsigned long *flags)
{
	change_rings(gpu, flags, give_up_job);
	gpu->jobs->watcher = NULL;
	WRITE_ONCE(gpu->jobs->announce, NULL);
}

/* Gives @gpu a source, or with NULL takes it away. Open events count on with the next one. */
void task_set_source(struct task_gpu *gpu, struct gpu_pmu_jobs *jobs)
{
	unsigned long flags;

	mutex_lock(&gpu->walk_lock);
	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	if (gpu->nr_accounts && gpu->jobs)
		stop_watching(gpu, &flags);
	if (jobs) {
		gpu->blind_ns += task_clock(gpu) - gpu->detached_at;
		gpu->groups = jobs->groups;
	} else {
		gpu->detached_at = task_clock(gpu);
	}
	gpu->jobs = jobs;
	update_announcing(gpu);
	if (gpu->nr_accounts && jobs)
		change_rings(gpu, &flags, take_up_untracked_job);
	if (gpu->nr_accounts)
		task_report_loss(gpu, TASK_LOSS_ANYONE);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	mutex_unlock(&gpu->walk_lock);
}

static bool needs_announcing(const struct task_account *account)
{
	return account->sampler || account->counts_jobs;
}

static void follow_earlier_job(void *account, struct gpu_pmu_job *job)
{
	task_follow_earlier_job(account, job);
}

static void enlist(struct task_account *account, unsigned long *flags)
{
	struct task_gpu *gpu = account->gpu;

	if (!gpu->nr_accounts++ && gpu->jobs)
		change_rings(gpu, flags, take_up_job);
	WRITE_ONCE(gpu->part->has_task_events, true);
	gpu->nr_announced += needs_announcing(account);
	update_announcing(gpu);

	task_catch_up(gpu);
	account->last_share = gpu->share[account->group];
	account->opened_at = task_clock(gpu);
	task_account_share_losses(account, TASK_LOSS_ANYONE);
	task_marks_start(account);
	list_add(&account->node, &gpu->accounts);
	task_follow_from_now(account);
	if (gpu->jobs)
		walk_jobs(gpu, flags, follow_earlier_job, account);
	/* Report any lasting loss again, now that this account can hear of it. */
	task_catch_up(gpu);
}

/* Returns -ENODEV if there is no source, and -ENOENT if that lacks the account's group. */
int task_account_open(struct task_account *account)
{
	struct task_gpu *gpu = account->gpu;
	unsigned long flags;
	int err = 0;

	mutex_lock(&gpu->walk_lock);
	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	if (!gpu->jobs && !READ_ONCE(gpu->part->shadowed))
		err = -ENODEV;
	else if (!(gpu->groups & BIT(account->group)))
		err = -ENOENT;
	else
		enlist(account, &flags);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	mutex_unlock(&gpu->walk_lock);
	return err;
}

/* perf has removed the account's events from every CPU. May sleep. */
void task_account_close(struct task_account *account)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	struct task_gpu *gpu = account->gpu;

	account->closed = true;
	hlist_del_init(&account->follower_node);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	if (account->sampler)
		task_writer_stop(account->sampler);

	mutex_lock(&gpu->walk_lock);
	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	while (!list_empty(&account->charges)) {
		struct task_charge *charge = list_first_entry(&account->charges, struct task_charge,
							      account_node);

		task_charge_stop(charge);
		task_charge_free(charge);
		let_others_in(&flags);
	}

	list_del(&account->node);
	list_del(&account->active_node);
	gpu->nr_announced -= needs_announcing(account);
	update_announcing(gpu);
	if (!--gpu->nr_accounts && gpu->jobs)
		stop_watching(gpu, &flags);
	WRITE_ONCE(gpu->part->has_task_events, gpu->nr_accounts);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	mutex_unlock(&gpu->walk_lock);
}
