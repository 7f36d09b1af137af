// SPDX-License-Identifier: GPL-2.0
/*
 * Follows a device's power without ever holding it up or waking it.
 *
 * Reading a GPU that is off can abort the CPU, and a PM reference would delay its
 * suspend. So the gate listens to the runtime PM core's rpm_status tracepoint, and
 * shuts before any suspend can begin. The tracepoint fires only when the status changes,
 * and so adds nothing to a job. compat/rpm_calls.c stands in where the kernel lacks it.
 */

#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/reboot.h>
#include <linux/sched/clock.h>
#include <linux/suspend.h>
#include <linux/tracepoint.h>

#include "gate.h"

/* Protects the next three. Process context, outside every gate's lock. */
static DEFINE_MUTEX(gates_lock);
static LIST_HEAD(gates);
static bool system_sleeping;
static bool system_going_down;

static struct tracepoint *status_tracepoint __ro_after_init;

/*
 * A device that never enabled runtime PM is on, though its status is "suspended".
 * But a device that is off looks the same for a moment while its driver sets its
 * status. So a gate that guards registers trusts only the status "active".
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

static void report(struct gpu_pmu_gate *gate, enum gpu_pmu_power power, bool blind)
{
	if (power == gate->power && blind == gate->blind)
		return;

	if (power == GPU_PMU_POWER_SUSPENDED)
		atomic64_set(&gate->suspended_at, sched_clock());
	gate->power = power;
	gate->blind = blind;
	gate->calls.quiet = power == GPU_PMU_POWER_ON;
	gate->changed(gate);
}

/* Keeps the gate shut although the device has power. */
static void hold_shut(struct gpu_pmu_gate *gate)
{
	/* System sleep cuts the power without runtime PM, and calls.jammed hides suspends. */
	bool may_lose_power = gate->sleeping || gate->calls.jammed;

	/* A pause lets the sources take a last snapshot. */
	if (gate->power == GPU_PMU_POWER_ON)
		report(gate, GPU_PMU_POWER_PAUSED, may_lose_power);
	if (gate->power == GPU_PMU_POWER_PAUSED && !may_lose_power)
		return;

	/*
	 * Once the device has been without power, the gate stays at "off" until it opens,
	 * so that the core rereads the counters even after a suspend that is undone at once. Work
	 * can be missed meanwhile, unless the suspending task itself is calling: it
	 * has just undone its suspend, and will open the gate as it returns.
	 */
	report(gate, GPU_PMU_POWER_OFF,
	       gate->blind || may_lose_power || !gpu_pmu_rpm_calls_find_current(&gate->calls));
}

static void evaluate(struct gpu_pmu_gate *gate, enum rpm_status status)
{
	lockdep_assert_held(&gate->lock);

	/* An active device gets its power back from pm_runtime_force_resume() unannounced. */
	if (!has_power(gate, status))
		report(gate, status == RPM_SUSPENDED ? GPU_PMU_POWER_SUSPENDED : GPU_PMU_POWER_OFF,
		       status == RPM_ACTIVE);
	else if (gate->sleeping || gate->calls.nr_suspenders || gate->calls.jammed)
		hold_shut(gate);
	else
		report(gate, GPU_PMU_POWER_ON, false);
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
		report(gate, GPU_PMU_POWER_PAUSED, false);
	else
		evaluate(gate, status);
	raw_spin_unlock_irqrestore(&gate->lock, flags);
}

static void on_rpm_call(struct gpu_pmu_rpm_calls *calls)
{
	struct gpu_pmu_gate *gate = container_of(calls, struct gpu_pmu_gate, calls);
	unsigned long flags;

	raw_spin_lock_irqsave(&gate->lock, flags);
	if (gate->ready)
		evaluate(gate, gate->dev->power.runtime_status);
	raw_spin_unlock_irqrestore(&gate->lock, flags);
}

static void follow_system(struct gpu_pmu_gate *gate)
{
	unsigned long flags;

	lockdep_assert_held(&gates_lock);

	spin_lock_irq(&gate->dev->power.lock);
	raw_spin_lock_irqsave(&gate->lock, flags);
	WRITE_ONCE(gate->ready, true);
	gate->sleeping = system_sleeping || system_going_down;
	evaluate(gate, gate->dev->power.runtime_status);
	raw_spin_unlock_irqrestore(&gate->lock, flags);
	spin_unlock_irq(&gate->dev->power.lock);
}

