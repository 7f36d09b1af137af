// SPDX-License-Identifier: GPL-2.0
/* Keeps a partition's totals right as inputs, users and power come and go. */

#include "totals/totals.h"

/* An unannounced reset costs the counts since the last snapshot, so at most this. */
#define MAX_POLL_NS	((u32)NSEC_PER_SEC)
/* A poll may be three intervals late before a wrap goes unseen. */
#define POLLS_PER_WRAP	4

DEFINE_PER_CPU(unsigned int, gpu_pmu_locks_held);
EXPORT_PER_CPU_SYMBOL_GPL(gpu_pmu_locks_held);

void gpu_pmu_totals_init(struct gpu_pmu_totals *totals, u64 (*clock)(void))
{
	*totals = (struct gpu_pmu_totals) { .clock = clock, .troubled = true };
	raw_spin_lock_init(&totals->lock);
	INIT_LIST_HEAD(&totals->inputs);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_init);

void gpu_pmu_totals_poll(struct gpu_pmu_totals *totals)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_input *input;

	list_for_each_entry(input, &totals->inputs, node) {
		input->snapshot.polled = true;
		gpu_pmu_input_refresh(input);
		input->snapshot.polled = false;
	}
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_poll);

/* Returns how often to poll, or 0 for never. @jitter is that of the most demanding input. */
u32 gpu_pmu_totals_poll_ns(struct gpu_pmu_totals *totals, bool *jitter)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_input *input;
	u32 shortest = 0, event;

	list_for_each_entry(input, &totals->inputs, node) {
		u64 wanted = input->reading ? input->snapshot.wanted : 0;
		u64 poll_ns = min_not_zero(wanted ? input->desc.poll_ns : 0, MAX_POLL_NS);

		gpu_pmu_for_each_event(event, wanted)
			poll_ns = min(poll_ns, input->meters[event].wrap_ns / POLLS_PER_WRAP);
		if (input->power == GPU_PMU_POWER_ON && (input->reading || input->counting_irqs) &&
		    (!shortest || poll_ns < shortest)) {
			shortest = poll_ns;
			*jitter = input->desc.poll_jitter;
		}
	}
	gpu_pmu_unlock(&totals->lock, flags);
	return shortest;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_poll_ns);

static bool has_registers(const struct gpu_pmu_input *input)
{
	return input->desc.ops.snapshot && !input->desc.always_readable;
}

/* Takes the baselines that are missing, and starts or stops reading the input. */
static void catch_up(struct gpu_pmu_input *input, u64 in_use)
{
	struct gpu_pmu_snapshot *snapshot = &input->snapshot;
	bool can_read = input->desc.ops.snapshot &&
			(input->power == GPU_PMU_POWER_ON || input->desc.always_readable);
	bool count_irqs = input->desc.nr_irqs && (in_use & BIT_ULL(GPU_PMU_INTERRUPTS));

	/*
	 * A source learns only from a snapshot that a counter is no longer wanted. If its power was
	 * not on when the last event closed, it gets that snapshot afterwards.
	 */
	if (can_read && ((in_use && !input->reading) || snapshot->baselined != snapshot->wanted ||
			 input->told != snapshot->wanted))
		gpu_pmu_take_snapshot(input);
	input->reading = can_read && in_use;

	if (count_irqs && !input->counting_irqs)
		input->irq_count = input->count_irqs(input);
	input->counting_irqs = count_irqs;
}

/* Follows a change of inputs, users or power. Counts of the events in @lost may be missing. */
static void follow_change(struct gpu_pmu_totals *totals, u64 lost)
{
	struct gpu_pmu_input *input;

	/* An input that stands by is read too, so that it can take over at once. */
	list_for_each_entry(input, &totals->inputs, node)
		gpu_pmu_input_want(input, totals->in_use);
	gpu_pmu_choose_inputs(totals, lost);
	list_for_each_entry(input, &totals->inputs, node)
		catch_up(input, totals->in_use);
}

static bool is_better(const struct gpu_pmu_desc *a, const struct gpu_pmu_desc *b)
{
	return a->preferred == b->preferred ? a->method < b->method : a->preferred;
}

void gpu_pmu_input_attach(struct gpu_pmu_input *input)
{
	struct gpu_pmu_totals *totals = input->totals;
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_input *worse;
	unsigned int event;

	/* Collect the other inputs' counts before the new one takes events from them. */
	gpu_pmu_totals_refresh(totals);
	list_for_each_entry(worse, &totals->inputs, node) {
		if (is_better(&input->desc, &worse->desc))
			break;
	}
	list_add_tail(&input->node, &worse->node);

	input->fresh = true;
	input->behind = false;
	input->loss_pending = false;
	input->read_at = totals->clock();
	/* The first push may reach back as far as any other. */
	gpu_pmu_for_each_event(event, input->counted)
		input->meters[event].allowance = U64_MAX;
	follow_change(totals, 0);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_input_attach);

