// SPDX-License-Identifier: GPL-2.0
/*
 * The perf callbacks. An event is only a baseline against a total that all
 * events share, so no reader can disturb another, and adding one never fails.
 */

#include <linux/module.h>

#include "compat/compat.h"
#include "delta.h"
#include "sampling.h"

static __always_inline void read_kept_total(struct perf_event *event)
{
	/* In this order, the baseline cannot be the newer of the two. */
	s64 baseline = local64_read(&event->hw.prev_count);
	u64 total = gpu_pmu_kept_total(event);

	/* If a read interrupts this one, that read does the counting. */
	if (likely(local64_try_cmpxchg(&event->hw.prev_count, &baseline, total)))
		local64_add(total - baseline, &event->count);
}

/* These two stand apart, so that a read that needs no snapshot saves no registers. */
static noinline void read_in_batch(struct perf_event *event, struct gpu_pmu_partition *part)
{
	local64_add(gpu_pmu_batch_delta(part, event), &event->count);
}

static noinline void refresh_and_read(struct perf_event *event, struct gpu_pmu_partition *part)
{
	gpu_pmu_refresh(part);
	read_kept_total(event);
}

static void gpu_pmu_read(struct perf_event *event)
{
	if (event->hw.state & PERF_HES_UPTODATE)
		return;

	if (gpu_pmu_may_lock()) {
		struct gpu_pmu_partition *part = to_partition(event->pmu);

		if (gpu_pmu_in_batch(part))
			return read_in_batch(event, part);
		/* Pairs with replan(). */
		if (smp_load_acquire(&part->totals.due))
			return refresh_and_read(event, part);
	}
	read_kept_total(event);
}

/*
 * perf stops an event that stays added only to throttle it or change its period.
 * The baseline stays, so that the count misses nothing meanwhile.
 */
static void gpu_pmu_start(struct perf_event *event, int flags)
{
	/* A sampling event's count moves with its samples, so a read has nothing to add. */
	event->hw.state = is_sampling_event(event) ? PERF_HES_UPTODATE : 0;
	if (is_sampling_event(event))
		gpu_pmu_sampling_start(event);
}

static void gpu_pmu_stop(struct perf_event *event, int flags)
{
	event->hw.state |= PERF_HES_STOPPED;
	if (flags & PERF_EF_UPDATE) {
		gpu_pmu_read(event);
		event->hw.state |= PERF_HES_UPTODATE;
	}
}

static int gpu_pmu_add(struct perf_event *event, int flags)
{
	/* What was counted until now is not this event's, so its first delta is dropped. */
	if (is_sampling_event(event))
		gpu_pmu_sampling_add(event);
	else
		gpu_pmu_event_delta(to_partition(event->pmu), event);

	/* A read may interrupt this, and must not run before the baseline is there. */
	barrier();
	if (flags & PERF_EF_START)
		gpu_pmu_start(event, PERF_EF_RELOAD);
	return 0;
}

static void gpu_pmu_del(struct perf_event *event, int flags)
{
	gpu_pmu_stop(event, PERF_EF_UPDATE);
	if (is_sampling_event(event))
		gpu_pmu_sampling_del(event);
}

static void gpu_pmu_disable(struct pmu *pmu)
{
	gpu_pmu_batch_begin(to_partition(pmu));
}

static void gpu_pmu_enable(struct pmu *pmu)
{
	gpu_pmu_sampling_settle(to_partition(pmu));
	gpu_pmu_batch_end(to_partition(pmu));
}

/*
 * A group read runs nothing but its members' reads, so it can hold the lock
 * throughout, under which each of them takes the kept total. That saves the
 * copy that a batch makes.
 */
static void gpu_pmu_start_txn(struct pmu *pmu, unsigned int flags)
	__acquires(&to_partition(pmu)->lock)
{
	struct gpu_pmu_partition *part = to_partition(pmu);

	if (flags != PERF_PMU_TXN_READ) {
		gpu_pmu_batch_begin(part);
		__acquire(&part->lock);
		return;
	}

	__gpu_pmu_lock(&part->lock);
	gpu_pmu_snapshot_refresh(&part->totals);
}

