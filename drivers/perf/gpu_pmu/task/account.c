// SPDX-License-Identifier: GPL-2.0
/* Accounts and their claims: turns a ring's share of time into an event's count. */

#include <linux/cgroup.h>
#include <linux/pid_namespace.h>

#include "compat/task.h"
#include "task.h"

/* An event that is in no context is still being opened, but only for so long. */
#define MAX_OPENING_NS	NSEC_PER_SEC

static void credit(struct task_account *account, u64 amount)
{
	if (!task_account_is_on(account))
		return;

	gpu_pmu_add_to_count(account->event, amount);
	task_marks_credit(account);
}

/* The account's count may be wrong since it was last settled. */
void task_account_doubt(struct task_account *account)
{
	if (account->counts_losses)
		credit(account, 1);
	else if (!account->closed)
		task_marks_doubt(account);
}

/* Interrupts must be off, which keeps the result alive. */
struct task_struct *task_find_thread(pid_t id)
{
	struct task_struct *task;

	rcu_read_lock();
	task = pid_task(find_pid_ns(id, &init_pid_ns), PIDTYPE_PID);
	rcu_read_unlock();
	return task;
}

static void change_role(struct task_claim *claim, enum task_role role)
{
	claim->account->nr_running[claim->role] -= claim->running;
	claim->role = role;
	claim->account->nr_running[claim->role] += claim->running;
}

/* perf gives an event its cgroup only after event_init(), which claimed every cgroup's jobs. */
static void sort_out_cgroups(struct task_account *account)
{
	struct task_claim *claim;

	account->sorted = true;
	if (!gpu_pmu_cgroup_of(account->event))
		return;

	list_for_each_entry(claim, &account->claims, account_node) {
		struct task_struct *submitter;

		if (!claim->unsorted)
			continue;
		submitter = task_find_thread(claim->submitter);
		if (!submitter)
			change_role(claim, TASK_DOUBTED);
		else if (!gpu_pmu_cgroup_has(account->event, submitter))
			change_role(claim, TASK_IGNORED);
	}
}

/* Is work going on that the account should count, and cannot? */
static bool misses_work(struct task_account *account)
{
	if (account->nr_running[TASK_DOUBTED])
		return true;
	if (!account->nr_running[TASK_COUNTED])
		return false;
	if (account->escaped)
		return true;
	/* perf drops a departing CPU's event, and if that was disabled, nothing can enable it. */
	return !READ_ONCE(account->on) && !account->event->hw.target &&
	       !gpu_pmu_is_in_context(account->event) &&
	       task_clock(account->gpu) - account->opened_at > MAX_OPENING_NS;
}

static bool has_new_losses(struct task_account *account)
{
	u64 seen = account->losses;
	unsigned int kind;

	account->losses = 0;
	gpu_pmu_for_each_event(kind, account->loss_kinds)
		account->losses += account->gpu->losses[kind];
	return account->losses != seen;
}

/* Credits @account with what it has earned, as far as the shares have been worked out. */
void task_account_settle(struct task_account *account)
{
	u64 elapsed = account->gpu->share[account->group] - account->mark, earned;

	if (unlikely(!account->sorted) && gpu_pmu_knows_cgroup(account->event))
		sort_out_cgroups(account);

	account->mark += elapsed;
	if (has_new_losses(account) || (elapsed && misses_work(account)))
		task_account_doubt(account);

	earned = account->nr_running[TASK_COUNTED] * elapsed + account->fraction;
	account->fraction = earned & (BIT(TASK_SHARE_SHIFT) - 1);
	if (earned >> TASK_SHARE_SHIFT)
		credit(account, earned >> TASK_SHARE_SHIFT);
}

/* From now on, losses of @kind may be those of a task that @account follows. */
void task_account_share_losses(struct task_account *account, enum task_loss kind)
{
	if (!(account->loss_kinds & BIT(kind)))
		account->losses += account->gpu->losses[kind];
	account->loss_kinds |= BIT(kind);
}

/* Returns NULL if there is no room. */
struct task_claim *task_claim_add(struct task_account *account, struct gpu_pmu_job *job,
				  enum task_role role)
{
	struct task_claim *claim = task_pool_take(account->pool, job->user);

	if (claim) {
		claim->account = account;
		claim->submitter = job->submitter;
		claim->role = role;
		claim->running = false;
		claim->unsorted = false;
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
	account->nr_running[claim->role]++;
	if (list_empty(&account->active_node))
		list_add(&account->active_node, &account->gpu->active);
	if (account->sampler) {
		list_move(&claim->account_node, &account->claims);
		task_sample_start(claim);
	}
}

void task_claim_stop(struct task_claim *claim)
{
	struct task_account *account = claim->account;

	if (!claim->running)
		return;

	task_account_settle(account);
	if (account->sampler) {
		task_sample_settle(claim);
		list_move_tail(&claim->account_node, &account->claims);
	}
	claim->running = false;
	account->nr_running[claim->role]--;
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
