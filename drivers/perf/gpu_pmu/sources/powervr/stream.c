// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the PowerVR firmware's stream of events into counts, and says when they are
 * in doubt.
 *
 * The firmware stamps the begin and the end of each piece of work, and the driver
 * passes those on through a tracepoint: in order, but late and in batches. Finished
 * work counts exactly, from its timestamps. Work that is open at a read counts up to
 * POWERVR_LATENCY_NS before the read, since an earlier end would have arrived by then.
 */

#include <linux/jhash.h>
#include <linux/sched/clock.h>
#include <linux/string.h>

#include "sources/runtime_pm.h"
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

static bool may_be_working(const struct powervr_gpu *gpu)
{
	return !is_suspended(gpu) && !gpu_is_unused(gpu->watched->dev);
}

/* No work can be running whose begin event was missed. */
static void rule_out_unknown_work(struct powervr_gpu *gpu)
{
	gpu->work.unknown_masters = 0;
	gpu->silence.missing = 0;
}

static void forget_work(struct powervr_gpu *gpu)
{
	gpu->doubt.recent |= powervr_work_end_all(&gpu->work);
	gpu->silence.awaiting = 0;
	rule_out_unknown_work(gpu);
}

/* Looks for what no event tells of. */
static void check_gpu(struct powervr_gpu *gpu, s64 now)
{
	u64 suspend = last_suspend(gpu);

	/* No work outlasts a suspend, but its end event may still come until the GPU wakes. */
	if (suspend != gpu->suspend_at_wake && !is_suspended(gpu)) {
		gpu->suspend_at_wake = suspend;
		forget_work(gpu);
	}

	if (powervr_silence_check(&gpu->silence, now, gpu->polling)) {
		if (gpu->silence.tracing == POWERVR_TRACING_OFF)
			powervr_work_give_up_all(&gpu->work);
		powervr_work_lose_track(&gpu->work);
		gpu->lost = true;
	}
	if (!may_be_working(gpu))
		rule_out_unknown_work(gpu);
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
		gpu->doubt.recent |= powervr_work_give_up_all(&gpu->work);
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
	u8 doubtful = 0;

	event->given_up = !follow_time(gpu, event->timestamp);
	if (kind == SWITCH_BEGIN)
		doubtful = powervr_work_begin(&gpu->work, event);
	else if (kind == SWITCH_END)
		doubtful = powervr_work_end(&gpu->work, event);

	/* What was over before perf began to count takes nothing from its figures. */
	if (event->timestamp > settled_by(gpu, gpu->opened_at))
		gpu->doubt.recent |= doubtful;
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
	s64 now = ktime_get_mono_fast_ns();

	WRITE_ONCE(gpu->idle, false);
	check_gpu(gpu, now);
	powervr_silence_note_trace(&gpu->silence, now);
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
	powervr_work_lose_track(&gpu->work);
	/* The begin events of the jobs that are awaited may have been among those lost. */
	gpu->silence.missing |= gpu->silence.awaiting;
	gpu->silence.awaiting = 0;
	gpu->lost = true;
	leave_hook(gpu, flags);
}

/* The GPU's power has changed. Interrupts are off. */
void powervr_note_power(struct powervr_gpu *gpu)
{
	s64 now = ktime_get_mono_fast_ns();

	__gpu_pmu_lock(&gpu->lock);
	WRITE_ONCE(gpu->idle, false);
	/* The driver wakes the GPU for a job. A wake that power/control asks for shows nothing. */
	if (gpu->source && last_suspend(gpu) != gpu->suspend_at_wake && may_be_working(gpu))
		powervr_silence_note_activity(&gpu->silence, now);
	check_gpu(gpu, now);
	__gpu_pmu_unlock(&gpu->lock);
}

/* Says whether work from before the hooks were attached may be running. */
void powervr_note_unknown_work(struct powervr_gpu *gpu, bool possible)
{
	unsigned long flags = gpu_pmu_lock(&gpu->lock);

	if (possible)
		powervr_work_lose_track(&gpu->work);
	else
		rule_out_unknown_work(gpu);
	gpu_pmu_unlock(&gpu->lock, flags);
}

/* Might work have begun or ended of which the stream has not told? */
static bool is_silence_suspect(const struct powervr_gpu *gpu, s64 now)
{
	const struct powervr_silence *silence = &gpu->silence;

	if (silence->missing)
		return true;
	if (silence->awaiting && now - silence->quiet_since > POWERVR_LATENCY_NS)
		return true;
	/* Open work has been counted on past the last event, although nothing can be running. */
	if (powervr_work_is_counting(&gpu->work) && gpu->work.now > gpu->last_timestamp &&
	    !may_be_working(gpu))
		return true;
	if (silence->tracing == POWERVR_TRACING_ON)
		return false;
	/* Without the interrupts, nothing would show a job that ran between two reads. */
	return silence->active_at || (silence->irq ? may_be_working(gpu) : !is_suspended(gpu));
}

/* Brings the counts up to date for a reader, and returns the groups that are in doubt. */
static u8 prepare_read(struct powervr_gpu *gpu, s64 now)
{
	s64 asleep_ns = is_suspended(gpu) ? sched_clock() - last_suspend(gpu) : 0;

	if (asleep_ns > POWERVR_LATENCY_NS)
		forget_work(gpu);
	if (powervr_work_is_counting(&gpu->work) && !gpu->detached)
		count_up_to(gpu, settled_by(gpu, now));
	gpu->read_at = now;
	/* Every event is overdue by now, so until one comes, later reads would learn nothing. */
	WRITE_ONCE(gpu->idle, asleep_ns > POWERVR_DELAY_NS && !gpu->detached);

	if (is_silence_suspect(gpu, now))
		return ALL_GROUPS;
	return powervr_work_doubtful_groups(&gpu->work, powervr_clock_convert(&gpu->clock, now),
					    now);
}

int powervr_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct powervr_gpu *gpu = priv;
	unsigned int group;

	__gpu_pmu_lock(&gpu->lock);
	if (!snapshot->baselined)
		gpu->opened_at = snapshot->now;
	check_gpu(gpu, snapshot->now);
	gpu->polling = snapshot->wanted;
	/* The core's timer shows nobody a count, so it can leave open work to its end event. */
	if (!snapshot->polled)
		gpu->doubtful = prepare_read(gpu, snapshot->now);

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&gpu->work.busy, group, gpu->work.now);
	snapshot->blind = gpu->detached ||
			  (gpu->silence.tracing == POWERVR_TRACING_OFF && may_be_working(gpu));
	snapshot->lost = gpu->lost;
	gpu->lost = false;
	busy_doubt_report(&gpu->doubt, gpu->doubtful, snapshot);
	/* Only another snapshot ends a doubt. */
	if (snapshot->doubtful)
		WRITE_ONCE(gpu->idle, false);
	__gpu_pmu_unlock(&gpu->lock);
	return 0;
}
