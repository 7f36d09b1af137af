// SPDX-License-Identifier: GPL-2.0
/*
 * Follows a device's power without ever holding it up or waking it.
 *
 * Reading a GPU that is off can abort the CPU, and a PM reference would delay its
 * suspend. So the gate listens to the runtime PM core's tracepoints, which fire
 * under the device's PM lock, and shuts before any suspend can begin.
 */

#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/reboot.h>
#include <linux/sched/clock.h>
#include <linux/suspend.h>
#include <trace/events/rpm.h>

#include "gate.h"

/* Protects both. Process context, outside every gate's lock. */
static DEFINE_MUTEX(gates_lock);
static LIST_HEAD(gates);
static bool system_sleeping;

/*
 * A device that never enabled runtime PM is on, though its status is "suspended".
 * One that is off looks the same for a moment while its status is being set, so
 * that is not good enough for reading registers.
 */
static bool has_power(const struct gpu_pmu_gate *gate)
{
	const struct dev_pm_info *pm = &gate->dev->power;

	if (pm->runtime_status == RPM_ACTIVE)
		return true;
	return !gate->guards_registers && pm->disable_depth && pm->last_status != RPM_ACTIVE &&
	       pm->last_status != RPM_SUSPENDED;
}

static struct gpu_pmu_suspender *find_suspender(struct gpu_pmu_gate *gate)
{
	for (unsigned int i = 0; i < gate->nr_suspenders; i++) {
		if (gate->suspenders[i].task == current)
			return &gate->suspenders[i];
	}
	return NULL;
}

static void report(struct gpu_pmu_gate *gate, enum gpu_pmu_power power)
{
	bool missed = gate->missed && power != GPU_PMU_POWER_OFF;

	if (power == gate->power)
		return;
	if (power == GPU_PMU_POWER_SUSPENDED)
		gate->suspended_at = sched_clock();
	gate->power = power;
	gate->missed &= !missed;
	gate->changed(gate, missed);
}

/*
 * Once any probe has seen the device other than active, the gate stays at "off"
 * until it opens, so that a suspend which is undone at once still gets a new
 * baseline.
 */
static void evaluate(struct gpu_pmu_gate *gate)
{
	struct device *dev = gate->dev;

	lockdep_assert_held(&dev->power.lock);
	lockdep_assert_held(&gate->lock);

	if (!has_power(gate)) {
		report(gate, dev->power.runtime_status == RPM_SUSPENDED ? GPU_PMU_POWER_SUSPENDED :
									  GPU_PMU_POWER_OFF);
		return;
	}
	if (!gate->nr_suspenders && !gate->sleeping && !gate->jammed) {
		report(gate, GPU_PMU_POWER_ON);
		return;
	}

	if (gate->power == GPU_PMU_POWER_ON)
		report(gate, GPU_PMU_POWER_PAUSED);
	/* System sleep cuts the power without a word from runtime PM. */
	if (gate->power != GPU_PMU_POWER_PAUSED || gate->sleeping || gate->jammed) {
		report(gate, GPU_PMU_POWER_OFF);
		gate->missed |= !find_suspender(gate);
	}
}

/*
 * A task that finds a suspend under way waits, and may then suspend the device
 * again with no further tracepoint. So the gate stays shut until each suspender
 * has itself returned. One tracepoint marks the return from idle, suspend and
 * resume alike, and these nest, so all three calls are counted.
 */
static noinline void note_call(struct gpu_pmu_gate *gate, bool may_suspend)
{
	struct gpu_pmu_suspender *suspender;
	unsigned long flags;

	raw_spin_lock_irqsave(&gate->lock, flags);
	suspender = find_suspender(gate);
	if (suspender)
		suspender->depth++;
	else if (may_suspend && gate->nr_suspenders == GATE_MAX_SUSPENDERS)
		gate->jammed = true;
	else if (may_suspend)
		gate->suspenders[gate->nr_suspenders++] = (struct gpu_pmu_suspender) { current, 1 };
	evaluate(gate);
	raw_spin_unlock_irqrestore(&gate->lock, flags);

	if (gate->jammed)
		dev_warn_once(gate->dev, "gpu_pmu: too many tasks suspend it at once; counting stops\n");
}

static noinline void note_return(struct gpu_pmu_gate *gate)
{
	struct gpu_pmu_suspender *suspender;
	unsigned long flags;

	raw_spin_lock_irqsave(&gate->lock, flags);
	suspender = find_suspender(gate);
	if (suspender && !--suspender->depth)
		*suspender = gate->suspenders[--gate->nr_suspenders];
	evaluate(gate);
	raw_spin_unlock_irqrestore(&gate->lock, flags);
}

/*
 * Many drivers call runtime PM for each job, and an open gate in front of an active
 * device has nothing to learn from that. Its power changes only under the PM lock.
 */
