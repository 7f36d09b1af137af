// SPDX-License-Identifier: GPL-2.0
/*
 * Tells a PowerVR GPU that is idle from one whose events do not come.
 *
 * They do not come while the driver's EnableFTraceGPU setting is off, which other
 * modules cannot read. The GPU then still wakes for its jobs, and interrupts as they end.
 *
 * They also wait in the firmware's buffer until the driver fetches them, which it does
 * when work completes. So the begin event of a long job on an otherwise idle GPU may
 * come only with its end. The driver traces the job's submission at once, though.
 */

#include <linux/ktime.h>

#include "compat/irq_count.h"
#include "watch/watch.h"
#include "silence.h"

/*
 * The firmware also interrupts for power and memory management, which are not traced. So soon
 * after an event, that many interrupts are taken for the GPU's winding down.
 */
#define WIND_DOWN_NS		(150 * NSEC_PER_MSEC)
#define MAX_UNTRACED_IRQS	32

static u32 count_irqs(unsigned int irq)
{
	return irq ? gpu_pmu_irq_count(irq) : 0;
}

void powervr_silence_init(struct powervr_silence *silence, struct device *dev)
{
	unsigned int irqs[GPU_PMU_MAX_IRQS];

	if (gpu_pmu_find_irqs(dev, irqs))
		silence->irq = irqs[0];
	silence->irq_count = count_irqs(silence->irq);
}

/* The GPU seems to be working, so an event is due. */
void powervr_silence_note_activity(struct powervr_silence *silence, s64 now)
{
	if (!silence->active_at)
		silence->active_at = now;
}

/*
 * Returns true if work may have gone untraced. With @polling, the previous check was a moment ago,
 * so that it is known when any new interrupts came.
 */
bool powervr_silence_check(struct powervr_silence *silence, s64 now, bool polling)
{
	/* The count falls when the driver frees the interrupt. */
	s32 new_irqs = count_irqs(silence->irq) - silence->irq_count;

	silence->irq_count += new_irqs;
	if (new_irqs > 0) {
		silence->untraced_irqs += new_irqs;
		if (polling && now - silence->traced_at > WIND_DOWN_NS)
			powervr_silence_note_activity(silence, now);
	}

	if (silence->untraced_irqs > MAX_UNTRACED_IRQS) {
		silence->untraced_irqs = 0;
		silence->tracing = POWERVR_TRACING_OFF;
		return true;
	}
	if (!silence->active_at || now - silence->active_at <= POWERVR_LATENCY_NS)
		return false;

	silence->active_at = 0;
	if (silence->tracing == POWERVR_TRACING_ON)
		silence->tracing = POWERVR_TRACING_UNKNOWN;
	return true;
}

/* A tracepoint is firing. Check first, or its interrupt would be taken for a later one. */
void powervr_silence_note_trace(struct powervr_silence *silence, s64 now)
{
	silence->untraced_irqs = 0;
	silence->traced_at = now;
	silence->active_at = 0;
	silence->tracing = POWERVR_TRACING_ON;
}

void powervr_silence_note_submission(struct powervr_silence *silence, u32 job)
{
	unsigned int place = silence->nr_submitted % ARRAY_SIZE(silence->submitted);

	/* The driver traces a submission after making it, so a short job's events can be first. */
	if (job == silence->last_job)
		return;

	if (!silence->awaiting)
		silence->quiet_since = ktime_get_mono_fast_ns();
	silence->submitted[place] = job;
	silence->awaiting |= BIT(place);
	silence->missing &= ~BIT(place);
	silence->nr_submitted++;
}

void powervr_silence_note_event(struct powervr_silence *silence, u32 job)
{
	unsigned long unmentioned = silence->awaiting | silence->missing;
	unsigned int place;

	silence->last_job = job;
	for_each_set_bit(place, &unmentioned, ARRAY_SIZE(silence->submitted)) {
		if (silence->submitted[place] == job) {
			silence->awaiting &= ~BIT(place);
			silence->missing &= ~BIT(place);
		}
	}
	if (silence->awaiting)
		silence->quiet_since = ktime_get_mono_fast_ns();
}
