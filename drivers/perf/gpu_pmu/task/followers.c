// SPDX-License-Identifier: GPL-2.0
/* Finds the accounts that follow a job's submitter, and has them claim the job. */

#include "task.h"

/* A thread can have any number of events. This bounds the search for those that are disabled. */
#define MAX_EVENTS_SEARCHED	1024

static bool is_for_this_cpu(const struct perf_event *event)
{
	return event->cpu < 0 || event->cpu == smp_processor_id();
}

/* From now on, @account's count is doubtful whenever a job that was lost as @kind is running. */
static void lose_job(struct task_account *account, enum task_loss kind)
{
	task_account_share_losses(account, kind);
	task_account_doubt(account);
}

static void note_lost(struct task_gpu *gpu, struct gpu_pmu_job *job, enum task_loss kind)
{
	gpu->nr_lost[kind] += !(job->losses & BIT(kind)) && task_job_is_head(job);
	job->losses |= BIT(kind);
}

/* Without room, the job is lost to @account alone, and marks nobody else's figures. */
static struct task_claim *claim_job(struct task_account *account, struct gpu_pmu_job *job,
				    enum task_role role)
{
	struct task_claim *claim = task_claim_add(account, job, role);

	if (claim)
		return claim;

	note_lost(account->gpu, job, TASK_LOSS_UNCLAIMED);
	task_account_share_losses(account, TASK_LOSS_UNCLAIMED);
	return NULL;
}

/* The user's own task-lost-samples events on this task rise along with @account's doubt. */
static void tell_owner(struct task_account *account)
{
	struct perf_event *event;

	task_account_doubt(account);
	hlist_for_each_entry(event, &this_cpu_ptr(account->gpu->cpus)->events, hlist_entry) {
		struct task_account *other = event->pmu_private;

		if (other->counts_losses && task_pools_have_one_owner(other->pool, account->pool))
			lose_job(other, TASK_LOSS_UNCLAIMED);
	}
}

/* @account is enabled, and follows the current task. */
static void follow(struct task_account *account, struct gpu_pmu_job *job)
{
	struct task_claim *claim = NULL;

	if (!job) {
		lose_job(account, TASK_LOSS_UNTRACKED);
	} else if (!account->counts_losses) {
		claim = claim_job(account, job, TASK_COUNTED);
		if (!claim)
			tell_owner(account);
	}

	if (account->sampler && claim)
		task_sample_capture(claim);
	else if (account->sampler)
		atomic64_inc(&account->event->lost_samples);
}

/*
 * The job may still be running when @account is enabled, and counts from then on. It gives no
 * sample, since its stack was not taken, so task-lost-samples rises meanwhile.
 */
static void follow_ahead(struct task_account *account, struct gpu_pmu_job *job, bool is_sure)
{
	bool counts = is_sure && !account->counts_losses;
	struct task_claim *claim;

	if (!job) {
		task_account_share_losses(account, TASK_LOSS_UNTRACKED);
		return;
	}
	if (account->sampler)
		return;

	claim = claim_job(account, job, counts ? TASK_COUNTED : TASK_DOUBTED);
	if (!claim)
		return;
	claim->unsorted = !gpu_pmu_knows_cgroup(account->event);
	if (task_job_is_head(job) && (job->groups & BIT(account->group)))
		task_claim_start(claim);
}

/* perf drops the events of a CPU that goes offline for good, so their accounts go on without. */
static void follow_for_cpu(struct task_account *account, struct gpu_pmu_job *job)
{
	struct perf_event *event = account->event;
	bool in_context = gpu_pmu_is_in_context(event);

	if ((in_context && !gpu_pmu_is_disabled(event)) || !gpu_pmu_cgroup_has(event, current))
		return;

	if (!in_context && READ_ONCE(account->on))
		follow(account, job);
	else
		follow_ahead(account, job, true);
}

