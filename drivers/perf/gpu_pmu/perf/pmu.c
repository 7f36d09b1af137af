// SPDX-License-Identifier: GPL-2.0
/* A PMU and its callbacks. */

#include <linux/module.h>

#include "compat/compat.h"
#include "perf/perf.h"

static void gpu_pmu_read(struct perf_event *event)
{
	gpu_pmu_advance(event, GPU_PMU_COUNT);
}

/*
 * perf stops an event that stays added only to throttle it or change its period. The baseline
 * stays, so that the count misses nothing meanwhile.
 */
static void gpu_pmu_start(struct perf_event *event, int flags)
{
	/* A sampling event's count moves with its samples, so a read has nothing to add. */
	WRITE_ONCE(event->hw.state, is_sampling_event(event) ? PERF_HES_UPTODATE : 0);
	if (is_sampling_event(event))
		gpu_pmu_sampling_start(event);
}

static void gpu_pmu_stop(struct perf_event *event, int flags)
{
	WRITE_ONCE(event->hw.state, event->hw.state | PERF_HES_STOPPED);
	if (flags & PERF_EF_UPDATE)
		gpu_pmu_advance(event, GPU_PMU_COUNT_AND_STOP);
}

/* Deals with the first time that @event is added after perf has moved it to this CPU. */
static void follow_move(struct perf_event *event)
{
	struct perf_event *sibling;

	/* The work done during the move is missing. The event's next delta will say so. */
	if (gpu_pmu_number(event) == GPU_PMU_LOST_SAMPLES)
		local64_dec(&event->hw.prev_count);

	/* perf has forgotten whether the group has members that only their own CPU can read. */
	if (event->group_leader == event) {
		for_each_sibling_event(sibling, event)
			event->group_caps &= sibling->event_caps;
	}
}

static int gpu_pmu_event_add(struct perf_event *event, int flags)
{
	if (gpu_pmu_owner_delays_group(event))
		return -EAGAIN;

	/* What was counted until now is not this event's, so its first delta is dropped. */
	if (is_sampling_event(event))
		gpu_pmu_sampling_add(event);
	else
		gpu_pmu_advance(event, GPU_PMU_BASELINE_ONLY);

	/* hw.idx is the CPU on which the event was opened, or last added. */
	if (event->hw.idx != smp_processor_id())
		follow_move(event);
	event->hw.idx = smp_processor_id();

	if (flags & PERF_EF_START)
		gpu_pmu_start(event, PERF_EF_RELOAD);
	return 0;
}

static void gpu_pmu_event_del(struct perf_event *event, int flags)
{
	gpu_pmu_stop(event, PERF_EF_UPDATE);
	if (is_sampling_event(event))
		gpu_pmu_sampling_del(event);
}

static void gpu_pmu_enable(struct pmu *pmu)
{
	gpu_pmu_sampling_settle(to_gpu_pmu_perf(pmu));
	gpu_pmu_batch_end(pmu);
}

static void gpu_pmu_start_txn(struct pmu *pmu, unsigned int flags)
{
	gpu_pmu_batch_begin(pmu);
}

/* Events occupy nothing while they are added, so every group fits. */
static int gpu_pmu_commit_txn(struct pmu *pmu)
{
	gpu_pmu_batch_end(pmu);
	return 0;
}

static void gpu_pmu_destroy(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);

	gpu_pmu_sampling_destroy(event);
	perf->close(perf, gpu_pmu_number(event));
	gpu_pmu_leftovers_check(event);
	gpu_pmu_owner_reconsider(perf);
}

/*
 * perf asks whether the caller may count on a whole CPU only after event_init(). By then a caller
 * who may not would have taken a counter slot from those who may, and started the source. Most
 * kernels do not export that check, so put it to perf with a dummy event.
 */
static bool may_open(struct perf_event *event)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.size = sizeof(attr),
		.disabled = 1,
	};
	struct perf_event *dummy;

	/* A sibling's leader has passed the check. A task's event is refused in any case. */
	if (event->group_leader != event || event->cpu < 0 ||
	    (event->attach_state & PERF_ATTACH_TASK) || perfmon_capable())
		return true;

	dummy = perf_event_create_kernel_counter(&attr, event->cpu, NULL, NULL, NULL);
	if (!IS_ERR(dummy))
		perf_event_release_kernel(dummy);
	return PTR_ERR_OR_ZERO(dummy) != -EACCES;
}

