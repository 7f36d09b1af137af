// SPDX-License-Identifier: GPL-2.0
/*
 * Follows a partition's jobs while it has accounts, and shares out their time.
 *
 * In each group, every instant is split equally among the rings that have a job running, and a
 * ring's part goes to its oldest job, the head. All rings of a group earn alike, so one running
 * sum serves them all: a head's time is how far that sum moves while it is the head.
 */

#include <linux/math64.h>

#include "core/core.h"
#include "task.h"

static void advance(struct task_gpu *gpu, u64 now)
{
	u64 elapsed = (now - gpu->shared_until) << TASK_SHARE_SHIFT;

	gpu->shared_until = now;
	if (!gpu->nr_rings[GPU_TASK_BUSY])
		return;

	for (unsigned int group = GPU_TASK_RENDER_BUSY; group < TASK_NR_GROUPS; group++) {
		if (gpu->nr_rings[group])
			gpu->share[group] += div_u64(elapsed, gpu->nr_rings[group]);
	}
}

static void doubt(void *subscriber)
{
	task_report_loss(subscriber, TASK_LOSS_ANYONE);
}

/* If every job has found room, a stray was queued before the source came, and may be anyone's. */
static void report_stray(struct task_gpu *gpu)
{
	if (bitmap_empty(gpu->jobs->overrun, 1 << GPU_PMU_USER_BITS))
		task_report_loss(gpu, TASK_LOSS_ANYONE);
	else
		task_report_loss(gpu, TASK_LOSS_UNTRACKED);
}

/* Works out the shares up to now, and reports the doubts that last. */
void task_catch_up(struct task_gpu *gpu)
{
	if (gpu->jobs)
		advance(gpu, gpu->jobs->clock(gpu->jobs));

	if (!gpu->jobs || gpu->jobs->blind)
		task_report_loss(gpu, TASK_LOSS_ANYONE);
	if (gpu->nr_strays)
		report_stray(gpu);
	for (unsigned int kind = 0; kind < TASK_NR_LOSSES; kind++) {
		if (gpu->nr_lost[kind])
			task_report_loss(gpu, kind);
	}
}

static void begin_as_head(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_claim *claim;
	unsigned int kind;

	hash_add(gpu->rings, &job->ring_node, job->ring);
	gpu->nr_strays += job->stray;
	gpu_pmu_for_each_event(kind, job->losses)
		gpu->nr_lost[kind]++;
	hlist_for_each_entry(claim, &job->claims, job_node) {
		if (job->groups & BIT(claim->account->group))
			task_claim_start(claim);
	}
}

static void end_as_head(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_claim *claim;
	unsigned int kind;

	hash_del(&job->ring_node);
	if (job->stray) {
		gpu->nr_strays--;
		report_stray(gpu);
	}
	gpu_pmu_for_each_event(kind, job->losses) {
		gpu->nr_lost[kind]--;
		task_report_loss(gpu, kind);
	}
	hlist_for_each_entry(claim, &job->claims, job_node)
		task_claim_stop(claim);
}

static void count_ring(struct task_gpu *gpu, u8 groups, int change)
{
	unsigned int group;

	gpu_pmu_for_each_event(group, groups)
		gpu->nr_rings[group] += change;
}

static void start_job(void *subscriber, struct gpu_pmu_job *job, u64 now)
{
	struct task_gpu *gpu = subscriber;
	struct gpu_pmu_job *head;

	hash_for_each_possible(gpu->rings, head, ring_node, job->ring) {
		if (head->ring == job->ring && head->groups == job->groups) {
			INIT_HLIST_NODE(&job->ring_node);
			list_add_tail(&job->same_ring, &head->same_ring);
			return;
		}
	}

	advance(gpu, now);
	INIT_LIST_HEAD(&job->same_ring);
	count_ring(gpu, job->groups, 1);
	begin_as_head(gpu, job);
	gpu->started = true;
	if (!gpu->ticking)
		task_tick_start(gpu);
}

