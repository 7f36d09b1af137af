/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The API through which a source gives a GPU's counters to perf.
 *
 * A source describes its counters in a table and either lets the core pull them, through a snapshot
 * callback, or pushes deltas itself. The core keeps the totals, the PMU and everything that
 * concerns perf. Each partition, which is a GPU or a part of one, has a PMU.
 *
 * A source is "blind" while work goes uncounted, and an event is "doubtful" while it counts but may
 * be wrong. Both "mark" the event: its time_running falls below its time_enabled, which perf shows.
 */
#ifndef _LINUX_GPU_PMU_H
#define _LINUX_GPU_PMU_H

#include <linux/bitops.h>
#include <linux/percpu.h>
#include <linux/spinlock.h>
#include <linux/types.h>
#include <uapi/linux/gpu_pmu.h>

struct device;
struct gpu_pmu_source;

/* PMUs in the system, detached ones included. */
#define GPU_PMU_MAX_PARTITIONS	256
#define GPU_PMU_MAX_SLOTS	32
#define GPU_PMU_MAX_IRQS	32
/* The sizes of &gpu_pmu_desc.name and &gpu_pmu_desc.unseen, with the final NUL. */
#define GPU_PMU_NAME_SIZE	16
#define GPU_PMU_UNSEEN_SIZE	128

/* The length of an array that is indexed by the events a source may count. */
#define GPU_PMU_NR_VALUES	(GPU_PMU_INTERRUPTS + 1)

/* Sets @event to each member of @set, which has BIT_ULL() of each one. */
#define gpu_pmu_for_each_event(event, set)					\
	for (u64 __left = (set); __left && ((event) = __ffs64(__left), true);	\
	     __left &= __left - 1)

/* How a source arrives at busy time, best first. */
enum gpu_pmu_method {
	GPU_PMU_METHOD_COUNTER,		/* the hardware counts it */
	GPU_PMU_METHOD_OUTSTANDING,	/* time with work submitted and unfinished */
	GPU_PMU_METHOD_SAMPLED,		/* estimated from status polls */
};

enum gpu_pmu_power {
	GPU_PMU_POWER_ON,	/* the counters can be read */
	GPU_PMU_POWER_PAUSED,	/* they must not be read, but keep their values */
	GPU_PMU_POWER_OFF,	/* they must not be read, and may hold anything afterwards */
	GPU_PMU_POWER_SUSPENDED,	/* like off, and the time counts as suspended-time */
};

/**
 * struct gpu_pmu_counter - one counter of a source
 * @event: what it counts
 * @width: its bits, 1 to 64
 * @saturates: it stops at its highest value and clears when read; by default it wraps, and reading
 *	leaves it alone
 * @clocked: it counts cycles of the clock given to gpu_pmu_set_clock(); leave @mul and @div at 0
 * @needs_slot: it counts only while it has one of the source's slots
 * @mul: one count is @mul / @div of the event's unit
 * @div: see @mul
 * @max_rate: the most counts that a second can bring. It sets how often the core polls and which
 *	deltas it rejects. A push source may leave it at 0, and its deltas are then not checked
 *	against a rate.
 */
struct gpu_pmu_counter {
	enum gpu_pmu_event event;
	u8 width;
	bool saturates;
	bool clocked;
	bool needs_slot;
	u32 mul;
	u32 div;
	u64 max_rate;
};

/**
 * struct gpu_pmu_snapshot - one reading of a source's counters
 * @wanted: in: BIT_ULL() of each event to read. It is empty when only @restarted is of interest,
 *	and once after the last event has closed.
 * @baselined: in: those of @wanted that count on from an earlier snapshot. It is empty after a loss
 *	of power.
 * @now: in: the monotonic time just before the call, in nanoseconds
 * @polled: in: the core's timer asks, not a reader
 * @restarted: out: set it if the counters restarted since the last call
 * @lost: out: set it if counts may have been missed since the last call
 * @value: out: the raw value of each wanted counter, indexed by event
 * @blind: out: set it in each snapshot for as long as work is going uncounted. It acts like
 *	gpu_pmu_set_blind().
 * @doubtful: out: BIT_ULL() of each event that goes on counting but may be wrong, in each snapshot
 *	for as long as that lasts. It acts like gpu_pmu_set_doubtful().
 */
