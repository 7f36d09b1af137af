// SPDX-License-Identifier: GPL-2.0
/* Chooses the CPU that owns a partition's events, and moves them when it goes. */

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/moduleparam.h>
#include <linux/sched/isolation.h>

#include "compat/compat.h"
#include "partition.h"

static int preferred_cpu = -1;
module_param_named(cpu, preferred_cpu, int, 0444);
MODULE_PARM_DESC(cpu, "CPU that owns the events while it is online (default: a housekeeping CPU)");

static enum cpuhp_state hotplug_state;

static int choose_cpu(int leaving)
{
	int cpu;

	if (preferred_cpu >= 0 && preferred_cpu != leaving && cpu_online(preferred_cpu))
		return preferred_cpu;

	for_each_online_cpu(cpu) {
		if (cpu != leaving && housekeeping_cpu(cpu, HK_TYPE_TIMER) &&
		    housekeeping_cpu(cpu, HK_TYPE_DOMAIN))
			return cpu;
	}
	return leaving < 0 ? cpumask_first(cpu_online_mask) :
			     cpumask_any_but(cpu_online_mask, leaving);
}

static void move_events(struct gpu_pmu_partition *part, int from, int to)
{
	WRITE_ONCE(part->cpu, to);
	/* Without events there may be no PMU yet, either. */
	if (!data_race(part->totals.in_use))
		return;

	perf_pmu_migrate_context(&part->pmu, from, to);
	/* Only now, when an open lost-samples event counts again. */
	gpu_pmu_partition_lose(part);
}

/* An open that raced a move has left its event on the former owner. */
static bool has_strays(struct gpu_pmu_partition *part, int cpu)
{
	/* Without events there may be no PMU yet, and so no contexts. */
	return data_race(part->totals.in_use) && gpu_pmu_context_events(&part->pmu, cpu);
}

static int cpu_came(unsigned int cpu, struct hlist_node *node)
{
	struct gpu_pmu_partition *part = hlist_entry(node, struct gpu_pmu_partition, hotplug_node);

	if (cpu == preferred_cpu && cpu != part->cpu)
		move_events(part, part->cpu, cpu);
	return 0;
}

static int cpu_leaves(unsigned int cpu, struct hlist_node *node)
{
	struct gpu_pmu_partition *part = hlist_entry(node, struct gpu_pmu_partition, hotplug_node);
	int successor = choose_cpu(cpu);

	if (cpu == part->cpu && successor < nr_cpu_ids)
		move_events(part, cpu, successor);
	else if (cpu != part->cpu && has_strays(part, cpu))
		move_events(part, cpu, part->cpu);
	return 0;
}

int gpu_pmu_hotplug_add(struct gpu_pmu_partition *part)
{
	int err = cpuhp_state_add_instance_nocalls(hotplug_state, &part->hotplug_node);

	/* Chosen second, so that the callbacks see every change after the choice. */
	cpus_read_lock();
	part->cpu = choose_cpu(-1);
	cpus_read_unlock();
	return err;
}

void gpu_pmu_hotplug_remove(struct gpu_pmu_partition *part)
{
	cpuhp_state_remove_instance_nocalls(hotplug_state, &part->hotplug_node);
}

int __init gpu_pmu_hotplug_init(void)
{
	int state;

	if (preferred_cpu != -1 && (preferred_cpu >= nr_cpu_ids || !cpu_possible(preferred_cpu))) {
		pr_err("gpu_pmu: cpu=%d: there is no such CPU\n", preferred_cpu);
		return -EINVAL;
	}

	state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "perf/gpu_pmu:online", cpu_came,
					cpu_leaves);
	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void gpu_pmu_hotplug_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
