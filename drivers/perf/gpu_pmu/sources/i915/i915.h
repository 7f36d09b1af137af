/* SPDX-License-Identifier: GPL-2.0 */
#ifndef GPU_PMU_I915_H
#define GPU_PMU_I915_H

#include "sources/busy_union.h"
#include "watch/watch.h"

/* i915 can drive 26 engines on one GPU. */
#define MAX_ENGINES	32

/* How late counts can arrive. Any later, and the events are marked. */
#define DELAY_NS	(100 * NSEC_PER_MSEC)
/* The part of that for which busy time may be held back: two of i915's own samples. */
#define MAX_BACKLOG_NS	(10 * NSEC_PER_MSEC)

/**
 * struct i915_engine - one engine of a GPU
 * @config: its busy event in i915's PMU
 * @events: BIT_ULL() of each of our events that it is part of
 * @on_media_gt: it is on a second GT, whose awake time i915 does not give
 * @counter: the kernel counter for @config, or NULL
 * @reading: what @counter gave last
 * @taken: how much of @counter has been added to @backlog
 * @backlog: busy time that has been read but not pushed
 * @moved: @counter has risen since it was opened
 * @overshot: @counter has jumped ahead, and has not moved since
 */
struct i915_engine {
	u64 config;
	u64 events;
	bool on_media_gt;
	struct perf_event *counter;
	u64 reading;
	u64 taken;
	u64 backlog;
	bool moved;
	bool overshot;
};

/**
 * struct i915_gt - the first GT, which i915 parks whenever none of its engines is in use
 * @counter: the kernel counter for its awake time, or NULL
 * @awake_ns: what @counter gave last
 * @parked: it was parked at the last reading
 * @lingering: it was awake at the last two readings, and no engine worked between them
 * @unseen_ns: its awake time that the engines' counters may not cover yet
 */
struct i915_gt {
	struct perf_event *counter;
	u64 awake_ns;
	bool parked;
	bool lingering;
	u64 unseen_ns;
};

/**
 * struct i915_engines - a GPU's engines, as i915's PMU shows them
 * @type: that PMU's number, which is its own until i915 unbinds
 * @events: BIT_ULL() of each of our events that has an engine
 * @sampled: i915 estimates their busy time from looks at their status
 * @open: @gt and every engine have their counter; otherwise none has
 * @cpu: the CPU on which the counters were last opened
 * @read_at: the monotonic time of the last reading
 * @margins: for each event, the sum of errors that margin_exceeded() keeps
 * @gt: what tells whether the engines' counters are up to date
 * @list: the engines, ended by one without events
 */
struct i915_engines {
	u32 type;
	u64 events;
	bool sampled;
	bool open;
	int cpu;
	u64 read_at;
	u64 margins[NR_GROUPS];
	struct i915_gt gt;
	struct i915_engine list[MAX_ENGINES + 1];
};

/* discover.c */
int gpu_pmu_i915_discover(struct gpu_pmu_gpu *watched, struct i915_engines *engines);

/* engines.c */
int gpu_pmu_i915_open(struct i915_engines *engines);
void gpu_pmu_i915_close(struct i915_engines *engines);
bool gpu_pmu_i915_alive(struct i915_engines *engines);
bool gpu_pmu_i915_collect(struct i915_engines *engines, struct gpu_pmu_source *source, bool last);
void gpu_pmu_i915_rest(struct i915_engines *engines, struct gpu_pmu_source *source, u64 until);

#endif
