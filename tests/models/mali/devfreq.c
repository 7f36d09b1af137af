// SPDX-License-Identifier: GPL-2.0
/* The stand-in driver's devfreq. A test sets the frequency through the userspace governor. */

#include <linux/clk.h>
#include <linux/devfreq.h>
#include <linux/pm_opp.h>
#include <linux/units.h>

#include "model.h"

#define OPP_STEP_HZ		(100 * HZ_PER_MHZ)
#define NR_OPPS			10
/* As on the MT8196, an operating point has the frequency of a second, slower clock. */
#define FIRMWARE_LEAD_HZ	(26 * HZ_PER_MHZ)

static struct devfreq *devfreq;

static int set_frequency(struct device *dev, unsigned long *hz, u32 flags)
{
	if (gpu.traits.devfreq == DEVFREQ_BY_CLOCK)
		return clk_set_rate(dev_get_drvdata(dev), *hz);

	gpu_set_rate(*hz + FIRMWARE_LEAD_HZ);
	return 0;
}

/* The last reference to the devfreq has gone. */
static void count_release(struct device *dev)
{
	unsigned long flags = gpu_lock();

	gpu.truth.devfreqs--;
	gpu_unlock(flags);
}

void stand_in_remove_devfreq(void)
{
	if (IS_ENABLED(CONFIG_PM_DEVFREQ) && devfreq)
		devfreq_remove_device(devfreq);
	devfreq = NULL;
}

static void remove_all(void *dev)
{
	stand_in_remove_devfreq();
	dev_pm_opp_remove_all_dynamic(dev);
}

int stand_in_add_devfreq(struct device *dev)
{
	static struct devfreq_dev_profile profile;
	struct devfreq *added;
	unsigned long flags;
	int err;

	if (gpu.traits.devfreq == NO_DEVFREQ)
		return 0;

	err = devm_add_action(dev, remove_all, dev);
	for (int i = 1; !err && i <= NR_OPPS; i++)
		err = dev_pm_opp_add(dev, i * OPP_STEP_HZ, 0);
	if (err)
		return err;

	profile = (struct devfreq_dev_profile) {
		.initial_freq = gpu.traits.clock_hz,
		.target = set_frequency,
		.exit = count_release,
	};
	added = devfreq_add_device(dev, &profile, DEVFREQ_GOV_USERSPACE, NULL);
	if (IS_ERR(added))
		return PTR_ERR(added);

	devfreq = added;
	flags = gpu_lock();
	gpu.truth.devfreqs++;
	gpu_unlock(flags);
	return 0;
}
