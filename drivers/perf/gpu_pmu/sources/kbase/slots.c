// SPDX-License-Identifier: GPL-2.0
/*
 * Follows the jobs on a Job Manager's slots.
 *
 * kbase reports a start when it queues a job, and an end that names only the slot. When
 * it stops a job, or one fails, it may take the job behind it out of the queue, and
 * reports nothing of that. So the number of jobs can be wrong, and three things put it
 * right: a slot holds only two, a suspended GPU has none, and kbase ends any job that
 * runs for too long.
 */

#include <linux/bitfield.h>
#include <linux/ktime.h>
#include <linux/moduleparam.h>

#include "slots.h"

#define EVENT_TYPE	GENMASK(31, 24)
#define  TYPE_START	1
#define  TYPE_SOFT_STOP	3
#define EVENT_SLOT	GENMASK(23, 16)

#define JOBS_PER_SLOT	2
/* kbase puts fragment jobs here, and geometry and compute together on the others. */
#define FRAGMENT_SLOT	0

/* By default, kbase resets the GPU once a job has run for 5.5 seconds. */
static unsigned int job_timeout_ms = 6000;
module_param(job_timeout_ms, uint, 0644);
MODULE_PARM_DESC(job_timeout_ms, "No job runs this long; raise it with kbase's js_timeouts (default 6000; 0: no limit)");

static bool has_timed_out(const struct kbase_slots *slots, u64 since)
{
	u64 timeout_ns = (u64)READ_ONCE(job_timeout_ms) * NSEC_PER_MSEC;

	return timeout_ns && slots->now - since >= timeout_ns;
}

static void set_jobs(struct kbase_slots *slots, struct kbase_slot *slot, unsigned int jobs)
{
	u8 groups = slot == &slots->slot[FRAGMENT_SLOT] ? WORK_FRAGMENT : WORK_RENDER;

	if (jobs && !slot->jobs) {
		busy_union_begin(&slots->busy, groups, slots->now);
		slot->sure_at = slots->now;
	} else if (!jobs && slot->jobs) {
		busy_union_end(&slots->busy, groups, slots->now);
	}
	slot->jobs = jobs;
	slot->unsure = min(slot->unsure, JOBS_PER_SLOT - jobs);
}

static void set_unsure(struct kbase_slots *slots, struct kbase_slot *slot, unsigned int jobs)
{
	slot->unsure = jobs;
	slot->unsure_at = slots->now;
}

/*
 * Lets time pass for a slot, and returns whether its busy time is in doubt. One job too
 * many makes a stream of single jobs look like a queue that never drains, and one too
 * few does the opposite. A queue that never drains is taken to be the less likely.
 */
static bool age_slot(struct kbase_slots *slots, struct kbase_slot *slot)
{
	if (slot->jobs && has_timed_out(slots, slot->heard_at)) {
		set_jobs(slots, slot, 0);
		slots->lost = true;
	}
	if (slot->unsure && has_timed_out(slots, slot->unsure_at)) {
		slot->unsure = 0;
		slots->lost = true;
	}
	return slot->jobs ? has_timed_out(slots, slot->sure_at) : slot->unsure;
}

static void start_job(struct kbase_slots *slots, struct kbase_slot *slot, u64 job)
{
	if (slot->jobs == JOBS_PER_SLOT) {
		/* One of the two had been taken out of the queue. */
		slot->sure_at = slots->now;
		slots->lost = true;
	} else if (slot->jobs && job == slot->last_job) {
		/* This one had, unless two contexts of one thread use the same number. */
		set_unsure(slots, slot, 1);
		slots->lost = true;
	} else {
		set_jobs(slots, slot, slot->jobs + 1);
	}
	slot->last_job = job;
}

static void end_job(struct kbase_slots *slots, struct kbase_slot *slot, bool soft_stop)
{
	if (soft_stop && slot->jobs == JOBS_PER_SLOT) {
		/* The queued job now runs, or has been taken out if it depends on this one. */
		set_jobs(slots, slot, 0);
		set_unsure(slots, slot, 1);
	} else if (slot->jobs) {
		set_jobs(slots, slot, slot->jobs - 1);
	} else if (slot->unsure) {
		slot->unsure--;
	} else {
		slots->lost = true;
	}
}

/* The time must not fall, but may come from before the lock, or from a clock being adjusted. */
static void advance_time(struct kbase_slots *slots, u64 now)
{
	slots->now = max(slots->now, now);
}

/* @event is the tracepoint's, and @job tells the job of a start from others. */
void kbase_slots_event(struct kbase_slots *slots, u32 event, u64 job)
{
	unsigned int type = FIELD_GET(EVENT_TYPE, event), number = FIELD_GET(EVENT_SLOT, event);
	unsigned long flags = gpu_pmu_lock(&slots->lock);

	advance_time(slots, ktime_get_mono_fast_ns());
	if (number < KBASE_NR_SLOTS && type >= TYPE_START && type <= TYPE_SOFT_STOP) {
		struct kbase_slot *slot = &slots->slot[number];

		/* The doubt may have begun since the last snapshot, and end here. */
		if (age_slot(slots, slot))
			slots->lost = true;
		if (type == TYPE_START)
			start_job(slots, slot, job);
		else
			end_job(slots, slot, type == TYPE_SOFT_STOP);
		slot->heard_at = slots->now;
	} else {
		slots->lost = true;
	}
	WRITE_ONCE(slots->idle, false);
	gpu_pmu_unlock(&slots->lock, flags);
}

/* Forgets all jobs. The slots are empty, or with @may_have_jobs, nothing is known of them. */
void kbase_slots_restart(struct kbase_slots *slots, bool may_have_jobs)
{
	unsigned long flags = gpu_pmu_lock(&slots->lock);

	advance_time(slots, ktime_get_mono_fast_ns());
	for (struct kbase_slot *slot = slots->slot; slot < slots->slot + KBASE_NR_SLOTS; slot++) {
		slots->lost |= slot->jobs || slot->unsure;
		set_jobs(slots, slot, 0);
		set_unsure(slots, slot, may_have_jobs ? JOBS_PER_SLOT : 0);
	}
	WRITE_ONCE(slots->idle, false);
	gpu_pmu_unlock(&slots->lock, flags);
}

/* @priv is the &struct kbase_slots. */
int kbase_slots_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct kbase_slots *slots = priv;
	unsigned int group;
	bool idle = true;

	__gpu_pmu_lock(&slots->lock);
	advance_time(slots, snapshot->now);
	for (struct kbase_slot *slot = slots->slot; slot < slots->slot + KBASE_NR_SLOTS; slot++) {
		snapshot->blind |= age_slot(slots, slot);
		idle &= !slot->jobs && !slot->unsure;
	}

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&slots->busy, group, slots->now);
	snapshot->lost = slots->lost;
	slots->lost = false;
	WRITE_ONCE(slots->idle, idle);
	__gpu_pmu_unlock(&slots->lock);
	return 0;
}
