// SPDX-License-Identifier: GPL-2.0
/*
 * Before Linux 6.9, no tracepoint announces a change of runtime PM status. So hook the
 * tracepoints at the runtime PM core's calls and returns instead, and keep a list of the
 * tasks that may be suspending a device. The hooks run under that device's PM lock.
 */

#include <linux/pm_runtime.h>
#include <linux/sched.h>
#include <trace/events/rpm.h>

#include "rpm_calls.h"

/* Returns the current task's entry, or NULL if it is not suspending the device. */
struct gpu_pmu_suspender *gpu_pmu_rpm_calls_find_current(struct gpu_pmu_rpm_calls *calls)
{
	for (unsigned int i = 0; i < calls->nr_suspenders; i++) {
		if (calls->suspenders[i].task == current)
			return &calls->suspenders[i];
	}
	return NULL;
}

/*
 * A task that finds a suspend under way waits, and may then suspend the device
 * again with no further tracepoint. So a task stays on the list until it has itself
 * returned. One tracepoint marks the return from idle, suspend and resume alike,
 * and these nest, so all three calls are counted.
 */
static noinline void note_call(struct gpu_pmu_rpm_calls *calls, bool may_suspend)
{
	struct gpu_pmu_suspender *suspender = gpu_pmu_rpm_calls_find_current(calls);

	if (suspender) {
		suspender->depth++;
	} else if (may_suspend && calls->nr_suspenders < RPM_CALLS_MAX_SUSPENDERS) {
		suspender = &calls->suspenders[calls->nr_suspenders++];
		*suspender = (struct gpu_pmu_suspender) { .task = current, .depth = 1 };
	} else if (may_suspend) {
		calls->jammed = true;
		dev_warn_once(calls->dev, "gpu_pmu: too many tasks suspend it at once; counting stops\n");
	}
	calls->notify(calls);
}

static noinline void note_return(struct gpu_pmu_rpm_calls *calls)
{
	struct gpu_pmu_suspender *suspender = gpu_pmu_rpm_calls_find_current(calls);

	if (suspender && !--suspender->depth)
		*suspender = calls->suspenders[--calls->nr_suspenders];
	calls->notify(calls);
}

/*
 * Many drivers call runtime PM for each job. Keep that cheap by ignoring calls on a
 * device that is active and already known to be.
 */
static bool is_of_interest(const struct gpu_pmu_rpm_calls *calls, struct device *dev)
{
	return dev == calls->dev && (!calls->quiet || dev->power.runtime_status != RPM_ACTIVE) &&
	       calls->ready;
}

static void on_other_call(void *calls, struct device *dev, int rpm_flags)
{
	if (is_of_interest(calls, dev))
		note_call(calls, false);
}

static void on_suspend(void *data, struct device *dev, int rpm_flags)
{
	struct gpu_pmu_rpm_calls *calls = data;

	if (rpm_flags & RPM_ASYNC)
		on_other_call(calls, dev, rpm_flags);
	else if (dev == calls->dev && calls->ready)
		note_call(calls, true);
}

static void on_return(void *calls, struct device *dev, unsigned long ip, int result)
{
	if (is_of_interest(calls, dev))
		note_return(calls);
}

static void set_ready(struct gpu_pmu_rpm_calls *calls, bool ready)
{
	spin_lock_irq(&calls->dev->power.lock);
	calls->ready = ready;
	spin_unlock_irq(&calls->dev->power.lock);
}

/* The caller has set dev and notify in @calls, and zeroed the rest. */
int gpu_pmu_rpm_calls_follow(struct gpu_pmu_rpm_calls *calls)
{
	int err;

	err = register_trace_rpm_return_int(on_return, calls);
	if (err)
		return err;
	err = register_trace_rpm_idle(on_other_call, calls);
	if (err)
		goto remove_return;
	err = register_trace_rpm_resume(on_other_call, calls);
	if (err)
		goto remove_idle;
	err = register_trace_rpm_suspend(on_suspend, calls);
	if (err)
		goto remove_resume;

	set_ready(calls, true);
	return 0;

remove_resume:
	unregister_trace_rpm_resume(on_other_call, calls);
remove_idle:
	unregister_trace_rpm_idle(on_other_call, calls);
remove_return:
	unregister_trace_rpm_return_int(on_return, calls);
	tracepoint_synchronize_unregister();
	return err;
}

/* The hooks may still be running when this returns. */
void gpu_pmu_rpm_calls_unfollow(struct gpu_pmu_rpm_calls *calls)
{
	set_ready(calls, false);
	unregister_trace_rpm_suspend(on_suspend, calls);
	unregister_trace_rpm_resume(on_other_call, calls);
	unregister_trace_rpm_idle(on_other_call, calls);
	unregister_trace_rpm_return_int(on_return, calls);
}
