/* SPDX-License-Identifier: GPL-2.0 */
/* The jobs on a Job Manager's slots, and the busy time that they make. */
#ifndef GPU_PMU_KBASE_SLOTS_H
#define GPU_PMU_KBASE_SLOTS_H

#include "sources/busy_union.h"

#define KBASE_NR_SLOTS	3

/**
 * struct kbase_slot - a job slot, which runs one job and queues another
 * @jobs: the jobs that have started and not ended. The slot is busy while there are any.
 * @unsure: how many more it may hold
 * @unconfirmed: its one job was queued behind another, and may have been taken out since
 * @last_job: what identifies the job that started last
 * @heard_at: the time of its last event
 * @sure_at: when @jobs was last known to be no more than the truth
 * @unsure_at: when @unsure was last raised
 */
struct kbase_slot {
	unsigned int jobs;
	unsigned int unsure;
	bool unconfirmed;
	u64 last_job;
	u64 heard_at;
	u64 sure_at;
	u64 unsure_at;
};

/**
 * struct kbase_slots - the slots of one /dev/maliN
 * @dev: its device
 * @lock: protects the rest. Any context but NMI, through gpu_pmu_lock(), also inside
 *	kbase's locks, &gpu_pmu_gate.lock and &gpu_pmu_totals.lock.
 * @slot: each slot
 * @busy: their busy time
 * @now: the latest time seen
 * @doubt: what has been in doubt since the last snapshot
 * @idle: see &struct gpu_pmu_desc
 */
struct kbase_slots {
	struct device *dev;
	raw_spinlock_t lock;
	struct kbase_slot slot[KBASE_NR_SLOTS];
	struct busy_union busy;
	u64 now;
	struct busy_doubt doubt;
	bool idle;
};

void kbase_slots_event(struct kbase_slots *slots, u32 event, u64 job);
void kbase_slots_clear(struct kbase_slots *slots);
void kbase_slots_set_unknown(struct kbase_slots *slots, bool unknown);
int kbase_slots_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot);

#endif