/* The gate starts at "off", and reports the real state before this returns. */
int gpu_pmu_gate_start(struct gpu_pmu_gate *gate, struct device *dev, bool guards_registers,
		       void (*changed)(struct gpu_pmu_gate *gate))
{
	int err;

	*gate = (struct gpu_pmu_gate) {
		.dev = dev,
		.guards_registers = guards_registers,
		.changed = changed,
		.calls = { .dev = dev, .notify = on_rpm_call },
		.power = GPU_PMU_POWER_OFF,
	};
	raw_spin_lock_init(&gate->lock);

	err = status_tracepoint ? tracepoint_probe_register(status_tracepoint, on_status, gate) :
				  gpu_pmu_rpm_calls_follow(&gate->calls);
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
		gpu_pmu_rpm_calls_unfollow(&gate->calls);
	tracepoint_synchronize_unregister();
}

static void set_system_state(bool *state, bool value)
{
	struct gpu_pmu_gate *gate;

	mutex_lock(&gates_lock);
	*state = value;
	list_for_each_entry(gate, &gates, node)
		follow_system(gate);
	mutex_unlock(&gates_lock);
}

/*
 * Another PM notifier may take a GPU down before system sleep, and bring it back
 * afterwards. The chain is called in the same order both times, so one notifier at
 * its head shuts the gates, and one at its tail opens them.
 *
 * If a notifier in between refuses the sleep, only the notifiers before it are told
 * to undo. The head then leaves the opening to a work item, which waits for the others
 * by taking the lock that is held around the whole chain.
 *
 * That lock, which lock_system_sleep() takes, also protects sleep_stage.
 */
static enum { AWAKE, HEAD_PREPARED, ALL_PREPARED, SLEEP_REFUSED } sleep_stage;

static void end_sleep(void)
{
	sleep_stage = AWAKE;
	set_system_state(&system_sleeping, false);
}

static void end_refused_sleep(struct work_struct *work)
{
	unsigned int flags = lock_system_sleep();

	/* Another attempt to sleep may have come first. */
	if (sleep_stage == SLEEP_REFUSED)
		end_sleep();
	unlock_system_sleep(flags);
}

static DECLARE_WORK(refused_sleep_work, end_refused_sleep);

static bool is_prepare(unsigned long action)
{
	return action == PM_SUSPEND_PREPARE || action == PM_HIBERNATION_PREPARE ||
	       action == PM_RESTORE_PREPARE;
}

static int on_sleep_head(struct notifier_block *block, unsigned long action, void *unused)
{
	if (is_prepare(action)) {
		sleep_stage = HEAD_PREPARED;
		set_system_state(&system_sleeping, true);
	} else if (sleep_stage == HEAD_PREPARED) {
		sleep_stage = SLEEP_REFUSED;
		queue_work(system_long_wq, &refused_sleep_work);
	}
	return NOTIFY_OK;
}

static int on_sleep_tail(struct notifier_block *block, unsigned long action, void *unused)
{
	if (is_prepare(action))
		sleep_stage = ALL_PREPARED;
	else
		end_sleep();
	return NOTIFY_OK;
}

static int on_reboot(struct notifier_block *block, unsigned long action, void *unused)
{
	set_system_state(&system_going_down, true);
	return NOTIFY_OK;
}

static struct notifier_block sleep_head = { .notifier_call = on_sleep_head, .priority = INT_MAX };
static struct notifier_block sleep_tail = { .notifier_call = on_sleep_tail, .priority = INT_MIN };
static struct notifier_block reboot_notifier = { .notifier_call = on_reboot, .priority = INT_MAX };

/* The rpm_status tracepoint came with Linux 6.9, and is not exported. */
static void __init find_status_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "rpm_status"))
		status_tracepoint = tracepoint;
}

static int __init gate_init(void)
{
	unsigned int flags;

	for_each_kernel_tracepoint(find_status_tracepoint, NULL);

	/* Wait for any sleep that has begun, since the notifiers would have missed its start. */
	flags = lock_system_sleep();
	register_pm_notifier(&sleep_head);
	register_pm_notifier(&sleep_tail);
	unlock_system_sleep(flags);
	return register_reboot_notifier(&reboot_notifier);
}
subsys_initcall(gate_init);

static void __exit gate_exit(void)
{
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&sleep_head);
	unregister_pm_notifier(&sleep_tail);
	cancel_work_sync(&refused_sleep_work);
}
module_exit(gate_exit);

MODULE_DESCRIPTION("Device, power and tracepoint watchers for gpu_pmu's back ends");
MODULE_LICENSE("GPL");
