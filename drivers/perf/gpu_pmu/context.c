// SPDX-License-Identifier: GPL-2.0
/*
 * Holds the module for events that are not ours.
 *
 * A software event in a group with one of ours lives in our PMU's context, and
 * stays there after ours is closed. It holds no reference on the module, yet perf
 * goes on calling our PMU for it. perf does not say when it leaves, so we look.
 */

#include <linux/cpu.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "partition.h"

/* Does perf keep more than @own events in the contexts of a PMU that has no users? */
static bool has_leftovers(struct gpu_pmu_partition *part, unsigned int own)
{
	unsigned int events = 0;
	int cpu;

	/* A user holds the module itself, and this is asked again when it goes. */
	if (gpu_pmu_partition_has_users(part))
		return false;

	/* An event that is on its way to another CPU is in no context. */
	cpus_read_lock();
	for_each_possible_cpu(cpu)
		events += gpu_pmu_context_events(&part->pmu, cpu);
	cpus_read_unlock();
	return events > own;
}

/* The work owns one reference on the module each time that it is queued. */
static void look_again(struct gpu_pmu_partition *part, unsigned int delay)
{
	WRITE_ONCE(part->leftover_delay, delay);
	__module_get(THIS_MODULE);
	if (mod_delayed_work(system_power_efficient_wq, &part->leftover_work, delay))
		module_put(THIS_MODULE);
}

static void leftover_work_fn(struct work_struct *work)
{
	struct gpu_pmu_partition *part = container_of(work, typeof(*part), leftover_work.work);

	if (has_leftovers(part, 0))
		look_again(part, min_t(unsigned int, 2 * READ_ONCE(part->leftover_delay), HZ));
	/* Unloading waits for this function to return. */
	module_put(THIS_MODULE);
}

/* Call it when @event has stopped being a user, and not under perf's context mutex. */
void gpu_pmu_context_leave(struct perf_event *event)
{
	struct gpu_pmu_partition *part = to_partition(event->pmu);

	/* An event whose open failed never entered a context. */
	if (has_leftovers(part, event->ctx ? 1 : 0))
		look_again(part, 1);
}

void gpu_pmu_context_setup(struct gpu_pmu_partition *part)
{
	INIT_DELAYED_WORK(&part->leftover_work, leftover_work_fn);
}
