// SPDX-License-Identifier: GPL-2.0
/* Tells a charge's account, and its sample if it has one, what becomes of its job. */

#include "task.h"

/* @job, which is in the account's group, has become the head of its ring. */
void task_charge_start(struct task_charge *charge, const struct gpu_pmu_job *job)
{
	struct task_account *account = charge->account;

	task_account_settle(account);
	charge->running = true;
	account->nr_running[charge->role]++;
	if (list_empty(&account->active_node))
		list_add(&account->active_node, &account->gpu->active);
	if (account->sampler) {
		list_move(&charge->account_node, &account->charges);
		task_sample_start(charge, job);
	}
}

void task_charge_stop(struct task_charge *charge)
{
	struct task_account *account = charge->account;

	if (!charge->running)
		return;

	task_account_settle(account);
	if (account->sampler) {
		task_sample_stop(charge);
		list_move_tail(&charge->account_node, &account->charges);
	}
	charge->running = false;
	account->nr_running[charge->role]--;
}

/* The job is over. A charge that has a sample to write is freed once that is done. */
void task_charge_end(struct task_charge *charge)
{
	if (charge->account->sampler && task_sample_finish(charge))
		hlist_del_init(&charge->job_node);
	else
		task_charge_free(charge);
}
