// SPDX-License-Identifier: GPL-2.0
/*
 * Follows the rate of the clock whose cycles a CSF GPU counts.
 *
 * On most boards the rate changes through clk_set_rate(), which calls the clock's
 * notifiers. On some, such as MediaTek's MT8196, devfreq asks firmware for a
 * performance level instead, and the clock only reports the result. No clock
 * notifier is called then, so this listens to the GPU's devfreq as well.
 */

#include <linux/clk.h>
#include <linux/devfreq.h>

#include "mali.h"

#define RATE_READ_TRIES		3

/* Passes a rate on to the core, and returns whether it is a new one. */
static bool report_rate(struct mali_clock *clock, unsigned long hz)
{
	bool changed;

	mutex_lock(&clock->lock);
	changed = hz && hz != clock->hz;
	if (changed) {
		clock->hz = hz;
		gpu_pmu_set_clock(clock->source, hz);
	}
	mutex_unlock(&clock->lock);
	return changed;
}

/*
 * A notifier can report a newer rate between our reading and our reporting, which
 * would then overwrite it. So read again after each change. The tries are limited
 * because a rate that firmware measures need never be the same twice.
 */
static void read_rate(struct mali_clock *clock)
{
	for (int i = 0; i < RATE_READ_TRIES; i++) {
		if (!report_rate(clock, clk_get_rate(clock->clk)))
			break;
	}
}

static int on_clk_change(struct notifier_block *notifier, unsigned long action, void *data)
{
	const struct clk_notifier_data *change = data;

	if (action == POST_RATE_CHANGE)
		report_rate(container_of(notifier, struct mali_clock, clk_notifier),
			    change->new_rate);
	return NOTIFY_OK;
}

/*
 * The frequency that devfreq announces need not be this clock's: on the MT8196 it
 * is that of the slower of two clocks. So ask the clock itself.
 */
static int on_devfreq_change(struct notifier_block *notifier, unsigned long action, void *unused)
{
	if (action == DEVFREQ_POSTCHANGE)
		read_rate(container_of(notifier, struct mali_clock, devfreq_notifier));
	return NOTIFY_OK;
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

/* The caller has set @clock's clk, and its source, which was registered with the rate hz. */
int mali_clock_follow(struct mali_clock *clock, struct device *dev)
{
	int err;

	mutex_init(&clock->lock);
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
	return 0;
}

void mali_clock_unfollow(struct mali_clock *clock)
{
	if (IS_ENABLED(CONFIG_PM_DEVFREQ) && clock->devfreq) {
		devfreq_unregister_notifier(clock->devfreq, &clock->devfreq_notifier,
					    DEVFREQ_TRANSITION_NOTIFIER);
		put_device(&clock->devfreq->dev);
	}
	clk_notifier_unregister(clock->clk, &clock->clk_notifier);
	mutex_destroy(&clock->lock);
}