void gpu_pmu_input_detach(struct gpu_pmu_input *input)
{
	struct gpu_pmu_totals *totals = input->totals;
	unsigned long flags = gpu_pmu_lock(&totals->lock);

	gpu_pmu_totals_refresh(totals);
	gpu_pmu_release_all(input);
	gpu_pmu_input_want(input, 0);
	list_del_init(&input->node);
	follow_change(totals, input->supplies & totals->watched);
	input->supplies = 0;
	input->seeing = false;
	input->reading = false;
	input->counting_irqs = false;
	gpu_pmu_unlock(&totals->lock, flags);
}

static int check_use(struct gpu_pmu_totals *totals, unsigned int event)
{
	struct gpu_pmu_input *input;
	int err = -ENOENT;

	if (!totals->lead)
		return READ_ONCE(totals->kept) & BIT_ULL(event) ? 0 : -ENODEV;

	list_for_each_entry(input, &totals->inputs, node) {
		u64 without_slot = input->free_slots ? 0 : input->slotted & ~input->snapshot.wanted;

		if (without_slot & BIT_ULL(event))
			err = -EBUSY;
		else if ((input->offered | gpu_pmu_status_events()) & BIT_ULL(event))
			return 0;
	}
	return err;
}

/* Returns -ENODEV without an input, -ENOENT if none offers @event, -EBUSY without a slot. */
int gpu_pmu_totals_use(struct gpu_pmu_totals *totals, unsigned int event)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	int err = check_use(totals, event < GPU_PMU_NR_TOTALS ? event : GPU_PMU_NO_EVENT);
	struct gpu_pmu_input *input;

	if (!err && !totals->users[event]++) {
		totals->in_use |= BIT_ULL(event);
		/* A paused GPU may be working, and the event's baseline has to wait. */
		list_for_each_entry(input, &totals->inputs, node) {
			if (input->power == GPU_PMU_POWER_PAUSED && has_registers(input))
				input->loss_pending |= !!(input->counted & BIT_ULL(event));
		}
		follow_change(totals, 0);
	}
	gpu_pmu_unlock(&totals->lock, flags);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_use);

void gpu_pmu_totals_unuse(struct gpu_pmu_totals *totals, unsigned int event)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_input *input;

	if (!--totals->users[event]) {
		totals->in_use &= ~BIT_ULL(event);
		/* With the last event gone, a pending doubt must not mark events opened later. */
		list_for_each_entry(input, &totals->inputs, node)
			input->loss_pending &= !!totals->in_use;
		follow_change(totals, 0);
	}
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_unuse);

u64 gpu_pmu_totals_in_use(struct gpu_pmu_totals *totals)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	u64 in_use = totals->in_use;

	gpu_pmu_unlock(&totals->lock, flags);
	return in_use;
}

static void follow_power_of_registers(struct gpu_pmu_input *input, enum gpu_pmu_power power)
{
	/* Only a pause promises that the hardware is still there for a last snapshot. */
	if (input->power == GPU_PMU_POWER_ON && power == GPU_PMU_POWER_PAUSED)
		gpu_pmu_input_refresh(input);
	else if (input->power == GPU_PMU_POWER_ON)
		input->behind = true;

	if (power < GPU_PMU_POWER_OFF)
		return;
	if (input->behind)
		gpu_pmu_drop_baselines(input);
	input->snapshot.baselined = 0;
	input->snapshot.blind = false;
	input->snapshot.doubtful = 0;
	input->behind = false;
	input->loss_pending = false;
	input->fresh = true;
}

void gpu_pmu_input_set_power(struct gpu_pmu_input *input, enum gpu_pmu_power power)
{
	bool changes = !list_empty(&input->node) && power != input->power;

	if (changes && has_registers(input))
		follow_power_of_registers(input, power);
	input->power = power;
	if (changes)
		follow_change(input->totals, 0);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_input_set_power);

void gpu_pmu_input_set_clock(struct gpu_pmu_input *input, u32 hz)
{
	unsigned int event;

	if (input->snapshot.baselined & input->clocked) {
		gpu_pmu_input_refresh(input);
		/* Cycles left in the hardware would be converted at the wrong rate. */
		if (input->behind || !input->reading) {
			input->snapshot.baselined &= ~input->clocked;
			input->loss_pending = true;
			input->totals->timed = true;
		}
	}
	gpu_pmu_for_each_event(event, input->clocked) {
		struct gpu_pmu_meter *meter = &input->meters[event];

		meter->carry = div_u64((u64)meter->carry * hz, meter->div);
		meter->div = hz;
	}
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_input_set_clock);

void gpu_pmu_input_reset(struct gpu_pmu_input *input)
{
	gpu_pmu_count_reset(input);
	/* The source's next snapshot may report the same restart, which must not count twice. */
	input->fresh = true;
	gpu_pmu_input_refresh(input);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_input_reset);
