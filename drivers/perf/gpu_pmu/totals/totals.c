// SPDX-License-Identifier: GPL-2.0
/* Keeps a partition's totals right as inputs, users and power come and go. */

#include <kunit/visibility.h>
#include <linux/export.h>

#include "totals/totals.h"

DEFINE_PER_CPU(unsigned int, gpu_pmu_locks_held);
EXPORT_PER_CPU_SYMBOL_GPL(gpu_pmu_locks_held);

void gpu_pmu_totals_init(struct gpu_pmu_totals *totals, u64 (*clock)(void))
{
	*totals = (struct gpu_pmu_totals) { .clock = clock, .blind = true };
	raw_spin_lock_init(&totals->lock);
	INIT_LIST_HEAD(&totals->inputs);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_init);

/* The timer's refresh, which a source can tell from a reader's. */
void gpu_pmu_totals_poll(struct gpu_pmu_totals *totals)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_input *input;

	list_for_each_entry(input, &totals->inputs, node) {
		input->snapshot.polled = true;
		gpu_pmu_refresh_input(totals, input);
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
	u32 shortest = 0;

	list_for_each_entry(input, &totals->inputs, node) {
		u32 poll_ns = gpu_pmu_input_poll_ns(input);

		if (poll_ns && (!shortest || poll_ns < shortest)) {
			shortest = poll_ns;
			*jitter = input->poll_jitter;
		}
	}
	gpu_pmu_unlock(&totals->lock, flags);
	return shortest;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_poll_ns);

static bool is_attached(const struct gpu_pmu_input *input)
{
	return !list_empty(&input->node);
}

static bool has_registers(const struct gpu_pmu_input *input)
{
	return input->ops.snapshot && !input->always_readable;
}

/* Takes the baselines that are missing, and starts or stops reading the input. */
static void catch_up(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	struct gpu_pmu_snapshot *snapshot = &input->snapshot;
	bool can_read = input->ops.snapshot &&
			(input->power == GPU_PMU_POWER_ON || input->always_readable);
	bool count_irqs = input->count_irqs && (totals->in_use & BIT_ULL(GPU_PMU_INTERRUPTS));
	bool starts = totals->in_use && !input->reading;

	/*
	 * A source learns only from a snapshot that a counter is no longer wanted. If its
	 * power was not on when the last event closed, it gets that snapshot afterwards.
	 */
	if (can_read && (starts || snapshot->baselined != snapshot->wanted ||
			 input->told != snapshot->wanted))
		gpu_pmu_take_snapshot(totals, input);
	input->reading = can_read && totals->in_use;

	if (count_irqs && !input->counting_irqs)
		input->irq_count = input->count_irqs(input);
	input->counting_irqs = count_irqs;
}

/* Follows a change of inputs, users or power. With @lost, lost-samples rises. */
static void follow_change(struct gpu_pmu_totals *totals, bool lost)
{
	struct gpu_pmu_input *input;

	/* An input that stands by is read too, so that it can take over at once. */
	list_for_each_entry(input, &totals->inputs, node)
		gpu_pmu_input_want(input, totals->in_use);
	gpu_pmu_choose_inputs(totals, lost);
	list_for_each_entry(input, &totals->inputs, node)
		catch_up(totals, input);
}

void gpu_pmu_totals_attach(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_input *worse;

	/* The others' counts until now must go to the events that they supply until now. */
	gpu_pmu_totals_refresh(totals);
	list_for_each_entry(worse, &totals->inputs, node) {
		if (worse->preferred == input->preferred ?
		    worse->label.method > input->label.method : input->preferred)
			break;
	}
	list_add_tail(&input->node, &worse->node);

	input->fresh = true;
	input->behind = false;
	input->doubtful = false;
	gpu_pmu_expect_pushes(totals, input);
	follow_change(totals, false);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_attach);

void gpu_pmu_totals_detach(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	bool mattered;

	gpu_pmu_totals_refresh(totals);
	mattered = gpu_pmu_input_matters(totals, input);
	gpu_pmu_input_want(input, 0);
	list_del_init(&input->node);
	input->supplies = 0;
	input->enabled = false;
	input->reading = false;
	input->counting_irqs = false;
	follow_change(totals, mattered);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_detach);

