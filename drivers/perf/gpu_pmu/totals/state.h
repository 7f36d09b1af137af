/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A partition's 64-bit totals, and their inputs: the sources as this layer sees them. The layer
 * knows neither perf nor devices, and is given its clock, so that KUnit can drive it. Its files
 * build on each other in this order: state.h, release.c, select.c, judge.c, totals.c.
 *
 * An input is either pulled, when we take a snapshot of its counters, or pushes deltas itself. It
 * is late if its counts arrive some time after the work. Late pushes are held, and then released
 * into the totals evenly. <linux/gpu_pmu.h> explains blind, doubtful and marked.
 */
#ifndef GPU_PMU_STATE_H
#define GPU_PMU_STATE_H

#include <gpu_pmu/events.h>
#include <kunit/visibility.h>
#include <linux/irq_work.h>
#include <linux/math64.h>

#define GPU_PMU_NR_TOTALS	(GPU_PMU_LOST_SAMPLES + 1)

/* How much of an event there was: in its own unit, and in the hardware's counts. */
struct gpu_pmu_amount {
	u64 units;
	u64 counts;
};

/* One counter of an input. */
struct gpu_pmu_meter {
	u64 mask;	/* its highest value */
	u64 rate;	/* the most counts in 2^32 ns, plus 1 %; 0 if unknown */
	u64 wrap_ns;	/* the least time in which it can pass through all its values */
	u64 last;	/* if pulled, its value at the last good snapshot; 0 if reading clears it */
	u64 allowance;	/* if pushed, the counts that may have happened and not yet arrived */
	u64 busy_until;	/* if pushed, the end of the last push that had counts for it */
	u64 idle_until;	/* and of the last that had none */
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

/* What is left to release of one push, or of several that have been joined. */
struct gpu_pmu_held {
	u64 until;	/* the end of the time that it covers */
	u64 length;	/* how much of that time is left */
	u64 due;	/* when the last of it is to be released */
	u64 events;	/* those that have an amount in values */
	struct gpu_pmu_amount values[GPU_PMU_NR_VALUES];
};

/* The pushes of an input whose counts come late, on their way into the totals. */
struct gpu_pmu_backlog {
	u64 covered_until;	/* the end of the time that the pushes so far cover */
	u64 resumed_at;		/* covered_until when the input last ceased to be blind */
	bool dated;		/* the source gives those times; else each is its push's own */
	u64 working;		/* the events for which the last push had counts */
	u64 released_at;	/* when counts were last released */
	u64 last_due;		/* when the last push is all released, or would be if not empty */
	u64 doubtful;		/* the events that may be wrong until doubtful_until */
	u64 doubtful_until;
	unsigned int first, nr_held;
	struct gpu_pmu_held held[4];	/* a ring, whose first free place gathers the next push */
};

/* The lock of an input's totals protects all of it that changes. */
struct gpu_pmu_input {
	struct gpu_pmu_totals *totals;
	struct list_head node;		/* in totals->inputs while attached, and else empty */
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
	u64 told;		/* those that a snapshot wanted, which may still be programmed */
	u64 read_at;		/* just before the last good snapshot, or at the last push */
	u64 uncounted;		/* see gpu_pmu_set_uncounted() */
	u64 doubtful;		/* see gpu_pmu_set_doubtful() */
	u32 irq_count;		/* the last result of count_irqs */
	u32 free_slots;
	enum gpu_pmu_power power;
	bool blind;		/* see gpu_pmu_set_blind() */
	bool seeing;		/* events are open, and it is not blind for any reason */
	bool enabled;		/* its enable callback is in effect; set without the lock */
	bool reading;		/* events are open and it can be read */
	bool counting_irqs;	/* "interrupts" is open, and irq_count is its baseline */
	bool behind;		/* the hardware may hold counts that no snapshot has collected */
	bool loss_pending;	/* raise lost-samples at the next good snapshot */
	bool fresh;		/* no good snapshot since power came, so a restart lost nothing */
	struct gpu_pmu_snapshot snapshot;
	struct gpu_pmu_meter meters[GPU_PMU_NR_VALUES];
	struct gpu_pmu_backlog backlog;
};

/* What has gone wrong with one event's total. Its members only rise. */
struct gpu_pmu_trouble {
	u64 blind_ns;	/* the time in which nothing counted it */
	u64 starved_ns;	/* the time in which a busy GPU's next late push was awaited */
	u64 doubts;	/* rises whenever it may be wrong by an unknown amount */
};

struct gpu_pmu_totals {
	/*
	 * Protects the rest, the inputs, and the baselines and counts of perf's events. Taken in
	 * any context, through gpu_pmu_lock(); an NMI only tries it.
	 */
	raw_spinlock_t lock;
	u64 (*clock)(void);		/* monotonic nanoseconds */
	struct list_head inputs;	/* those that are attached, best first */
	struct gpu_pmu_input *lead;	/* supplies render-group-busy, else the first input */
	struct gpu_pmu_label label;	/* the last lead's, with others' delays and unseen work */
	u64 in_use;		/* the events that perf has open */
	u64 kept;		/* those that may be opened even with no input; set locklessly */
	u64 watched;		/* those that lost-samples is about: the open ones, or else all */
	u64 blind;		/* the events in use that no input can count now */
	u64 doubtful;		/* those that an input counts, but doubts */
	bool troubled;		/* a watched event is blind or doubtful; read locklessly */
	bool moving;		/* an input has power, or counts to release; read locklessly */
	bool suspended;		/* suspended-time is in use, and running */
	bool timed;		/* gpu_pmu_pass_time() may have something to do */
	u64 timed_at;		/* when gpu_pmu_pass_time() last ran */
	u64 nr_troubles;	/* rises with any member of troubles */
	unsigned int users[GPU_PMU_NR_TOTALS];
	struct gpu_pmu_amount values[GPU_PMU_NR_TOTALS];
	struct gpu_pmu_trouble troubles[GPU_PMU_NR_TOTALS];
};

/* A set of events has BIT_ULL() of each one's number. */
extern const struct gpu_pmu_event_info gpu_pmu_events[GPU_PMU_NR_EVENTS];

u64 gpu_pmu_status_events(void);
const char *gpu_pmu_input_init(struct gpu_pmu_input *input, const struct gpu_pmu_desc *desc,
			       void *priv, int *bad_row);
void gpu_pmu_input_want(struct gpu_pmu_input *input, u64 events);

static inline const u64 *gpu_pmu_amount_in(const struct gpu_pmu_amount *amount, bool raw)
{
	return raw ? &amount->counts : &amount->units;
}

static inline bool gpu_pmu_pushes_late(const struct gpu_pmu_input *input)
{
	return input->desc.delay_ns && !input->desc.ops.snapshot;
}

static inline void gpu_pmu_add(struct gpu_pmu_totals *totals, unsigned int event, u64 units,
			       u64 counts)
{
	totals->values[event].units += units;
	totals->values[event].counts += counts;
}

static inline void gpu_pmu_doubt(struct gpu_pmu_totals *totals, u64 events)
{
	unsigned int event;

	gpu_pmu_for_each_event(event, events & totals->in_use) {
		totals->troubles[event].doubts++;
		totals->nr_troubles++;
	}
}

/* The input's latest counts of @events may be wrong. Late ones stay in doubt until released. */
static inline void gpu_pmu_input_doubt(struct gpu_pmu_input *input, u64 events)
{
	gpu_pmu_doubt(input->totals, events & input->supplies);
	if (events && gpu_pmu_pushes_late(input)) {
		input->backlog.doubtful |= events;
		input->backlog.doubtful_until = input->backlog.last_due;
		input->totals->timed = true;
	}
}

/* Raises resets or lost-samples, unless the input only stands by and so spoils no figure. */
static inline void gpu_pmu_raise(struct gpu_pmu_input *input, unsigned int event)
{
	if (input->supplies & input->totals->watched)
		gpu_pmu_add(input->totals, event, 1, 1);
}

/* Counts of @events may have been missed, or were thrown away. */
static inline void gpu_pmu_lose(struct gpu_pmu_input *input, u64 events)
{
	gpu_pmu_raise(input, GPU_PMU_LOST_SAMPLES);
	gpu_pmu_input_doubt(input, events);
}

/* The clock may step back by a few nanoseconds when it is adjusted. */
static inline u64 gpu_pmu_time_since(struct gpu_pmu_totals *totals, u64 then)
{
	return max_t(s64, totals->clock() - then, 0);
}

#endif
