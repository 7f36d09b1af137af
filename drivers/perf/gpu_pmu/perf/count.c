// SPDX-License-Identifier: GPL-2.0
/*
 * An event is only a baseline against a total that all events share, so no reader can
 * disturb another. BPF can read an event from any CPU of the package without holding
 * perf's context lock, so the totals' lock protects baselines and counts too.
 *
 * perf removes and adds back every running event whenever one is opened or enabled. With
 * a snapshot for each of those calls, the work done in between would be lost. So all the
 * calls of one such operation form a batch that shares one snapshot, as does a group read.
 */

#include "perf/count.h"

void gpu_pmu_batch_begin(struct gpu_pmu_perf *perf)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(perf->batches);

	if (!batch->depth)
		batch->taken = false;
	/* A read may interrupt this, and must not find the previous batch's snapshot. */
	barrier();
	batch->depth++;
}

void gpu_pmu_batch_end(struct gpu_pmu_perf *perf)
{
	this_cpu_ptr(perf->batches)->depth--;
}

static void take_batch(struct gpu_pmu_batch *batch, struct gpu_pmu_totals *totals)
{
	unsigned int number;

	gpu_pmu_totals_refresh(totals);
	gpu_pmu_for_each_event(number, totals->in_use) {
		batch->values.of[number][false] = totals->values.of[number][false];
		batch->values.of[number][true] = totals->values.of[number][true];
		gpu_pmu_totals_were_read(totals, number);
	}
	batch->taken = true;
}

/* Moves the baseline up to the total, and returns how far that was. Needs the totals' lock. */
static u64 move_baseline(struct gpu_pmu_perf *perf, struct perf_event *event)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(perf->batches);
	unsigned int number = gpu_pmu_event_number(event);
	bool raw = event->hw.config & GPU_PMU_CONFIG_RAW;
	struct gpu_pmu_totals *totals = perf->totals;
	const u64 *latest = &totals->values.of[number][raw];
	u64 total, baseline = local64_read(&event->hw.prev_count);

	/* Sources do not expect a snapshot from an NMI, which gets the totals as they stand. */
	if (batch->depth && !in_nmi()) {
		if (!batch->taken)
			take_batch(batch, totals);
		total = batch->values.of[number][raw];
		/* A read outside the batch may have moved the baseline past it. Totals wrap. */
		if (*latest - baseline < *latest - total)
			return 0;
	} else {
		if (!in_nmi())
			gpu_pmu_totals_refresh(totals);
		total = *latest;
		gpu_pmu_totals_were_read(totals, number);
	}

	local64_set(&event->hw.prev_count, total);
	return total - baseline;
}

/* Returns what @event has counted since its baseline last moved. Not for use from a read. */
u64 gpu_pmu_take_delta(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	u64 delta;

	__gpu_pmu_lock(&perf->totals->lock);
	delta = move_baseline(perf, event);
	__gpu_pmu_unlock(&perf->totals->lock);
	return delta;
}

/*
 * Brings @event's count up to date, and with @last stops it there.
 *
 * A tracepoint or a BPF program can cause a read at any instruction. If that has
 * interrupted the holder of one of our locks, or is an NMI that finds this one taken,
 * waiting could deadlock. The count then stays as it is, and the next read catches up.
 */
void gpu_pmu_update_count(struct perf_event *event, bool last)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	raw_spinlock_t *lock = &perf->totals->lock;

	if (__this_cpu_read(gpu_pmu_locks_held))
		return;

	__this_cpu_inc(gpu_pmu_locks_held);
	if (!in_nmi())
		raw_spin_lock(lock);
	else if (!raw_spin_trylock(lock))
		goto out;

	if (!(READ_ONCE(event->hw.state) & PERF_HES_UPTODATE))
		local64_add(move_baseline(perf, event), &event->count);
	if (last)
		event->hw.state |= PERF_HES_UPTODATE;
	raw_spin_unlock(lock);
out:
	__this_cpu_dec(gpu_pmu_locks_held);
}
