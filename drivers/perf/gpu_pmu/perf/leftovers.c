// SPDX-License-Identifier: GPL-2.0
/*
 * Holds the module for events that are not ours.
 *
 * A software event in a group with one of ours lives in our PMU's context, and stays there after
 * ours is closed. It holds no reference on the module, yet perf goes on calling our PMU for it.
 * perf does not say when the event leaves, so a work item holds the module and looks from time to
 * time.
 */

#include <linux/cpu.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "perf/perf.h"

/* Does perf keep more than @own events in the contexts of a PMU that has no users? */
static bool has_leftovers(struct gpu_pmu_perf *perf, unsigned int own)
{
	unsigned int events = 0;
	int cpu;

	/* Each of our own events holds the module, and checks again when it is closed. */
	if (gpu_pmu_totals_in_use(perf->totals))
		return false;

	/* Keep CPU hotplug out: an event that it is moving is in no context for a while. */
	cpus_read_lock();
	for_each_possible_cpu(cpu)
		events += gpu_pmu_context_events(&perf->pmu, cpu);
	cpus_read_unlock();
	return events > own;
}

/* The work owns one reference on the module each time that it is queued. */
static void look_again(struct gpu_pmu_perf *perf, unsigned int delay)
{
	WRITE_ONCE(perf->leftover_delay, delay);
	__module_get(THIS_MODULE);
	if (mod_delayed_work(system_power_efficient_wq, &perf->leftover_work, delay))
		module_put(THIS_MODULE);
}

void gpu_pmu_leftovers_work(struct work_struct *work)
{
	struct gpu_pmu_perf *perf = container_of(work, typeof(*perf), leftover_work.work);

	if (has_leftovers(perf, 0))
		look_again(perf, min_t(unsigned int, 2 * READ_ONCE(perf->leftover_delay), HZ));
	/* Unloading waits for this function to return. */
	module_put(THIS_MODULE);
}

/* Call it when @event has been closed with the core, and not under perf's context mutex. */
void gpu_pmu_leftovers_check(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);

	/* An event whose open failed never entered a context. */
	if (has_leftovers(perf, event->ctx ? 1 : 0))
		look_again(perf, 1);
}
