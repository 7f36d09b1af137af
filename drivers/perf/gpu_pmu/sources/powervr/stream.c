// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the PowerVR firmware's stream of events into counts, and says when they are
 * in doubt.
 *
 * The firmware stamps the begin and the end of each piece of work, and the driver
 * passes those on through a tracepoint: in order, but late and in batches. Finished
 * work counts exactly, from its timestamps. Work that is open at a read counts up to
 * POWERVR_LATENCY_NS before the read, since an earlier end would have arrived by then.
 * So no timer is needed.
 */

#include <linux/jhash.h>
#include <linux/sched/clock.h>
#include <linux/string.h>

#include "powervr.h"

#define SWITCH_BEGIN		1
#define SWITCH_END		2

/* The timestamps step back a little when the driver recalibrates the firmware's timer. */
#define MAX_STEP_BACK_NS	NSEC_PER_MSEC

/* The time up to which all events should have arrived by @monotonic, on their own scale. */
static s64 settled_by(const struct powervr_gpu *gpu, s64 monotonic)
{
	return powervr_clock_convert(&gpu->clock, monotonic) - POWERVR_LATENCY_NS;
}

static void count_up_to(struct powervr_gpu *gpu, s64 time)
{
	s64 due_at_last_read = powervr_clock_convert(&gpu->clock, gpu->read_at) - POWERVR_DELAY_NS;

	if (time <= gpu->work.now)
		return;
	/* Late work still counts, but a read has gone without it and the next gets too much. */
	if (powervr_work_is_counting(&gpu->work) && gpu->work.now < due_at_last_read)
		gpu->lost = true;
	gpu->work.now = time;
}

static bool is_suspended(const struct powervr_gpu *gpu)
{
	return READ_ONCE(gpu->watched->gate.power) == GPU_PMU_POWER_SUSPENDED;
}

/* In sched_clock(), and so not to be compared with a timestamp. */
static u64 last_suspend(const struct powervr_gpu *gpu)
{
	return atomic64_read(&gpu->watched->gate.suspended_at);
}

static void forget_work(struct powervr_gpu *gpu)
{
	gpu->lost |= powervr_work_end_all(&gpu->work);
	gpu->silence.awaiting = 0;
}

/* Looks for what no event tells of. With @traced, a tracepoint is firing. */
static void check_gpu(struct powervr_gpu *gpu, bool traced)
{
	u64 suspend = last_suspend(gpu);

	/* No work outlasts a suspend, but its end event may still come until the GPU wakes. */
	if (suspend != gpu->suspend_at_wake && !is_suspended(gpu)) {
		gpu->suspend_at_wake = suspend;
		forget_work(gpu);
	}

	if (powervr_silence_check_irqs(&gpu->silence, traced)) {
		powervr_work_give_up_all(&gpu->work);
		gpu->lost = true;
	}
}

/* Moves the time on to that of an event. Returns false if its timestamp cannot be right. */
static bool follow_time(struct powervr_gpu *gpu, s64 timestamp)
{
	enum powervr_fit fit = powervr_clock_fit(&gpu->clock, timestamp);
	/* The driver can convert a late event with the wrong entry of its table of clock rates. */
	bool wrong = fit == POWERVR_FITS_NONE ||
		     (fit == POWERVR_FITS && timestamp < gpu->last_timestamp - MAX_STEP_BACK_NS);
	s64 start;

	/* The time from the previous event to this one is unknown, so start afresh. */
	if (wrong || fit == POWERVR_FITS_ANOTHER) {
		gpu->lost |= powervr_work_give_up_all(&gpu->work);
		gpu->work.now = 0;
		gpu->last_timestamp = 0;
	}
	if (wrong) {
		gpu->clock.ruled_out = 0;
		gpu->lost = true;
		return false;
	}
	gpu->last_timestamp = max(gpu->last_timestamp, timestamp);

	/* A late event must not add time from before perf began to count. */
	start = settled_by(gpu, gpu->opened_at);
	if (!powervr_work_is_counting(&gpu->work))
		count_up_to(gpu, start);
	/* A read has counted open work past this event, which came too late to stop that. */
	if (max(timestamp, start) < gpu->work.now - MAX_STEP_BACK_NS)
		gpu->lost = true;
	count_up_to(gpu, timestamp);
	return true;
}

static void follow_event(struct powervr_gpu *gpu, struct powervr_work *event, u32 kind)
{
	bool doubt = false;

	event->given_up = !follow_time(gpu, event->timestamp);
	if (kind == SWITCH_BEGIN)
		doubt = powervr_work_begin(&gpu->work, event);
	else if (kind == SWITCH_END)
		doubt = powervr_work_end(&gpu->work, event);

	/* What was over before perf began to count takes nothing from its figures. */
	if (doubt && event->timestamp > settled_by(gpu, gpu->opened_at))
		gpu->lost = true;
}

