// SPDX-License-Identifier: GPL-2.0
/*
 * Tells a PowerVR GPU that is idle from one whose events do not come.
 *
 * They do not come while the driver's EnableFTraceGPU setting is off, which other
 * modules cannot read. The GPU then still interrupts as its jobs end.
 *
 * They also wait in the firmware's buffer until the driver fetches them, which it does
 * when work completes. So the begin event of a long job on an otherwise idle GPU may
 * come only with its end. The driver traces the job's submission at once, though.
 */

#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irqdesc.h>
#include <linux/ktime.h>

#include "watch/watch.h"
#include "silence.h"

/* The firmware also interrupts for power and memory management, which are not traced. */
#define MAX_UNTRACED_IRQS	32

static u32 count_irqs(unsigned int irq)
{
	struct irq_data *data;
	u32 sum = 0;
	int cpu;

	rcu_read_lock();
	data = irq ? irq_get_irq_data(irq) : NULL;
	if (data) {
		for_each_possible_cpu(cpu)
			sum += irq_desc_kstat_cpu(irq_data_to_desc(data), cpu);
	}
	rcu_read_unlock();
	return sum;
}

void powervr_silence_init(struct powervr_silence *silence, struct device *dev)
{
	unsigned int irqs[GPU_PMU_MAX_IRQS];

	if (gpu_pmu_find_irqs(dev, irqs))
		silence->irq = irqs[0];
	silence->irq_count = count_irqs(silence->irq);
}

/*
 * Returns true if the GPU has interrupted so often since a tracepoint last fired that
 * tracing must have been off. With @traced, one is firing now.
 */
bool powervr_silence_check_irqs(struct powervr_silence *silence, bool traced)
{
	u32 count = count_irqs(silence->irq);
	bool was_off = (s32)(count - silence->irq_count) > MAX_UNTRACED_IRQS;

	if (traced || was_off) {
		silence->irq_count = count;
		silence->tracing = traced;
	}
	return was_off;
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
	silence->nr_submitted++;
}

void powervr_silence_note_event(struct powervr_silence *silence, u32 job)
{
	unsigned int place;

	silence->last_job = job;
	for_each_set_bit(place, &silence->awaiting, ARRAY_SIZE(silence->submitted)) {
		if (silence->submitted[place] == job)
			silence->awaiting &= ~BIT(place);
	}
	if (silence->awaiting)
		silence->quiet_since = ktime_get_mono_fast_ns();
}
