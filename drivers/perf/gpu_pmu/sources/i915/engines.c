// SPDX-License-Identifier: GPL-2.0
/*
 * Reads each engine's busy time from i915's PMU, and turns it into that of the groups.
 * All of this may sleep, and the caller runs one function at a time for each GPU.
 *
 * Opening, reading and closing a busy event never wake the GPU: i915 answers from
 * memory, and asks the hardware only while that is awake anyway.
 */

#include <linux/math64.h>
#include <linux/perf_event.h>
#include <linux/timekeeping.h>
#include <uapi/drm/i915_drm.h>

#include "sources/margin.h"
#include "i915.h"

/* How far apart in time the readings of one pass over the engines may be. */
#define MAX_SKEW_NS	(500 * NSEC_PER_USEC)
#define MAX_PASSES	3
/* An estimate is in doubt if its bounds are over 10 ms plus a twentieth of the lower apart. */
#define MARGIN_NS	(10 * NSEC_PER_MSEC)
#define TOLERATED_PART	20
/* How often i915 looks at a sampled engine. */
#define SAMPLE_NS	(5 * NSEC_PER_MSEC)
/* Without GuC submission, a GT parks within about this long of its last work. */
#define MAX_UNSEEN_NS	NSEC_PER_MSEC

static u64 read_counter(struct perf_event *counter)
{
	u64 unused;

	return perf_event_read_value(counter, &unused, &unused);
}

/*
 * The engines are compared over the same stretch of time, so a pass that was held up
 * between two of them is repeated.
 */
static void read_counters(struct i915_engines *engines)
{
	struct i915_gt *gt = &engines->gt;

	for (int pass = 0; pass < MAX_PASSES; pass++) {
		engines->read_at = ktime_get_ns();
		for (struct i915_engine *engine = engines->list; engine->events; engine++)
			engine->reading = read_counter(engine->counter);
		if (ktime_get_ns() - engines->read_at <= MAX_SKEW_NS)
			break;
	}

	/* Awake time stands still only while the GT is parked. */
	gt->awake_ns = read_counter(gt->counter);
	gt->parked = read_counter(gt->counter) == gt->awake_ns;
}

static void close_counter(struct perf_event **counter)
{
	if (*counter)
		perf_event_release_kernel(*counter);
	*counter = NULL;
}

void gpu_pmu_i915_close(struct i915_engines *engines)
{
	for (struct i915_engine *engine = engines->list; engine->events; engine++)
		close_counter(&engine->counter);
	close_counter(&engines->gt.counter);
	engines->open = false;
}

static int open_counter(struct perf_event **counter, u32 type, u64 config, int cpu)
{
	struct perf_event_attr attr = {
		.type = type,
		.size = sizeof(attr),
		.config = config,
		.pinned = true,
	};
	struct perf_event *event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);

	if (IS_ERR(event))
		return PTR_ERR(event);
	*counter = event;
	return 0;
}

static int open_on(struct i915_engines *engines, int cpu)
{
	struct i915_gt *gt = &engines->gt;
	int err;

	*gt = (struct i915_gt) {};
	err = open_counter(&gt->counter, engines->type, I915_PMU_SOFTWARE_GT_AWAKE_TIME, cpu);
	for (struct i915_engine *engine = engines->list; engine->events && !err; engine++)
		err = open_counter(&engine->counter, engines->type, engine->config, cpu);
	if (err) {
		gpu_pmu_i915_close(engines);
		return err;
	}

	WRITE_ONCE(engines->cpu, cpu);
	if (!gpu_pmu_i915_alive(engines)) {
		gpu_pmu_i915_close(engines);
		return -EBUSY;
	}

	read_counters(engines);
	for (struct i915_engine *engine = engines->list; engine->events; engine++) {
		engine->taken = engine->reading;
		engine->moved = false;
	}
	memset(engines->margins, 0, sizeof(engines->margins));
	engines->open = true;
	return 0;
}

