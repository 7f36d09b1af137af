// SPDX-License-Identifier: GPL-2.0
/*
 * An event is only a baseline against a total that all events share, so no reader can disturb
 * another. BPF can read an event from any CPU of the package without holding perf's context lock,
 * so the totals' lock protects baselines and counts too.
 *
 * perf removes and adds back every running event whenever one is opened or enabled. With a snapshot
 * for each of those calls, the work done in between would be lost. So all the calls of one such
 * operation form a batch that shares one snapshot, as does a group read.
 */

#include "perf/perf.h"

void gpu_pmu_batch_begin(struct pmu *pmu)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(to_gpu_pmu_perf(pmu)->batches);

	if (!batch->depth)
		batch->taken = false;
	/* A read may interrupt this, and must not find the previous batch's snapshot. */
	barrier();
	batch->depth++;
}

void gpu_pmu_batch_end(struct pmu *pmu)
{
	this_cpu_ptr(to_gpu_pmu_perf(pmu)->batches)->depth--;
}

static void take_batch(struct gpu_pmu_batch *batch, struct gpu_pmu_totals *totals)
{
	unsigned int number;

	gpu_pmu_totals_refresh(totals);
	gpu_pmu_for_each_event(number, totals->in_use) {
		memcpy(batch->values[number], totals->values[number], sizeof(batch->values[0]));
		gpu_pmu_totals_were_read(totals, number);
	}
	batch->taken = true;
}

/* Moves the baseline up to the total, and returns how far that was. Needs the totals' lock. */
static u64 move_baseline(struct gpu_pmu_perf *perf, struct perf_event *event, bool may_refresh)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(perf->batches);
	unsigned int number = gpu_pmu_number(event);
	struct gpu_pmu_totals *totals = perf->totals;
	const u64 *latest = (u64 *)event->hw.event_base;
	u64 total, baseline = local64_read(&event->hw.prev_count);

	if (batch->depth && may_refresh) {
		if (!batch->taken)
			take_batch(batch, totals);
		total = batch->values[number][gpu_pmu_is_raw(event)];
		/* A read outside the batch may have moved the baseline past it. Totals wrap. */
		if (*latest - baseline < *latest - total)
			return 0;
	} else {
		if (may_refresh)
			gpu_pmu_totals_refresh(totals);
		total = *latest;
		gpu_pmu_totals_were_read(totals, number);
	}

	local64_set(&event->hw.prev_count, total);
	return total - baseline;
}

/*
 * Moves @event's baseline, and returns what it has counted since the last time.
 *
 * A tracepoint or a BPF program can cause a read at any instruction. If that has interrupted the
 * holder of one of our locks, or is an NMI that finds this one taken, waiting could deadlock. The
 * count then stays as it is, and the next read catches up. Sources do not expect a snapshot from an
 * NMI, which gets the totals as they stand.
 */
u64 gpu_pmu_advance(struct perf_event *event, enum gpu_pmu_advance how)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	raw_spinlock_t *lock = &perf->totals->lock;
	bool nmi = in_nmi();
	u64 delta = 0;

	if (__this_cpu_read(gpu_pmu_locks_held))
		return 0;

	__this_cpu_inc(gpu_pmu_locks_held);
	if (!nmi) {
		raw_spin_lock(lock);
	} else if (!raw_spin_trylock(lock)) {
		__this_cpu_dec(gpu_pmu_locks_held);
		return 0;
	}

	if (how == GPU_PMU_BASELINE_ONLY || !(READ_ONCE(event->hw.state) & PERF_HES_UPTODATE))
		delta = move_baseline(perf, event, !nmi);
	/* Adding even 0 could undo a sample, which perf adds to the count without this lock. */
	if (how != GPU_PMU_BASELINE_ONLY && delta)
		local64_add(delta, &event->count);
	if (how == GPU_PMU_COUNT_AND_STOP)
		event->hw.state |= PERF_HES_UPTODATE;
	raw_spin_unlock(lock);
	__this_cpu_dec(gpu_pmu_locks_held);
	return delta;
}
