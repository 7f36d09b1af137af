// SPDX-License-Identifier: GPL-2.0
/* Turns the share of time that an account's running jobs have had into its event's count. */

#include <linux/cgroup.h>
#include <linux/pid_namespace.h>

#include "compat/task.h"
#include "task.h"

/* An event that is in no perf context may be opening. After this long, perf has dropped it. */
#define MAX_OPENING_NS	NSEC_PER_SEC

void task_account_credit(struct task_account *account, u64 amount)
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
		task_account_credit(account, 1);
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

static void change_role(struct task_charge *charge, enum task_role role)
{
	charge->account->nr_running[charge->role] -= charge->running;
	charge->role = role;
	charge->account->nr_running[charge->role] += charge->running;
}

/*
 * perf gives an event its cgroup only after event_init(), so the account was charged the jobs of
 * every cgroup. Stop counting those of the others.
 */
static void check_cgroups(struct task_account *account)
{
	struct task_charge *charge;

	account->cgroup_checked = true;
	if (!gpu_pmu_cgroup_of(account->event))
		return;

	list_for_each_entry(charge, &account->charges, account_node) {
		struct task_struct *submitter;

		if (!charge->before_cgroup)
			continue;
		submitter = task_find_thread(charge->submitter);
		if (!submitter)
			change_role(charge, TASK_DOUBTED);
		else if (!gpu_pmu_cgroup_has(account->event, submitter))
			change_role(charge, TASK_IGNORED);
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

	if (account->all_losses == account->gpu->all_losses)
		return false;

	account->all_losses = account->gpu->all_losses;
	account->losses = 0;
	gpu_pmu_for_each_event(kind, account->loss_kinds)
		account->losses += account->gpu->losses[kind];
	return account->losses != seen;
}

/* Credits @account with what it has earned, as far as the shares have been worked out. */
void task_account_settle(struct task_account *account)
{
	u64 elapsed = account->gpu->share[account->group] - account->last_share, earned;

	if (unlikely(!account->cgroup_checked) && gpu_pmu_knows_cgroup(account->event))
		check_cgroups(account);

	account->last_share += elapsed;
	if (has_new_losses(account) || (elapsed && misses_work(account)))
		task_account_doubt(account);

	earned = account->nr_running[TASK_COUNTED] * elapsed + account->fraction;
	account->fraction = earned & (BIT(TASK_SHARE_SHIFT) - 1);
	if (earned >> TASK_SHARE_SHIFT)
		task_account_credit(account, earned >> TASK_SHARE_SHIFT);
}

/* From now on, losses of @kind may be those of a task that @account follows. */
void task_account_share_losses(struct task_account *account, enum task_loss kind)
{
	if (!(account->loss_kinds & BIT(kind)))
		account->losses += account->gpu->losses[kind];
	account->loss_kinds |= BIT(kind);
}
