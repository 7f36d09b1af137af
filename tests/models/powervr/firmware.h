/* SPDX-License-Identifier: GPL-2.0 */
/* The GPU's work, the firmware's packets about it, and the truth. Callers serialize. */
#ifndef MODEL_ROGUE_FIRMWARE_H
#define MODEL_ROGUE_FIRMWARE_H

#include <linux/kfifo.h>

#include "rogue.h"

#define ROGUE_RING_PACKETS	512

struct seq_file;

enum rogue_group {
	ROGUE_GEOMETRY,
	ROGUE_FRAGMENT,
	ROGUE_COMPUTE,
	ROGUE_RENDER,
	ROGUE_COPY,
	ROGUE_ANY,
	ROGUE_NR_GROUPS,
};

/**
 * enum rogue_fate - what the host learns of a step
 * @ROGUE_SENT: it gets a packet
 * @ROGUE_DROPPED: the packet is lost, which leaves a gap in the ordinals
 * @ROGUE_SILENT: there is no packet, and no gap
 * @ROGUE_SPURIOUS: it gets a packet, though nothing happened
 */
enum rogue_fate {
	ROGUE_SENT,
	ROGUE_DROPPED,
	ROGUE_SILENT,
	ROGUE_SPURIOUS,
};

/**
 * struct rogue_step - some work begins or ends
 * @at: when, in nanoseconds from the start of a round
 * @skew: the error in its packet's timestamp
 * @type: the kind of work
 * @edge: which of the two
 * @job: the job's number within the round
 * @fate: what the host learns
 */
struct rogue_step {
	u64 at;
	s64 skew;
	const struct rogue_work_type *type;
	enum rogue_edge edge;
	u32 job;
	enum rogue_fate fate;
};

/**
 * struct rogue_firmware - one GPU
 * @ring: packets that the host has yet to fetch. When it is full, new ones are lost.
 * @ordinal: that of the last packet made
 * @completed: work has ended since the last interrupt
 * @now: the time of the last step
 * @running: the jobs that each group has now
 * @busy: the truth: the time for which each group had any
 */
struct rogue_firmware {
	DECLARE_KFIFO(ring, struct rogue_packet, ROGUE_RING_PACKETS);
	u32 ordinal;
	bool completed;
	u64 now;
	int running[ROGUE_NR_GROUPS];
	u64 busy[ROGUE_NR_GROUPS];
};

int rogue_step_parse(const char *text, struct rogue_step *step);
void rogue_firmware_step(struct rogue_firmware *fw, const struct rogue_step *step, u64 round_start,
			 u32 first_job, bool tracing);
void rogue_firmware_show_truth(const struct rogue_firmware *fw, struct seq_file *file);

#endif
