// SPDX-License-Identifier: GPL-2.0
/*
 * Follows the rate of the clock whose cycles a CSF GPU counts.
 *
 * On most boards the rate changes through clk_set_rate(), which calls the clock's
 * notifiers. On some, such as MediaTek's MT8196, devfreq asks firmware for a
 * performance level instead, and the clock only reports the result. No clock
 * notifier is called then, so this listens to the GPU's devfreq as well. Firmware can
 * also change the rate unasked, so it is polled while cycles are being counted.
 *
 * The cycles between the last sight of the old rate and the first of the new one are
 * converted at the old. The times are in doubt if that may have put them too far off.
 */

#include <linux/clk.h>
#include <linux/devfreq.h>
#include <linux/math64.h>

#include "mali.h"

#define CHECK_MS	10
/* A time is in doubt if it may be off by more than 1 ms plus a hundredth. */
#define MARGIN_NS	NSEC_PER_MSEC
#define TOLERATED_PART	100

static u64 to_ns(u64 cycles, u32 hz)
{
	return mul_u64_u32_div(cycles, NSEC_PER_SEC, hz);
}

/*
 * A snapshot has found @cycles more, which took no longer than @elapsed_ns. Returns false
 * if they cannot have fitted, which means that the clock is faster than it says.
 */
bool mali_clock_count(struct mali_clock *clock, u64 cycles, u64 elapsed_ns)
{
	atomic64_add(cycles, &clock->cycles);
	return !margin_exceeded(&clock->overrun_ns, MARGIN_NS, to_ns(cycles, READ_ONCE(clock->hz)),
				elapsed_ns + div_u64(elapsed_ns, TOLERATED_PART));
}

/* The rate was found to be @hz, at some time after @cycles had been counted. */
static void report_rate(struct mali_clock *clock, unsigned long hz, u64 cycles)
{
	u64 unsure, as_counted_ns, error_ns;

	lockdep_assert_held(&clock->lock);

	/* This takes a snapshot, which brings the count of cycles up to date. */
	if (hz != clock->hz)
		gpu_pmu_set_clock(clock->source, hz);

	unsure = atomic64_read(&clock->cycles) - clock->sure_cycles;
	as_counted_ns = to_ns(unsure, clock->hz);
	error_ns = abs((s64)(as_counted_ns - to_ns(unsure, hz)));
	if (margin_exceeded(&clock->changes_ns, MARGIN_NS, error_ns,
			    div_u64(as_counted_ns, TOLERATED_PART))) {
		gpu_pmu_set_doubtful(clock->source, MALI_CLOCKED);
		gpu_pmu_set_doubtful(clock->source, 0);
	}

	clock->sure_cycles = max(clock->sure_cycles, cycles);
	WRITE_ONCE(clock->hz, hz);
}

static void read_rate(struct mali_clock *clock)
{
	unsigned long known_hz = READ_ONCE(clock->hz);
	u64 cycles = atomic64_read(&clock->cycles);
	unsigned long hz = clk_get_rate(clock->clk);

	mutex_lock(&clock->lock);
	/* A rate that a notifier has reported meanwhile may be newer than ours. */
	if (hz && clock->hz == known_hz)
		report_rate(clock, hz, cycles);
	mutex_unlock(&clock->lock);
}

/* A change is about to begin. Counting the cycles so far keeps them out of its error. */
static void take_snapshot(struct mali_clock *clock)
{
	mutex_lock(&clock->lock);
	gpu_pmu_set_clock(clock->source, clock->hz);
	mutex_unlock(&clock->lock);
}

static int on_clk_change(struct notifier_block *notifier, unsigned long action, void *data)
{
	struct mali_clock *clock = container_of(notifier, struct mali_clock, clk_notifier);
	const struct clk_notifier_data *change = data;
	unsigned long hz = action == POST_RATE_CHANGE ? change->new_rate : change->old_rate;

	if (action == PRE_RATE_CHANGE)
		take_snapshot(clock);

	mutex_lock(&clock->lock);
	if (hz)
		report_rate(clock, hz, atomic64_read(&clock->cycles));
	mutex_unlock(&clock->lock);
	return NOTIFY_OK;
}