static int gpu_pmu_commit_txn(struct pmu *pmu)
	__releases(&to_partition(pmu)->lock)
{
	struct gpu_pmu_partition *part = to_partition(pmu);

	/* perf starts no transaction under one of our locks, so this tells the two apart. */
	if (__this_cpu_read(gpu_pmu_locks_held)) {
		__gpu_pmu_unlock(&part->lock);
	} else {
		__release(&part->lock);
		gpu_pmu_batch_end(part);
	}
	return 0;
}

static void gpu_pmu_cancel_txn(struct pmu *pmu)
	__releases(&to_partition(pmu)->lock)
{
	gpu_pmu_commit_txn(pmu);
}

static void gpu_pmu_destroy(struct perf_event *event)
{
	gpu_pmu_sampling_destroy(event);
	gpu_pmu_partition_unuse(to_partition(event->pmu), gpu_pmu_event_number(event));
	gpu_pmu_context_leave(event);
}

/* Returns NULL, or why @event is invalid. */
static const char *check_event(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if ((attr->config & ~(GPU_PMU_CONFIG_EVENT | GPU_PMU_CONFIG_RAW)) ||
	    gpu_pmu_has_extra_config(attr))
		return "unknown config bits";
	if (gpu_pmu_event_number(event) == GPU_PMU_NO_EVENT)
		return "0 is no event";
	if (event->cpu < 0 || (event->attach_state & PERF_ATTACH_TASK))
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
	if (gpu_pmu_event_number(event) == GPU_PMU_SUSPENDED_TIME)
		return "no timer runs to sample suspended-time";
	return NULL;
}

static const char *explain(int err)
{
	switch (err) {
	case -ENODEV:
		return "the partition is detached";
	case -ENOENT:
		return "the partition lacks this event";
	case -EBUSY:
		return "no counter slot is free";
	default:
		return "the source did not start";
	}
}

static int refuse(struct perf_event *event, int err, const char *reason)
{
	dev_dbg(event->pmu->dev, "config %#llx refused: %s\n", event->attr.config, reason);
	return err;
}

static int gpu_pmu_event_init(struct perf_event *event)
{
	struct gpu_pmu_partition *part = to_partition(event->pmu);
	const char *fault;
	int err;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	event->hw.config = event->attr.config;
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	fault = check_event(event);
	if (fault)
		return refuse(event, -EINVAL, fault);

	err = gpu_pmu_sampling_init(event);
	if (err)
		return refuse(event, err, "no memory to sample");

	/* perf holds its context mutex for a sibling, but not for a leader. */
	err = gpu_pmu_partition_use(part, gpu_pmu_event_number(event),
				    event->group_leader == event);
	if (err) {
		gpu_pmu_sampling_destroy(event);
		/* A leader was a user for as long as its source tried to start. */
		if (event->group_leader == event)
			gpu_pmu_context_leave(event);
		return refuse(event, err, explain(err));
	}

	event->hw.event_base = (unsigned long)
		&part->totals.total[gpu_pmu_event_number(event)][gpu_pmu_event_is_raw(event)];
	event->cpu = READ_ONCE(part->cpu);
	event->destroy = gpu_pmu_destroy;
	return 0;
}

void gpu_pmu_event_setup(struct gpu_pmu_partition *part)
{
	part->batch.cpu = -1;
	part->pmu = (struct pmu) {
		.module		= THIS_MODULE,
		.attr_groups	= gpu_pmu_attr_groups,
		.task_ctx_nr	= perf_invalid_context,
		/* Samples come from a timer, so any clock may stamp them. */
		.capabilities	= PERF_PMU_CAP_NO_NMI | GPU_PMU_CAP_SAMPLING,
		.event_init	= gpu_pmu_event_init,
		.add		= gpu_pmu_add,
		.del		= gpu_pmu_del,
		.start		= gpu_pmu_start,
		.stop		= gpu_pmu_stop,
		.read		= gpu_pmu_read,
		.pmu_disable	= gpu_pmu_disable,
		.pmu_enable	= gpu_pmu_enable,
		.start_txn	= gpu_pmu_start_txn,
		.commit_txn	= gpu_pmu_commit_txn,
		.cancel_txn	= gpu_pmu_cancel_txn,
	};
}
