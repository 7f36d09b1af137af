// SPDX-License-Identifier: GPL-2.0
/* Runtime PM: what a suspend does to the GPU, and what a read does to its sleep. */

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>

#include "model.h"

static bool reads_wake = true;
module_param(reads_wake, bool, 0644);
MODULE_PARM_DESC(reads_wake, "A read wakes a suspended amdgpu, as on Linux 6.12, rather than failing");

void power_let_sleep(struct device *dev)
{
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
}

static int suspend_gpu(struct device *dev)
{
	struct gpu *gpu = container_of(dev->pm_domain, struct gpu, domain);
	unsigned int ms;
	bool monitor;

	mutex_lock(&gpu->lock);
	monitor = gpu->monitor;
	ms = gpu->suspend_ms;
	if (!monitor) {
		totals_pause(&gpu->totals, true);
		gpu->suspends++;
		gpu->last_suspend = ktime_get_ns();
	}
	mutex_unlock(&gpu->lock);
	if (monitor)
		return -EBUSY;
	if (ms)
		msleep(ms);
	return pm_generic_runtime_suspend(dev);
}

static int resume_gpu(struct device *dev)
{
	struct gpu *gpu = container_of(dev->pm_domain, struct gpu, domain);
	unsigned int ms = READ_ONCE(gpu->resume_ms);

	if (ms)
		msleep(ms);
	mutex_lock(&gpu->lock);
	if (gpu->forgets)
		totals_restart(&gpu->totals);
	totals_pause(&gpu->totals, false);
	gpu->resumes++;
	mutex_unlock(&gpu->lock);
	pm_runtime_mark_last_busy(dev);
	return pm_generic_runtime_resume(dev);
}

/* dev_pm_domain_set() is only for unbound devices. No callback runs while the GPU is held awake. */
void power_set_domain(struct gpu *gpu, bool wrap)
{
	struct device *dev = gpu->dev;

	gpu->domain.ops.runtime_suspend = suspend_gpu;
	gpu->domain.ops.runtime_resume = resume_gpu;
	pm_runtime_get_sync(dev);
	spin_lock_irq(&dev->power.lock);
	dev->pm_domain = wrap ? &gpu->domain : NULL;
	spin_unlock_irq(&dev->power.lock);
	power_let_sleep(dev);
}

/*
 * A driver whose reads do not wake the GPU answers only while it is active. xe then gives ENODATA.
 * amdgpu gives EBUSY from partway through a suspend until the resume is nearly done, and EPERM at
 * the edges.
 */
static int refusal(enum rpm_status status, bool region)
{
	if (status == RPM_ACTIVE)
		return 0;
	if (region)
		return -ENODATA;
	if (READ_ONCE(reads_wake))
		return 0;
	return status == RPM_SUSPENDING ? -EPERM : -EBUSY;
}

/* Counts a read that asks the firmware. If this returns 0, power_let_sleep() must follow. */
int power_begin_read(struct gpu *gpu, bool region)
{
	struct device *dev = gpu->dev;
	int error = READ_ONCE(gpu->error), refused;
	enum rpm_status status = RPM_ACTIVE;

	/* No suspend may begin between the look and the reference. */
	spin_lock_irq(&dev->power.lock);
	if (pm_runtime_enabled(dev))
		status = dev->power.runtime_status;
	refused = refusal(status, region);
	if (!refused && !error)
		pm_runtime_get_noresume(dev);
	spin_unlock_irq(&dev->power.lock);

	mutex_lock(&gpu->lock);
	gpu->reads++;
	gpu->suspended_reads += status == RPM_SUSPENDED;
	gpu->refused_reads += !!refused;
	gpu->last_read = ktime_get_ns();
	mutex_unlock(&gpu->lock);
	if (refused || error)
		return refused ?: -error;

	pm_runtime_resume(dev);
	return 0;
}
