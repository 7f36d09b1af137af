// SPDX-License-Identifier: GPL-2.0
/*
 * The engines and their work. No timer starts or ends a job: whoever looks works
 * out what has happened since the last look. So a job has its exact length even
 * if the guest stalls, and its edges do not coincide with a client's timers.
 */

#include <linux/delay.h>
#include <linux/math64.h>
#include <linux/pm_runtime.h>
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>

#include "model.h"

/* How often an unparked GPU checks for work to come. It also keeps each catching up short. */
#define PARK_PERIOD	msecs_to_jiffies(10)
/* Under GuC, an idle context keeps the GPU unparked for i915's SCHED_DISABLE_DELAY_MS. */
#define GUC_LINGER_NS	(34 * NSEC_PER_MSEC)

static const struct {
	const char *name;
	unsigned int group;
} classes[NR_CLASSES] = {
	[RCS] = { "rcs", MODEL_INTEL_RENDER },
	[BCS] = { "bcs", MODEL_INTEL_COPY },
	[VCS] = { "vcs", MODEL_INTEL_MEDIA },
	[VECS] = { "vecs", MODEL_INTEL_MEDIA },
	[CCS] = { "ccs", MODEL_INTEL_RENDER },
};

static u64 time_into_period(const struct load *load, u64 time)
{
	u64 remainder;

	div64_u64_rem(time - load->start, load->period_ns, &remainder);
	return remainder;
}

bool engine_is_busy(const struct engine *engine, u64 time)
{
	const struct load *load = &engine->load;

	return time >= load->start && time < load->end &&
	       (!load->period_ns || time_into_period(load, time) < load->busy_ns);
}

/* Returns the first moment after @time at which the engine may start or stop. */
static u64 next_edge(const struct load *load, u64 time)
{
	u64 into;

	if (time >= load->end)
		return FOREVER;
	if (time < load->start)
		return load->start;
	if (!load->period_ns)
		return load->end;

	into = time_into_period(load, time);
	return min(load->end,
		   time - into + (into < load->busy_ns ? load->busy_ns : load->period_ns));
}

/* Moves on by @ns, in which no engine starts or stops. */
static void advance(struct gpu *gpu, u64 ns)
{
	unsigned int busy_classes = 0, busy_groups = 0;

	for (int i = 0; i < gpu->nr_engines; i++) {
		struct engine *engine = &gpu->engines[i];

		if (!engine_is_busy(engine, gpu->now))
			continue;
		engine->stats_ns += ns;
		gpu->truth.engine_ns[i] += ns;
		busy_classes |= BIT(engine->class);
		busy_groups |= classes[engine->class].group;
	}
	gpu->truth.classes_ns[busy_classes] += ns;
	gpu->untaken_ns[busy_groups] += ns;
	if (gpu->parked)
		gpu->parked_ns += ns;
	else
		gpu->unparked_ns += ns;
	gpu->now += ns;
}

void engines_catch_up(struct gpu *gpu)
{
	u64 now = ktime_get_mono_fast_ns();

	lockdep_assert_held(&gpu->lock);
	while (gpu->now < now) {
		u64 until = now;

		for (int i = 0; i < gpu->nr_engines; i++)
			until = min(until, next_edge(&gpu->engines[i].load, gpu->now));
		advance(gpu, until - gpu->now);
	}
}

/* Returns the present value of one of the GPU's running totals. */
u64 engines_read(struct gpu *gpu, const u64 *total)
{
	unsigned long flags;
	u64 value;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	engines_catch_up(gpu);
	value = *total;
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
	return value;
}

static void take_work(struct model_intel_engines *engines, u64 ns[MODEL_INTEL_SETS])
{
	struct gpu *gpu = container_of(engines, struct gpu, for_registers);
	unsigned long flags;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	engines_catch_up(gpu);
	memcpy(ns, gpu->untaken_ns, sizeof(gpu->untaken_ns));
	memset(gpu->untaken_ns, 0, sizeof(gpu->untaken_ns));
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
}

/* Work that ended less than @linger_ns ago counts too. */
static bool has_work(struct gpu *gpu, unsigned long engines, u64 linger_ns)
{
	bool found = false;
	int i;

	raw_spin_lock_irq(&gpu->lock);
	engines_catch_up(gpu);
	for_each_set_bit(i, &engines, gpu->nr_engines)
		found |= gpu->engines[i].load.end > gpu->now - linger_ns;
	raw_spin_unlock_irq(&gpu->lock);
	return found;
}

