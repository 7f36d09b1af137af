// SPDX-License-Identifier: GPL-2.0
/*
 * perf removes and adds back every running event whenever one is opened or
 * enabled. Giving all of that one snapshot leaves no gap in which work is lost.
 */

#include "delta.h"

void gpu_pmu_batch_begin(struct gpu_pmu_partition *part)
{
	struct gpu_pmu_batch *batch = &part->batch;
	int cpu = smp_processor_id();

	/*
	 * perf may go on disabling the PMU on a former owner, which must not take
	 * the batch from the present one. So two CPUs meet only during a move.
	 */
	if (READ_ONCE(batch->cpu) != cpu &&
	    (READ_ONCE(part->cpu) != cpu || cmpxchg(&batch->cpu, -1, cpu) != -1))
		return;
	/* Not at the end, where a read that interrupts could set it again. */
	if (!batch->depth++)
		batch->taken = false;
}

void gpu_pmu_batch_end(struct gpu_pmu_partition *part)
{
	struct gpu_pmu_batch *batch = &part->batch;

	if (READ_ONCE(batch->cpu) != smp_processor_id() || --batch->depth)
		return;
	/* Pairs with the cmpxchg() of the next CPU to begin a batch. */
	smp_store_release(&batch->cpu, -1);
}

/* Half of all event numbers mean nothing, and have no row. */
static u64 *row_of(struct gpu_pmu_partition *part, unsigned int event)
{
	return part->batch.total[hweight64(GPU_PMU_ALL_EVENTS & (BIT_ULL(event) - 1))];
}

static void take_batch(struct gpu_pmu_partition *part)
{
	unsigned int event;

	__gpu_pmu_lock(&part->lock);
	gpu_pmu_totals_refresh(&part->totals);
	gpu_pmu_for_each_event(event, part->totals.in_use) {
		row_of(part, event)[false] = gpu_pmu_totals_get(&part->totals, event, false);
		row_of(part, event)[true] = gpu_pmu_totals_get(&part->totals, event, true);
	}
	part->batch.taken = true;
	__gpu_pmu_unlock(&part->lock);
}

/* Moves the event's baseline up to the batch, and returns how far that was. */
u64 gpu_pmu_batch_delta(struct gpu_pmu_partition *part, struct perf_event *event)
{
	s64 baseline;
	u64 total;

	if (!part->batch.taken)
		take_batch(part);
	total = row_of(part, gpu_pmu_event_number(event))[gpu_pmu_event_is_raw(event)];

	/* Only now: a read that interrupts from here on counts at least up to the batch. */
	baseline = local64_read(&event->hw.prev_count);
	if ((s64)(total - baseline) < 0 ||
	    !local64_try_cmpxchg(&event->hw.prev_count, &baseline, total))
		return 0;
	return total - baseline;
}
