// SPDX-License-Identifier: GPL-2.0
/*
 * Follows the jobs on a Job Manager's slots.
 *
 * kbase reports a start when it queues a job, and an end that names only the slot. When
 * it stops a job, or one fails, it may take the job behind it out of the queue, and
 * reports nothing of that. So the number of jobs can be wrong, and three things put it
 * right: a slot holds only two, a GPU without a runtime PM reference has none, and kbase
 * ends any job that runs for too long.
 */

#include <linux/bitfield.h>
#include <linux/ktime.h>
#include <linux/moduleparam.h>

#include "sources/runtime_pm.h"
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

/* By default, kbase soft-stops a job that has run for 100 to 200 ms. */
static unsigned int time_slice_ms = 250;
module_param(time_slice_ms, uint, 0644);
MODULE_PARM_DESC(time_slice_ms, "kbase soft-stops a job within this time; raise it with js_timeouts (default 250; 0: never)");

static bool has_passed(const struct kbase_slots *slots, u64 since, unsigned int limit_ms)
{
	return limit_ms && slots->now - since >= (u64)limit_ms * NSEC_PER_MSEC;
}

static bool has_timed_out(const struct kbase_slots *slots, u64 since)
{
	return has_passed(slots, since, READ_ONCE(job_timeout_ms));
}

static u8 groups_of(const struct kbase_slots *slots, const struct kbase_slot *slot)
{
	return slot == &slots->slot[FRAGMENT_SLOT] ? WORK_FRAGMENT : WORK_RENDER;
}

static void note_loss(struct kbase_slots *slots, const struct kbase_slot *slot)
{
	slots->doubt.recent |= groups_of(slots, slot);
}

static void set_jobs(struct kbase_slots *slots, struct kbase_slot *slot, unsigned int jobs)
{
	u8 groups = groups_of(slots, slot);

	if (jobs && !slot->jobs) {
		busy_union_begin(&slots->busy, groups, slots->now);
		slot->sure_at = slots->now;
	} else if (!jobs && slot->jobs) {
		busy_union_end(&slots->busy, groups, slots->now);
	}
	slot->unconfirmed = slot->jobs == JOBS_PER_SLOT && jobs == 1;
	slot->jobs = jobs;
	slot->unsure = min(slot->unsure, JOBS_PER_SLOT - jobs);
}

static void set_unsure(struct kbase_slots *slots, struct kbase_slot *slot, unsigned int jobs)
{
	slot->unsure = jobs;
	slot->unsure_at = slots->now;
}

static bool is_doubtful(const struct kbase_slots *slots, const struct kbase_slot *slot)
{
	if (!slot->jobs)
		return slot->unsure;
	/* A job that really ran would have ended or been soft-stopped by now. */
	if (slot->unconfirmed && has_passed(slots, slot->heard_at, READ_ONCE(time_slice_ms)))
		return true;
	/*
	 * One job too many makes a stream of single jobs look like a queue that never drains, and
	 * one too few does the opposite. A queue that never drains is taken to be the less likely.
	 */
	return has_timed_out(slots, slot->sure_at);
}

/* A group is not in doubt while one of its slots is surely busy, whatever the others do. */
static u8 doubtful_groups(const struct kbase_slots *slots)
{
	u8 doubtful = 0, surely_busy = 0;

	for (int i = 0; i < KBASE_NR_SLOTS; i++) {
		const struct kbase_slot *slot = &slots->slot[i];

		if (is_doubtful(slots, slot))
			doubtful |= groups_of(slots, slot);
		else if (slot->jobs)
			surely_busy |= groups_of(slots, slot);
	}
	return doubtful & ~surely_busy;
}

static void age_slot(struct kbase_slots *slots, struct kbase_slot *slot)
{
	if (slot->jobs && has_timed_out(slots, slot->heard_at)) {
		set_jobs(slots, slot, 0);
		note_loss(slots, slot);
	}
	if (slot->unsure && has_timed_out(slots, slot->unsure_at))
		slot->unsure = 0;
}