/*
 * The frequency that devfreq announces need not be this clock's: on the MT8196 it
 * is that of the slower of two clocks. So ask the clock itself.
 */
static int on_devfreq_change(struct notifier_block *notifier, unsigned long action, void *unused)
{
	struct mali_clock *clock = container_of(notifier, struct mali_clock, devfreq_notifier);

	if (action == DEVFREQ_PRECHANGE)
		take_snapshot(clock);
	read_rate(clock);
	return NOTIFY_OK;
}

static bool needs_checks(struct mali_clock *clock)
{
	return clock->following && clock->wanted && clock->gate->power == GPU_PMU_POWER_ON;
}

static void check_rate(struct work_struct *work)
{
	struct mali_clock *clock = container_of(work, struct mali_clock, check.work);

	if (READ_ONCE(clock->gate->power) == GPU_PMU_POWER_ON)
		read_rate(clock);

	raw_spin_lock_irq(&clock->gate->lock);
	if (needs_checks(clock))
		queue_delayed_work(system_highpri_wq, &clock->check, msecs_to_jiffies(CHECK_MS));
	raw_spin_unlock_irq(&clock->gate->lock);
}

/* Call it under the gate's lock, after any change to what needs_checks() looks at. */
void mali_clock_plan_check(struct mali_clock *clock)
{
	if (needs_checks(clock))
		mod_delayed_work(system_highpri_wq, &clock->check, 0);
}

static void set_condition(struct mali_clock *clock, bool *condition, bool value)
{
	raw_spin_lock_irq(&clock->gate->lock);
	*condition = value;
	mali_clock_plan_check(clock);
	raw_spin_unlock_irq(&clock->gate->lock);
}

void mali_clock_want(struct mali_clock *clock, bool wanted)
{
	set_condition(clock, &clock->wanted, wanted);
}

/* The devfreq class is not exported, so it is known by its name. */
static int take_if_devfreq(struct device *child, void *data)
{
	struct mali_clock *clock = data;

	if (!child->class || strcmp(child->class->name, "devfreq"))
		return 0;

	/* The reference keeps the notifier chain alive if the driver removes its devfreq. */
	clock->devfreq = container_of(get_device(child), struct devfreq, dev);
	return 1;
}

static int follow_devfreq(struct mali_clock *clock, struct device *dev)
{
	int err;

	if (!IS_ENABLED(CONFIG_PM_DEVFREQ) || !device_for_each_child(dev, clock, take_if_devfreq))
		return 0;

	clock->devfreq_notifier.notifier_call = on_devfreq_change;
	err = devfreq_register_notifier(clock->devfreq, &clock->devfreq_notifier,
					DEVFREQ_TRANSITION_NOTIFIER);
	if (err)
		put_device(&clock->devfreq->dev);
	return err;
}

/* The caller has set @clock's clk, gate and source, which was registered with the rate hz. */
int mali_clock_follow(struct mali_clock *clock, struct device *dev)
{
	int err;

	mutex_init(&clock->lock);
	INIT_DELAYED_WORK(&clock->check, check_rate);
	clock->clk_notifier.notifier_call = on_clk_change;
	err = clk_notifier_register(clock->clk, &clock->clk_notifier);
	if (err)
		return err;

	err = follow_devfreq(clock, dev);
	if (err) {
		clk_notifier_unregister(clock->clk, &clock->clk_notifier);
		return err;
	}

	/* The rate may have changed before the notifiers were registered. */
	read_rate(clock);
	set_condition(clock, &clock->following, true);
	return 0;
}

void mali_clock_unfollow(struct mali_clock *clock)
{
	set_condition(clock, &clock->following, false);
	cancel_delayed_work_sync(&clock->check);
	if (IS_ENABLED(CONFIG_PM_DEVFREQ) && clock->devfreq) {
		devfreq_unregister_notifier(clock->devfreq, &clock->devfreq_notifier,
					    DEVFREQ_TRANSITION_NOTIFIER);
		put_device(&clock->devfreq->dev);
	}
	clk_notifier_unregister(clock->clk, &clock->clk_notifier);
	mutex_destroy(&clock->lock);
}
