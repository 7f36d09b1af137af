// SPDX-License-Identifier: GPL-2.0
/*
 * What is done in the submitting task before its source takes gpu_pmu_job_lock, since it can take
 * long: counting and sampling task-jobs, and walking the stack for the samples of GPU time.
 *
 * task-jobs is an ordinary software event. perf_tp_event() adds to its count, and applies perf's
 * own rules for periods, fields, signals and BPF.
 */

#include <linux/sched/task_stack.h>
#include <linux/trace_events.h>

#include "task.h"

void task_job_counter_add(struct task_cpu *cpu, struct perf_event *event)
{
	if (is_sampling_event(event))
		gpu_pmu_start_period(&event->hw);
	list_add(&event->hw.tp_list, &cpu->job_counters);
}

void task_job_counter_del(struct perf_event *event)
{
	list_del(&event->hw.tp_list);
}

/* Returns false if perf has not counted the job. */
static bool sample_job(struct perf_event *event, u64 job_id)
{
	struct gpu_task_submission raw __aligned(sizeof(u64)) = { .id = job_id };
	/* Nothing else uses hlist_entry, so it ends this list of one. */
	struct hlist_head list = { .first = &event->hlist_entry };
	struct pt_regs kernel_regs = {}, *regs = &kernel_regs;
	int context;

	static_assert(sizeof(struct trace_entry) <= sizeof(raw.reserved));
	if (!event->attr.exclude_kernel)
		perf_fetch_caller_regs(regs);
	else if (task_is_in_user_process())
		regs = task_pt_regs(current);
	else
		return false;

	context = perf_swevent_get_recursion_context();
	if (context < 0) {
		atomic64_inc(&(event->parent ?: event)->lost_samples);
		return false;
	}
	perf_tp_event(0, 1, &raw, sizeof(raw), regs, &list, context, NULL);
	return true;
}

static void count_job(struct perf_event *event, u64 job_id)
{
	if (IS_ENABLED(CONFIG_EVENT_TRACING) && is_sampling_event(event) &&
	    sample_job(event, job_id))
		return;
	local64_inc(&event->count);
}

/* The current task is about to submit a job. Interrupts are off, so its events stay added. */
void task_announce_job(void *subscriber)
{
	struct task_gpu *gpu = subscriber;
	struct task_cpu *cpu = this_cpu_ptr(gpu->cpus);
	struct perf_event *event;

	cpu->announced_job = task_new_job_id();
	list_for_each_entry(event, &cpu->job_counters, hw.tp_list)
		count_job(event, cpu->announced_job);
	hlist_for_each_entry(event, &cpu->events, hlist_entry) {
		struct task_account *account = event->pmu_private;

		if (account->sampler)
			task_sampler_unwind(account->sampler, cpu->announced_job);
	}
}