static void stop_job(void *subscriber, struct gpu_pmu_job *job, u64 now)
{
	struct task_gpu *gpu = subscriber;

	if (task_job_is_head(job)) {
		advance(gpu, now);
		end_as_head(gpu, job);
		if (list_empty(&job->same_ring)) {
			count_ring(gpu, job->groups, -1);
			return;
		}
		begin_as_head(gpu, list_next_entry(job, same_ring));
	}
	list_del(&job->same_ring);
}

static void end_job(struct gpu_pmu_job *job)
{
	struct task_claim *claim;
	struct hlist_node *next;

	hlist_for_each_entry_safe(claim, next, &job->claims, job_node)
		task_claim_end(claim);
}

static const struct gpu_pmu_job_ops job_ops = {
	.submit = task_follow_new_job,
	.start = start_job,
	.stop = stop_job,
	.end = end_job,
	.doubt = doubt,
};

/* Jobs that are running already take their share, and others wait behind them. */
static void watch(struct task_gpu *gpu)
{
	u64 now = gpu->jobs->clock(gpu->jobs);
	struct gpu_pmu_job *job;

	gpu->jobs->watcher = &job_ops;
	list_for_each_entry(job, &gpu->jobs->outstanding, node) {
		if (job->groups)
			start_job(gpu, job, now);
	}
}

static void unwatch(struct task_gpu *gpu)
{
	u64 now = gpu->jobs->clock(gpu->jobs);
	struct gpu_pmu_job *job;

	list_for_each_entry(job, &gpu->jobs->outstanding, node) {
		if (job->groups)
			stop_job(gpu, job, now);
		end_job(job);
	}
	gpu->jobs->watcher = NULL;
}

/* Gives @gpu a source, or with NULL takes it away. Open events count on with the next one. */
void task_set_source(struct task_gpu *gpu, struct gpu_pmu_jobs *jobs)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	struct gpu_pmu_job *job;

	if (gpu->nr_accounts && gpu->jobs)
		unwatch(gpu);
	if (jobs) {
		gpu->blind_ns += task_clock(gpu) - gpu->detached_at;
		gpu->groups = jobs->groups;
	} else {
		gpu->detached_at = task_clock(gpu);
	}
	gpu->jobs = jobs;
	if (gpu->nr_accounts && jobs) {
		list_for_each_entry(job, &jobs->outstanding, node)
			job->stray = true;
		watch(gpu);
	}
	if (gpu->nr_accounts)
		task_report_loss(gpu, TASK_LOSS_ANYONE);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static void enlist(struct task_account *account)
{
	struct task_gpu *gpu = account->gpu;

	task_catch_up(gpu);
	account->mark = gpu->share[account->group];
	account->opened_at = task_clock(gpu);
	task_account_share_losses(account, TASK_LOSS_ANYONE);
	task_marks_start(account);
	list_add(&account->node, &gpu->accounts);
	task_follow_from_now(account);
	/* A doubt that lasts now has an account to tell. */
	task_catch_up(gpu);
}

/* Returns -ENODEV if there is no source, and -ENOENT if that lacks the account's group. */
int task_account_open(struct task_account *account)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	struct task_gpu *gpu = account->gpu;
	int err = 0;

	if (!gpu->jobs && !READ_ONCE(gpu->part->shadowed))
		err = -ENODEV;
	else if (!(gpu->groups & BIT(account->group)))
		err = -ENOENT;
	else if (!gpu->nr_accounts++ && gpu->jobs)
		watch(gpu);

	if (!err)
		enlist(account);
	WRITE_ONCE(gpu->part->has_task_events, gpu->nr_accounts);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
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
		task_sampler_stop(account->sampler);

	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	while (!list_empty(&account->claims)) {
		struct task_claim *claim = list_first_entry(&account->claims, struct task_claim,
							    account_node);

		task_claim_stop(claim);
		task_claim_free(claim);
		/* There can be thousands, so let jobs and interrupts in. */
		gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
		flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	}

	list_del(&account->node);
	list_del(&account->active_node);
	if (!--gpu->nr_accounts && gpu->jobs)
		unwatch(gpu);
	WRITE_ONCE(gpu->part->has_task_events, gpu->nr_accounts);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}