static void start_job(struct kbase_slots *slots, struct kbase_slot *slot, u64 job)
{
	if (slot->jobs == JOBS_PER_SLOT) {
		/* One of the two had been taken out of the queue. */
		slot->sure_at = slots->now;
		note_loss(slots, slot);
	} else if (slot->jobs && job == slot->last_job) {
		/* This job was taken out and is back, or another context has used its number. */
		set_unsure(slots, slot, 1);
		slot->unconfirmed = false;
		note_loss(slots, slot);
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
		note_loss(slots, slot);
	}
}

static void forget_jobs(struct kbase_slots *slots)
{
	for (struct kbase_slot *slot = slots->slot; slot < slots->slot + KBASE_NR_SLOTS; slot++) {
		if (slot->jobs)
			note_loss(slots, slot);
		set_jobs(slots, slot, 0);
		slot->unsure = 0;
	}
}

/* The time must not fall, but may come from before the lock, or from a clock being adjusted. */
static void advance_time(struct kbase_slots *slots, u64 now)
{
	slots->now = max(slots->now, now);
}

/* @event is the tracepoint's argument. For a start, @job identifies the job. */
void kbase_slots_event(struct kbase_slots *slots, u32 event, u64 job)
{
	unsigned int type = FIELD_GET(EVENT_TYPE, event), number = FIELD_GET(EVENT_SLOT, event);
	unsigned long flags = gpu_pmu_lock(&slots->lock);

	advance_time(slots, ktime_get_mono_fast_ns());
	if (number < KBASE_NR_SLOTS && type >= TYPE_START && type <= TYPE_SOFT_STOP) {
		struct kbase_slot *slot = &slots->slot[number];

		/* A doubt may have begun since the last snapshot, and end here. */
		slots->doubt.recent |= doubtful_groups(slots);
		age_slot(slots, slot);
		if (type == TYPE_START)
			start_job(slots, slot, job);
		else
			end_job(slots, slot, type == TYPE_SOFT_STOP);
		slot->heard_at = slots->now;
	} else {
		slots->doubt.recent = ALL_GROUPS;
	}
	WRITE_ONCE(slots->idle, false);
	gpu_pmu_unlock(&slots->lock, flags);
}

/* The slots are known to be empty. */
void kbase_slots_clear(struct kbase_slots *slots)
{
	unsigned long flags = gpu_pmu_lock(&slots->lock);

	advance_time(slots, ktime_get_mono_fast_ns());
	slots->doubt.recent |= doubtful_groups(slots);
	forget_jobs(slots);
	WRITE_ONCE(slots->idle, false);
	gpu_pmu_unlock(&slots->lock, flags);
}

/* Says whether the slots may hold jobs whose start was not seen. */
void kbase_slots_set_unknown(struct kbase_slots *slots, bool unknown)
{
	unsigned long flags = gpu_pmu_lock(&slots->lock);

	advance_time(slots, ktime_get_mono_fast_ns());
	for (struct kbase_slot *slot = slots->slot; slot < slots->slot + KBASE_NR_SLOTS; slot++)
		set_unsure(slots, slot, unknown ? JOBS_PER_SLOT - slot->jobs : 0);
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
	slots->doubt.recent |= doubtful_groups(slots);
	/* kbase takes its reference before it traces a start, and drops it after the end. */
	if (gpu_is_unused(slots->dev))
		forget_jobs(slots);
	for (struct kbase_slot *slot = slots->slot; slot < slots->slot + KBASE_NR_SLOTS; slot++) {
		age_slot(slots, slot);
		idle &= !slot->jobs && !slot->unsure;
	}

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&slots->busy, group, slots->now);
	busy_doubt_report(&slots->doubt, doubtful_groups(slots), snapshot);
	WRITE_ONCE(slots->idle, idle && !snapshot->doubtful);
	__gpu_pmu_unlock(&slots->lock);
	return 0;
}
