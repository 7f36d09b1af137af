// SPDX-License-Identifier: GPL-2.0
/*
 * Events from the running totals that NVML keeps for a whole GPU, such as its energy.
 *
 * These are costly, at 2.9 ms for the energy of an H100. So each is read only while its event is
 * open, and only when a reading reaches past the last read. A reading has one time for all of its
 * events, and gets the share of each rise that lies before that time.
 */

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "drivers/nvidia/totals.h"

#define MAX_MICROWATTS		10000000000ULL
/* The overlap of two limits, as a share of the time, that is too small to doubt their union. */
#define OVERLAP_SHARE		0.005
/* How near a steady total's rise is to a whole number of refreshes. */
#define SLIP_TOLERANCE		0.02
/* A rate that has just changed by this share cannot predict the next rise. */
#define CHANGE_SHARE		0.1
/* Over this many refreshes, one more or less is too small an error to mark. */
#define MANY_REFRESHES		20

/**
 * struct total_spec - how a total is read
 * @event: what it counts
 * @max_rate: the most that it can rise by in a second
 * @unit: one of NVML's counts, in the event's unit
 * @fields: NVML's number for each part. The energy has a call of its own.
 * @stepwise: it moves only when the driver refreshes it
 */
struct total_spec {
	enum gpu_pmu_event event;
	uint64_t max_rate;
	double unit;
	unsigned int fields[2];
	bool stepwise;
};

static const struct total_spec specs[NR_TOTALS] = {
	[TOTAL_ENERGY]	  = { GPU_PMU_ENERGY, MAX_MICROWATTS, 1000, {}, true },
	[TOTAL_THROTTLED] = { GPU_PMU_THROTTLED_TIME, 2 * NSEC_PER_SEC, 1,
			      { NVML_FI_DEV_PERF_POLICY_POWER, NVML_FI_DEV_PERF_POLICY_THERMAL },
			      true },
	[TOTAL_LINK_RX]	  = { GPU_PMU_LINK_RX, MAX_LINK_RATE, 1024,
			      { NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_RX }, false },
	[TOTAL_LINK_TX]	  = { GPU_PMU_LINK_TX, MAX_LINK_RATE, 1024,
			      { NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_TX }, false },
};

struct total_value total_read(const struct nvml *nvml, enum total_kind kind)
{
	const struct total_spec *spec = &specs[kind];
	struct total_value value = { { NAN, 0 } };
	unsigned long long millijoules;

	if (kind != TOTAL_ENERGY)
		nvml_read_fields(nvml, spec->fields, spec->fields[1] ? 2 : 1, value.parts);
	else if (!nvml->call.energy(nvml->device, &millijoules))
		value.parts[0] = millijoules;

	/* One limit alone would read as no throttling while the other holds the clock down. */
	if (isnan(value.parts[1]))
		value.parts[0] = NAN;
	value.parts[0] *= spec->unit;
	return value;
}

/* Returns the least that a total can have risen by in @ns. One that has restarted gives 0. */
double total_rise(struct total_value before, struct total_value after, uint64_t ns, bool *sure)
{
	double first = after.parts[0] - before.parts[0], second = after.parts[1] - before.parts[1];
	double most = fmax(first, second);

	if (!(first >= 0 && second >= 0)) {
		*sure = false;
		return 0;
	}
	*sure = fmin(first + second, ns) - most <= OVERLAP_SHARE * ns;
	return most;
}

uint64_t totals_events(bool with_links)
{
	uint64_t links = BIT(GPU_PMU_LINK_RX) | BIT(GPU_PMU_LINK_TX);

	return BIT(GPU_PMU_ENERGY) | BIT(GPU_PMU_THROTTLED_TIME) | (with_links ? links : 0);
}

/* Adds those of @events that the GPU has. */
void totals_describe(const struct nvml *nvml, uint64_t events,
		     struct gpu_pmu_feed_description *description)
{
	for (int kind = 0; kind < NR_TOTALS; kind++) {
		const struct total_spec *spec = &specs[kind];

		if ((events & BIT(spec->event)) && !isnan(total_read(nvml, kind).parts[0]))
			description->counters[spec->event] = UNIT_COUNTER(spec->max_rate);
	}
}

