// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time from i915's own PMU, on every generation that has one.
 *
 * Reading a kernel counter sleeps, so a worker polls and pushes. It holds i915's counters
 * only while one of our events is open, and reads none of a runtime-suspended GPU.
 * The watcher unregisters the source, and so closes the counters, before i915 unbinds.
 * Before Linux 6.16, a counter that outlived i915's PMU would use freed memory.
 */

#include <linux/random.h>

#include "compat/compat.h"
#include "i915.h"

/*
 * Fast polls help only while several engines are partly busy between the same two polls, and with
 * GuC submission each poll of a working GPU reads its registers. So polls are fast only for a while
 * after such an overlap.
 */
#define SLOW_POLL_NS	(10 * NSEC_PER_MSEC)
#define FAST_POLL_NS	(2 * NSEC_PER_MSEC)
#define STAY_FAST_NS	NSEC_PER_SEC
/* Pushes go on while the GPU is suspended, or its idle time would pass for late counts. */
#define RESTING_NS	(50 * NSEC_PER_MSEC)
#define REOPEN_NS	(100 * NSEC_PER_MSEC)
/* The longest time between two polls that keeps the promise of DELAY_NS. */
#define OVERDUE_NS	(DELAY_NS - MAX_BACKLOG_NS)

static bool preempt_rt;
module_param(preempt_rt, bool, 0444);
MODULE_PARM_DESC(preempt_rt, "Attach on PREEMPT_RT too, where reading i915's PMU is unsafe");

/**
 * struct i915_gpu - one GPU
 * @dev: its device
 * @engines: its engines. They and the next two belong to @work while @running.
 * @fast_until: when polls become slow again
 * @complained: the log says that the counters cannot be opened
 * @work: the poll
 * @timer: queues @work, and then watches @deadline
 * @switch_lock: protects the next two, and serializes starting and stopping. Process
 *	context; @work never takes it.
 * @source: the source, once its registration has returned
 * @enabled: the core wants counts
 * @lock: protects the rest, and orders changes to @timer and to the source's blindness.
 *	Any context but NMI, inside the gate's lock.
 * @running: @work may be queued
 * @suspended: the GPU is runtime-suspended
 * @drained: a reading has begun since it suspended, and so holds all its work
 * @deadline: when the next poll is overdue
 */
struct i915_gpu {
	struct device *dev;
	struct i915_engines engines;
	u64 fast_until;
	bool complained;
	struct work_struct work;
	struct hrtimer timer;
	struct mutex switch_lock;	/* source, enabled */
	struct gpu_pmu_source *source;
	bool enabled;
	raw_spinlock_t lock;
	bool running;
	bool suspended;
	bool drained;
	u64 deadline;
};

/* On the counters' own CPU, reading them interrupts no other. */
static void queue_poll(struct i915_gpu *gpu)
{
	int cpu = READ_ONCE(gpu->engines.cpu);

	queue_work_on(cpu_online(cpu) ? cpu : WORK_CPU_UNBOUND, system_highpri_wq, &gpu->work);
}

static void set_timer(struct i915_gpu *gpu, u64 when)
{
	hrtimer_start(&gpu->timer, ns_to_ktime(when), HRTIMER_MODE_ABS_HARD);
}

/* A worker that gets no CPU time cannot report that the source is blind, so the timer does. */
static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct i915_gpu *gpu = container_of(timer, struct i915_gpu, timer);
	unsigned long flags;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	if (gpu->running) {
		queue_poll(gpu);
		if (ktime_get_ns() < gpu->deadline)
			set_timer(gpu, gpu->deadline);
		else if (!gpu->drained)
			gpu_pmu_set_blind(gpu->source, true);
	}
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
	return HRTIMER_NORESTART;
}

/* The interval varies by a quarter either way, so that polls do not lock on to a periodic load. */
static u32 next_interval(struct i915_gpu *gpu, u64 now)
{
	u32 mean = now < gpu->fast_until ? FAST_POLL_NS : SLOW_POLL_NS;

	if (!gpu->engines.open)
		return REOPEN_NS;
	if (READ_ONCE(gpu->drained))
		return RESTING_NS;
	return mean - mean / 4 + get_random_u32() % (mean / 2);
}

static void plan_next_poll(struct i915_gpu *gpu, bool rested)
{
	u64 now = ktime_get_ns();
	u64 next = now + next_interval(gpu, now);

	raw_spin_lock_irq(&gpu->lock);
	/* If the whole machine stalled, the timer may not have had its turn yet. */
	if (now >= gpu->deadline && !rested)
		gpu_pmu_set_blind(gpu->source, true);
	gpu_pmu_set_blind(gpu->source, !gpu->engines.open);

	gpu->deadline = gpu->engines.read_at + OVERDUE_NS;
	if (gpu->running)
		set_timer(gpu, gpu->engines.open ? min(next, gpu->deadline) : next);
	raw_spin_unlock_irq(&gpu->lock);
}

static void collect_and_close(struct i915_gpu *gpu)
{
	gpu_pmu_i915_collect(&gpu->engines, gpu->source, true);
	if (!gpu_pmu_i915_alive(&gpu->engines)) {
		/* i915's counters stopped at some time since the last poll. */
		gpu_pmu_report_loss(gpu->source);
		gpu_pmu_set_blind(gpu->source, true);
	}
	gpu_pmu_i915_close(&gpu->engines);
	gpu_pmu_set_doubtful(gpu->source, 0);
}

/* When i915's CPU goes offline, it may accept no other until one comes online. */
static void try_to_open(struct i915_gpu *gpu)
{
	int err = gpu_pmu_i915_open(&gpu->engines);

	if (err && !gpu->complained)
		dev_warn_ratelimited(gpu->dev, "gpu_pmu_i915: blind until i915's events can be opened: %pe\n",
				     ERR_PTR(err));
	gpu->complained = err;
}

