/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A partition's 64-bit totals, and their inputs: the sources as this layer sees them. It knows
 * neither perf nor devices, and is given its clock, so that KUnit can drive it.
 */
#ifndef GPU_PMU_TOTALS_H
#define GPU_PMU_TOTALS_H

#include <kunit/visibility.h>
#include <linux/gpu_pmu.h>
#include <linux/irq_work.h>

#define GPU_PMU_NR_EVENTS	(GPU_PMU_LOST_SAMPLES + 1)

/* A row of the table of events. A set of events has BIT_ULL() of each one's number. */
struct gpu_pmu_event_info {
	const char *name;	/* NULL if the number means nothing */
	const char *unit;	/* NULL for a plain count */
	enum { GPU_PMU_KIND_BUSY, GPU_PMU_KIND_BUS, GPU_PMU_KIND_IRQ, GPU_PMU_KIND_STATUS } kind;
	const char *beats_name;	/* the name under which it counts bus beats, or NULL */
};

/* One counter of an input. */
struct gpu_pmu_meter {
	u64 mask;	/* its highest value */
	u64 rate;	/* the most counts in 2^32 ns, plus 1 %; 0 if unknown */
	u64 wrap_ns;	/* the least time in which it can pass through all its values */
	u64 last;	/* if pulled, its value at the last good snapshot; 0 if reading clears it */
	u64 allowance;	/* if pushed, the counts that may have happened and not yet arrived */
	u32 mul, div;	/* one count is mul / div units */
	u32 carry;	/* the part of a unit not yet reported, in 1 / div */
	bool saturates;
	u8 slot;
};

/* What sysfs says of a source. */
struct gpu_pmu_label {
	char name[GPU_PMU_NAME_SIZE];
	char unseen[2 * GPU_PMU_UNSEEN_SIZE];
	enum gpu_pmu_method method;
	u64 delay_ns;
};

/* The lock of an input's totals protects all of it that changes. */
struct gpu_pmu_input {
	struct gpu_pmu_totals *totals;
	struct list_head node;		/* in their list while attached, and empty otherwise */
	struct gpu_pmu_desc desc;	/* of its pointers, only ops and idle stay valid */
	struct gpu_pmu_label label;
	void *priv;
	/* If desc names interrupts: how often they have fired. The rules of a snapshot apply. */
	u32 (*count_irqs)(struct gpu_pmu_input *input);
	struct irq_work log_work;	/* queued, if it has a function, when too_fast is set */
	unsigned int too_fast;		/* the first event to exceed its highest rate */

	u64 counted;		/* the events in its table */
	u64 offered;		/* those, and "interrupts" if count_irqs gives that */
	u64 clocked, slotted;	/* those that follow the clock, and those that need a slot */
	u64 supplies;		/* those whose totals now come from it */
	u64 told;		/* those that it was asked for, and may still have programmed */
	u64 read_at;		/* just before the last good snapshot, or at the last push */
	u32 irq_count;		/* the last result of count_irqs */
	u32 free_slots;
	enum gpu_pmu_power power;
	bool blind;		/* see gpu_pmu_set_blind() */
	bool enabled;		/* its enable callback is in effect; set without the lock */
	bool reading;		/* events are open and it can be read */
	bool counting_irqs;	/* "interrupts" is open, and irq_count is its baseline */
	bool behind;		/* the hardware may hold counts that no snapshot has collected */
	bool doubtful;		/* raise lost-samples at the next good snapshot */
	bool fresh;		/* no good snapshot since power came, so a restart lost nothing */
	struct gpu_pmu_snapshot snapshot;
	struct gpu_pmu_meter meters[GPU_PMU_NR_VALUES];
};

struct gpu_pmu_totals {
	/*
	 * Protects the rest, the inputs, and the baselines and counts of perf's events. Taken in
	 * any context, through gpu_pmu_lock(); an NMI only tries it.
	 */
	raw_spinlock_t lock;
	u64 (*clock)(void);		/* monotonic nanoseconds */
	struct list_head inputs;	/* those that are attached, best first */
	struct gpu_pmu_input *lead;	/* that of render-group-busy, or else the first, or NULL */
	struct gpu_pmu_label label;	/* the latest lead's, and what other inputs add to it */
	u64 in_use;		/* the events that have users */
	u64 watched;		/* the inputs' events among those, or all of theirs if none is */
	bool blind;		/* one of watched has no input that can see; read locklessly */
	bool awake;		/* an input has power, so the totals may move; likewise */
	bool suspended;		/* suspended-time is in use, and running */
	u64 suspended_at;	/* up to when it has been counted */
	unsigned int users[GPU_PMU_NR_EVENTS];
	u64 values[GPU_PMU_NR_EVENTS][2];	/* in the event's unit, and in the hardware's */
};

