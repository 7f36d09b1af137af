// SPDX-License-Identifier: GPL-2.0
/*
 * Works out how much of a reader's time its counts do not cover. It is left out of time_running:
 *
 *   No input could count                      all of that time
 *   A doubt of unknown size                   a thousandth of the time since the last read
 *   Late counts have not begun, or ran dry    the time for which a busy GPU would read idle
 *   The reader stops before late counts do    likewise if the GPU may be working, else a thousandth
 */

#include "totals/coverage.h"
#include "totals/release.h"

static u64 after(u64 later, u64 earlier)
{
	return later > earlier ? later - earlier : 0;
}

/* A figure that is right to 1 % needs no mark for being late. */
static bool matters(u64 ns, u64 of_ns)
{
	return ns > div_u64(of_ns, 100);
}

/* The reader's events that come late from @input. */
static u64 late_events(const struct gpu_pmu_coverage *coverage, const struct gpu_pmu_input *input)
{
	return input->desc.delay_ns ? coverage->events & input->supplies & input->counted : 0;
}

/* The end of the last push that had counts for one of @events. */
static u64 busy_until(const struct gpu_pmu_input *input, u64 events)
{
	unsigned int event;
	u64 latest = 0;

	gpu_pmu_for_each_event(event, events)
		latest = max(latest, input->meters[event].busy_until);
	return latest;
}

/* Has one of @events had counts in every push since @then? Also true if there was no push. */
static bool busy_ever_since(const struct gpu_pmu_input *input, u64 events, u64 then)
{
	unsigned int event;

	gpu_pmu_for_each_event(event, events) {
		if (input->meters[event].idle_until <= then)
			return true;
	}
	return false;
}

/* Makes the next read call gpu_pmu_coverage_settle(), even if the totals have no new trouble. */
static void force_settling(struct gpu_pmu_coverage *coverage, const struct gpu_pmu_totals *totals)
{
	coverage->nr_troubles = totals->nr_troubles - 1;
}

/* One of the reader's events begins to count. */
void gpu_pmu_coverage_begin(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals,
			    unsigned int event)
{
	u64 now = totals->clock();
	struct gpu_pmu_input *input;

	force_settling(coverage, totals);
	if (!(coverage->events & BIT_ULL(event)) || !coverage->nr_running)
		coverage->seen[event] = totals->troubles[event];
	if (!coverage->nr_running++) {
		coverage->events = 0;
		coverage->began_at = now;
		coverage->counted_from = now;
		coverage->settled_at = totals->timed_at;
		coverage->lent_ns = 0;
		coverage->leading_in = true;
	}
	coverage->events |= BIT_ULL(event);

	list_for_each_entry(input, &totals->inputs, node) {
		u64 from = max(input->backlog.covered_until, after(now, input->desc.delay_ns));

		if (input->seeing && gpu_pmu_pushes_late(input) && late_events(coverage, input))
			coverage->counted_from = min(coverage->counted_from, from);
	}
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_coverage_begin);

/*
 * At the start and after a gap, late counts take a while to come, and a busy GPU would read idle.
 * Returns how much of @span_ns had passed before they did.
 */
static u64 lead_in(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals, u64 span_ns)
{
	struct gpu_pmu_input *input;
	u64 missed_ns = 0;

	coverage->leading_in = false;
	list_for_each_entry(input, &totals->inputs, node) {
		u64 from = max(coverage->counted_from, input->backlog.resumed_at);
		u64 released_ns = after(gpu_pmu_released_until(input), from);

		if (!gpu_pmu_pushes_late(input) ||
		    !busy_ever_since(input, late_events(coverage, input), from))
			continue;
		coverage->leading_in |= !released_ns;
		missed_ns = max(missed_ns, after(span_ns, released_ns));
	}
	return matters(missed_ns, span_ns) ? missed_ns : 0;
}

