// SPDX-License-Identifier: GPL-2.0
/* Finds the accounts that follow a job's submitter, and charges the job to them. */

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
static struct task_charge *charge_job(struct task_account *account, struct gpu_pmu_job *job,
				      enum task_role role)
{
	struct task_charge *charge = task_charge_alloc(account, job, role);

	if (charge)
		return charge;

	note_lost(account->gpu, job, TASK_LOSS_POOL_FULL);
	task_account_share_losses(account, TASK_LOSS_POOL_FULL);
	return NULL;
}

/* @account has missed a job. Mark it, and raise the same user's task-lost-samples on this task. */
static void tell_owner(struct task_account *account)
{
	struct perf_event *event;

	task_account_doubt(account);
	hlist_for_each_entry(event, &this_cpu_ptr(account->gpu->cpus)->events, hlist_entry) {
		struct task_account *other = event->pmu_private;

		if (other->counts_losses && task_pools_have_one_owner(other->pool, account->pool))
			lose_job(other, TASK_LOSS_POOL_FULL);
	}
}

/* @account is enabled, and follows the current task. */
static void follow(struct task_account *account, struct gpu_pmu_job *job)
{
	struct task_charge *charge = NULL;

	if (!job) {
		lose_job(account, TASK_LOSS_UNTRACKED);
	} else if (!account->counts_losses) {
		charge = charge_job(account, job, TASK_COUNTED);
		if (!charge)
			tell_owner(account);
	}

	if (account->sampler && charge)
		task_sample_capture(charge);
	else if (account->sampler)
		atomic64_inc(&account->event->lost_samples);
}

/* Returns NULL if the job can give no sample. */
static struct task_charge *charge_job_without_stack(struct task_account *account,
						    struct gpu_pmu_job *job)
{
	struct task_struct *submitter = task_find_thread(job->submitter);
	struct task_charge *charge = NULL;

	if (submitter)
		charge = charge_job(account, job, TASK_COUNTED);
	if (charge)
		task_sample_describe(charge, submitter);
	else
		atomic64_inc(&account->event->lost_samples);
	return charge;
}

/*
 * @account is not counting yet, but @job may still be running when it is enabled, and counts from
 * then on. The job's stack was not taken, so it gives samples only to a per_job event, and
 * task-lost-samples rises meanwhile. Without @is_sure, the job may be that of another thread.
 */
static void follow_ahead(struct task_account *account, struct gpu_pmu_job *job, bool is_sure)
{
	struct task_charge *charge = NULL;

	if (account->counts_jobs)
		return;
	if (!job) {
		task_account_share_losses(account, TASK_LOSS_UNTRACKED);
		return;
	}

	if (account->sampler) {
		if (task_is_per_job(account->event))
			charge = charge_job_without_stack(account, job);
	} else if (is_sure && !account->counts_losses) {
		charge = charge_job(account, job, TASK_COUNTED);
	} else {
		charge = charge_job(account, job, TASK_DOUBTED);
	}
	if (!charge)
		return;
	charge->before_cgroup = !gpu_pmu_knows_cgroup(account->event);
	if (task_job_is_head(job) && (job->groups & BIT(account->group)))
		task_charge_start(charge, job);
}

/* Only an event that perf has added can take an ordinary sample. */
static void count_job_without_sample(struct task_account *account)
{
	task_account_credit(account, 1);
	if (is_sampling_event(account->event))
		atomic64_inc(&account->event->lost_samples);
}

/*
 * For an event on the whole CPU that perf has not added. It is disabled, or perf dropped it for
 * good when the CPU went offline. In the second case its account goes on counting without it.
 */
static void follow_for_cpu(struct task_account *account, struct gpu_pmu_job *job)
{
	struct perf_event *event = account->event;
	bool in_context = gpu_pmu_is_in_context(event);

	if ((in_context && !gpu_pmu_is_disabled(event)) || !gpu_pmu_cgroup_has(event, current))
		return;

	if (in_context || !READ_ONCE(account->on))
		follow_ahead(account, job, true);
	else if (account->counts_jobs)
		count_job_without_sample(account);
	else
		follow(account, job);
}

/* An open can wait for a grace period between event_init() and putting the event in its place. */
static void follow_for_opening(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_account *account;
	struct hlist_node *next;

	hlist_for_each_entry_safe(account, next, &gpu->opening, follower_node) {
		struct perf_event *event = account->event;

		if (gpu_pmu_is_in_context(event) ||
		    READ_ONCE(event->state) < PERF_EVENT_STATE_OFF) {
			account->opening = false;
			hlist_del(&account->follower_node);
			hlist_add_head(&account->follower_node, &gpu->on_threads);
		} else if (event->hw.target == current && is_for_this_cpu(event)) {
			follow_ahead(account, job, true);
		}
	}
}

