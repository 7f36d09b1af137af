/* SPDX-License-Identifier: GPL-2.0 */
/* A PowerVR GPU. Its "stream" is the firmware's begin and end events, from a tracepoint. */
#ifndef GPU_PMU_POWERVR_H
#define GPU_PMU_POWERVR_H

#include "watch/tracepoints.h"
#include "watch/watch.h"
#include "clock.h"
#include "silence.h"
#include "work.h"

/* Counts that come later than this mark the events. */
#define POWERVR_DELAY_NS	(POWERVR_LATENCY_NS + POWERVR_CLOCK_ERROR_NS)

#define POWERVR_MAX_LOGGED_TYPES	8

/**
 * struct powervr_gpu - the GPU
 * @watched: its device and power
 * @hint_work: looks once a second, while perf events are open, whether tracing is off
 * @silent_seconds: how often @hint_work found the GPU awake and the stream silent
 * @lock: protects the rest. Any context but NMI, through gpu_pmu_lock(), also inside the driver's
 *	locks, &gpu_pmu_gate.lock and &gpu_pmu_totals.lock.
 * @source: its source, or NULL until that is registered
 * @clock: the clock of the stream's timestamps
 * @work: the open work and the busy time
 * @silence: the signs of work that the stream has not told of
 * @last_timestamp: that of the latest event, or 0 if it was wrong
 * @opened_at: CLOCK_MONOTONIC when perf began to count busy time
 * @read_at: CLOCK_MONOTONIC at the latest read
 * @suspend_at_wake: the gate's suspended_at when the GPU was last seen awake
 * @polling: busy events are open, so the core takes snapshots while the GPU is awake
 * @detached: the hooks are being removed
 * @lost: something was missed that may concern any group, and the core has yet to hear of it
 * @doubtful: the groups that the latest read found to be in doubt
 * @doubt: what has been in doubt since the last snapshot
 * @idle: see &struct gpu_pmu_desc; the core reads it without the lock
 * @nr_logged_types: the used length of @logged_types
 * @logged_types: hashes of the names of unknown types of work that the log has had
 */
struct powervr_gpu {
	struct gpu_pmu_gpu *watched;
	struct delayed_work hint_work;
	unsigned int silent_seconds;
	raw_spinlock_t lock;
	struct gpu_pmu_source *source;
	struct powervr_clock clock;
	struct powervr_work_list work;
	struct powervr_silence silence;
	s64 last_timestamp;
	s64 opened_at;
	s64 read_at;
	u64 suspend_at_wake;
	bool polling;
	bool detached;
	bool lost;
	u8 doubtful;
	struct busy_doubt doubt;
	bool idle;
	unsigned int nr_logged_types;
	u32 logged_types[POWERVR_MAX_LOGGED_TYPES];
};

/* stream.c */
void powervr_note_submission(struct powervr_gpu *gpu, const char *type, u32 job);
void powervr_note_switch(struct powervr_gpu *gpu, const char *type, u32 kind, u64 timestamp,
			 u32 context, u32 job);
void powervr_note_gap(struct powervr_gpu *gpu);
void powervr_note_power(struct powervr_gpu *gpu);
void powervr_note_unknown_work(struct powervr_gpu *gpu, bool possible);
int powervr_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot);

/* tracepoints.c */
extern struct gpu_pmu_hook_set powervr_hooks;

#endif
