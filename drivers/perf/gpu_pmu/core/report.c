// SPDX-License-Identifier: GPL-2.0
/* The calls through which a registered source reports. */

#include "core/core.h"

static unsigned long begin_report(struct gpu_pmu_source *source)
	__acquires(&source->part->totals.lock)
{
	return gpu_pmu_lock(&source->part->totals.lock);
}

static void end_report(struct gpu_pmu_source *source, unsigned long flags)
	__releases(&source->part->totals.lock)
{
	gpu_pmu_unlock(&source->part->totals.lock, flags);
	gpu_pmu_sampling_wake(&source->part->perf);
}

/**
 * gpu_pmu_set_power() - report a power state
 * @source: the source
 * @power: the new state
 *
 * Going from on to paused takes a last snapshot, and coming back to on takes a first. Going from on
 * straight to off or suspended means that power has gone already: it reads nothing, and raises
 * lost-samples.
 */
void gpu_pmu_set_power(struct gpu_pmu_source *source, enum gpu_pmu_power power)
{
	unsigned long flags = begin_report(source);

	gpu_pmu_input_set_power(&source->input, power);
	end_report(source, flags);
	gpu_pmu_poll_update(source->part);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_power);

/* Power is about to go. This takes the last snapshot until gpu_pmu_resume(). */
void gpu_pmu_suspend(struct gpu_pmu_source *source)
{
	gpu_pmu_set_power(source, GPU_PMU_POWER_PAUSED);
	gpu_pmu_set_power(source, GPU_PMU_POWER_SUSPENDED);
}
EXPORT_SYMBOL_GPL(gpu_pmu_suspend);

/* Power is back, and no work has started. Counting goes on from whatever the counters hold. */
void gpu_pmu_resume(struct gpu_pmu_source *source)
{
	gpu_pmu_set_power(source, GPU_PMU_POWER_ON);
}
EXPORT_SYMBOL_GPL(gpu_pmu_resume);

/**
 * gpu_pmu_set_clock() - report a new rate of the clocked counters
 * @source: the source
 * @hz: the rate; 0 is no rate, and only raises lost-samples
 *
 * Cycles up to this call are converted at the old rate, so call it as close to the change as
 * possible.
 */
void gpu_pmu_set_clock(struct gpu_pmu_source *source, u32 hz)
{
	unsigned long flags = begin_report(source);

	if (hz)
		gpu_pmu_input_set_clock(&source->input, hz);
	else
		gpu_pmu_lose(&source->input, source->input.counted);
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_clock);

/**
 * gpu_pmu_set_blind() - report that work is going uncounted, or no longer is
 * @source: the source
 * @blind: whether it is
 *
 * That time is left out of the events' time_running, and any two reads of lost-samples that enclose
 * some of it differ, unless a source that shares the partition takes over.
 */
void gpu_pmu_set_blind(struct gpu_pmu_source *source, bool blind)
{
	unsigned long flags = begin_report(source);

	source->input.blind = blind;
	gpu_pmu_choose_inputs(&source->part->totals, 0);
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_blind);

/* Like gpu_pmu_set_blind(), for only those events that have their BIT_ULL() in @events. */
void gpu_pmu_set_uncounted(struct gpu_pmu_source *source, u64 events)
{
	unsigned long flags = begin_report(source);

	if (source->input.uncounted != events) {
		source->input.uncounted = events;
		gpu_pmu_choose_inputs(&source->part->totals, 0);
	}
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_uncounted);

/**
 * gpu_pmu_set_doubtful() - report which events go on counting, but may be wrong
 * @source: the source
 * @events: BIT_ULL() of each, from its latest counts until the next call
 *
 * Their time_running loses a thousandth, and lost-samples rises while one of them is open.
 */
void gpu_pmu_set_doubtful(struct gpu_pmu_source *source, u64 events)
{
	unsigned long flags = begin_report(source);

	gpu_pmu_input_doubt(&source->input, events);
	if (source->input.doubtful != events) {
		source->input.doubtful = events;
		gpu_pmu_choose_inputs(&source->part->totals, 0);
	}
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_doubtful);

/**
 * gpu_pmu_report_reset() - report that the counters have restarted
 * @source: the source
 *
 * Raises resets and lost-samples. A driver that knows of a reset beforehand sets the power to
 * paused around it, and calls this before setting it on.
 */
void gpu_pmu_report_reset(struct gpu_pmu_source *source)
{
	unsigned long flags = begin_report(source);

	gpu_pmu_input_reset(&source->input);
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_report_reset);

/* Marks the source's events and raises lost-samples, since it may have missed counts. */
void gpu_pmu_report_loss(struct gpu_pmu_source *source)
{
	unsigned long flags = begin_report(source);

	gpu_pmu_lose(&source->input, source->input.counted);
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_report_loss);

/**
 * gpu_pmu_push() - add counts
 * @source: a source without a snapshot callback
 * @delta: what each counter has advanced by, in counts, indexed by event
 *
 * It covers the time since the push before, and may come while the GPU is suspended. Readers get
 * all of @delta at once, or evenly if the source has a delay. A delta is dropped, and raises
 * lost-samples, if it is too wide for its counter, has saturated, or exceeds the counter's highest
 * rate by more than the source's delay explains.
 */
void gpu_pmu_push(struct gpu_pmu_source *source, const u64 delta[GPU_PMU_NR_VALUES])
{
	unsigned long flags = begin_report(source);

	gpu_pmu_count_push(&source->input, delta, source->part->totals.clock());
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_push);

/* Like gpu_pmu_push(), for counts that are complete only up to the monotonic time @until. */
void gpu_pmu_push_until(struct gpu_pmu_source *source, const u64 delta[GPU_PMU_NR_VALUES],
			u64 until)
{
	unsigned long flags = begin_report(source);

	source->input.backlog.dated = true;
	gpu_pmu_count_push(&source->input, delta, until);
	end_report(source, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_push_until);