static int check_use(struct gpu_pmu_totals *totals, unsigned int event)
{
	struct gpu_pmu_input *input;
	int err = -ENOENT;

	if (!totals->lead)
		return -ENODEV;
	if (event >= GPU_PMU_NR_EVENTS)
		return -ENOENT;
	if (gpu_pmu_events[event].kind == GPU_PMU_KIND_STATUS)
		return 0;

	list_for_each_entry(input, &totals->inputs, node) {
		if (!(input->offered & BIT_ULL(event)))
			continue;
		if (input->free_slots ||
		    !(input->slotted & ~input->snapshot.wanted & BIT_ULL(event)))
			return 0;
		err = -EBUSY;
	}
	return err;
}

/* Returns -ENODEV without an input, -ENOENT if none offers @event, -EBUSY without a slot. */
int gpu_pmu_totals_use(struct gpu_pmu_totals *totals, unsigned int event)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	int err = check_use(totals, event);
	struct gpu_pmu_input *input;

	if (!err && !totals->users[event]++) {
		totals->in_use |= BIT_ULL(event);
		/* A paused GPU may be working, and the event's baseline has to wait. */
		list_for_each_entry(input, &totals->inputs, node) {
			if (input->power == GPU_PMU_POWER_PAUSED && has_registers(input))
				input->doubtful |= !!(input->counted & BIT_ULL(event));
		}
		follow_change(totals, false);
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
		/* With the last event gone, a pending doubt must not flag events opened later. */
		list_for_each_entry(input, &totals->inputs, node)
			input->doubtful &= !!totals->in_use;
		follow_change(totals, false);
	}
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_unuse);

bool gpu_pmu_totals_have_users(struct gpu_pmu_totals *totals)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	bool used = totals->in_use;

	gpu_pmu_unlock(&totals->lock, flags);
	return used;
}

void gpu_pmu_totals_lose(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);

	gpu_pmu_lose_for(totals, input);
	gpu_pmu_unlock(&totals->lock, flags);
}

static void set_flag(struct gpu_pmu_totals *totals, bool *flag, bool value)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);

	if (*flag != value) {
		*flag = value;
		gpu_pmu_choose_inputs(totals, false);
	}
	gpu_pmu_unlock(&totals->lock, flags);
}

void gpu_pmu_totals_set_enabled(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
				bool enabled)
{
	set_flag(totals, &input->enabled, enabled);
}

void gpu_pmu_totals_set_blind(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			      bool blind)
{
	set_flag(totals, &input->blind, blind);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_set_blind);

static void follow_power_of_registers(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
				      enum gpu_pmu_power power)
{
	/* Only a pause promises that the hardware is still there for a last snapshot. */
	if (input->power == GPU_PMU_POWER_ON && power == GPU_PMU_POWER_PAUSED)
		gpu_pmu_refresh_input(totals, input);
	else if (input->power == GPU_PMU_POWER_ON)
		input->behind = true;

	if (power < GPU_PMU_POWER_OFF)
		return;
	if (input->behind)
		gpu_pmu_drop_baselines(totals, input);
	input->snapshot.baselined = 0;
	input->snapshot.blind = false;
	input->behind = false;
	input->doubtful = false;
	input->fresh = true;
}

void gpu_pmu_totals_set_power(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			      enum gpu_pmu_power power)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	bool changes = is_attached(input) && power != input->power;

	if (changes && has_registers(input))
		follow_power_of_registers(totals, input, power);
	input->power = power;
	if (changes)
		follow_change(totals, false);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_set_power);

void gpu_pmu_totals_set_clock(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input, u32 hz)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	unsigned int event;

	if (input->snapshot.baselined & input->clocked) {
		gpu_pmu_refresh_input(totals, input);
		/* Cycles left in the hardware would be converted at the wrong rate. */
		if (input->behind || !input->reading) {
			input->snapshot.baselined &= ~input->clocked;
			input->doubtful = true;
		}
	}

	gpu_pmu_for_each_event(event, input->clocked)
		gpu_pmu_meter_set_clock(&input->meters[event], hz);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_set_clock);

void gpu_pmu_totals_reset(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);

	gpu_pmu_count_reset(totals, input);
	/* The source's next snapshot may report the same restart, which must not count twice. */
	input->fresh = true;
	gpu_pmu_refresh_input(totals, input);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_reset);

void gpu_pmu_totals_push(struct gpu_pmu_totals *totals, struct gpu_pmu_input *input,
			 const u64 *delta)
{
	unsigned long flags = gpu_pmu_lock(&totals->lock);

	gpu_pmu_count_push(totals, input, delta);
	gpu_pmu_unlock(&totals->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_totals_push);