/*
 * perf checks the caller's credentials even for a kernel counter, so call this from a
 * kernel thread. Older versions of i915 accept one CPU, and only sysfs says which.
 */
int gpu_pmu_i915_open(struct i915_engines *engines)
{
	int cpu, err = -ENODEV;

	for_each_online_cpu(cpu) {
		err = open_on(engines, cpu);
		if (err != -EINVAL && err != -ENODEV)
			break;
	}
	return err;
}

static bool counts_on(struct perf_event *counter, int cpu)
{
	return READ_ONCE(counter->state) > PERF_EVENT_STATE_OFF && READ_ONCE(counter->cpu) == cpu;
}

/*
 * When a CPU goes offline, its counters are either turned off for good, or moved to
 * another CPU and miss what happens on the way. perf also turns them off if someone
 * has i915's PMU for an exclusive event. None of this makes a read fail.
 */
bool gpu_pmu_i915_alive(struct i915_engines *engines)
{
	for (struct i915_engine *engine = engines->list; engine->events; engine++) {
		if (!counts_on(engine->counter, engines->cpu))
			return false;
	}
	return counts_on(engines->gt.counter, engines->cpu);
}

/*
 * With GuC submission, i915 updates an engine's figure only when it is read while the GT is
 * awake. A counter opened on a parked GT can thus start seconds behind, and catch up in one
 * step at the next job. Nothing tells how much of that step is new work, so a first rise that
 * is too large to be all new is dropped. Returns the events that this leaves in doubt.
 */
static u64 drop_old_work(struct i915_engines *engines, u64 previous_read_at)
{
	u64 doubtful = 0;

	for (struct i915_engine *engine = engines->list; engine->events; engine++) {
		s64 gain = engine->reading - engine->taken;
		u64 most = engines->gt.awake_ns;

		if (engine->moved || gain <= 0)
			continue;

		engine->moved = true;
		if (engine->on_media_gt)
			most = ktime_get_ns() - previous_read_at;
		if (gain > most + MAX_SKEW_NS) {
			engine->taken = engine->reading;
			doubtful |= engine->events;
		}
	}
	return doubtful;
}

/*
 * With GuC submission, work between the last reading of an awake GT and its parking shows only
 * once it is awake again. Returns true for a reading that may lack such work, and for the one
 * that may bring it. @before is the GT as of the previous reading.
 *
 * In Linux 6.12, an idle context keeps the GT awake for 34 ms unless it is closed, so that
 * parking after a whole idle window hides nothing. Without the GuC, work shows while parked too.
 */
static bool work_is_displaced(struct i915_engines *engines, const struct i915_gt *before)
{
	struct i915_gt *gt = &engines->gt;
	bool rose = false;

	for (struct i915_engine *engine = engines->list; engine->events; engine++)
		rose |= !engine->on_media_gt && engine->reading != engine->taken;

	gt->lingering = !rose && !gt->parked && !before->parked;
	if (rose || !gt->parked) {
		gt->unseen_ns = 0;
		return rose && before->unseen_ns > MAX_UNSEEN_NS;
	}
	if (before->lingering || gt->awake_ns == before->awake_ns)
		return false;

	gt->unseen_ns += gt->awake_ns - before->awake_ns;
	return gt->unseen_ns > MAX_UNSEEN_NS;
}

/*
 * Moves what an engine's counter has gained into its backlog. Returns false while the
 * counter is further from the truth than its usual steps explain.
 *
 * The firmware's figure can overshoot and step back, and then counts again once it has
 * passed its highest value. With GuC submission, i915 hides the step back: its figure stands
 * still until the true time has caught up, which looks just like an idle engine.
 */
static bool take_reading(struct i915_engine *engine, u64 elapsed)
{
	s64 gain = engine->reading - engine->taken;

	if (gain > 0) {
		engine->backlog += gain;
		engine->overshot = gain > elapsed + MAX_BACKLOG_NS;
	}
	/* A figure that has fallen this far has restarted, and would not catch up. */
	if (gain > 0 || gain < -DELAY_NS)
		engine->taken = engine->reading;
	return !engine->overshot && gain >= -MAX_BACKLOG_NS;
}

