/* SPDX-License-Identifier: GPL-2.0 */
/* Tells a PowerVR GPU that is idle from one whose events do not come. Callers serialize. */
#ifndef GPU_PMU_POWERVR_SILENCE_H
#define GPU_PMU_POWERVR_SILENCE_H

#include <linux/bitops.h>
#include <linux/time64.h>
#include <linux/types.h>

/* How long an event may take from the firmware to the tracepoint. */
#define POWERVR_LATENCY_NS	(150 * NSEC_PER_MSEC)

struct device;

/**
 * enum powervr_tracing - what is known of the driver's EnableFTraceGPU setting
 * @POWERVR_TRACING_UNKNOWN: no tracepoint has fired, or none since the GPU last showed activity
 * @POWERVR_TRACING_ON: one has fired, and nothing says that tracing was turned off since
 * @POWERVR_TRACING_OFF: the GPU has interrupted many times since one last fired
 */
enum powervr_tracing {
	POWERVR_TRACING_UNKNOWN,
	POWERVR_TRACING_ON,
	POWERVR_TRACING_OFF,
};

/**
 * struct powervr_silence - the signs of work that the stream has not told of
 * @irq: the GPU's interrupt, or 0 if that cannot be counted
 * @irq_count: its count at the latest check
 * @untraced_irqs: how much that has risen since a tracepoint last fired
 * @traced_at: CLOCK_MONOTONIC when one did
 * @active_at: the same when the GPU showed activity that no event has followed yet, or 0
 * @tracing: whether events come
 * @submitted: the latest jobs that were submitted, as a ring. A job that gives no event
 *	at all thus casts no doubt for ever.
 * @nr_submitted: how many there have been
 * @awaiting: a bit for each of @submitted that the firmware has not yet mentioned
 * @missing: those that were awaited at a gap in the stream, in place of @awaiting
 * @quiet_since: CLOCK_MONOTONIC when the wait began, or at a later event
 * @last_job: the job of the latest event
 */
struct powervr_silence {
	unsigned int irq;
	u32 irq_count;
	u32 untraced_irqs;
	s64 traced_at;
	s64 active_at;
	enum powervr_tracing tracing;
	u32 submitted[BITS_PER_TYPE(u32)];
	unsigned int nr_submitted;
	unsigned long awaiting;
	unsigned long missing;
	s64 quiet_since;
	u32 last_job;
};

void powervr_silence_init(struct powervr_silence *silence, struct device *dev);
void powervr_silence_note_activity(struct powervr_silence *silence, s64 now);
bool powervr_silence_check(struct powervr_silence *silence, s64 now, bool polling);
void powervr_silence_note_trace(struct powervr_silence *silence, s64 now);
void powervr_silence_note_submission(struct powervr_silence *silence, u32 job);
void powervr_silence_note_event(struct powervr_silence *silence, u32 job);

#endif
