// SPDX-License-Identifier: GPL-2.0
/*
 * Releases a late input's counts into the totals evenly.
 *
 * A push that covers 200 ms is released over the next 200 ms. Otherwise full load would read 0 and
 * 200 % in turn at an interval of 100 ms. A push that comes early waits for the one before it, so
 * that the totals never move faster than the GPU did.
 */

#include "totals/release.h"

static unsigned int place_of(const struct gpu_pmu_backlog *backlog, unsigned int index)
{
	return (backlog->first + index) % ARRAY_SIZE(backlog->held);
}

static struct gpu_pmu_held *held_at(struct gpu_pmu_backlog *backlog, unsigned int index)
{
	return &backlog->held[place_of(backlog, index)];
}

/* Releases @fraction / 2^32 of what is left of @held. */
static void release_part(struct gpu_pmu_totals *totals, struct gpu_pmu_held *held, u64 fraction)
{
	unsigned int event;

	held->length -= mul_u64_u64_shr(held->length, fraction, 32);
	gpu_pmu_for_each_event(event, held->events) {
		u64 units = mul_u64_u64_shr(held->values[event].units, fraction, 32);
		u64 counts = mul_u64_u64_shr(held->values[event].counts, fraction, 32);

		gpu_pmu_add(totals, event, units, counts);
		held->values[event].units -= units;
		held->values[event].counts -= counts;
	}
}

static void release_first(struct gpu_pmu_input *input)
{
	struct gpu_pmu_backlog *backlog = &input->backlog;
	struct gpu_pmu_held *held = held_at(backlog, 0);

	release_part(input->totals, held, BIT_ULL(32));
	held->events = 0;
	backlog->released_at = max(backlog->released_at, held->due);
	backlog->first = place_of(backlog, 1);
	backlog->nr_held--;
}

/* All has been released, and a GPU that was working reads idle until the next push comes. */
static void starve(struct gpu_pmu_input *input, u64 now)
{
	struct gpu_pmu_backlog *backlog = &input->backlog;
	u64 overdue = backlog->covered_until + input->desc.delay_ns, until = min(now, overdue);
	unsigned int event;

	if (until > backlog->released_at) {
		gpu_pmu_for_each_event(event, backlog->working)
			input->totals->troubles[event].starved_ns += until - backlog->released_at;
		input->totals->nr_troubles++;
	}
	/* By now the source is blind, or has had nothing to push. */
	if (now >= overdue)
		backlog->working = 0;
}

/* Releases what is due at @now. Returns whether there will be more to do later. */
bool gpu_pmu_release(struct gpu_pmu_input *input, u64 now)
{
	struct gpu_pmu_backlog *backlog = &input->backlog;

	gpu_pmu_doubt(input->totals, backlog->doubtful & input->supplies);
	if (now >= backlog->doubtful_until)
		backlog->doubtful = 0;

	while (backlog->nr_held && held_at(backlog, 0)->due <= now)
		release_first(input);
	if (backlog->nr_held && now > backlog->released_at) {
		struct gpu_pmu_held *held = held_at(backlog, 0);

		release_part(input->totals, held,
			     mul_u64_u64_div_u64(now - backlog->released_at, BIT_ULL(32),
						 held->due - backlog->released_at));
	} else if (!backlog->nr_held && backlog->working) {
		starve(input, now);
	}
	backlog->released_at = now;
	return backlog->nr_held || backlog->working || backlog->doubtful;
}

void gpu_pmu_release_all(struct gpu_pmu_input *input)
{
	while (input->backlog.nr_held)
		release_first(input);
	input->backlog.working = 0;
	input->backlog.last_due = 0;
	input->backlog.doubtful = 0;
}

/* Adds to the push that gpu_pmu_end_push() will complete. */
void gpu_pmu_hold(struct gpu_pmu_input *input, unsigned int event, u64 units, u64 counts)
{
	struct gpu_pmu_held *held = held_at(&input->backlog, input->backlog.nr_held);

	held->values[event].units = units;
	held->values[event].counts = counts;
	if (counts)
		held->events |= BIT_ULL(event);
}

static void join(struct gpu_pmu_held *earlier, struct gpu_pmu_held *later)
{
	unsigned int event;

	gpu_pmu_for_each_event(event, later->events) {
		earlier->values[event].units += later->values[event].units;
		earlier->values[event].counts += later->values[event].counts;
	}
	earlier->events |= later->events;
	earlier->length += later->length;
	earlier->until = later->until;
	earlier->due = later->due;
	memset(later, 0, sizeof(*later));
}

static void note_work(struct gpu_pmu_input *input, u64 events, u64 until)
{
	unsigned int event;

	gpu_pmu_for_each_event(event, input->counted) {
		if (events & BIT_ULL(event))
			input->meters[event].busy_until = until;
		else if (until > input->backlog.covered_until)
			input->meters[event].idle_until = until;
	}
	/* A push that covers no time is only a sign of life. */
	if (events || until > input->backlog.covered_until)
		input->backlog.working = events;
	input->backlog.covered_until = until;
}

/* Completes a push, which covers the time up to @until. */
void gpu_pmu_end_push(struct gpu_pmu_input *input, u64 until)
{
	struct gpu_pmu_backlog *backlog = &input->backlog;
	struct gpu_pmu_held *held = held_at(backlog, backlog->nr_held);
	u64 start = input->totals->clock(), length, due;

	gpu_pmu_release(input, start);
	if (backlog->nr_held)
		start = held_at(backlog, backlog->nr_held - 1)->due;
	until = max(until, backlog->covered_until);
	length = min(until - backlog->covered_until, input->desc.delay_ns);
	/* The push's earliest work must reach readers within the delay that sysfs states. */
	due = clamp(until - length + input->label.delay_ns, start, start + length);
	backlog->last_due = due;
	note_work(input, held->events, until);
	if (!held->events)
		return;

	held->until = until;
	held->length = length;
	held->due = due;
	/* Counts that have to be hurried make a peak that the GPU never had. */
	if (due - start < length - length / 8)
		gpu_pmu_input_doubt(input, held->events);
	if (backlog->nr_held + 1 < ARRAY_SIZE(backlog->held))
		backlog->nr_held++;
	else
		join(held_at(backlog, backlog->nr_held - 1), held);

	/* Counts that catch up after a gap belong in the interval that is marked for the gap. */
	if (!input->seeing)
		gpu_pmu_release_all(input);
	input->totals->timed = true;
	WRITE_ONCE(input->totals->moving, true);
}

/* The time up to which the GPU's work has reached the totals. */
u64 gpu_pmu_released_until(const struct gpu_pmu_input *input)
{
	const struct gpu_pmu_backlog *backlog = &input->backlog;
	const struct gpu_pmu_held *held = &backlog->held[backlog->first];

	return backlog->nr_held ? held->until - held->length : backlog->covered_until;
}

/* How much of @event has arrived and is not in its total yet, in counts if @raw. */
u64 gpu_pmu_held(const struct gpu_pmu_totals *totals, unsigned int event, bool raw)
{
	const struct gpu_pmu_input *input;
	u64 sum = 0;

	list_for_each_entry(input, &totals->inputs, node) {
		const struct gpu_pmu_backlog *backlog = &input->backlog;
		const struct gpu_pmu_held *held = backlog->held;

		if (!(input->counted & BIT_ULL(event)))
			continue;
		for (unsigned int i = 0; i < backlog->nr_held; i++)
			sum += *gpu_pmu_amount_in(&held[place_of(backlog, i)].values[event], raw);
	}
	return sum;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_held);
