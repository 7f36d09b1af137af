// SPDX-License-Identifier: GPL-2.0
/*
 * Sampling events, for perf record.
 *
 * A GPU's counters raise no interrupt, and modules cannot call perf_event_overflow(). So a timer on
 * the event's CPU hands each delta to perf_tp_event(), which adds it to the count and applies
 * perf's own rules for periods, throttling, signals and BPF.
 */

#include <linux/irq.h>
#include <linux/trace_events.h>

#include "compat/compat.h"
#include "perf/perf.h"

#define MIN_TICK_NS		(100 * NSEC_PER_USEC)
#define FIXED_PERIOD_TICK_NS	NSEC_PER_MSEC
#define MAX_REST_NS		(10 * NSEC_PER_MSEC)
#define MAX_SAMPLES_PER_TICK	100

/* The timer of one sampling event. */
struct gpu_pmu_sampler {
	struct perf_event *event;
	struct hrtimer timer;
	struct list_head node;	/* in the PMU's list, while the event counts */
	struct hlist_head list;	/* the event alone, as perf_tp_event() takes it */
	/* perf_tp_event() insists on raw data, which with its 32-bit size fills 64-bit words. */
	u32 record[sizeof(struct trace_entry) / sizeof(u32) + 1];
	u64 pending;	/* what has been counted, but could not be handed to perf yet */
	u64 tick_ns;	/* the period of the timer */
	int cpu;	/* where perf added the event, and the timer is pinned */
	bool timed;	/* the user gave a frequency, and the event's period is the timer's */
};

static bool is_stopped(const struct perf_event *event)
{
	return event->hw.state & PERF_HES_STOPPED;
}

/*
 * With PERF_SAMPLE_PERIOD, perf_tp_event() ignores the period, and makes one sample of whatever it
 * is given. A fixed period then has to be handed over whole, and the remainder waits. Returns that
 * period, or 0 if any amount will do.
 */
static u64 whole_period(const struct gpu_pmu_sampler *sampler)
{
	const struct perf_event *event = sampler->event;

	return !sampler->timed && (event->attr.sample_type & PERF_SAMPLE_PERIOD) ?
	       event->hw.sample_period : 0;
}

/* Not under the totals' lock, since perf_tp_event() may call back into read and stop. */
static void deliver(struct gpu_pmu_sampler *sampler)
{
	u64 period, periods, amount;
	int context;

	sampler->pending += gpu_pmu_count_take(gpu_pmu_reader_of(sampler->event));
	if (!IS_ENABLED(CONFIG_EVENT_TRACING) || !sampler->pending)
		return;
	if (gpu_pmu_owner_bars_buffer(sampler->event)) {
		/* Unless its CPU is just arriving, the samples may never get their turn. */
		if (cpu_active(gpu_pmu_home(sampler->event)))
			atomic64_inc(&sampler->event->lost_samples);
		return;
	}

	/* perf does not throttle samples that it is given one by one, so join a flood of them. */
	period = whole_period(sampler) ?: sampler->pending;
	periods = div64_u64(sampler->pending, period);
	amount = periods > MAX_SAMPLES_PER_TICK ? periods * period : period;

	while (sampler->pending >= amount) {
		context = perf_swevent_get_recursion_context();
		if (context < 0)
			return;
		perf_tp_event(0, amount, &sampler->record, sizeof(sampler->record),
			      get_irq_regs(), &sampler->list, context, NULL);
		sampler->pending -= amount;
	}
}

static enum hrtimer_restart sample_tick(struct hrtimer *timer)
{
	struct gpu_pmu_sampler *sampler = container_of(timer, struct gpu_pmu_sampler, timer);
	struct perf_event *event = sampler->event;
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	/* Read before the totals, so that the last counts before a suspend are delivered. */
	bool may_move = smp_load_acquire(&perf->totals->moving) ||
			(gpu_pmu_reader_of(event)->number == GPU_PMU_LOST_SAMPLES &&
			 READ_ONCE(perf->totals->troubled));
	ktime_t now, rest;

	if (is_stopped(event))
		return HRTIMER_NORESTART;

	/* A sample that reads the event's whole group gets one snapshot for all of it. */
	gpu_pmu_batch_begin(event->pmu);
	if (gpu_pmu_home(event) == smp_processor_id()) {
		deliver(sampler);
	} else {
		raw_spin_lock(&gpu_pmu_away_lock);
		deliver(sampler);
		raw_spin_unlock(&gpu_pmu_away_lock);
	}
	gpu_pmu_batch_end(event->pmu);

	if (is_stopped(event) || hrtimer_is_queued(timer))
		return HRTIMER_NORESTART;
	/*
	 * No timer runs while nothing can move. But only the owner CPU restarts timers, so an event
	 * whose open raced a change of owner has to keep its own running.
	 */
	if (!may_move && sampler->pending < (whole_period(sampler) ?: 1) &&
	    sampler->cpu == READ_ONCE(perf->cpu))
		return HRTIMER_NORESTART;