/* The reader stops. Returns the time that no push has covered, if work may lie in that. */
static u64 late_end(struct gpu_pmu_coverage *coverage, struct gpu_pmu_input *input, u64 span_ns)
{
	u64 events = late_events(coverage, input);
	u64 now = input->totals->clock(), run_ns = after(now, coverage->began_at);
	u64 until = input->backlog.covered_until, worked_until = busy_until(input, events);
	u64 early_ns = coverage->began_at - coverage->counted_from;
	u64 late_ns = min(after(now, until), input->desc.delay_ns);

	/* A source that is read on demand does not say how late it is just now. */
	if (!gpu_pmu_pushes_late(input) || !input->seeing) {
		coverage->doubted |= matters(input->desc.delay_ns, run_ns);
		return 0;
	}
	/* No push has come. Leave out all of perf's time, which differs a little from ours. */
	if (until <= coverage->counted_from && late_ns < input->desc.delay_ns)
		return coverage->lent_ns + span_ns;
	if (worked_until > coverage->counted_from && worked_until < until) {
		coverage->doubted |= matters(early_ns + late_ns, run_ns);
		return 0;
	}

	/* The first push held work from before the start. Under steady load, that offsets this. */
	coverage->doubted = true;
	if (busy_ever_since(input, events, coverage->counted_from))
		return after(late_ns, early_ns);
	return late_ns;
}

/* Takes note of the totals' troubles. Returns the longest new times of any of the events. */
static struct gpu_pmu_trouble take_troubles(struct gpu_pmu_coverage *coverage,
					    struct gpu_pmu_totals *totals, u64 span_ns)
{
	u64 elapsed_ns = totals->timed_at - coverage->settled_at;
	struct gpu_pmu_trouble worst = {};
	unsigned int event;

	gpu_pmu_for_each_event(event, coverage->events) {
		struct gpu_pmu_trouble *seen = &coverage->seen[event];
		u64 ns = totals->troubles[event].blind_ns - seen->blind_ns;

		/* Blind throughout. Leave out all of perf's time, which differs from ours. */
		if ((totals->blind & BIT_ULL(event)) && ns == elapsed_ns)
			ns = span_ns;
		worst.blind_ns = max(worst.blind_ns, ns);
		worst.starved_ns = max(worst.starved_ns,
				       totals->troubles[event].starved_ns - seen->starved_ns);
		coverage->doubted |= ns || totals->troubles[event].doubts != seen->doubts;
		*seen = totals->troubles[event];
	}
	coverage->settled_at = totals->timed_at;
	coverage->nr_troubles = totals->nr_troubles;
	return worst;
}

static u64 doubt_ns(const struct gpu_pmu_coverage *coverage, u64 span_ns)
{
	return coverage->doubted ? gpu_pmu_thousandth(span_ns) : 0;
}

/*
 * Returns how much to leave out of the @span_ns since the reader's last read. At a stop, all late
 * counts are handed over, so time that was left out for them comes back, and this can be negative.
 */
s64 gpu_pmu_coverage_settle(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals,
			    u64 span_ns, bool stopping)
{
	struct gpu_pmu_trouble trouble = take_troubles(coverage, totals, span_ns);
	u64 blind_ns = trouble.blind_ns, late_ns = 0, missed_ns;
	struct gpu_pmu_input *input;

	if (stopping) {
		list_for_each_entry(input, &totals->inputs, node) {
			if (late_events(coverage, input))
				late_ns = max(late_ns, late_end(coverage, input, span_ns));
		}
	} else if (blind_ns) {
		lead_in(coverage, totals, span_ns);
		coverage->leading_in |= !!(totals->blind & coverage->events);
	} else {
		/* No timer is punctual, and a push that is a little late is no fault. */
		if (trouble.starved_ns > div_u64(span_ns, 20))
			late_ns = min(trouble.starved_ns, span_ns);
		if (coverage->leading_in)
			late_ns = max(late_ns, lead_in(coverage, totals, span_ns));
		coverage->lent_ns += after(late_ns, doubt_ns(coverage, span_ns));
	}

	missed_ns = max(blind_ns + late_ns, doubt_ns(coverage, span_ns));
	/* The span of a read by BPF can end before the trouble, which the next row then holds. */
	coverage->doubted &= !stopping && blind_ns > span_ns;
	if (coverage->leading_in || coverage->doubted)
		force_settling(coverage, totals);
	if (stopping) {
		missed_ns -= coverage->lent_ns;
		coverage->lent_ns = 0;
	}
	return min_t(s64, missed_ns, span_ns);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_coverage_settle);