struct gpu_pmu_snapshot {
	u64 wanted;
	u64 baselined;
	u64 now;
	bool polled;
	bool restarted;
	bool lost;
	u64 value[GPU_PMU_NR_VALUES];
	bool blind;
	u64 doubtful;
};

/**
 * struct gpu_pmu_ops - a source's callbacks, all optional
 * @snapshot: read the wanted counters; a source without it pushes. Returns 0, -EAGAIN if the
 *	hardware is idle and cannot be read for that reason, or -EIO for a fault, which raises
 *	lost-samples. It is called only while the power is on, with interrupts off, and never twice
 *	at once. It must bound its waits, take locks only with gpu_pmu_lock(), and neither print nor
 *	wake anything.
 * @select: @slot now belongs to @event, or to GPU_PMU_NO_EVENT. The rules of @snapshot apply,
 *	except that the power may be off. A snapshot follows as soon as it is on, and is the place
 *	to program the hardware.
 * @enable: the first event was opened. May sleep, and may take the CPU hotplug lock. Returns 0 or a
 *	negative errno. The source counts as blind until then.
 * @disable: the last event was closed, or the source is being detached. May sleep.
 * @want: the open events among the source's counters are now @events. Called before @enable, and at
 *	each change until @disable. May sleep, and an open waits for it. @late says that perf is
 *	counting any new events already, so the source must not wait for them to start.
 * @await: wait a bounded time for @event to begin counting, after @want and @enable. Its opener
 *	calls this under none of the core's locks, so several calls can overlap, also with other
 *	callbacks. Only this source's own gpu_pmu_unregister() waits for them.
 */
struct gpu_pmu_ops {
	int (*snapshot)(void *priv, struct gpu_pmu_snapshot *snapshot);
	void (*select)(void *priv, unsigned int slot, enum gpu_pmu_event event);
	int (*enable)(void *priv);
	void (*disable)(void *priv);
	void (*want)(void *priv, u64 events, bool late);
	void (*await)(void *priv, enum gpu_pmu_event event);
};

/**
 * struct gpu_pmu_desc - a partition as its source sees it
 * @name: the source's name in sysfs, at most 15 characters
 * @partition: the partition's number within its device
 * @method: how busy time is arrived at
 * @counters: the table, which must have GPU_PMU_RENDER_BUSY unless @shared is set
 * @nr_counters: its length
 * @nr_slots: how many counters with &gpu_pmu_counter.needs_slot can count at once
 * @irqs: Linux interrupts that only this device raises. The core counts them as GPU_PMU_INTERRUPTS,
 *	which @counters must then leave out.
 * @nr_irqs: their number
 * @clock_hz: the rate of clocked counters at registration
 * @poll_ns: read wanted counters at least this often, 100 us or more; 0 leaves it to the core
 * @poll_jitter: vary each poll interval at random, by up to half either way, so that status polls
 *	do not lock on to a periodic load
 * @always_readable: snapshots touch no hardware, and go on in every power state
 * @fallback: it sees the device as a whole, and stands by while any partition of the device has a
 *	source that is no fallback
 * @power: the power state at registration
 * @ops: the callbacks
 * @idle: for a source that is @always_readable, an optional flag that a snapshot sets if nothing is
 *	going on, and that the source clears when anything begins. While the flag is set, a read
 *	takes no snapshot.
 * @shared: it may count beside other sources of the partition that set this, and agree in
 *	@fallback. Each event then comes from the one with the best @method that offers it and is
 *	not blind.
 * @delay_ns: how late its counts can arrive. If this is not 0, each push is released to readers
 *	evenly, over as long a time as it covers.
 * @unseen: the kinds of work that it can never see, such as "rocm-queues": words of lower-case
 *	letters, digits and hyphens, with a space between two. May be NULL.
 * @preferred: it sees work that others cannot, so it is chosen before any better @method
 * @blind: it is blind at registration, until gpu_pmu_set_blind() says otherwise
 *
 * The core copies all of this, including what the pointers other than @idle lead to.
 */
