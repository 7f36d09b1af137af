// SPDX-License-Identifier: GPL-2.0
/*
 * Shares out time among a partition's running jobs, and reports time that may have been missed.
 *
 * In each group, every instant is split equally among the rings that have a job running, and a
 * ring's part goes to its oldest job, the head. All rings of a group earn alike, so one running
 * sum serves them all: a head's time is how far that sum moves while it is the head.
 */

#include <linux/math64.h>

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

static void start_tick(struct task_gpu *gpu)
{
	gpu->ticking = true;
	irq_work_queue(&gpu->kick);
}

/* The first loss reaches accounts at once, and those that follow it closely at the next tick. */
void task_report_loss(struct task_gpu *gpu, enum task_loss kind)
{
	gpu->losses[kind]++;
	gpu->all_losses++;
	gpu->new_losses = true;
	if (gpu->reporting || !gpu->nr_accounts)
		return;
	WRITE_ONCE(gpu->reporting, true);
	start_tick(gpu);
}

/* If every job has found room, an untracked one is older than the source, and may be anyone's. */
static void report_untracked(struct task_gpu *gpu)
{
	if (bitmap_empty(gpu->jobs->overrun, 1 << GPU_PMU_USER_BITS))
		task_report_loss(gpu, TASK_LOSS_ANYONE);
	else
		task_report_loss(gpu, TASK_LOSS_UNTRACKED);
}

/* Works out the shares up to now, and reports again each loss whose cause is still there. */
void task_catch_up(struct task_gpu *gpu)
{
	if (gpu->jobs)
		advance(gpu, gpu->jobs->clock(gpu->jobs));

	if (!gpu->jobs || gpu->jobs->blind)
		task_report_loss(gpu, TASK_LOSS_ANYONE);
	if (gpu->nr_untracked)
		report_untracked(gpu);
	for (unsigned int kind = 0; kind < TASK_NR_LOSSES; kind++) {
		if (gpu->nr_lost[kind])
			task_report_loss(gpu, kind);
	}
}

static void begin_as_head(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_charge *charge;
	unsigned int kind;

	hash_add(gpu->rings, &job->ring_node, job->ring);
	gpu->nr_untracked += job->untracked;
	gpu_pmu_for_each_event(kind, job->losses)
		gpu->nr_lost[kind]++;
	hlist_for_each_entry(charge, &job->charges, job_node) {
		if (job->groups & BIT(charge->account->group))
			task_charge_start(charge, job);
	}
}

static void end_as_head(struct task_gpu *gpu, struct gpu_pmu_job *job)
{
	struct task_charge *charge;
	unsigned int kind;

	hash_del(&job->ring_node);
	if (job->untracked) {
		gpu->nr_untracked--;
		report_untracked(gpu);
	}
	gpu_pmu_for_each_event(kind, job->losses) {
		gpu->nr_lost[kind]--;
		task_report_loss(gpu, kind);
	}
	hlist_for_each_entry(charge, &job->charges, job_node)
		task_charge_stop(charge);
}

static void count_ring(struct task_gpu *gpu, u8 groups, int change)
{
	unsigned int group;

	gpu_pmu_for_each_event(group, groups)
		gpu->nr_rings[group] += change;
}

/* @job is running. It waits behind its ring's head, or becomes the head if there is none. */
void task_ring_enter(struct task_gpu *gpu, struct gpu_pmu_job *job, u64 now)
{
	struct gpu_pmu_job *head;

	job->on_ring = true;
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
		start_tick(gpu);
}

/* @job no longer runs. Does nothing if it has not entered its ring. */
void task_ring_leave(void *subscriber, struct gpu_pmu_job *job, u64 now)
{
	struct task_gpu *gpu = subscriber;
	bool is_head = task_job_is_head(job);

	if (!job->on_ring)
		return;

	job->on_ring = false;
	if (is_head) {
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
