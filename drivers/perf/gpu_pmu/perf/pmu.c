// SPDX-License-Identifier: GPL-2.0
/* A PMU and its callbacks. */

#include <linux/module.h>

#include "compat/compat.h"
#include "perf/perf.h"

/*
 * perf stops an event that stays added only to throttle it or change its period. It counts on
 * meanwhile, and only its samples stop.
 */
static void gpu_pmu_start(struct perf_event *event, int flags)
{
	event->hw.state = 0;
	if (is_sampling_event(event))
		gpu_pmu_sampling_start(gpu_pmu_reader_of(event)->sampler);
}

static void gpu_pmu_stop(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
}

/*
 * perf removes and adds back every running event whenever one is opened or enabled. If each
 * removal stopped the event, it would lose the work in between, and be marked as ending early.
 * So events only start and stop once perf has finished, and a removal and an addition cancel out.
 */
static void switch_later(struct perf_event *event)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(to_gpu_pmu_perf(event->pmu)->batches);
	struct hlist_node *node = &gpu_pmu_reader_of(event)->switch_node;

	if (hlist_unhashed(node))
		hlist_add_head(node, &batch->switching);
	else
		hlist_del_init(node);
}

static int gpu_pmu_event_add(struct perf_event *event, int flags)
{
	struct perf_event *sibling;

	if (gpu_pmu_owner_delays_group(event))
		return -EAGAIN;

	/* A move makes perf forget whether a group has members that only their own CPU can read. */
	if (gpu_pmu_reader_of(event)->cpu != smp_processor_id() && event->group_leader == event) {
		for_each_sibling_event(sibling, event)
			event->group_caps &= sibling->event_caps;
	}

	switch_later(event);
	if (flags & PERF_EF_START)
		gpu_pmu_start(event, PERF_EF_RELOAD);
	return 0;
}

static void gpu_pmu_event_del(struct perf_event *event, int flags)
{
	gpu_pmu_stop(event, PERF_EF_UPDATE);
	switch_later(event);
}

static void gpu_pmu_disable(struct pmu *pmu)
{
}

/* perf has finished adding and removing events, and has brought their times up to date. */
static void gpu_pmu_enable(struct pmu *pmu)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(pmu);
	struct hlist_head *readers = &this_cpu_ptr(perf->batches)->switching;
	struct gpu_pmu_reader *reader;
	struct hlist_node *next;

	if (hlist_empty(readers))
		return;

	gpu_pmu_count_switch(perf->totals, readers);
	hlist_for_each_entry_safe(reader, next, readers, switch_node) {
		hlist_del_init(&reader->switch_node);
		reader->cpu = smp_processor_id();
		if (reader->sampler && reader->counting)
			gpu_pmu_sampling_begin(perf, reader->sampler);
		else if (reader->sampler)
			gpu_pmu_sampling_end(perf, reader->sampler);
	}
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

static void free_reader(struct perf_event *event)
{
	struct gpu_pmu_reader *reader = gpu_pmu_reader_of(event);

	if (reader && reader->sampler)
		gpu_pmu_sampling_destroy(reader->sampler);
	gpu_pmu_count_destroy(event);
}

static unsigned int number_of(const struct perf_event *event)
{
	return FIELD_GET(GPU_PMU_CONFIG_EVENT, event->attr.config);
}

static void gpu_pmu_destroy(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);

	free_reader(event);
	perf->close(perf, number_of(event));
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

	if ((attr->config & ~(GPU_PMU_CONFIG_EVENT | GPU_PMU_CONFIG_RAW)) ||
	    gpu_pmu_has_more_config(attr))
		return "unknown config bits";
	if (number_of(event) == GPU_PMU_NO_EVENT)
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
	if (number_of(event) == GPU_PMU_SUSPENDED_TIME)
		return "no timer runs to sample suspended-time";
	return NULL;
}

static int gpu_pmu_event_init(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	struct perf_event *leader = event->group_leader;
	struct gpu_pmu_reader *reader;
	const char *fault;
	int err;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	event->hw.state = PERF_HES_STOPPED;
	/* First, or the perf tool would retry without kernel mode, and report that EINVAL. */
	if (!may_open(event))
		return gpu_pmu_refuse(event, -EACCES, "the caller may not count on a whole CPU");
	fault = check_event(event);
	if (fault)
		return gpu_pmu_refuse(event, -EINVAL, fault);

	err = gpu_pmu_count_init(event);
	if (!err && is_sampling_event(event))
		err = gpu_pmu_sampling_init(event);
	if (err) {
		free_reader(event);
		return gpu_pmu_refuse(event, err, "there is no memory");
	}

	/* perf holds its context mutex for a sibling, but not for a leader. */
	err = perf->open(perf, number_of(event), leader == event);
	if (err) {
		free_reader(event);
		/*
		 * While its source tried to start, the failed leader counted as a user of the PMU.
		 * An event that was closed meanwhile therefore skipped this check, so do it now.
		 */
		if (leader == event)
			gpu_pmu_leftovers_check(event);
		return gpu_pmu_refuse(event, err,
				      err == -ENODEV ? "the partition is detached" :
				      err == -ENOENT ? "the partition lacks this event" :
				      err == -EBUSY ? "no counter slot is free" :
				      "the source did not start");
	}

	/* A group stays together, also if the owner has changed since its leader was opened. */
	event->cpu = leader != event && leader->pmu == event->pmu ? leader->cpu :
								    READ_ONCE(perf->cpu);
	reader = gpu_pmu_reader_of(event);
	reader->total = gpu_pmu_amount_in(&perf->totals->values[reader->number], reader->raw);
	gpu_pmu_home(event) = event->cpu;
	reader->cpu = event->cpu;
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
		.read		= gpu_pmu_count_read,
		.pmu_disable	= gpu_pmu_disable,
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
	gpu_pmu_sampling_teardown(perf);
	perf_pmu_unregister(&perf->pmu);
	free_percpu(perf->batches);
}