static u8 quota_user_of(struct task_struct *task)
{
	u8 user;

	rcu_read_lock();
	user = gpu_pmu_quota_user(__task_cred(task));
	rcu_read_unlock();
	return user;
}

static bool may_follow_submitter(struct task_account *account, const struct gpu_pmu_job *job)
{
	struct perf_event *event = account->event;

	if (!event->attr.inherit)
		return event->hw.target == current;
	/* Only a privileged event can be inherited by another user's thread. */
	return account->privileged || quota_user_of(event->hw.target) == job->user;
}

/*
 * The thread has too many events to search, so @job is lost to each disabled one that may be among
 * them. That must be settled now, since perf does not tell when it enables a sleeping task's event.
 */
static void note_crowded(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_account *account;

	if (!job)
		return;

	hlist_for_each_entry(account, &gpu->on_threads, follower_node) {
		if (!account->sampler && !account->counts_jobs && !task_account_is_on(account) &&
		    may_follow_submitter(account, job))
			task_account_share_losses(account, TASK_LOSS_CROWDED);
	}
	note_lost(gpu, job, TASK_LOSS_CROWDED);
	task_report_loss(gpu, TASK_LOSS_CROWDED);
}

/* An event that is found here has not been closed, since closing it needs gpu_pmu_job_lock. */
static void follow_for_disabled(struct task_gpu *gpu, struct perf_event_context *context,
				struct gpu_pmu_job *job)
{
	unsigned int searched = 0, found = 0;
	struct task_account *account;
	struct perf_event *event;

	list_for_each_entry_rcu(event, &context->event_list, event_entry) {
		if (++searched > MAX_EVENTS_SEARCHED || found == 2 * TASK_MAX_THREAD_EVENTS) {
			note_crowded(gpu, job);
			return;
		}
		if (event->pmu != &gpu->pmu || READ_ONCE(event->state) == PERF_EVENT_STATE_ACTIVE)
			continue;
		account = event->pmu_private;
		/* Another CPU has just installed the event. follow_for_opening() has charged it. */
		if (account->opening)
			continue;
		if (is_for_this_cpu(event) && gpu_pmu_is_disabled(event)) {
			follow_ahead(account, job, true);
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

	if (gpu->nr_announced) {
		if (!cpu->announced_job)
			task_announce_job(gpu);
		gpu->new_job = cpu->announced_job;
		cpu->announced_job = 0;
	}

	hlist_for_each_entry(event, &cpu->events, hlist_entry)
		follow(event->pmu_private, job);
	hlist_for_each_entry(account, &cpu->accounts, follower_node) {
		if (READ_ONCE(account->event->state) != PERF_EVENT_STATE_ACTIVE)
			follow_for_cpu(account, job);
	}
	if (job && cpu->was_offline)
		note_lost(gpu, job, TASK_LOSS_NEW_CPU);
	follow_for_opening(gpu, job);

	/* Interrupts are off, which keeps the contexts and their events alive. */
	for (int i = 0; i < GPU_PMU_NR_TASK_CONTEXTS; i++) {
		struct perf_event_context *context = gpu_pmu_own_context(i);

		if (context)
			follow_for_disabled(gpu, context, job);
	}
	gpu->new_job = 0;
}

static bool is_charged_to(const struct gpu_pmu_job *job, const struct task_account *account)
{
	struct task_charge *charge;

	hlist_for_each_entry(charge, &job->charges, job_node) {
		if (charge->account == account)
			return true;
	}
	return false;
}

/* @account has just been opened, and @job is outstanding. It may have been charged already. */
void task_follow_earlier_job(struct task_account *account, struct gpu_pmu_job *job)
{
	struct task_struct *target = account->event->hw.target;
	int cpu = account->event->cpu;
	bool is_sure = !target || job->submitter == target->pid;

	if (!job->submitter || (cpu >= 0 && job->cpu != cpu))
		return;
	/* A thread that has exited has no event, and we cannot tell if it was meant to. */
	if (!is_sure && (job->process != target->pid || task_find_thread(job->submitter)))
		return;
	if (!is_charged_to(job, account))
		follow_ahead(account, job, is_sure);
}

static bool may_have_overrun(const struct gpu_pmu_jobs *jobs, struct task_struct *target)
{
	if (target)
		return test_bit(quota_user_of(target), jobs->overrun);
	return !bitmap_empty(jobs->overrun, 1 << GPU_PMU_USER_BITS);
}

/* perf -a opens no event on an offline CPU. If that CPU later submits jobs, mark the others. */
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
		account->opening = true;
		hlist_add_head(&account->follower_node, &gpu->opening);
	} else {
		hlist_add_head(&account->follower_node,
			       &per_cpu_ptr(gpu->cpus, event->cpu)->accounts);
		note_offline_cpus(account);
	}
	if (gpu->jobs && !account->counts_jobs && may_have_overrun(gpu->jobs, event->hw.target))
		task_account_share_losses(account, TASK_LOSS_UNTRACKED);
}
