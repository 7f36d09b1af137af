// SPDX-License-Identifier: GPL-2.0
/*
 * A reading that covers 200 ms is released over the next 200 ms. Otherwise full load would read
 * 0 and 200 % in turn at an interval of 100 ms. One that comes early waits for the one before it.
 */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "measure/backlog.h"
#include "model/events.h"

struct held {
	uint64_t due;
	uint64_t left[GPU_PMU_FEED_NR_EVENTS];
};

/* How late counts can be once they have been spread out. */
uint64_t backlog_delay(const struct gpu_pmu_feed_description *description)
{
	return description->delay_ns + MIN(description->delay_ns, NSEC_PER_SEC);
}

void backlog_start(struct backlog *backlog, const struct gpu_pmu_feed_description *description,
		   uint64_t events, uint64_t now)
{
	*backlog = (struct backlog) {
		.description = description,
		.events = events,
		.flags = GPU_PMU_FEED_BLIND,
		.released_at = now,
	};
}

/* The counts of @events may be wrong, from now until all that is held has been released. */
void backlog_lose(struct backlog *backlog, uint64_t events)
{
	if (!events)
		return;
	backlog->ready.count[GPU_PMU_LOST_SAMPLES]++;
	backlog->tainted |= events;
	if (backlog->nr_held)
		backlog->tainted_until = backlog->held[backlog->nr_held - 1].due;
}

static void release_part(struct backlog *backlog, double fraction)
{
	unsigned int event;

	for_each_event(event, backlog->events) {
		uint64_t amount = llround(backlog->held->left[event] * fraction);

		backlog->held->left[event] -= amount;
		backlog->ready.count[event] += amount;
	}
}

static void release_first(struct backlog *backlog)
{
	release_part(backlog, 1);
	memmove(backlog->held, backlog->held + 1, --backlog->nr_held * sizeof(*backlog->held));
}

static bool is_blind(const struct backlog *backlog, uint64_t now)
{
	return (backlog->flags & GPU_PMU_FEED_BLIND) ||
	       now > backlog->covered_until + backlog->description->delay_ns;
}

/* Before the first counts, all events are doubtful, but lost-samples stays 0: nothing is lost. */
static void mark(struct backlog *backlog, uint64_t now)
{
	uint64_t lasting = is_blind(backlog, now) ? backlog->events : backlog->unsure;
	struct harvest *ready = &backlog->ready;

	if (lasting | backlog->tainted)
		ready->count[GPU_PMU_LOST_SAMPLES] = MAX(ready->count[GPU_PMU_LOST_SAMPLES], 1);
	ready->doubtful |= backlog->flowing ? lasting | backlog->tainted : backlog->events;
	if (now >= backlog->tainted_until)
		backlog->tainted = 0;
}

static void advance(struct backlog *backlog, uint64_t now)
{
	uint64_t from = backlog->released_at;

	mark(backlog, now);
	if (backlog->flags & GPU_PMU_FEED_SUSPENDED)
		backlog->ready.count[GPU_PMU_SUSPENDED_TIME] += now - from;

	while (backlog->nr_held && backlog->held->due <= now) {
		from = MAX(from, backlog->held->due);
		release_first(backlog);
	}
	if (backlog->nr_held) {
		release_part(backlog, (double)(now - from) / (backlog->held->due - from));
	} else if (backlog->working) {
		backlog->starved |= backlog->working;
		backlog->starved_ns += now - from;
	}
	backlog->released_at = now;
}

/* Whether every count fits its counter's highest rate. */
static bool is_credible(const struct backlog *backlog, const struct gpu_pmu_feed_reading *reading,
			uint64_t now)
{
	const struct gpu_pmu_feed_description *description = backlog->description;
	double seconds = (double)(now - backlog->arrived_at + description->delay_ns) / NSEC_PER_SEC;
	unsigned int event;

	for_each_event(event, backlog->events) {
		if (reading->counts[event] > description->counters[event].max_rate * seconds)
			return false;
	}
	return true;
}

/* @reading covers the time up to @until. */
static void hold(struct backlog *backlog, const struct gpu_pmu_feed_reading *reading,
		 uint64_t until, uint64_t now)
{
	const struct gpu_pmu_feed_description *description = backlog->description;
	uint64_t start = backlog->nr_held ? backlog->held[backlog->nr_held - 1].due : now;
	uint64_t length = MIN(until - backlog->covered_until, description->delay_ns);
	struct held held = {};
	unsigned int event;

	/* The earliest work in it must be released within the delay that we state. */
	held.due = MIN(MAX(until - length + backlog_delay(description), start), start + length);
	for_each_event(event, backlog->events) {
		const struct gpu_pmu_feed_counter *counter = &description->counters[event];

		held.left[event] = llround((double)reading->counts[event] * counter->mul /
					   counter->div);
	}
	backlog->held = append(backlog->held, &backlog->nr_held, sizeof(held));
	backlog->held[backlog->nr_held - 1] = held;

	/* Counts released in less time than they cover make a peak that the GPU never had. */
	if (held.due - start < length - length / 8)
		backlog_lose(backlog, events_with_counts(reading));
}

/* The first reading only marks the start, and its counts are dropped. */
void backlog_add(struct backlog *backlog, const struct gpu_pmu_feed_reading *reading, uint64_t now)
{
	uint64_t until = MAX(reading->time_ns, backlog->covered_until);
	bool lost = reading->flags & (GPU_PMU_FEED_LOST | GPU_PMU_FEED_RESET);
	uint64_t counted = events_with_counts(reading);
	bool was_blind = is_blind(backlog, now);

	advance(backlog, now);
	if (backlog->nr_readings++) {
		if (!is_credible(backlog, reading, now))
			lost = true;
		else if (counted)
			hold(backlog, reading, until, now);
		backlog->flowing |= until > backlog->covered_until;
		if (until > backlog->covered_until || counted)
			backlog->working = counted & backlog->events;
	}
	/* Counts that catch up after a gap belong in the interval that is marked for the gap. */
	while (was_blind && backlog->nr_held)
		release_first(backlog);

	backlog->flags = reading->flags;
	backlog->unsure = backlog->events & ~reading->counting;
	backlog->arrived_at = now;
	backlog->covered_until = until;
	backlog->ready.count[GPU_PMU_RESETS] += !!(reading->flags & GPU_PMU_FEED_RESET);
	backlog_lose(backlog, lost ? backlog->events : backlog->unsure);
}

/* Returns what has happened since the last call, which was at @since. */
struct harvest backlog_take(struct backlog *backlog, uint64_t since, uint64_t now)
{
	struct harvest harvest;

	advance(backlog, now);
	harvest = backlog->ready;
	/* No timer is punctual, and a reading that is a little late is no fault. */
	if (backlog->starved_ns > (now - since) / 20)
		harvest.doubtful |= backlog->starved;
	backlog->ready = (struct harvest){};
	backlog->starved = 0;
	backlog->starved_ns = 0;
	return harvest;
}

void backlog_free(struct backlog *backlog)
{
	free(backlog->held);
	*backlog = (struct backlog){};
}