static bool is_news(const struct gpu_pmu_gate *gate, struct device *dev)
{
	return dev == gate->dev &&
	       (gate->power != GPU_PMU_POWER_ON || dev->power.runtime_status != RPM_ACTIVE) &&
	       gate->ready;
}

static void on_other_call(void *gate, struct device *dev, int rpm_flags)
{
	if (is_news(gate, dev))
		note_call(gate, false);
}

static void on_suspend(void *data, struct device *dev, int rpm_flags)
{
	struct gpu_pmu_gate *gate = data;

	if (rpm_flags & RPM_ASYNC)
		on_other_call(gate, dev, rpm_flags);
	else if (dev == gate->dev && gate->ready)
		note_call(gate, true);
}

static void on_return(void *gate, struct device *dev, unsigned long ip, int result)
{
	if (is_news(gate, dev))
		note_return(gate);
}

static void follow_system(struct gpu_pmu_gate *gate)
{
	unsigned long flags;

	lockdep_assert_held(&gates_lock);

	spin_lock_irq(&gate->dev->power.lock);
	raw_spin_lock_irqsave(&gate->lock, flags);
	gate->ready = true;
	gate->sleeping = system_sleeping;
	evaluate(gate);
	raw_spin_unlock_irqrestore(&gate->lock, flags);
	spin_unlock_irq(&gate->dev->power.lock);
}

/* The gate starts at "off", and reports the real state before this returns. */
int gpu_pmu_gate_start(struct gpu_pmu_gate *gate, struct device *dev, bool guards_registers,
		       void (*changed)(struct gpu_pmu_gate *gate, bool missed))
{
	int err;

	*gate = (struct gpu_pmu_gate) {
		.dev = dev,
		.guards_registers = guards_registers,
		.changed = changed,
		.power = GPU_PMU_POWER_OFF,
	};
	raw_spin_lock_init(&gate->lock);

	err = register_trace_rpm_return_int(on_return, gate);
	if (err)
		return err;
	err = register_trace_rpm_idle(on_other_call, gate);
	if (err)
		goto remove_return;
	err = register_trace_rpm_resume(on_other_call, gate);
	if (err)
		goto remove_idle;
	err = register_trace_rpm_suspend(on_suspend, gate);
	if (err)
		goto remove_resume;

	mutex_lock(&gates_lock);
	list_add(&gate->node, &gates);
	follow_system(gate);
	mutex_unlock(&gates_lock);
	return 0;

remove_resume:
	unregister_trace_rpm_resume(on_other_call, gate);
remove_idle:
	unregister_trace_rpm_idle(on_other_call, gate);
remove_return:
	unregister_trace_rpm_return_int(on_return, gate);
	tracepoint_synchronize_unregister();
	return err;
}

void gpu_pmu_gate_stop(struct gpu_pmu_gate *gate)
{
	mutex_lock(&gates_lock);
	list_del(&gate->node);
	mutex_unlock(&gates_lock);

	spin_lock_irq(&gate->dev->power.lock);
	gate->ready = false;
	spin_unlock_irq(&gate->dev->power.lock);

	unregister_trace_rpm_suspend(on_suspend, gate);
	unregister_trace_rpm_resume(on_other_call, gate);
	unregister_trace_rpm_idle(on_other_call, gate);
	unregister_trace_rpm_return_int(on_return, gate);
	tracepoint_synchronize_unregister();
}

static int set_system_sleeping(bool sleeping)
{
	struct gpu_pmu_gate *gate;

	mutex_lock(&gates_lock);
	system_sleeping = sleeping;
	list_for_each_entry(gate, &gates, node)
		follow_system(gate);
	mutex_unlock(&gates_lock);
	return NOTIFY_OK;
}

static int on_sleep(struct notifier_block *block, unsigned long action, void *unused)
{
	return set_system_sleeping(action == PM_SUSPEND_PREPARE ||
				   action == PM_HIBERNATION_PREPARE ||
				   action == PM_RESTORE_PREPARE);
}

static int on_reboot(struct notifier_block *block, unsigned long action, void *unused)
{
	return set_system_sleeping(true);
}

/* First to shut, in case another notifier takes a GPU down. */
static struct notifier_block sleep_notifier = { .notifier_call = on_sleep, .priority = INT_MAX };
static struct notifier_block reboot_notifier = { .notifier_call = on_reboot, .priority = INT_MAX };

static int __init gate_init(void)
{
	/* A sleep that has begun would not be announced. */
	unsigned int flags = lock_system_sleep();

	register_pm_notifier(&sleep_notifier);
	unlock_system_sleep(flags);
	return register_reboot_notifier(&reboot_notifier);
}
subsys_initcall(gate_init);

static void __exit gate_exit(void)
{
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&sleep_notifier);
}
module_exit(gate_exit);

MODULE_DESCRIPTION("Device, power and tracepoint watchers for gpu_pmu's back ends");
MODULE_LICENSE("GPL");
