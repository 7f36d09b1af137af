/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A PowerVR Rogue under Imagination's own driver. model_rogue is the GPU and all
 * that the driver's releases have in common. Each model_pvrsrvkm* is one release:
 * it owns the platform driver and defines the tracepoints.
 */
#ifndef MODEL_ROGUE_H
#define MODEL_ROGUE_H

#include <linux/types.h>

struct module;

enum rogue_edge {
	ROGUE_BEGIN = 1,
	ROGUE_END = 2,
};

/**
 * struct rogue_packet - a firmware timing event, as the driver has decoded it
 * @work_type: the driver's name for the work
 * @edge: whether that began or ended
 * @timestamp: when, in nanoseconds of the driver's clock
 * @job: the driver's number for the job
 * @ordinal: one more than that of the packet before
 */
struct rogue_packet {
	const char *work_type;
	enum rogue_edge edge;
	u64 timestamp;
	u32 job;
	u32 ordinal;
};

/**
 * struct rogue_tracer - a release's tracepoints
 * @work: traces a packet
 * @gap: traces that the packets between two ordinals are missing
 * @submission: traces that the driver has given a job to the firmware
 * @probed: returns how many of the three tracepoints have a probe
 */
struct rogue_tracer {
	void (*work)(u32 gpu, const struct rogue_packet *packet);
	void (*gap)(u32 gpu, u32 last, u32 next);
	void (*submission)(u32 gpu, const char *kick_type, u32 job);
	unsigned int (*probed)(void);
};

/* @tracer is NULL for a driver without the tracepoints. */
int rogue_driver_register(struct module *owner, const struct rogue_tracer *tracer);
void rogue_driver_unregister(void);

/* sched_clock(), or what stands in for it if the parameter sched_ahead_us is set. */
u64 rogue_sched_clock(void);

#endif
