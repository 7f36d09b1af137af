// SPDX-License-Identifier: GPL-2.0
/* Judges what an input reports, and adds what can be believed to the totals. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/minmax.h>

#include "totals/judge.h"

static void add_counts(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
		       unsigned int event, u64 counts)
{
	if (input->supplies & BIT_ULL(event))
		gpu_pmu_add(totals, event, gpu_pmu_meter_convert(&input->meters[event], counts),
			    counts);
}

static void report_too_fast(struct gpu_pmu_input *input, unsigned int event)
{
	if (input->too_fast)
		input->too_fast(input, event);
}

/* Gives up whatever the hardware has counted since the last good snapshot. */
void gpu_pmu_drop_baselines(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	if (input->snapshot.wanted)
		gpu_pmu_lose_for(totals, input);
	input->snapshot.baselined = 0;
}

void gpu_pmu_count_reset(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	if (gpu_pmu_input_matters(totals, input))
		gpu_pmu_add(totals, GPU_PMU_RESETS, 1, 1);
	gpu_pmu_drop_baselines(totals, input);
}

static void judge_snapshot(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	struct gpu_pmu_snapshot *snapshot = &input->snapshot;
	/* Up to after this snapshot, since its CPU may have stalled amid the reads. */
	u64 elapsed_ns = gpu_pmu_time_between(input->read_at, totals->clock());
	bool lost = input->doubtful;
	unsigned int event;

	/*
	 * When a fast counter restarts, that looks like a wrap, and only a slower counter
	 * gives it away. So one impossible delta drops them all.
	 */
	gpu_pmu_for_each_event(event, snapshot->baselined) {
		struct gpu_pmu_meter *meter = &input->meters[event];
		u64 delta = gpu_pmu_meter_delta(meter, snapshot->value[event]);

		if (elapsed_ns < meter->wrap_ns && delta > gpu_pmu_meter_limit(meter, elapsed_ns)) {
			report_too_fast(input, event);
			gpu_pmu_drop_baselines(totals, input);
			break;
		}
	}

	gpu_pmu_for_each_event(event, snapshot->wanted) {
		struct gpu_pmu_meter *meter = &input->meters[event];
		u64 delta = gpu_pmu_meter_delta(meter, snapshot->value[event]);

		if (!meter->saturates)
			meter->last = snapshot->value[event];
		if (!(snapshot->baselined & BIT_ULL(event)))
			continue;
		/* It has had the time to wrap unseen, or has filled up. */
		if (elapsed_ns >= meter->wrap_ns && (!meter->saturates || delta == meter->mask))
			lost = true;
		else
			add_counts(totals, input, event, delta);
	}

	if (lost)
		gpu_pmu_lose_for(totals, input);
	snapshot->baselined = snapshot->wanted;
	input->told = snapshot->wanted;
	input->read_at = snapshot->now;
	input->behind = false;
	input->doubtful = false;
	input->fresh = false;
}

void gpu_pmu_take_snapshot(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	struct gpu_pmu_snapshot *snapshot = &input->snapshot;
	bool was_blind = snapshot->blind;
	int err;

	snapshot->now = totals->clock();
	snapshot->restarted = false;
	snapshot->lost = false;
	snapshot->blind = false;
	err = input->ops.snapshot(input->priv, snapshot);

	/* Before any delta is added, so that no two inputs add theirs for the same time. */
	if (snapshot->blind != was_blind)
		gpu_pmu_choose_inputs(totals, false);
	if (snapshot->lost)
		gpu_pmu_lose_for(totals, input);
	if (snapshot->restarted && !input->fresh)
		gpu_pmu_count_reset(totals, input);
	if (!err) {
		judge_snapshot(totals, input);
		return;
	}

	/*
	 * A fault is flagged now, for readers that end before it does. It is flagged again
	 * at the next good snapshot, whose delta is too large for readers that began since.
	 */
	if (err != -EAGAIN)
		gpu_pmu_lose_for(totals, input);
	input->doubtful |= err != -EAGAIN || snapshot->baselined != snapshot->wanted;
	input->behind = true;
	/* It may have programmed a counter before it failed. */
	input->told |= snapshot->wanted;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_take_snapshot);

void gpu_pmu_count_irqs(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	u32 count = input->count_irqs(input);
	s32 delta = count - input->irq_count;

	input->irq_count = count;
	/* The count falls when the driver frees an interrupt. */
	if (delta < 0)
		gpu_pmu_lose_for(totals, input);
	else if (input->supplies & BIT_ULL(GPU_PMU_INTERRUPTS))
		gpu_pmu_add(totals, GPU_PMU_INTERRUPTS, delta, delta);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_count_irqs);

/* A push source that states no delay may be up to a minute late. */
static u64 delay_of(const struct gpu_pmu_input *input)
{
	return input->label.delay_ns ?: 60ULL * NSEC_PER_SEC;
}

/* Starts the check of a push source's rate: its first push may reach back by its delay. */
void gpu_pmu_expect_pushes(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	unsigned int event;

	input->read_at = totals->clock();
	gpu_pmu_for_each_event(event, input->counted) {
		struct gpu_pmu_meter *meter = &input->meters[event];

		meter->allowance = gpu_pmu_meter_limit(meter, delay_of(input));
	}
}

/*
 * A push can hold the counts of the time since the one before, and those that were still
 * on their way then. So a counter earns an allowance as time passes and spends it on
 * its counts, and no more than its delay's worth is kept from one push to the next.
 */
static bool spend_allowance(struct gpu_pmu_meter *meter, u64 counts, u64 elapsed_ns, u64 delay_ns)
{
	meter->allowance = min(meter->allowance, gpu_pmu_meter_limit(meter, delay_ns)) +
			   gpu_pmu_meter_limit(meter, elapsed_ns);
	if (counts > meter->allowance)
		return false;
	meter->allowance -= counts;
	return true;
}

void gpu_pmu_count_push(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			const u64 *delta)
{
	u64 elapsed_ns = gpu_pmu_time_between(input->read_at, totals->clock());
	unsigned int event;
	bool lost = false;

	input->read_at += elapsed_ns;
	gpu_pmu_for_each_event(event, input->counted) {
		struct gpu_pmu_meter *meter = &input->meters[event];
		u64 counts = input->snapshot.wanted & BIT_ULL(event) ? delta[event] : 0;

		if (meter->rate && !spend_allowance(meter, counts, elapsed_ns, delay_of(input))) {
			report_too_fast(input, event);
			lost = true;
		} else if (counts > meter->mask || (meter->saturates && counts == meter->mask)) {
			lost = true;
		} else {
			add_counts(totals, input, event, counts);
		}
	}
	if (lost)
		gpu_pmu_lose_for(totals, input);
}