	/*
	 * A short period can make each tick take longer than the interval, and the CPU would then
	 * do nothing else. So skip as much time as has passed since this tick was due.
	 */
	now = ktime_get();
	rest = min_t(ktime_t, ktime_sub(now, hrtimer_get_expires(timer)), MAX_REST_NS);
	hrtimer_forward(timer, ktime_add(now, rest), sampler->tick_ns);
	return HRTIMER_RESTART;
}

static void arm(struct gpu_pmu_sampler *sampler)
{
	if (!hrtimer_is_queued(&sampler->timer))
		hrtimer_start(&sampler->timer, sampler->tick_ns, HRTIMER_MODE_REL_PINNED_HARD);
}

void gpu_pmu_sampling_start(struct gpu_pmu_sampler *sampler)
{
	struct hw_perf_event *hw = &sampler->event->hw;

	/* perf changes the period only of an event that it has stopped. */
	sampler->tick_ns = sampler->timed ? max_t(u64, hw->sample_period, MIN_TICK_NS) :
					    FIXED_PERIOD_TICK_NS;
	gpu_pmu_start_period(hw);
	arm(sampler);
}

void gpu_pmu_sampling_begin(struct gpu_pmu_perf *perf, struct gpu_pmu_sampler *sampler)
{
	raw_spin_lock(&perf->samplers_lock);
	sampler->cpu = smp_processor_id();
	list_add(&sampler->node, &perf->samplers);
	raw_spin_unlock(&perf->samplers_lock);
}

void gpu_pmu_sampling_end(struct gpu_pmu_perf *perf, struct gpu_pmu_sampler *sampler)
{
	raw_spin_lock(&perf->samplers_lock);
	hrtimer_try_to_cancel(&sampler->timer);
	list_del(&sampler->node);
	raw_spin_unlock(&perf->samplers_lock);

	/* An event that is moving to a new owner takes its samples along. */
	if (sampler->cpu == READ_ONCE(perf->cpu)) {
		local64_add(sampler->pending, &sampler->event->count);
		sampler->pending = 0;
	}
}

static void wake_samplers(void *info)
{
	struct gpu_pmu_perf *perf = info;
	struct gpu_pmu_sampler *sampler;

	/* A waker that found the bit set made no call. This orders its change before the ticks. */
	test_and_clear_bit(0, &perf->wake_pending);
	rcuwait_wake_up(&perf->wake_done);

	raw_spin_lock(&perf->samplers_lock);
	list_for_each_entry(sampler, &perf->samplers, node) {
		if (sampler->cpu == smp_processor_id() && !is_stopped(sampler->event))
			arm(sampler);
	}
	raw_spin_unlock(&perf->samplers_lock);
}

/* The power is back or counts have come, so restart the timers that stopped for lack of either. */
void gpu_pmu_sampling_wake(struct gpu_pmu_perf *perf)
{
	/*
	 * Make the caller's change visible before looking at the list. A sampler that is added too
	 * late to be found here then sees the change at its first tick.
	 */
	smp_mb();
	if (list_empty(&perf->samplers))
		return;

	/*
	 * While the bit is set, other wakers make no call of their own. If we were preempted before
	 * making ours, the events could move meanwhile, and it would go to the wrong CPU. A call
	 * fails only if its CPU is offline, and moving the events restarted them.
	 */
	preempt_disable();
	if (!test_and_set_bit(0, &perf->wake_pending) &&
	    smp_call_function_single_async(READ_ONCE(perf->cpu), &perf->wake_call))
		clear_bit(0, &perf->wake_pending);
	preempt_enable();
}

int gpu_pmu_sampling_init(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	struct gpu_pmu_sampler *sampler;

	sampler = kzalloc(sizeof(*sampler), GFP_KERNEL);
	if (!sampler)
		return -ENOMEM;

	sampler->event = event;
	sampler->list.first = &event->hlist_entry;
	hrtimer_setup(&sampler->timer, sample_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	gpu_pmu_reader_of(event)->sampler = sampler;

	/* As for cpu-clock, a frequency is the timer's, and perf must not adjust it. */
	if (attr->freq) {
		sampler->timed = true;
		attr->sample_period = max_t(u64, div64_u64(NSEC_PER_SEC, attr->sample_freq),
					    MIN_TICK_NS);
		attr->freq = 0;
		event->hw.sample_period = attr->sample_period;
	}
	return 0;
}

void gpu_pmu_sampling_destroy(struct gpu_pmu_sampler *sampler)
{
	hrtimer_cancel(&sampler->timer);
	kfree(sampler);
}

void gpu_pmu_sampling_setup(struct gpu_pmu_perf *perf)
{
	raw_spin_lock_init(&perf->samplers_lock);
	INIT_LIST_HEAD(&perf->samplers);
	INIT_CSD(&perf->wake_call, wake_samplers, perf);
	rcuwait_init(&perf->wake_done);
}

/* A wake call may still be queued. Unregistering the PMU then waits for one that is running. */
void gpu_pmu_sampling_teardown(struct gpu_pmu_perf *perf)
{
	rcuwait_wait_event(&perf->wake_done, !test_bit(0, &perf->wake_pending),
			   TASK_UNINTERRUPTIBLE);
}