/*
 * A window is the time between two polls. Nothing says when in a window each engine was
 * busy, so take them to be independent.
 * The result lies between the longer of the two times and their sum, and within the
 * window. It is exact if either is idle or busy throughout, and otherwise wrong by at
 * most a quarter of the window.
 */
static u64 estimate_union(u64 a, u64 b, u64 window)
{
	return a + b - (a && b ? mul_u64_u64_div_u64(a, b, window) : 0);
}

/*
 * Takes each engine's time in @window from its backlog, and adds up the groups' in @delta.
 * Returns the events whose estimate is in doubt.
 */
static u64 estimate_groups(struct i915_engines *engines, u64 window, u64 *delta)
{
	u64 least[NR_GROUPS] = {}, most[NR_GROUPS] = {}, edges[NR_GROUPS] = {};
	unsigned int event;
	u64 doubtful = 0;

	for (struct i915_engine *engine = engines->list; engine->events; engine++) {
		u64 busy = min(engine->backlog, window);

		engine->backlog -= busy;
		gpu_pmu_for_each_event(event, engine->events) {
			delta[event] = estimate_union(delta[event], busy, window);
			least[event] = max(least[event], busy);
			most[event] = min(most[event] + busy, window);
			edges[event] += engines->sampled && busy && busy < window;
		}
	}

	/* A sampled engine that started or stopped did so anywhere between two of i915's looks. */
	gpu_pmu_for_each_event(event, engines->events) {
		u64 spread = most[event] - least[event] + edges[event] * SAMPLE_NS / 2;

		if (margin_exceeded(&engines->margins[event], MARGIN_NS, spread,
				    div_u64(least[event], TOLERATED_PART)))
			doubtful |= BIT_ULL(event);
	}
	return doubtful;
}

/*
 * Reads the counters and pushes the groups' busy time. It pushes zeros too, since the core
 * spreads each push over the time since the one before. Returns true if the estimate of
 * a union mattered, so that shorter windows would give a better figure.
 *
 * i915's figures come in steps, and from another clock, so an engine can gain more than
 * the time that has passed. The excess waits for the next window: dropping it would lose
 * time, and pushing it would count twice what engines that are out of step did together.
 * Nothing waits if this is the @last reading for now.
 */
bool gpu_pmu_i915_collect(struct i915_engines *engines, struct gpu_pmu_source *source, bool last)
{
	u64 delta[GPU_PMU_NR_VALUES] = {};
	u64 may_wait = last ? 0 : MAX_BACKLOG_NS;
	struct i915_gt before = engines->gt;
	u64 previous = engines->read_at;
	u64 window, longest = 0, doubtful = 0;

	read_counters(engines);
	window = engines->read_at - previous;
	if (!engines->sampled) {
		if (work_is_displaced(engines, &before))
			doubtful = engines->events;
		doubtful |= drop_old_work(engines, previous);
	}
	for (struct i915_engine *engine = engines->list; engine->events; engine++) {
		if (!take_reading(engine, window))
			doubtful |= engine->events;
		longest = max(longest, engine->backlog);
	}
	if (longest > window + may_wait)
		window = longest - may_wait;
	doubtful |= estimate_groups(engines, window, delta);

	/* The doubt comes first, so that no reader gets the counts without it. */
	gpu_pmu_set_doubtful(source, doubtful);
	gpu_pmu_push(source, delta);

	return delta[GPU_PMU_ANY_BUSY] > longest + window / 64;
}

/* The GPU has been suspended from the last reading @until now, so there is nothing to read. */
void gpu_pmu_i915_rest(struct i915_engines *engines, struct gpu_pmu_source *source, u64 until)
{
	static const u64 none[GPU_PMU_NR_VALUES];

	engines->read_at = max(engines->read_at, until);
	gpu_pmu_set_doubtful(source, 0);
	gpu_pmu_push(source, none);
}
