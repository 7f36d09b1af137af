/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A partition's 64-bit totals, and their inputs: the sources as this layer sees them. It knows
 * neither perf nor devices, and is given its clock, so that KUnit can drive it.
 */
#ifndef GPU_PMU_TOTALS_H
#define GPU_PMU_TOTALS_H

#include <gpu_pmu/events.h>
#include <kunit/visibility.h>
#include <linux/irq_work.h>
#include <linux/math64.h>

#define GPU_PMU_NR_TOTALS	(GPU_PMU_LOST_SAMPLES + 1)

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
	u64 events;	/* those with values */
	u64 values[GPU_PMU_NR_VALUES][2];
};

/* The pushes of an input whose counts come late, on their way into the totals. */
struct gpu_pmu_backlog {
	u64 covered_until;	/* the end of the time that the pushes so far cover */
	u64 resumed_at;		/* what that was when the input last began to see */
	bool dated;		/* the source gives those times; otherwise they are of its calls */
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
	u64 starved_ns;	/* that in which it waited for the late counts of a busy GPU */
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
	struct gpu_pmu_input *lead;	/* that of render-group-busy, or else the first, or NULL */
	struct gpu_pmu_label label;	/* the latest lead's, and what other inputs add to it */
	u64 in_use;		/* the events that have users */
	u64 kept;		/* those that may get users even with no input; set locklessly */
	u64 watched;		/* the inputs' events among those, or all of theirs if none is */
	u64 blind;		/* the events in use that no input can count now */
	u64 doubtful;		/* those that an input counts, but doubts */
	bool flagging;		/* one of watched is in either set; read locklessly */
	bool moving;		/* an input has power, or counts to release; likewise */
	bool suspended;		/* suspended-time is in use, and running */
	bool timed;		/* gpu_pmu_pass_time() may have something to do */
	u64 timed_at;		/* when it last ran */
	u64 nr_troubles;	/* rises with any member of troubles */
	unsigned int users[GPU_PMU_NR_TOTALS];
	u64 values[GPU_PMU_NR_TOTALS][2];	/* in the event's unit, and in the hardware's */
	struct gpu_pmu_trouble troubles[GPU_PMU_NR_TOTALS];
};

/* How much of a reader's time the totals of its events cover. The totals' lock protects it. */
struct gpu_pmu_coverage {
	u64 nr_troubles;	/* while the totals have the same, they cover all new time */
	unsigned int nr_running;
	u64 events;		/* those that have begun since nr_running was 0 */
	u64 began_at;
	u64 counted_from;	/* the start of the first late push that the reader gets */
	u64 settled_at;		/* the totals' timed_at when seen was last copied */
	u64 lent_ns;		/* time left out for late counts, which have come since */
	bool leading_in;	/* no late counts have been released to the reader yet */
	bool doubted;		/* the reader has a doubt of its own */
	struct gpu_pmu_trouble seen[GPU_PMU_NR_TOTALS];
};

/* A set of events has BIT_ULL() of each one's number. */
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
void gpu_pmu_count_push(struct gpu_pmu_input *input, const u64 *delta, u64 until);
void gpu_pmu_pass_time(struct gpu_pmu_totals *totals);
void gpu_pmu_choose_inputs(struct gpu_pmu_totals *totals, u64 lost);

void gpu_pmu_hold(struct gpu_pmu_input *input, unsigned int event, u64 units, u64 counts);
void gpu_pmu_end_push(struct gpu_pmu_input *input, u64 until);
bool gpu_pmu_release(struct gpu_pmu_input *input, u64 now);
void gpu_pmu_release_all(struct gpu_pmu_input *input);
u64 gpu_pmu_released_until(const struct gpu_pmu_input *input);
u64 gpu_pmu_held(const struct gpu_pmu_totals *totals, unsigned int event, bool raw);

/* Refresh the totals before these. */
void gpu_pmu_coverage_begin(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals,
			    unsigned int event);
s64 gpu_pmu_coverage_settle(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals,
			    u64 span_ns, bool stopping);

/* What a doubt of unknown size leaves out of @ns: enough to show, and too little to scale by. */
static inline u64 gpu_pmu_thousandth(u64 ns)
{
	return DIV_ROUND_UP_ULL(ns, 1000);
}

static inline bool gpu_pmu_pushes_late(const struct gpu_pmu_input *input)
{
	return input->desc.delay_ns && !input->desc.ops.snapshot;
}

static inline void gpu_pmu_add(struct gpu_pmu_totals *totals, unsigned int event, u64 units,
			       u64 counts)
{
	totals->values[event][false] += units;
	totals->values[event][true] += counts;
}

static inline void gpu_pmu_doubt(struct gpu_pmu_totals *totals, u64 events)
{
	unsigned int event;

	gpu_pmu_for_each_event(event, events & totals->in_use) {
		totals->troubles[event].doubts++;
		totals->nr_troubles++;
	}
}

/* The input's latest counts of @events may be wrong. If late, they have yet to reach readers. */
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
	if (totals->timed)
		gpu_pmu_pass_time(totals);
}

/*
 * Call this after handing an event's total to a reader. While an event is blind or doubtful, the
 * next read of lost-samples must differ, whoever makes it and even if that has ended by then.
 * Raising the total after each read does that without a timer.
 */
static inline void gpu_pmu_totals_were_read(struct gpu_pmu_totals *totals, unsigned int event)
{
	if (event == GPU_PMU_LOST_SAMPLES && totals->flagging)
		gpu_pmu_add(totals, event, 1, 1);
}

#endif
