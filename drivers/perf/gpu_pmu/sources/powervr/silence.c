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
#include <linux/platform_device.h>
#include <linux/timekeeping.h>

#include "silence.h"

/* The firmware also interrupts for power and memory management, which are not traced. */
#define MAX_UNTRACED_IRQS	32

static bool has_several_handlers(unsigned int irq)
{
	struct irq_data *data;
	bool several = false;

	rcu_read_lock();
	data = irq_get_irq_data(irq);
	if (data) {
		struct irq_desc *desc = irq_data_to_desc(data);

		raw_spin_lock_irq(&desc->lock);
		several = desc->action && desc->action->next;
		raw_spin_unlock_irq(&desc->lock);
	}
	rcu_read_unlock();
	return several;
}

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
	int irq = dev_is_platform(dev) ? platform_get_irq_optional(to_platform_device(dev), 0) : 0;

	/* The count of a shared line includes the other devices' interrupts. */
	if (irq > 0 && !has_several_handlers(irq))
		silence->irq = irq;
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
	/* The driver traces a submission after making it, so a short job's events can be first. */
	if (job == silence->last_job)
		return;

	if (!silence->awaiting)
		silence->quiet_since = ktime_get_mono_fast_ns();
	silence->awaiting = true;
	silence->awaited_job = job;
}

void powervr_silence_note_event(struct powervr_silence *silence, u32 job)
{
	silence->last_job = job;
	silence->awaiting &= job != silence->awaited_job;
	if (silence->awaiting)
		silence->quiet_since = ktime_get_mono_fast_ns();
}