extern const struct gpu_pmu_event_info gpu_pmu_events[GPU_PMU_NR_EVENTS];

u64 gpu_pmu_status_events(void);
const char *gpu_pmu_input_init(struct gpu_pmu_input *input, const struct gpu_pmu_desc *desc,
			       void *priv, int *bad_row);
void gpu_pmu_totals_init(struct gpu_pmu_totals *totals, u64 (*clock)(void));

/* These take the totals' lock. */
void gpu_pmu_input_attach(struct gpu_pmu_input *input);
void gpu_pmu_input_detach(struct gpu_pmu_input *input);
int gpu_pmu_totals_use(struct gpu_pmu_totals *totals, unsigned int event);
void gpu_pmu_totals_unuse(struct gpu_pmu_totals *totals, unsigned int event);
u64 gpu_pmu_totals_in_use(struct gpu_pmu_totals *totals);
void gpu_pmu_totals_poll(struct gpu_pmu_totals *totals);
u32 gpu_pmu_totals_poll_ns(struct gpu_pmu_totals *totals, bool *jitter);

/* The caller of the rest holds it. An input need not be attached: one on standby reports too. */
void gpu_pmu_input_set_power(struct gpu_pmu_input *input, enum gpu_pmu_power power);
void gpu_pmu_input_set_clock(struct gpu_pmu_input *input, u32 hz);
void gpu_pmu_input_reset(struct gpu_pmu_input *input);
void gpu_pmu_input_want(struct gpu_pmu_input *input, u64 events);
void gpu_pmu_take_snapshot(struct gpu_pmu_input *input);
void gpu_pmu_drop_baselines(struct gpu_pmu_input *input);
void gpu_pmu_count_reset(struct gpu_pmu_input *input);
void gpu_pmu_count_irqs(struct gpu_pmu_input *input);
void gpu_pmu_count_push(struct gpu_pmu_input *input, const u64 *delta);
void gpu_pmu_count_suspended_time(struct gpu_pmu_totals *totals);
void gpu_pmu_choose_inputs(struct gpu_pmu_totals *totals, bool lost);

static inline void gpu_pmu_add(struct gpu_pmu_totals *totals, unsigned int event, u64 units,
			       u64 counts)
{
	totals->values[event][false] += units;
	totals->values[event][true] += counts;
}

/* Raises resets or lost-samples, unless the input only stands by and so spoils no figure. */
static inline void gpu_pmu_raise(struct gpu_pmu_input *input, unsigned int event)
{
	if (input->supplies & input->totals->watched)
		gpu_pmu_add(input->totals, event, 1, 1);
}

/* The clock may step back by a few nanoseconds when it is adjusted. */
static inline u64 gpu_pmu_time_since(struct gpu_pmu_totals *totals, u64 then)
{
	return max_t(s64, totals->clock() - then, 0);
}

static inline void gpu_pmu_input_refresh(struct gpu_pmu_input *input)
{
	if (input->reading && !READ_ONCE(*input->desc.idle))
		gpu_pmu_take_snapshot(input);
	if (input->counting_irqs)
		gpu_pmu_count_irqs(input);
}

static inline void gpu_pmu_totals_refresh(struct gpu_pmu_totals *totals)
{
	struct gpu_pmu_input *input;

	list_for_each_entry(input, &totals->inputs, node)
		gpu_pmu_input_refresh(input);
	if (totals->suspended)
		gpu_pmu_count_suspended_time(totals);
}

/*
 * Call this after handing an event's total to a reader. While the partition is blind, the next read
 * of lost-samples must differ, whoever makes it and even if the blindness has ended by then.
 * Raising the total after each read does that without a timer.
 */
static inline void gpu_pmu_totals_were_read(struct gpu_pmu_totals *totals, unsigned int event)
{
	if (event == GPU_PMU_LOST_SAMPLES && totals->blind)
		gpu_pmu_add(totals, event, 1, 1);
}

#endif