static void set_parked(struct gpu *gpu, bool parked)
{
	lockdep_assert_held(&gpu->command_lock);
	raw_spin_lock_irq(&gpu->lock);
	engines_catch_up(gpu);
	gpu->parked = parked;
	raw_spin_unlock_irq(&gpu->lock);
	if (gpu->pmu)
		pmu_set_parked(gpu->pmu, parked);
}

static int unpark(struct gpu *gpu)
{
	int err;

	if (!gpu->parked)
		return 0;

	err = pm_runtime_resume_and_get(&gpu->pdev->dev);
	if (err)
		return err;

	set_parked(gpu, false);
	schedule_delayed_work(&gpu->park_work, PARK_PERIOD);
	return 0;
}

static void park(struct gpu *gpu)
{
	if (gpu->parked)
		return;

	set_parked(gpu, true);
	pm_runtime_mark_last_busy(&gpu->pdev->dev);
	pm_runtime_put_autosuspend(&gpu->pdev->dev);
}

void engines_park_if_done(struct gpu *gpu)
{
	mutex_lock(&gpu->command_lock);
	if (!has_work(gpu, ULONG_MAX, gpu->set.submission == BY_GUC ? GUC_LINGER_NS : 0))
		park(gpu);
	if (!gpu->parked)
		schedule_delayed_work(&gpu->park_work, PARK_PERIOD);
	mutex_unlock(&gpu->command_lock);
}

static void check_for_work(struct work_struct *work)
{
	engines_park_if_done(container_of(work, struct gpu, park_work.work));
}

/* Replaces the engines' work with @load, whose start and end count from now. */
int engines_load(struct gpu *gpu, unsigned long engines, const struct load *load)
{
	int i, err = unpark(gpu);

	if (err)
		return err;

	model_intel_leave_rc6(gpu->pdev);
	raw_spin_lock_irq(&gpu->lock);
	engines_catch_up(gpu);
	for_each_set_bit(i, &engines, gpu->nr_engines) {
		struct load *own = &gpu->engines[i].load;

		*own = *load;
		own->start += gpu->now;
		if (own->end != FOREVER)
			own->end += gpu->now;
	}
	raw_spin_unlock_irq(&gpu->lock);
	return 0;
}

void engines_stop(struct gpu *gpu, unsigned long engines)
{
	int i;

	raw_spin_lock_irq(&gpu->lock);
	engines_catch_up(gpu);
	for_each_set_bit(i, &engines, gpu->nr_engines)
		gpu->engines[i].load.end = min(gpu->engines[i].load.end, gpu->now);
	raw_spin_unlock_irq(&gpu->lock);
}

void engines_stop_and_park(struct gpu *gpu)
{
	engines_stop(gpu, ULONG_MAX);
	park(gpu);
}

int engines_wait(struct gpu *gpu, unsigned long engines)
{
	while (has_work(gpu, engines, 0)) {
		if (signal_pending(current))
			return -EINTR;
		fsleep(USEC_PER_MSEC / 4);
	}
	return 0;
}

static int parse_engine(struct engine *engine, const char *name)
{
	for (int class = 0; class < NR_CLASSES; class++) {
		size_t length = str_has_prefix(name, classes[class].name);

		if (!length)
			continue;
		*engine = (struct engine) { .class = class };
		if (strscpy(engine->name, name, sizeof(engine->name)) < 0)
			return -EINVAL;
		return kstrtou8(name + length, 10, &engine->instance);
	}
	return -EINVAL;
}

/* Makes it a new GPU, with the engines in a list such as "rcs0,vcs0,vcs2". */
int engines_define(struct gpu *gpu, char *names)
{
	int err = 0;

	raw_spin_lock_irq(&gpu->lock);
	engines_catch_up(gpu);
	gpu->truth = (struct truth) {};
	gpu->nr_engines = 0;
	while (names && !err) {
		if (gpu->nr_engines == MAX_ENGINES)
			err = -E2BIG;
		else
			err = parse_engine(&gpu->engines[gpu->nr_engines], strsep(&names, ","));
		gpu->nr_engines += !err;
	}
	raw_spin_unlock_irq(&gpu->lock);
	return err;
}

void engines_init(struct gpu *gpu)
{
	mutex_init(&gpu->command_lock);
	raw_spin_lock_init(&gpu->lock);
	INIT_DELAYED_WORK(&gpu->park_work, check_for_work);
	gpu->for_registers.take_work = take_work;
	gpu->parked = true;
}
