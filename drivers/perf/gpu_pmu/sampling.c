// SPDX-License-Identifier: GPL-2.0
/*
 * Sampling events, for perf record.
 *
 * A GPU's counters raise no interrupt, and modules cannot call
 * perf_event_overflow(). So a timer on the event's CPU hands each delta to
 * perf_tp_event(), which adds it to the count and applies perf's own rules for
 * periods, throttling, signals and BPF.
 */

#include <linux/irq.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include "delta.h"
#include "sampling.h"

#define MIN_TICK_NS		(100 * NSEC_PER_USEC)
#define FIXED_PERIOD_TICK_NS	NSEC_PER_MSEC
#define MAX_REST_NS		(10 * NSEC_PER_MSEC)

/**
 * struct sampler - the timer of one sampling event
 * @event: the event
 * @timer: pinned to @cpu
 * @node: in the partition's list, from add until the event has left for good
 * @list: @event alone, as perf_tp_event() takes it
 * @record: the raw data that perf_tp_event() insists on
 * @record.entry: what it fills in
 * @record.padding: with the data's 32-bit size, perf wants whole 64-bit words
 * @tick_ns: the period of @timer
 * @cpu: where perf added the event
 * @timed: the user gave a frequency, and the event's period is that of @timer
 * @leaving: perf has removed the event, but may yet add it back in this batch
 */
struct sampler {
	struct perf_event *event;
	struct hrtimer timer;
	struct list_head node;
	struct hlist_head list;
	struct {
		struct trace_entry entry;
		u32 padding;
	} record;
	u64 tick_ns;
	int cpu;
	bool timed;
	bool leaving;
};

static bool is_stopped(const struct perf_event *event)
{
	return event->hw.state & PERF_HES_STOPPED;
}

/* Holds no lock: perf_tp_event() may call back into read and stop. */
static __always_inline bool deliver(struct gpu_pmu_partition *part, struct sampler *sampler,
				    struct perf_event *event)
{
	u64 delta = gpu_pmu_event_delta(part, event);
	int context;

	if (!delta)
		return true;

	context = perf_swevent_get_recursion_context();
	if (context < 0) {
		local64_sub(delta, &event->hw.prev_count);
		return false;
	}

	perf_tp_event(0, delta, &sampler->record, sizeof(sampler->record), get_irq_regs(),
		      &sampler->list, context, NULL);
	return true;
}

/* Delivers in any case, and returns whether the timer may then lapse. */
static noinline bool deliver_and_lapse(struct gpu_pmu_partition *part, struct sampler *sampler)
{
	/* Pairs with replan(). Read first, so that the last delta is delivered. */
	bool asleep = !smp_load_acquire(&part->totals.awake);
	bool delivered;

	/* A sample that reads the event's whole group gets one snapshot for all of it. */
	gpu_pmu_batch_begin(part);
	delivered = deliver(part, sampler, sampler->event);
	gpu_pmu_batch_end(part);

	/* An open that raced a move leaves its event where nothing would wake it. */
	return asleep && delivered && sampler->cpu == READ_ONCE(part->cpu);
}

static enum hrtimer_restart sample_tick(struct hrtimer *timer)
{
	struct sampler *sampler = container_of(timer, struct sampler, timer);
	struct perf_event *event = sampler->event;
	struct gpu_pmu_partition *part = to_partition(event->pmu);
	ktime_t now, rest;

	if (is_stopped(event))
		return HRTIMER_NORESTART;

	if (likely(READ_ONCE(part->totals.awake) && !(event->attr.sample_type & PERF_SAMPLE_READ)))
		deliver(part, sampler, event);
	else if (deliver_and_lapse(part, sampler))
		return HRTIMER_NORESTART;

	if (is_stopped(event) || hrtimer_is_queued(timer))
		return HRTIMER_NORESTART;

	/* Rest for as long as this was due, so that no period can take the whole CPU. */
	now = ktime_get();
	rest = min_t(ktime_t, ktime_sub(now, hrtimer_get_expires(timer)), MAX_REST_NS);
	hrtimer_forward(timer, ktime_add(now, rest), sampler->tick_ns);
	return HRTIMER_RESTART;
}

static void arm(struct sampler *sampler)
{
	if (!hrtimer_is_queued(&sampler->timer))
		hrtimer_start(&sampler->timer, sampler->tick_ns, HRTIMER_MODE_REL_PINNED_HARD);
}

