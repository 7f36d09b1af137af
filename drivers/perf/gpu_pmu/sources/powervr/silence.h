/* SPDX-License-Identifier: GPL-2.0 */
/* Tells a PowerVR GPU that is idle from one whose events do not come. Callers serialize. */
#ifndef GPU_PMU_POWERVR_SILENCE_H
#define GPU_PMU_POWERVR_SILENCE_H

#include <linux/bitops.h>
#include <linux/types.h>

struct device;

/**
 * struct powervr_silence - the signs of work that the stream has not told of
 * @irq: the GPU's interrupt, or 0 if that cannot be counted
 * @irq_count: its count when a tracepoint last fired
 * @tracing: a tracepoint has fired, and nothing says that tracing was turned off since
 * @submitted: the latest jobs that were submitted, as a ring. A job that gives no event
 *	at all thus casts no doubt for ever.
 * @nr_submitted: how many there have been
 * @awaiting: a bit for each of @submitted that the firmware has not yet mentioned
 * @quiet_since: CLOCK_MONOTONIC when the wait began, or at a later event
 * @last_job: the job of the latest event
 */
struct powervr_silence {
	unsigned int irq;
	u32 irq_count;
	bool tracing;
	u32 submitted[BITS_PER_TYPE(u32)];
	unsigned int nr_submitted;
	unsigned long awaiting;
	s64 quiet_since;
	u32 last_job;
};

void powervr_silence_init(struct powervr_silence *silence, struct device *dev);
bool powervr_silence_check_irqs(struct powervr_silence *silence, bool traced);
void powervr_silence_note_submission(struct powervr_silence *silence, u32 job);
void powervr_silence_note_event(struct powervr_silence *silence, u32 job);

#endif
