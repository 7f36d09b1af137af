/* SPDX-License-Identifier: GPL-2.0 */
/* An input is a source as the totals see it: its checked description, and its counters. */
#ifndef GPU_PMU_INPUT_H
#define GPU_PMU_INPUT_H

#include <linux/list.h>

#include "totals/events.h"
#include "totals/meter.h"

/* What sysfs says of a source. &struct gpu_pmu_desc explains the members. */
struct gpu_pmu_label {
	char name[GPU_PMU_NAME_SIZE];
	char unseen[GPU_PMU_UNSEEN_SIZE];
	enum gpu_pmu_method method;
	u64 delay_ns;
};

/**
 * struct gpu_pmu_input - a source. The lock of its totals protects all that changes.
 * @label: its description for users
 * @ops: its callbacks
 * @priv: their argument
 * @count_irqs: optional, set by the owner: returns how often the device has interrupted.
 *	The rules of a snapshot apply.
 * @too_fast: optional, on the same terms: a delta of @event exceeded the highest rate
 * @counted: the events in its table
 * @offered: those, and "interrupts" if the core counts that for it
 * @clocked: those of @counted that follow the clock
 * @slotted: those of @counted that need a slot
 * @max_poll_ns: the longest time between polls
 * @preferred: see &struct gpu_pmu_desc
 * @poll_jitter: see &struct gpu_pmu_desc
 * @always_readable: see &struct gpu_pmu_desc
 * @idle: see &struct gpu_pmu_desc; never NULL
 * @power: its power state
 * @blind: see gpu_pmu_set_blind()
 * @node: in the list of its totals while it is attached, and empty otherwise
 * @enabled: its enable callback is in effect
 * @supplies: the events whose totals come from it
 * @reading: events are open and it can be read, so each refresh takes a snapshot
 * @counting_irqs: "interrupts" is open, and @irq_count is its baseline
 * @behind: the hardware may hold counts that no snapshot has collected
 * @doubtful: raise lost-samples at the next good snapshot
 * @fresh: no snapshot has been good since power came, so a restart lost nothing
 * @told: the events that snapshots have asked it for, and that it may still have programmed
 * @read_at: the time just before the last good snapshot, or that of the last push
 * @irq_count: the last result of @count_irqs
 * @free_slots: a bit for each slot that has no counter
 * @snapshot: the buffer for snapshots, whose sets of events persist between them
 * @meters: its counters, indexed by event
 */
struct gpu_pmu_input {
	struct gpu_pmu_label label;
	struct gpu_pmu_ops ops;
	void *priv;
	u32 (*count_irqs)(struct gpu_pmu_input *input);
	void (*too_fast)(struct gpu_pmu_input *input, unsigned int event);
	u64 counted;
	u64 offered;
	u64 clocked;
	u64 slotted;
	u32 max_poll_ns;
	bool preferred;
	bool poll_jitter;
	bool always_readable;
	const bool *idle;

	enum gpu_pmu_power power;
	bool blind;
	struct list_head node;
	bool enabled;
	u64 supplies;
	bool reading;
	bool counting_irqs;
	bool behind;
	bool doubtful;
	bool fresh;
	u64 told;
	u64 read_at;
	u32 irq_count;
	u32 free_slots;
	struct gpu_pmu_snapshot snapshot;
	struct gpu_pmu_meter meters[GPU_PMU_NR_VALUES];
};

const char *gpu_pmu_input_init(struct gpu_pmu_input *input, const struct gpu_pmu_desc *desc,
			       void *priv, int *bad_row);
void gpu_pmu_input_want(struct gpu_pmu_input *input, u64 events);
u32 gpu_pmu_input_poll_ns(const struct gpu_pmu_input *input);

#endif
