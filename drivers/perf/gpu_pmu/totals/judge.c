// SPDX-License-Identifier: GPL-2.0
/* Checks an input's snapshots and pushes, and adds the plausible counts to the totals. */

#include "totals/judge.h"
#include "totals/release.h"
#include "totals/select.h"

/* The most that a counter can count in @elapsed_ns. Two counts allow for rounding. */
static u64 most_counts(const struct gpu_pmu_meter *meter, u64 elapsed_ns)
{
	return mul_u64_u64_shr(elapsed_ns, meter->rate, 32) + 2;
}

/* Divides before it multiplies, so that only a result past 64 bits overflows. */
static u64 to_units(struct gpu_pmu_meter *meter, u64 counts)
{
	u64 units;
	u32 rest;

	if (meter->div == 1)
		return counts * meter->mul;
	units = div_u64_rem(counts, meter->div, &rest) * meter->mul;
	return units + div_u64_rem((u64)rest * meter->mul + meter->carry, meter->div,
				   &meter->carry);
}

static void add_counts(struct gpu_pmu_input *input, unsigned int event, u64 counts)
{
	u64 units;

	if (!(input->supplies & BIT_ULL(event)))
		return;

	units = to_units(&input->meters[event], counts);
	if (gpu_pmu_pushes_late(input))
		gpu_pmu_hold(input, event, units, counts);
	else
		gpu_pmu_add(input->totals, event, units, counts);
}

/* One line in the log is enough: if the stated rate is wrong, this happens at every read. */
static void note_too_fast(struct gpu_pmu_input *input, unsigned int event)
{
	if (!input->too_fast && input->log_work.func) {
		input->too_fast = event;
		irq_work_queue(&input->log_work);
	}
}

/* Gives up whatever the hardware has counted since the last good snapshot. */
void gpu_pmu_drop_baselines(struct gpu_pmu_input *input)
{
	if (input->snapshot.wanted)
		gpu_pmu_lose(input, input->snapshot.wanted);
	input->snapshot.baselined = 0;
}

void gpu_pmu_count_reset(struct gpu_pmu_input *input)
{
	gpu_pmu_raise(input, GPU_PMU_RESETS);
	gpu_pmu_drop_baselines(input);
}

static void judge_snapshot(struct gpu_pmu_input *input, struct gpu_pmu_snapshot *snapshot)
{
	/* Up to after this snapshot, since its CPU may have stalled amid the reads. */
	u64 elapsed_ns = gpu_pmu_time_since(input->totals, input->read_at);
	u64 lost = input->loss_pending ? input->counted : 0;
	unsigned int event;

	/*
	 * When a fast counter restarts, that looks like a wrap, and only a slower counter gives it
	 * away. So one impossible delta drops them all.
	 */
	gpu_pmu_for_each_event(event, snapshot->baselined) {
		struct gpu_pmu_meter *meter = &input->meters[event];
		u64 delta = (snapshot->value[event] - meter->last) & meter->mask;

		if (elapsed_ns < meter->wrap_ns && delta > most_counts(meter, elapsed_ns)) {
			note_too_fast(input, event);
			gpu_pmu_drop_baselines(input);
			break;
		}
	}

	gpu_pmu_for_each_event(event, snapshot->wanted) {
		struct gpu_pmu_meter *meter = &input->meters[event];
		u64 delta = (snapshot->value[event] - meter->last) & meter->mask;

		if (!meter->saturates)
			meter->last = snapshot->value[event];
		if (!(snapshot->baselined & BIT_ULL(event)))
			continue;
		/* The counter has had the time to wrap unseen, or has saturated. */
		if (elapsed_ns >= meter->wrap_ns && (!meter->saturates || delta == meter->mask))
			lost |= BIT_ULL(event);
		else
			add_counts(input, event, delta);
	}

	if (lost)
		gpu_pmu_lose(input, lost);
	snapshot->baselined = snapshot->wanted;
	input->told = snapshot->wanted;
	input->read_at = snapshot->now;
	input->behind = false;
	input->loss_pending = false;
	input->fresh = false;
}

void gpu_pmu_take_snapshot(struct gpu_pmu_input *input)
{
	struct gpu_pmu_snapshot *snapshot = &input->snapshot;
	u64 was_doubtful = snapshot->doubtful;
	bool was_blind = snapshot->blind;
	int err;

	snapshot->now = input->totals->clock();
	snapshot->restarted = false;
	snapshot->lost = false;
	snapshot->blind = false;
	snapshot->doubtful = 0;
	err = input->desc.ops.snapshot(input->priv, snapshot);

	/* Before any delta is added, so that no two inputs add theirs for the same time. */
	if (snapshot->blind != was_blind || snapshot->doubtful != was_doubtful)
		gpu_pmu_choose_inputs(input->totals, 0);
	if (snapshot->lost)
		gpu_pmu_lose(input, input->counted);
	if (snapshot->restarted && !input->fresh)
		gpu_pmu_count_reset(input);
	if (!err)
		return judge_snapshot(input, snapshot);

	/*
	 * A fault is a loss now, for readers that end before it does. It is a loss again at the
	 * next good snapshot, whose delta is too large for readers that began since.
	 */
	if (err != -EAGAIN)
		gpu_pmu_lose(input, input->counted);
	input->loss_pending |= err != -EAGAIN || snapshot->baselined != snapshot->wanted;
	input->behind = true;
	/* The source may have programmed a counter before it failed. */
	input->told |= snapshot->wanted;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_take_snapshot);

void gpu_pmu_count_irqs(struct gpu_pmu_input *input)
{
	s32 delta = input->count_irqs(input) - input->irq_count;

	input->irq_count += delta;
	/* The count falls when the driver frees an interrupt. */
	if (delta < 0)
		gpu_pmu_lose(input, BIT_ULL(GPU_PMU_INTERRUPTS));
	else if (input->supplies & BIT_ULL(GPU_PMU_INTERRUPTS))
		gpu_pmu_add(input->totals, GPU_PMU_INTERRUPTS, delta, delta);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_count_irqs);

/*
 * A push can hold the counts of the time since the one before, and those that were still on their
 * way then. So a counter earns an allowance as time passes, and spends it on its counts. It keeps
 * no more from one push to the next than its delay's worth, or a minute's if it states no delay.
 */
void gpu_pmu_count_push(struct gpu_pmu_input *input, const u64 *delta, u64 until)
{
	u64 elapsed_ns = gpu_pmu_time_since(input->totals, input->read_at);
	u64 delay_ns = input->desc.delay_ns ?: 60ULL * NSEC_PER_SEC;
	unsigned int event;
	u64 lost = 0;

	input->read_at += elapsed_ns;
	gpu_pmu_for_each_event(event, input->counted) {
		struct gpu_pmu_meter *meter = &input->meters[event];
		u64 counts = input->snapshot.wanted & BIT_ULL(event) ? delta[event] : 0;

		meter->allowance = min(meter->allowance, most_counts(meter, delay_ns)) +
				   most_counts(meter, elapsed_ns);
		if (meter->rate && counts > meter->allowance) {
			note_too_fast(input, event);
			lost |= BIT_ULL(event);
			continue;
		}
		meter->allowance -= counts;
		if (counts > meter->mask || (meter->saturates && counts == meter->mask))
			lost |= BIT_ULL(event);
		else
			add_counts(input, event, counts);
	}
	if (gpu_pmu_pushes_late(input))
		gpu_pmu_end_push(input, until);
	if (lost)
		gpu_pmu_lose(input, lost);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_count_push);