/*
 * Whether a rise over @ns holds as many refreshes as fit into that time. Reads that fall now just
 * before and now just after a refresh get one too few and one too many in turn.
 */
static bool is_even(struct total *total, double rise, uint64_t ns)
{
	uint64_t refreshes = ns / REFRESH_NS;
	double surplus = total->per_refresh ? rise / total->per_refresh - refreshes : 0;
	int slip = fabs(fabs(surplus) - 1) < SLIP_TOLERANCE ? lround(surplus) : 0;

	if (refreshes >= MANY_REFRESHES)
		return true;
	if (ns % REFRESH_NS)
		return !rise;
	/* The same slip twice in a row is a true change. */
	total->slip = slip == total->slip || total->changing ? 0 : slip;
	if (total->slip)
		return false;
	total->per_refresh = rise / refreshes;
	total->changing = fabs(surplus) > CHANGE_SHARE * refreshes;
	return true;
}

/* Puts the rise since the last read into @total->left. Returns false if NVML has failed. */
static bool read_again(struct total *total, const struct nvml *nvml, enum total_kind kind,
		       uint64_t due)
{
	struct total_value value = total_read(nvml, kind);
	uint64_t ns = due - total->read_at;
	bool sure = true;

	if (isnan(value.parts[0]))
		return false;
	if (total->read_at) {
		total->left = llround(total_rise(total->value, value, ns, &sure));
		if (specs[kind].stepwise && !is_even(total, total->left, ns))
			sure = false;
		/* A GPU that answers draws power, so this counter is stuck. */
		if (kind == TOTAL_ENERGY && !total->left)
			sure = false;
	}
	total->doubtful = !sure;
	total->value = value;
	total->read_at = due;
	return true;
}

/* Moves the share of @total->left that lies before @until into *@count. */
static void hand_over(struct total *total, uint64_t until, uint64_t *count, bool *doubtful)
{
	uint64_t share;

	until = MIN(until, total->to);
	if (until <= total->from)
		return;
	share = llround((double)total->left * (until - total->from) / (total->to - total->from));
	total->left -= share;
	total->from = until;
	*count += share;
	*doubtful |= total->doubtful;
}

/* Returns false if NVML has failed. */
static bool count_total(struct totals *totals, const struct nvml *nvml, enum total_kind kind,
			uint64_t due, struct gpu_pmu_feed_reading *reading)
{
	struct total *total = &totals->each[kind];
	uint64_t until = reading->time_ns, count = 0;
	int event = specs[kind].event;
	bool doubtful = false;

	if (due && !total->read_at) {
		if (!read_again(total, nvml, kind, due))
			return false;
		total->from = earlier_by(due, totals->age_ns);
		total->to = total->from;
	}

	/*
	 * An event that joins a running partition begins with its first whole reading. Readers
	 * would take an earlier one for a true 0, or get less than its time stands for.
	 */
	if (total->read_at && until > totals->until)
		total->counting |= (totals->until ?: until) >= total->from;

	hand_over(total, until, &count, &doubtful);
	if (due > total->read_at && until > total->to) {
		if (!read_again(total, nvml, kind, due))
			return false;
		total->to = MAX(earlier_by(due, totals->age_ns), until);
		hand_over(total, until, &count, &doubtful);
	}

	if (total->counting)
		reading->counts[event] = count;
	else
		reading->flags |= GPU_PMU_FEED_STARTING;
	if (doubtful || !total->counting)
		doubt_event(reading, event);
	return true;
}

/*
 * Adds the totals to @reading, whose time is final. @due is when this call was due, or 0 for an
 * extra call. The times must lie a whole number of refreshes apart, or the counts are marked.
 */
void totals_count(struct totals *totals, const struct nvml *nvml, uint64_t wanted, uint64_t due,
		  struct gpu_pmu_feed_reading *reading)
{
	for (int kind = 0; kind < NR_TOTALS; kind++) {
		int event = specs[kind].event;

		if (!(totals->events & BIT(event)))
			continue;
		if ((wanted & BIT(event)) && count_total(totals, nvml, kind, due, reading))
			continue;
		totals->each[kind] = (struct total){};
		doubt_event(reading, event);
	}
	totals->until = reading->time_ns;
}