/* An open can wait for a grace period between event_init() and putting the event in its place. */
static void follow_for_opening(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_account *account;
	struct hlist_node *next;

	hlist_for_each_entry_safe(account, next, &gpu->opening, follower_node) {
		struct perf_event *event = account->event;

		if (gpu_pmu_is_in_context(event) || READ_ONCE(event->state) < PERF_EVENT_STATE_OFF)
			hlist_del_init(&account->follower_node);
		else if (event->hw.target == current && is_for_this_cpu(event))
			follow_ahead(account, job, true);
	}
}

/* An event that is found here has not been closed, since closing it needs gpu_pmu_job_lock. */
static void follow_for_disabled(struct task_gpu *gpu, struct perf_event_context *context,
				struct gpu_pmu_job *job)
{
	unsigned int searched = 0, found = 0;
	struct perf_event *event;

	list_for_each_entry_rcu(event, &context->event_list, event_entry) {
		if (++searched > MAX_EVENTS_SEARCHED || found == 2 * TASK_MAX_THREAD_EVENTS)
			return;
		if (event->pmu != &gpu->pmu || READ_ONCE(event->state) == PERF_EVENT_STATE_ACTIVE)
			continue;
		if (is_for_this_cpu(event) && gpu_pmu_is_disabled(event)) {
			follow_ahead(event->pmu_private, job, true);
			found++;
		}
	}
}

/* The current task submits @job, or with NULL one that the source has no room to track. */
void task_follow_new_job(void *subscriber, struct gpu_pmu_job *job)
{
	struct task_gpu *gpu = subscriber;
	struct task_cpu *cpu = this_cpu_ptr(gpu->cpus);
	struct task_account *account;
	struct perf_event *event;

	hlist_for_each_entry(event, &cpu->events, hlist_entry)
		follow(event->pmu_private, job);
	hlist_for_each_entry(account, &cpu->accounts, follower_node) {
		if (READ_ONCE(account->event->state) != PERF_EVENT_STATE_ACTIVE)
			follow_for_cpu(account, job);
	}
	if (job && cpu->was_offline)
		note_lost(gpu, job, TASK_LOSS_NEW_CPU);
	follow_for_opening(gpu, job);

	rcu_read_lock();
	for (int i = 0; i < GPU_PMU_NR_TASK_CONTEXTS; i++) {
		struct perf_event_context *context = gpu_pmu_own_context(i);

		if (context)
			follow_for_disabled(gpu, context, job);
	}
	rcu_read_unlock();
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

static void follow_earlier_jobs(struct task_account *account)
{
	struct task_struct *target = account->event->hw.target;
	struct gpu_pmu_jobs *jobs = account->gpu->jobs;
	int cpu = account->event->cpu;
	struct gpu_pmu_job *job;

	if (may_have_overrun(jobs, target))
		task_account_share_losses(account, TASK_LOSS_UNTRACKED);

	list_for_each_entry(job, &jobs->outstanding, node) {
		if (!job->submitter || (cpu >= 0 && job->cpu != cpu))
			continue;
		if (!target || job->submitter == target->pid)
			follow_ahead(account, job, true);
		/* A thread that has exited has no event, and we cannot tell if it was meant to. */
		else if (job->process == target->pid && !task_find_thread(job->submitter))
			follow_ahead(account, job, false);
	}
}

/* perf -a opens no event for a CPU that is offline, so the others answer for that CPU's jobs. */
static void note_offline_cpus(struct task_account *account)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct task_cpu *other = per_cpu_ptr(account->gpu->cpus, cpu);

		if (account->gpu->nr_accounts == 1)
			other->was_offline = false;
		if (!cpu_online(cpu)) {
			other->was_offline = true;
			task_account_share_losses(account, TASK_LOSS_NEW_CPU);
		}
	}
}

/* @account has just been opened. */
void task_follow_from_now(struct task_account *account)
{
	const struct perf_event *event = account->event;
	struct task_gpu *gpu = account->gpu;

	if (event->hw.target) {
		hlist_add_head(&account->follower_node, &gpu->opening);
	} else {
		hlist_add_head(&account->follower_node,
			       &per_cpu_ptr(gpu->cpus, event->cpu)->accounts);
		note_offline_cpus(account);
	}
	if (gpu->jobs)
		follow_earlier_jobs(account);
}
