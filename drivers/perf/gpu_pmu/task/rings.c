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

void task_report_loss(struct task_gpu *gpu)
{
	gpu->losses++;
	task_tick_tell_flags(gpu);
}

static void doubt(void *subscriber)
{
	task_report_loss(subscriber);
}

/* If every job has found room, a stray was queued before the source came, and may be anyone's. */
static void report_stray(struct task_gpu *gpu)
{
	if (bitmap_empty(gpu->jobs->overrun, 1 << GPU_PMU_USER_BITS))
		gpu->losses++;
	else
		gpu->stray_losses++;
	task_tick_tell_flags(gpu);
}

/* Works out the shares up to now, and reports the doubts that last. */
void task_catch_up(struct task_gpu *gpu)
{
	if (gpu->jobs)
		advance(gpu, gpu->jobs->clock(gpu->jobs));

	if (!gpu->jobs || gpu->jobs->blind)
		task_report_loss(gpu);
	if (gpu->nr_strays)
		report_stray(gpu);
	if (gpu->nr_early)
		task_tick_tell_flags(gpu);
}

static bool is_head(const struct gpu_pmu_job *job)
{
	return job->groups && !hlist_unhashed(&job->ring_node);
}

static void begin_as_head(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_claim *claim;

	hash_add(gpu->rings, &job->ring_node, job->ring);
	gpu->nr_strays += job->stray;
	hlist_for_each_entry(claim, &job->claims, job_node) {
		if (job->groups & BIT(claim->account->group))
			task_claim_start(claim);
	}
}

static void end_as_head(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_claim *claim;

	hash_del(&job->ring_node);
	if (job->stray) {
		gpu->nr_strays--;
		report_stray(gpu);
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

	if (is_head(job)) {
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

/* An account has found no room to claim @job. Later flags on tasks of @user rise with strays. */
static void make_stray(struct task_gpu *gpu, struct gpu_pmu_job *job, u8 user)
{
	__set_bit(user, gpu->jobs->overrun);
	gpu->nr_strays += !job->stray && is_head(job);
	job->stray = true;
}

static void submit_job(void *subscriber, struct gpu_pmu_job *job)
{
	struct task_gpu *gpu = subscriber;
	struct hlist_head *events = &this_cpu_ptr(gpu->cpus)->events;
	struct perf_event *event;

	hlist_for_each_entry(event, events, hlist_entry) {
		struct task_account *account = event->pmu_private;
		struct task_claim *claim;

		if (account->is_flag)
			continue;
		claim = job ? task_claim_add(account, job) : NULL;
		if (claim && account->sampler)
			task_sample_capture(claim);
		else if (!claim && account->sampler)
			atomic64_inc(&account->event->lost_samples);
		if (job && !claim)
			make_stray(gpu, job, job->user);
	}
	if (job && !job->stray)
		return;

	hlist_for_each_entry(event, events, hlist_entry) {
		struct task_account *account = event->pmu_private;

		if (account->is_flag)
			task_account_flag_overrun(account);
	}
}

static const struct gpu_pmu_job_ops job_ops = {
	.submit = submit_job,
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
	gpu->jobs = jobs;
	if (gpu->nr_accounts && jobs) {
		list_for_each_entry(job, &jobs->outstanding, node)
			job->stray = true;
		watch(gpu);
	}
	if (gpu->nr_accounts)
		task_report_loss(gpu);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static bool may_have_overrun(const struct gpu_pmu_jobs *jobs, struct task_struct *target)
{
	bool overrun;

	if (!target)
		return !bitmap_empty(jobs->overrun, 1 << GPU_PMU_USER_BITS);

	rcu_read_lock();
	overrun = test_bit(gpu_pmu_quota_user(__task_cred(target)), jobs->overrun);
	rcu_read_unlock();
	return overrun;
}

/* Jobs from before an event was opened are not counted, so a flag rises while they run. */
static void open_flag(struct task_account *account)
{
	struct task_struct *target = account->event->hw.target;
	struct task_gpu *gpu = account->gpu;
	int cpu = account->event->cpu;
	struct gpu_pmu_job *job;

	account->overrun = may_have_overrun(gpu->jobs, target);
	list_for_each_entry(job, &gpu->jobs->outstanding, node) {
		struct task_claim *claim;

		if (!job->submitter || (target && job->submitter != target->pid) ||
		    (cpu >= 0 && job->cpu != cpu))
			continue;
		claim = task_claim_add(account, job);
		if (!claim) {
			/* perf may yet refuse this open, so it must not mark the submitter. */
			make_stray(gpu, job, gpu_pmu_quota_user(current_cred()));
			account->overrun = true;
		} else if (is_head(job)) {
			task_claim_start(claim);
		}
	}

	list_add(&account->node, &gpu->flags);
	/* perf has not installed the event yet, so this only drops the losses before now. */
	task_account_settle(account);
	task_catch_up(gpu);
}

/* Returns -ENODEV if there is no source, and -ENOENT if that lacks the account's group. */
int task_account_open(struct task_account *account)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	struct task_gpu *gpu = account->gpu;
	int err = 0;

	if (!gpu->jobs)
		err = -ENODEV;
	else if (!(gpu->jobs->groups & BIT(account->group)))
		err = -ENOENT;
	else if (!gpu->nr_accounts++)
		watch(gpu);

	if (!err && account->is_flag)
		open_flag(account);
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
	if (!--gpu->nr_accounts && gpu->jobs)
		unwatch(gpu);
	WRITE_ONCE(gpu->part->has_task_events, gpu->nr_accounts);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}
