// SPDX-License-Identifier: GPL-2.0
/*
 * Works a gate on a kernel without the rpm_status tracepoint, from those that mark
 * the runtime PM core's calls and returns. They fire under the device's PM lock.
 */

#include <linux/pm_runtime.h>
#include <linux/sched.h>
#include <trace/events/rpm.h>

#include "gate.h"

struct gpu_pmu_suspender *gpu_pmu_gate_find_suspender(struct gpu_pmu_gate *gate)
{
	for (unsigned int i = 0; i < gate->nr_suspenders; i++) {
		if (gate->suspenders[i].task == current)
			return &gate->suspenders[i];
	}
	return NULL;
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
	suspender = gpu_pmu_gate_find_suspender(gate);
	if (suspender)
		suspender->depth++;
	else if (may_suspend && gate->nr_suspenders == GATE_MAX_SUSPENDERS)
		gate->jammed = true;
	else if (may_suspend)
		gate->suspenders[gate->nr_suspenders++] = (struct gpu_pmu_suspender) { current, 1 };
	gpu_pmu_gate_evaluate(gate, gate->dev->power.runtime_status);
	raw_spin_unlock_irqrestore(&gate->lock, flags);

	if (gate->jammed)
		dev_warn_once(gate->dev, "gpu_pmu: too many tasks suspend it at once; counting stops\n");
}

static noinline void note_return(struct gpu_pmu_gate *gate)
{
	struct gpu_pmu_suspender *suspender;
	unsigned long flags;

	raw_spin_lock_irqsave(&gate->lock, flags);
	suspender = gpu_pmu_gate_find_suspender(gate);
	if (suspender && !--suspender->depth)
		*suspender = gate->suspenders[--gate->nr_suspenders];
	gpu_pmu_gate_evaluate(gate, gate->dev->power.runtime_status);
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

int gpu_pmu_gate_follow_calls(struct gpu_pmu_gate *gate)
{
	int err;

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
	if (!err)
		return 0;

	unregister_trace_rpm_resume(on_other_call, gate);
remove_idle:
	unregister_trace_rpm_idle(on_other_call, gate);
remove_return:
	unregister_trace_rpm_return_int(on_return, gate);
	tracepoint_synchronize_unregister();
	return err;
}

/* The hooks may still be running when this returns. */
void gpu_pmu_gate_unfollow_calls(struct gpu_pmu_gate *gate)
{
	unregister_trace_rpm_suspend(on_suspend, gate);
	unregister_trace_rpm_resume(on_other_call, gate);
	unregister_trace_rpm_idle(on_other_call, gate);
	unregister_trace_rpm_return_int(on_return, gate);
}