void gpu_pmu_sampling_start(struct perf_event *event)
{
	struct sampler *sampler = event->pmu_private;
	struct hw_perf_event *hw = &event->hw;

	/* perf changes the period only of an event that it has stopped. */
	sampler->tick_ns = sampler->timed ? max_t(u64, hw->sample_period, MIN_TICK_NS) :
					    FIXED_PERIOD_TICK_NS;
	/* perf_tp_event() counts up to 0, and perf sets a new period to 0 or more. */
	if (local64_read(&hw->period_left) >= 0) {
		hw->last_period = hw->sample_period;
		local64_set(&hw->period_left, -hw->sample_period);
	}
	arm(sampler);
}

void gpu_pmu_sampling_add(struct perf_event *event)
{
	struct gpu_pmu_partition *part = to_partition(event->pmu);
	struct sampler *sampler = event->pmu_private;

	if (sampler->leaving) {
		sampler->leaving = false;
		return;
	}

	gpu_pmu_event_delta(part, event);
	raw_spin_lock(&part->timer_lock);
	sampler->cpu = smp_processor_id();
	list_add(&sampler->node, &part->samplers);
	raw_spin_unlock(&part->timer_lock);
}

/*
 * Most removals only make way for another event. Ending the sampler at each
 * would leave a tick's counts out of every sample, so that waits until perf,
 * which removes events only while the PMU is disabled, enables it again.
 */
void gpu_pmu_sampling_del(struct perf_event *event)
{
	struct sampler *sampler = event->pmu_private;

	sampler->leaving = true;
}

void gpu_pmu_sampling_settle(struct gpu_pmu_partition *part)
{
	struct sampler *sampler, *next;
	unsigned long flags;

	if (list_empty(&part->samplers))
		return;

	raw_spin_lock_irqsave(&part->timer_lock, flags);
	list_for_each_entry_safe(sampler, next, &part->samplers, node) {
		if (sampler->cpu != smp_processor_id() || !sampler->leaving)
			continue;
		local64_add(gpu_pmu_event_delta(part, sampler->event), &sampler->event->count);
		hrtimer_try_to_cancel(&sampler->timer);
		sampler->leaving = false;
		list_del(&sampler->node);
	}
	raw_spin_unlock_irqrestore(&part->timer_lock, flags);
}

static void wake_samplers(void *info)
{
	struct gpu_pmu_partition *part = info;
	struct sampler *sampler;

	/* Fully ordered: a change that found the bit set is visible to the ticks. */
	test_and_clear_bit(0, &part->wake_pending);

	raw_spin_lock(&part->timer_lock);
	list_for_each_entry(sampler, &part->samplers, node) {
		if (sampler->cpu == smp_processor_id() && !is_stopped(sampler->event))
			arm(sampler);
	}
	raw_spin_unlock(&part->timer_lock);
}

/* Restarts timers that lapsed, because the power is back or counts have come. */
void gpu_pmu_sampling_wake(struct gpu_pmu_partition *part)
{
	/* Orders the change before the test; a sampler added after it starts by itself. */
	smp_mb();
	if (list_empty(&part->samplers))
		return;

	/* Others rely on whoever sets the bit, so a move must not end before its call is made. */
	preempt_disable();
	/* If the CPU is offline, its events have moved, which restarted them. */
	if (!test_and_set_bit(0, &part->wake_pending) &&
	    smp_call_function_single_async(READ_ONCE(part->cpu), &part->wake_call))
		clear_bit(0, &part->wake_pending);
	preempt_enable();
}

/* perf_pmu_unregister() then waits, by RCU, for a call that has begun. */
void gpu_pmu_sampling_flush(struct gpu_pmu_partition *part)
{
	while (test_bit(0, &part->wake_pending))
		cond_resched();
}

int gpu_pmu_sampling_init(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	struct sampler *sampler;

	if (!is_sampling_event(event))
		return 0;

	sampler = kzalloc(sizeof(*sampler), GFP_KERNEL);
	if (!sampler)
		return -ENOMEM;

	sampler->event = event;
	sampler->list.first = &event->hlist_entry;
	hrtimer_setup(&sampler->timer, sample_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	event->pmu_private = sampler;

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

void gpu_pmu_sampling_destroy(struct perf_event *event)
{
	struct sampler *sampler = event->pmu_private;

	if (!sampler)
		return;
	hrtimer_cancel(&sampler->timer);
	kfree(sampler);
	event->pmu_private = NULL;
}

void gpu_pmu_sampling_setup(struct gpu_pmu_partition *part)
{
	INIT_LIST_HEAD(&part->samplers);
	INIT_CSD(&part->wake_call, wake_samplers, part);
}
