// SPDX-License-Identifier: GPL-2.0
/*
 * Follows a device's power without ever holding it up or waking it.
 *
 * Reading a GPU that is off can abort the CPU, and a PM reference would delay its
 * suspend. So the gate listens to the runtime PM core's rpm_status tracepoint, and
 * shuts before any suspend can begin. That fires only when the status changes, and
 * so adds nothing to a job. gate_calls.c stands in where the kernel lacks it.
 */

#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/reboot.h>
#include <linux/sched/clock.h>
#include <linux/suspend.h>
#include <linux/tracepoint.h>

#include "gate.h"

/* Protects both. Process context, outside every gate's lock. */
static DEFINE_MUTEX(gates_lock);
static LIST_HEAD(gates);
static bool system_sleeping;

static struct tracepoint *status_tracepoint __ro_after_init;

/*
 * A device that never enabled runtime PM is on, though its status is "suspended".
 * One that is off looks the same for a moment while its status is being set, so
 * that is not good enough for reading registers.
 */
static bool has_power(const struct gpu_pmu_gate *gate, enum rpm_status status)
{
	const struct dev_pm_info *pm = &gate->dev->power;

	/* pm_runtime_force_resume() may set the status before it restores the power. */
	if (status == RPM_ACTIVE)
		return !pm->needs_force_resume;
	return !gate->guards_registers && pm->disable_depth && !pm->runtime_error &&
	       pm->last_status != RPM_ACTIVE && pm->last_status != RPM_SUSPENDED;
}

static void report(struct gpu_pmu_gate *gate, enum gpu_pmu_power power)
{
	bool missed = gate->missed && power != GPU_PMU_POWER_OFF;

	if (power == gate->power)
		return;
	if (power == GPU_PMU_POWER_SUSPENDED)
		atomic64_set(&gate->suspended_at, sched_clock());
	gate->power = power;
	gate->missed &= !missed;
	gate->changed(gate, missed);
}

/*
 * Once the device has been seen without power, the gate stays at "off" until it
 * opens, so that a suspend which is undone at once still gets a new baseline.
 */
void gpu_pmu_gate_evaluate(struct gpu_pmu_gate *gate, enum rpm_status status)
{
	lockdep_assert_held(&gate->lock);

	if (!has_power(gate, status)) {
		report(gate, status == RPM_SUSPENDED ? GPU_PMU_POWER_SUSPENDED : GPU_PMU_POWER_OFF);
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
		gate->missed |= !gpu_pmu_gate_find_suspender(gate);
	}
}

/* The new status is announced before it is set, and so before the driver acts on it. */
static void on_status(void *data, struct device *dev, enum rpm_status status)
{
	struct gpu_pmu_gate *gate = data;
	unsigned long flags;

	if (dev != gate->dev || !READ_ONCE(gate->ready))
		return;

	raw_spin_lock_irqsave(&gate->lock, flags);
	/* Only a pause, since the counters outlast a suspend that fails. */
	if (status == RPM_SUSPENDING && gate->power == GPU_PMU_POWER_ON)
		report(gate, GPU_PMU_POWER_PAUSED);
	else
		gpu_pmu_gate_evaluate(gate, status);
	raw_spin_unlock_irqrestore(&gate->lock, flags);
}

static void follow_system(struct gpu_pmu_gate *gate)
{
	unsigned long flags;

	lockdep_assert_held(&gates_lock);

	spin_lock_irq(&gate->dev->power.lock);
	raw_spin_lock_irqsave(&gate->lock, flags);
	WRITE_ONCE(gate->ready, true);
	gate->sleeping = system_sleeping;
	gpu_pmu_gate_evaluate(gate, gate->dev->power.runtime_status);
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

	err = status_tracepoint ? tracepoint_probe_register(status_tracepoint, on_status, gate) :
				  gpu_pmu_gate_follow_calls(gate);
	if (err)
		return err;

	mutex_lock(&gates_lock);
	list_add(&gate->node, &gates);
	follow_system(gate);
	mutex_unlock(&gates_lock);
	return 0;
}

void gpu_pmu_gate_stop(struct gpu_pmu_gate *gate)
{
	mutex_lock(&gates_lock);
	list_del(&gate->node);
	mutex_unlock(&gates_lock);

	spin_lock_irq(&gate->dev->power.lock);
	WRITE_ONCE(gate->ready, false);
	spin_unlock_irq(&gate->dev->power.lock);

	if (status_tracepoint)
		tracepoint_probe_unregister(status_tracepoint, on_status, gate);
	else
		gpu_pmu_gate_unfollow_calls(gate);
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

/* It came with Linux 6.9, and is not exported. */
static void __init find_status_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "rpm_status"))
		status_tracepoint = tracepoint;
}

static int __init gate_init(void)
{
	unsigned int flags;

	for_each_kernel_tracepoint(find_status_tracepoint, NULL);

	/* A sleep that has begun would not be announced. */
	flags = lock_system_sleep();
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