/* Returns NULL, or why @event is invalid. */
static const char *check_event(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	/* Newer kernels have more fields here, such as config3. */
	const void *newer = &attr->sig_data + 1;

	if ((attr->config & ~(GPU_PMU_CONFIG_EVENT | GPU_PMU_CONFIG_RAW)) ||
	    attr->config1 || attr->config2 || memchr_inv(newer, 0, (void *)(attr + 1) - newer))
		return "unknown config bits";
	if (gpu_pmu_number(event) == GPU_PMU_NO_EVENT)
		return "0 is no event";
	if (event->cpu < 0 ||
	    ((event->attach_state | event->group_leader->attach_state) & PERF_ATTACH_TASK))
		return "the counters are global, and cannot follow a task";
	/* Not PERF_PMU_CAP_NO_EXCLUDE, since perf sets exclude_guest unasked. */
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
	    attr->exclude_idle || attr->exclude_host)
		return "the counters are global, and cannot exclude a CPU mode";
	if (attr->precise_ip || has_branch_stack(event))
		return "a GPU's counts belong to no CPU instruction";
	/* perf would take every other reader off the PMU while such a group is on it. */
	if (event->group_leader->attr.exclusive)
		return "the counters are shared, and no group can have them to itself";
	if (!is_sampling_event(event))
		return NULL;
	if (!IS_ENABLED(CONFIG_EVENT_TRACING))
		return "sampling needs CONFIG_EVENT_TRACING";
	if (attr->freq && !(attr->sample_type & PERF_SAMPLE_PERIOD))
		return "samples at a frequency mean nothing without PERF_SAMPLE_PERIOD";
	if (gpu_pmu_number(event) == GPU_PMU_SUSPENDED_TIME)
		return "no timer runs to sample suspended-time";
	return NULL;
}

static int refuse(struct perf_event *event, int err, const char *reason)
{
	dev_dbg(event->pmu->dev, "config %#llx refused: %s\n", event->attr.config, reason);
	return err;
}

static int gpu_pmu_event_init(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	struct perf_event *leader = event->group_leader;
	const char *fault;
	int err;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	event->hw.config = event->attr.config;
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	/* First, or the perf tool would retry without kernel mode, and report that EINVAL. */
	if (!may_open(event))
		return refuse(event, -EACCES, "the caller may not count on a whole CPU");
	fault = check_event(event);
	if (fault)
		return refuse(event, -EINVAL, fault);

	err = gpu_pmu_sampling_init(event);
	if (err)
		return refuse(event, err, "no memory to sample");

	/* perf holds its context mutex for a sibling, but not for a leader. */
	err = perf->open(perf, gpu_pmu_number(event), leader == event);
	if (err) {
		gpu_pmu_sampling_destroy(event);
		/*
		 * While its source tried to start, the failed leader counted as a user of the PMU.
		 * An event that was closed meanwhile therefore did not look for leftovers.
		 */
		if (leader == event)
			gpu_pmu_leftovers_check(event);
		return refuse(event, err, err == -ENODEV ? "the partition is detached" :
					  err == -ENOENT ? "the partition lacks this event" :
					  err == -EBUSY ? "no counter slot is free" :
					  "the source did not start");
	}

	event->hw.event_base = (unsigned long)
		&perf->totals->values[gpu_pmu_number(event)][gpu_pmu_is_raw(event)];
	/* A group stays together, also if the owner has changed since its leader was opened. */
	event->cpu = leader != event && leader->pmu == event->pmu ? leader->cpu :
								    READ_ONCE(perf->cpu);
	event->hw.idx = event->cpu;
	/* Any CPU can read the totals, so a read need not interrupt the owner. */
	event->event_caps |= PERF_EV_CAP_READ_ACTIVE_PKG;
	event->group_caps = event->event_caps;
	event->destroy = gpu_pmu_destroy;
	return 0;
}

/* Registers the PMU gpu_pmu_@id. The caller has set its calls, totals, device and partition. */
int gpu_pmu_perf_register(struct gpu_pmu_perf *perf, unsigned int id)
{
	int err;

	perf->batches = alloc_percpu(struct gpu_pmu_batch);
	if (!perf->batches)
		return -ENOMEM;

	snprintf(perf->name, sizeof(perf->name), "gpu_pmu_%u", id);
	gpu_pmu_sampling_setup(perf);
	INIT_DELAYED_WORK(&perf->leftover_work, gpu_pmu_leftovers_work);
	perf->pmu = (struct pmu) {
		.module		= THIS_MODULE,
		.attr_groups	= gpu_pmu_attr_groups,
		.task_ctx_nr	= perf_invalid_context,
		/* Samples come from a timer, so any clock may stamp them. */
		.capabilities	= PERF_PMU_CAP_NO_NMI | GPU_PMU_CAP_SAMPLING,
		.event_init	= gpu_pmu_event_init,
		.add		= gpu_pmu_event_add,
		.del		= gpu_pmu_event_del,
		.start		= gpu_pmu_start,
		.stop		= gpu_pmu_stop,
		.read		= gpu_pmu_read,
		.pmu_disable	= gpu_pmu_batch_begin,
		.pmu_enable	= gpu_pmu_enable,
		.start_txn	= gpu_pmu_start_txn,
		.commit_txn	= gpu_pmu_commit_txn,
		.cancel_txn	= gpu_pmu_batch_end,
	};

	err = gpu_pmu_owner_add(perf);
	if (!err) {
		err = perf_pmu_register(&perf->pmu, perf->name, -1);
		if (err)
			gpu_pmu_owner_remove(perf);
	}
	if (err)
		free_percpu(perf->batches);
	return err;
}

/* The PMU must have no events. */
void gpu_pmu_perf_unregister(struct gpu_pmu_perf *perf)
{
	gpu_pmu_owner_remove(perf);
	cancel_delayed_work_sync(&perf->leftover_work);
	/* A wake call may still be queued. perf waits for one that is running. */
	while (test_bit(0, &perf->wake_pending))
		cond_resched();
	perf_pmu_unregister(&perf->pmu);
	free_percpu(perf->batches);
}