static void poll_engines(struct work_struct *work)
{
	struct i915_gpu *gpu = container_of(work, struct i915_gpu, work);
	struct i915_engines *engines = &gpu->engines;
	u64 now = ktime_get_ns();
	bool suspended, resting;

	raw_spin_lock_irq(&gpu->lock);
	suspended = gpu->suspended;
	resting = gpu->drained;
	WRITE_ONCE(gpu->drained, suspended);
	raw_spin_unlock_irq(&gpu->lock);

	if (engines->open && resting)
		gpu_pmu_i915_rest(engines, gpu->source, now);
	else if (engines->open && gpu_pmu_i915_collect(engines, gpu->source, suspended))
		gpu->fast_until = engines->read_at + STAY_FAST_NS;
	if (engines->open && !gpu_pmu_i915_alive(engines))
		collect_and_close(gpu);
	if (!engines->open)
		try_to_open(gpu);
	plan_next_poll(gpu, resting);
}

/* The counters are safe to read in any state, so polls go on around a system sleep. */
static void i915_power_changed(struct gpu_pmu_gpu *watched)
{
	struct i915_gpu *gpu = gpu_pmu_gpu_priv(watched);
	bool suspended = watched->gate.power == GPU_PMU_POWER_SUSPENDED;

	raw_spin_lock(&gpu->lock);
	if (suspended != gpu->suspended && gpu->running)
		queue_poll(gpu);
	gpu->suspended = suspended;
	if (!suspended)
		WRITE_ONCE(gpu->drained, false);
	raw_spin_unlock(&gpu->lock);
}

/* Waits for the first poll, which opens the counters, so that an event misses no start. */
static void start_polling(struct i915_gpu *gpu)
{
	raw_spin_lock_irq(&gpu->lock);
	gpu->running = true;
	gpu->deadline = U64_MAX;
	raw_spin_unlock_irq(&gpu->lock);

	queue_work(system_highpri_wq, &gpu->work);
	flush_work(&gpu->work);
}

static void stop_polling(struct i915_gpu *gpu)
{
	raw_spin_lock_irq(&gpu->lock);
	gpu->running = false;
	raw_spin_unlock_irq(&gpu->lock);

	hrtimer_cancel(&gpu->timer);
	cancel_work_sync(&gpu->work);
	if (gpu->engines.open)
		collect_and_close(gpu);
}

static int i915_enable(void *priv)
{
	struct i915_gpu *gpu = priv;

	mutex_lock(&gpu->switch_lock);
	gpu->enabled = true;
	if (gpu->source)
		start_polling(gpu);
	mutex_unlock(&gpu->switch_lock);
	return 0;
}

static void i915_disable(void *priv)
{
	struct i915_gpu *gpu = priv;

	mutex_lock(&gpu->switch_lock);
	gpu->enabled = false;
	stop_polling(gpu);
	mutex_unlock(&gpu->switch_lock);
}

static int i915_prepare(struct gpu_pmu_gpu *watched)
{
	struct i915_gpu *gpu = gpu_pmu_gpu_priv(watched);

	/* perf calls i915's PMU with interrupts off, and that takes locks which sleep there. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) && !preempt_rt)
		return gpu_pmu_gpu_refuse(watched,
					  "i915's own is unsafe on PREEMPT_RT; see preempt_rt=1");

	gpu->dev = watched->dev;
	INIT_WORK(&gpu->work, poll_engines);
	hrtimer_setup(&gpu->timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	mutex_init(&gpu->switch_lock);
	raw_spin_lock_init(&gpu->lock);
	return gpu_pmu_i915_discover(watched, &gpu->engines);
}

static int i915_attach(struct gpu_pmu_gpu *watched)
{
	struct i915_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct gpu_pmu_counter counters[GPU_PMU_COMPUTE_BUSY];
	struct gpu_pmu_desc desc = {
		.name = "i915",
		.method = gpu->engines.sampled ? GPU_PMU_METHOD_SAMPLED : GPU_PMU_METHOD_COUNTER,
		.counters = counters,
		.fallback = true,
		.shared = true,
		.delay_ns = DELAY_NS,
		.unseen = "security-engine",
		.ops.enable = i915_enable,
		.ops.disable = i915_disable,
	};
	struct gpu_pmu_source *source;
	unsigned int event;

	/* No max_rate: a figure that runs ahead is marked here, and passed on all the same. */
	gpu_pmu_for_each_event(event, gpu->engines.events)
		counters[desc.nr_counters++] = (struct gpu_pmu_counter) {
			.event = event,
			.width = 64,
			.mul = 1,
			.div = 1,
		};

	source = gpu_pmu_gpu_add_source(watched, &desc, gpu);
	if (IS_ERR(source))
		return PTR_ERR(source);

	/* Events that were open already have enabled the source before it could push. */
	mutex_lock(&gpu->switch_lock);
	gpu->source = source;
	if (gpu->enabled) {
		gpu_pmu_set_blind(source, true);
		start_polling(gpu);
	}
	mutex_unlock(&gpu->switch_lock);
	return 0;
}

GPU_PMU_DRIVER(i915, "default", "i915");

static const struct gpu_pmu_backend i915_backend = {
	.name = "gpu_pmu_i915",
	.matches = GPU_PMU_MATCHES(&i915),
	.priv_size = sizeof(struct i915_gpu),
	.prepare = i915_prepare,
	.attach = i915_attach,
	.power_changed = i915_power_changed,
};
module_gpu_pmu_backend(i915_backend);

MODULE_DESCRIPTION("Busy time from i915's own PMU for gpu_pmu");
MODULE_LICENSE("GPL");