/* Returns true the first time that it is given a name. */
static bool should_log_type(struct powervr_gpu *gpu, const char *name)
{
	u32 hash = jhash(name, strlen(name), 0);

	for (unsigned int i = 0; i < gpu->nr_logged_types; i++) {
		if (gpu->logged_types[i] == hash)
			return false;
	}
	if (gpu->nr_logged_types == POWERVR_MAX_LOGGED_TYPES)
		return false;
	gpu->logged_types[gpu->nr_logged_types++] = hash;
	return true;
}

static unsigned long enter_hook(struct powervr_gpu *gpu)
	__acquires(&gpu->lock)
{
	unsigned long flags = gpu_pmu_lock(&gpu->lock);

	WRITE_ONCE(gpu->idle, false);
	check_gpu(gpu, true);
	return flags;
}

static void leave_hook(struct powervr_gpu *gpu, unsigned long flags)
	__releases(&gpu->lock)
{
	struct gpu_pmu_source *source = gpu->source;
	bool report = source && gpu->lost;

	if (report)
		gpu->lost = false;
	gpu_pmu_unlock(&gpu->lock, flags);
	/* The core takes our lock inside its own, so it must be called outside ours. */
	if (report)
		gpu_pmu_report_loss(source);
}

void powervr_note_submission(struct powervr_gpu *gpu, const char *type, u32 job)
{
	unsigned long flags = enter_hook(gpu);

	/* This kind only passes fences on, and gives the GPU no work. */
	if (strcmp(type, "SYNC"))
		powervr_silence_note_submission(&gpu->silence, job);
	leave_hook(gpu, flags);
}

void powervr_note_switch(struct powervr_gpu *gpu, const char *type, u32 kind, u64 timestamp,
			 u32 context, u32 job)
{
	struct powervr_work event = { powervr_work_find_type(type), context, job, timestamp };
	unsigned long flags = enter_hook(gpu);
	bool log = powervr_work_is_unknown(&event) && should_log_type(gpu, type);

	powervr_silence_note_event(&gpu->silence, job);
	follow_event(gpu, &event, kind);
	leave_hook(gpu, flags);

	if (log)
		dev_notice(gpu->watched->dev, KBUILD_MODNAME
			   ": work of the unknown type \"%s\" counts only as any-engine-group-busy\n",
			   type);
}

void powervr_note_gap(struct powervr_gpu *gpu)
{
	unsigned long flags = enter_hook(gpu);

	powervr_work_give_up_all(&gpu->work);
	/* The events of the jobs that are awaited may have been among those lost. */
	gpu->silence.awaiting = 0;
	gpu->lost = true;
	leave_hook(gpu, flags);
}

/* Brings the counts up to date for a reader, and returns whether they are in doubt. */
static bool prepare_read(struct powervr_gpu *gpu, s64 now)
{
	const struct powervr_silence *silence = &gpu->silence;
	u64 suspend = last_suspend(gpu);
	bool suspended = is_suspended(gpu);
	s64 asleep_ns = suspended ? sched_clock() - suspend : 0;

	check_gpu(gpu, false);
	if (asleep_ns > POWERVR_LATENCY_NS)
		forget_work(gpu);
	if (powervr_work_is_counting(&gpu->work) && !gpu->detached)
		count_up_to(gpu, settled_by(gpu, now));
	gpu->read_at = now;
	/* Every event is overdue by now, so until one comes, later reads would learn nothing. */
	WRITE_ONCE(gpu->idle, asleep_ns > POWERVR_DELAY_NS && !gpu->detached);

	/* The GPU has been awake since the previous read, and may have worked untraced. */
	if (!silence->tracing && suspend != gpu->suspend_at_read)
		gpu->lost = true;
	gpu->suspend_at_read = suspend;

	return gpu->detached || (!silence->tracing && !suspended) ||
	       (silence->awaiting && now - silence->quiet_since > POWERVR_LATENCY_NS) ||
	       powervr_work_is_doubtful(&gpu->work, powervr_clock_convert(&gpu->clock, now));
}

int powervr_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct powervr_gpu *gpu = priv;
	unsigned int group;

	__gpu_pmu_lock(&gpu->lock);
	if (!snapshot->baselined)
		gpu->opened_at = snapshot->now;
	/* The core's timer shows nobody a count, so it can leave open work to its end event. */
	if (!snapshot->polled)
		gpu->blind = prepare_read(gpu, snapshot->now);

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&gpu->work.busy, group, gpu->work.now);
	snapshot->blind = gpu->blind;
	snapshot->lost = gpu->lost;
	gpu->lost = false;
	__gpu_pmu_unlock(&gpu->lock);
	return 0;
}
