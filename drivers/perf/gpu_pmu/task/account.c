// SPDX-License-Identifier: GPL-2.0
/* Accounts and their claims: turns a ring's share of time into an event's count. */

#include <linux/cgroup.h>
#include <linux/pid_namespace.h>

#include "compat/task.h"
#include "task.h"

static bool is_in_context(const struct perf_event *event)
{
	return READ_ONCE(event->attach_state) & PERF_ATTACH_CONTEXT;
}

/* An event that waits for an exec is not off, since a child's copy may have seen one. */
static bool is_off(const struct perf_event *event)
{
	enum perf_event_state state = READ_ONCE(event->state);

	return (state == PERF_EVENT_STATE_OFF || state == PERF_EVENT_STATE_ERROR) &&
	       is_in_context(event) && !event->attr.enable_on_exec;
}

/*
 * An event that has left its group may still point at a freed leader. Any other leader stays
 * while interrupts are off, since perf frees events through RCU.
 */
static struct perf_event *leader_of(struct perf_event *event)
{
	if (READ_ONCE(event->attach_state) & PERF_ATTACH_GROUP)
		return READ_ONCE(event->group_leader);
	return event;
}

/*
 * perf tells no PMU when it disables the event of a task that sleeps, so look at its state.
 * When the task exits or the CPU goes offline, perf takes the event out of its context. It then
 * stays as it was, so that the jobs in flight and those of the task's children go on counting.
 */
bool task_account_is_on(struct task_account *account)
{
	struct perf_event *event = account->event;

	if (is_in_context(event)) {
		struct perf_event *leader = leader_of(event);
		bool on = !is_off(event) && (leader == event || !is_off(leader));

		/* perf turns a departing CPU's events off just before it takes them out. */
		if (on || event->hw.target || cpu_active(event->cpu))
			WRITE_ONCE(account->on, on);
	}
	return READ_ONCE(account->on) && !account->closed;
}

/* perf stat drops the count of an interval in which an event, or its group, had no time. */
static void add_nanosecond(struct perf_event *event)
{
	atomic64_inc(&event->child_total_time_enabled);
	atomic64_inc(&event->child_total_time_running);
}

static void credit(struct task_account *account, u64 amount)
{
	struct perf_event *event = account->event, *leader;

	if (!task_account_is_on(account))
		return;

	gpu_pmu_add_to_count(event, amount);
	add_nanosecond(event);
	leader = leader_of(event);
	if (leader != event)
		add_nanosecond(leader);
}

/* perf gives an event its cgroup only after event_init(), so a flag claims every cgroup's jobs. */
static bool may_follow(const struct perf_event *event, pid_t submitter)
{
	bool follows = true;
#ifdef CONFIG_CGROUP_PERF
	struct perf_cgroup *cgroup;
	struct task_struct *task;

	rcu_read_lock();
	/* A close on another CPU can clear the pointer at any time. RCU keeps its target. */
	cgroup = is_in_context(event) ? READ_ONCE(event->cgrp) : NULL;
	task = cgroup ? pid_task(find_pid_ns(submitter, &init_pid_ns), PIDTYPE_PID) : NULL;
	if (task)
		follows = cgroup_is_descendant(perf_cgroup_from_task(task, NULL)->css.cgroup,
					       cgroup->css.cgroup);
	rcu_read_unlock();
#endif
	return follows;
}

static bool misses_early_job(struct task_account *account)
{
	struct task_claim *claim;

	list_for_each_entry(claim, &account->claims, account_node) {
		if (!claim->running)
			break;
		if (may_follow(account->event, claim->submitter))
			return true;
	}
	return false;
}

static void settle_flag(struct task_account *account)
{
	struct task_gpu *gpu = account->gpu;
	u64 losses = gpu->losses + (account->overrun ? gpu->stray_losses : 0);

	if (losses != account->mark || (!account->closed && misses_early_job(account)))
		credit(account, 1);
	account->mark = losses;
}

/* Credits @account with what it has earned, as far as the shares have been worked out. */
void task_account_settle(struct task_account *account)
{
	u64 share = account->gpu->share[account->group], earned;

	if (account->is_flag) {
		settle_flag(account);
		return;
	}

	earned = account->nr_running * (share - account->mark) + account->fraction;
	account->mark = share;
	account->fraction = earned & (BIT(TASK_SHARE_SHIFT) - 1);
	if (earned >> TASK_SHARE_SHIFT)
		credit(account, earned >> TASK_SHARE_SHIFT);
}

/* A task that the flag @account follows has submitted a stray. */
void task_account_flag_overrun(struct task_account *account)
{
	if (!account->overrun)
		account->mark += account->gpu->stray_losses;
	account->overrun = true;
	credit(account, 1);
}

/* Returns NULL if there is no room. */
struct task_claim *task_claim_add(struct task_account *account, struct gpu_pmu_job *job)
{
	struct task_claim *claim = task_pool_take(account->pool, job->user);

	if (claim) {
		claim->account = account;
		claim->submitter = job->submitter;
		claim->running = false;
		hlist_add_head(&claim->job_node, &job->claims);
		list_add_tail(&claim->account_node, &account->claims);
	}
	return claim;
}

/* The claim's job, which is in the account's group, has become the head of its ring. */
void task_claim_start(struct task_claim *claim)
{
	struct task_account *account = claim->account;

	task_account_settle(account);
	claim->running = true;
	if (account->is_flag || account->sampler)
		list_move(&claim->account_node, &account->claims);
	if (account->is_flag)
		account->gpu->nr_early++;
	else if (list_empty(&account->node))
		list_add(&account->node, &account->gpu->earning);
	account->nr_running++;
	if (account->sampler)
		task_sample_start(claim);
}

void task_claim_stop(struct task_claim *claim)
{
	struct task_account *account = claim->account;

	if (!claim->running)
		return;

	task_account_settle(account);
	if (account->sampler)
		task_sample_settle(claim);
	claim->running = false;
	if (account->is_flag || account->sampler)
		list_move_tail(&claim->account_node, &account->claims);
	account->nr_running--;
	if (account->is_flag)
		account->gpu->nr_early--;
}

/* The claim must not be running. Its job may have ended or not. */
void task_claim_free(struct task_claim *claim)
{
	hlist_del_init(&claim->job_node);
	list_del(&claim->account_node);
	task_pool_return(claim->account->pool, claim);
}

/* The claim's job is over. A claim that has a sample to write is freed once that is done. */
void task_claim_end(struct task_claim *claim)
{
	if (claim->account->sampler && task_sample_finish(claim))
		hlist_del_init(&claim->job_node);
	else
		task_claim_free(claim);
}