struct gpu_pmu_desc {
	const char *name;
	unsigned int partition;
	enum gpu_pmu_method method;
	const struct gpu_pmu_counter *counters;
	unsigned int nr_counters;
	unsigned int nr_slots;
	const unsigned int *irqs;
	unsigned int nr_irqs;
	u32 clock_hz;
	u32 poll_ns;
	bool poll_jitter;
	bool always_readable;
	bool fallback;
	enum gpu_pmu_power power;
	struct gpu_pmu_ops ops;
	const bool *idle;
	bool shared;
	u64 delay_ns;
	const char *unseen;
	bool preferred;
	bool blind;
};

struct gpu_pmu_source *gpu_pmu_register(struct device *dev, const struct gpu_pmu_desc *desc,
					void *priv);
struct gpu_pmu_source *devm_gpu_pmu_register(struct device *dev, const struct gpu_pmu_desc *desc,
					     void *priv);
void gpu_pmu_unregister(struct gpu_pmu_source *source);
const char *gpu_pmu_name(const struct gpu_pmu_source *source);

/*
 * These never sleep, but may start a timer. Call them wherever hrtimer_start() may be called, but
 * not under gpu_pmu_lock(), and so not from @snapshot or @select.
 */
void gpu_pmu_suspend(struct gpu_pmu_source *source);
void gpu_pmu_resume(struct gpu_pmu_source *source);
void gpu_pmu_set_power(struct gpu_pmu_source *source, enum gpu_pmu_power power);
void gpu_pmu_set_clock(struct gpu_pmu_source *source, u32 hz);
void gpu_pmu_set_blind(struct gpu_pmu_source *source, bool blind);
void gpu_pmu_set_uncounted(struct gpu_pmu_source *source, u64 events);
void gpu_pmu_set_doubtful(struct gpu_pmu_source *source, u64 events);
void gpu_pmu_report_reset(struct gpu_pmu_source *source);
void gpu_pmu_report_loss(struct gpu_pmu_source *source);
void gpu_pmu_push(struct gpu_pmu_source *source, const u64 delta[GPU_PMU_NR_VALUES]);
void gpu_pmu_push_until(struct gpu_pmu_source *source, const u64 delta[GPU_PMU_NR_VALUES],
			u64 until);

DECLARE_PER_CPU(unsigned int, gpu_pmu_locks_held);

/* Like gpu_pmu_lock() and gpu_pmu_unlock(), for callers that have interrupts off. */
static inline void __gpu_pmu_lock(raw_spinlock_t *lock)
	__acquires(lock)
{
	__this_cpu_inc(gpu_pmu_locks_held);
	raw_spin_lock(lock);
}

static inline void __gpu_pmu_unlock(raw_spinlock_t *lock)
	__releases(lock)
{
	raw_spin_unlock(lock);
	__this_cpu_dec(gpu_pmu_locks_held);
}

/**
 * gpu_pmu_lock() - take a lock that a snapshot also takes
 * @lock: the lock, under which nothing but another such lock may be taken
 *
 * A tracepoint or a BPF program can make perf read an event at any instruction. While a CPU holds a
 * lock taken this way, reads on it return the event's previous count instead of taking a snapshot,
 * which would deadlock.
 *
 * Return: the interrupt state, for gpu_pmu_unlock().
 */
static inline unsigned long gpu_pmu_lock(raw_spinlock_t *lock)
	__acquires(lock)
{
	unsigned long flags;

	local_irq_save(flags);
	__gpu_pmu_lock(lock);
	return flags;
}

static inline void gpu_pmu_unlock(raw_spinlock_t *lock, unsigned long flags)
	__releases(lock)
{
	__gpu_pmu_unlock(lock);
	local_irq_restore(flags);
}

#endif /* _LINUX_GPU_PMU_H */
