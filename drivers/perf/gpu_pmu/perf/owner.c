// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses the CPU that owns a PMU's events, and moves them when that changes.
 *
 * A ring buffer may be written by one CPU only, and perf record directs all the events of a CPU
 * into one buffer. An event keeps its buffer when it moves, and if two CPUs then write that, the
 * recording stops for good. So events that share a buffer leave their CPU only while it is offline,
 * and elsewhere take no sample at any other time.
 */

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/moduleparam.h>
#include <linux/sched/isolation.h>

#include "compat/compat.h"
#include "perf/perf.h"

static int preferred_cpu = -1;
module_param_named(cpu, preferred_cpu, int, 0444);
MODULE_PARM_DESC(cpu, "CPU that owns the events while it is online (default: a housekeeping CPU)");

static enum cpuhp_state hotplug_state;

/*
 * Serializes writes to the ring buffer of a CPU that is offline, or is coming or going. Several
 * other CPUs may write there, as each PMU has its own owner. Taken with interrupts off, never in an
 * NMI, and outside the totals' lock and gpu_pmu_job_lock.
 */
raw_spinlock_t gpu_pmu_away_lock = __RAW_SPIN_LOCK_UNLOCKED(gpu_pmu_away_lock);
EXPORT_SYMBOL_GPL(gpu_pmu_away_lock);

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

/* Other events may be writing the buffer of the event's CPU, from there or from elsewhere. */
static bool home_is_busy(const struct perf_event *event)
{
	int home = gpu_pmu_home(event);

	if (home == smp_processor_id())
		return gpu_pmu_cpu_is_arriving(home);
	return cpu_online(home);
}

/* A buffer lists the events that write it. On a list of one, both links lead to the head. */
static bool shares_buffer(const struct perf_event *event)
{
	return READ_ONCE(event->rb) &&
	       READ_ONCE(event->rb_entry.next) != READ_ONCE(event->rb_entry.prev);
}

/* Must @event hold back its samples, since another CPU may be writing the same buffer? */
bool gpu_pmu_owner_bars_buffer(const struct perf_event *event)
{
	return home_is_busy(event) && shares_buffer(event);
}

/*
 * Of the PMU's events on @cpu, does one that was opened on @home share a buffer, or have a leader
 * that does? A software event moves with ours, and only its group can say where it was opened.
 */
static bool has_buffer_of(struct gpu_pmu_perf *perf, int cpu, int home)
{
	struct perf_event_context *context;
	struct perf_event *event;
	bool found = false;

	/* Without users, the PMU may not even be registered yet. */
	if (!gpu_pmu_totals_in_use(perf->totals))
		return false;
	context = gpu_pmu_cpu_context(&perf->pmu, cpu);
	if (!context)
		return false;

	rcu_read_lock();
	list_for_each_entry_rcu(event, &context->event_list, event_entry) {
		struct perf_event *leader = gpu_pmu_leader_of(event);
		struct perf_event *ours = event->pmu == &perf->pmu ? event : leader;

		if (ours->pmu == &perf->pmu && gpu_pmu_home(ours) == home)
			found |= shares_buffer(event) || shares_buffer(leader);
	}
	rcu_read_unlock();
	return found;
}

/*
 * Must @event's group stay off its new CPU for now? Our own samplers hold back their samples during
 * a move, but a software event in their group would not. perf tries again at its next tick, unless
 * the group is pinned: that it would give up for good.
 */
bool gpu_pmu_owner_delays_group(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *member;
	bool found;

	if (!home_is_busy(event) || leader->attr.pinned)
		return false;

	found = leader->pmu != event->pmu && is_sampling_event(leader) && shares_buffer(leader);
	for_each_sibling_event(member, leader)
		found |= member->pmu != event->pmu && is_sampling_event(member) &&
			 shares_buffer(member);
	return found;
}

static void move_events(struct gpu_pmu_perf *perf, int from, int to)
{
	WRITE_ONCE(perf->cpu, to);
	/* Without users, the PMU may not even be registered yet. */
	if (!gpu_pmu_totals_in_use(perf->totals))
		return;

	/* perf waits for a grace period for each PMU, and there can be hundreds. */
	rcu_expedite_gp();
	perf_pmu_migrate_context(&perf->pmu, from, to);
	rcu_unexpedite_gp();
}

static int cpu_came(unsigned int cpu, struct hlist_node *node)
{
	struct gpu_pmu_perf *perf = hlist_entry(node, struct gpu_pmu_perf, hotplug_node);
	int owner = perf->cpu;

	if (cpu == owner || has_buffer_of(perf, owner, owner))
		return 0;
	if (cpu != preferred_cpu && !has_buffer_of(perf, owner, cpu))
		return 0;

	move_events(perf, owner, cpu);
	/* If an event began to share a buffer after the check, it must rejoin the other writers. */
	if (has_buffer_of(perf, cpu, owner))
		move_events(perf, cpu, owner);
	return 0;
}

static int cpu_leaves(unsigned int cpu, struct hlist_node *node)
{
	struct gpu_pmu_perf *perf = hlist_entry(node, struct gpu_pmu_perf, hotplug_node);
	int successor = cpu == perf->cpu ? choose_cpu(cpu) : perf->cpu;
	/* An open that raced a change of owner has left its event on the former one. */
	bool has_events = gpu_pmu_totals_in_use(perf->totals) &&
			  gpu_pmu_context_events(&perf->pmu, cpu);

	if ((cpu == perf->cpu || has_events) && successor < nr_cpu_ids)
		move_events(perf, cpu, successor);
	return 0;
}

/* Returns to the preferred CPU, if only a recording that has now ended kept the PMU from it. */
void gpu_pmu_owner_reconsider(struct gpu_pmu_perf *perf)
{
	unsigned long flags;

	if (preferred_cpu < 0 || READ_ONCE(perf->cpu) == preferred_cpu)
		return;

	cpus_read_lock();
	flags = gpu_pmu_lock(&perf->totals->lock);
	if (!perf->totals->in_use && cpu_online(preferred_cpu))
		WRITE_ONCE(perf->cpu, preferred_cpu);
	gpu_pmu_unlock(&perf->totals->lock, flags);
	cpus_read_unlock();
}

int gpu_pmu_owner_add(struct gpu_pmu_perf *perf)
{
	int err = cpuhp_state_add_instance_nocalls(hotplug_state, &perf->hotplug_node);

	/* Chosen second, so that the callbacks see every change after the choice. */
	cpus_read_lock();
	perf->cpu = choose_cpu(-1);
	cpus_read_unlock();
	return err;
}

void gpu_pmu_owner_remove(struct gpu_pmu_perf *perf)
{
	cpuhp_state_remove_instance_nocalls(hotplug_state, &perf->hotplug_node);
}

int __init gpu_pmu_owner_init(void)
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

void gpu_pmu_owner_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
