// SPDX-License-Identifier: GPL-2.0
/* A partition's life: its sources come and go, and are enabled while events are open. */

#include <linux/wait_bit.h>

#include "core/core.h"

/* @event is being opened, and its opener waits. With GPU_PMU_NO_EVENT, nobody waits. */
static int enable_source(struct gpu_pmu_source *source, u64 in_use, unsigned int event)
{
	struct gpu_pmu_input *input = &source->input;
	const struct gpu_pmu_ops *ops = &input->desc.ops;
	u64 wanted = in_use & input->counted, had = input->enabled ? source->wanted : 0;
	bool late = event == GPU_PMU_NO_EVENT || (wanted & ~had & ~BIT_ULL(event));
	int err = 0;

	if (ops->want && (!input->enabled || wanted != had))
		ops->want(input->priv, wanted, late);
	source->wanted = wanted;
	if (ops->enable && !input->enabled)
		err = ops->enable(input->priv);
	WRITE_ONCE(input->enabled, !err);
	return err;
}

static void disable_source(struct gpu_pmu_input *input)
{
	if (input->desc.ops.disable && input->enabled)
		input->desc.ops.disable(input->priv);
	WRITE_ONCE(input->enabled, false);
}

/*
 * Enables the attached sources if events are open, and disables all others. The totals treat a
 * source as blind until then, which marks any event that is counting already.
 *
 * Returns the error of a source that failed to start, unless another one can count @event. With
 * GPU_PMU_NO_EVENT there is no opener to tell, so the error is logged.
 */
static int follow_users(struct gpu_pmu_partition *part, unsigned int event)
{
	struct gpu_pmu_source *source;
	u64 in_use, served = 0;
	unsigned long flags;
	int result = 0;

	mutex_lock(&part->enable_lock);
	in_use = gpu_pmu_totals_in_use(&part->totals);
	list_for_each_entry(source, &part->sources, node) {
		int err;

		if (!in_use || list_empty(&source->input.node)) {
			disable_source(&source->input);
			continue;
		}
		err = enable_source(source, in_use, event);
		if (!err)
			served |= source->input.offered | gpu_pmu_status_events();
		else if (event == GPU_PMU_NO_EVENT)
			dev_warn_ratelimited(part->perf.pmu.dev, "cannot start its source %s: %pe\n",
					     source->input.label.name, ERR_PTR(err));
		result = err ?: result;
	}
	flags = gpu_pmu_lock(&part->totals.lock);
	gpu_pmu_choose_inputs(&part->totals, 0);
	gpu_pmu_unlock(&part->totals.lock, flags);
	mutex_unlock(&part->enable_lock);
	return served & BIT_ULL(event) ? 0 : result;
}

static void enable_work_fn(struct work_struct *work)
{
	follow_users(container_of(work, struct gpu_pmu_partition, enable_work), GPU_PMU_NO_EVENT);
}

static void close_event(struct gpu_pmu_perf *perf, unsigned int event)
{
	struct gpu_pmu_partition *part = container_of(perf, struct gpu_pmu_partition, perf);

	gpu_pmu_totals_unuse(&part->totals, event);
	gpu_pmu_poll_update(part);
	follow_users(part, GPU_PMU_NO_EVENT);
}

/* A source may take a second to begin counting @event, so hold no lock while waiting for it. */
static void await_sources(struct gpu_pmu_partition *part, unsigned int event)
{
	struct gpu_pmu_source *source;

	mutex_lock(&part->enable_lock);
	list_for_each_entry(source, &part->sources, node) {
		if (!source->input.enabled || !source->input.desc.ops.await)
			continue;
		atomic_inc(&source->nr_awaiting);
		mutex_unlock(&part->enable_lock);
		source->input.desc.ops.await(source->input.priv, event);
		mutex_lock(&part->enable_lock);
		if (atomic_dec_and_test(&source->nr_awaiting))
			wake_up_var(&source->nr_awaiting);
	}
	mutex_unlock(&part->enable_lock);
}

static int open_event(struct gpu_pmu_perf *perf, unsigned int event, bool may_wait)
{
	struct gpu_pmu_partition *part = container_of(perf, struct gpu_pmu_partition, perf);
	int err = gpu_pmu_totals_use(&part->totals, event);

	if (err)
		return err;
	gpu_pmu_poll_update(part);

	/* Enabling may take the CPU hotplug lock, and perf's context mutex nests inside that. */
	if (!may_wait) {
		schedule_work(&part->enable_work);
		return 0;
	}

	err = follow_users(part, event);
	if (err)
		close_event(perf, event);
	else
		await_sources(part, event);
	return err;
}

/* Makes a source count, or stops it. The caller holds registry_lock. */
void gpu_pmu_partition_set_attached(struct gpu_pmu_source *source, bool attached)
{
	struct gpu_pmu_partition *part = source->part;

	if (attached != list_empty(&source->input.node))
		return;

	mutex_lock(&part->enable_lock);
	/*
	 * A push source hands over its last counts as it is disabled, so it must still be attached
	 * then. A pulled one must still be enabled for its last snapshot, and is disabled below.
	 */
	if (!attached && !source->input.desc.ops.snapshot)
		disable_source(&source->input);
	if (attached)
		gpu_pmu_input_attach(&source->input);
	else
		gpu_pmu_input_detach(&source->input);
	mutex_unlock(&part->enable_lock);

	follow_users(part, GPU_PMU_NO_EVENT);
	gpu_pmu_poll_update(part);
	gpu_pmu_sampling_wake(&part->perf);
}

/* Takes a detached source off its partition's list. The caller holds registry_lock. */
void gpu_pmu_partition_unlist(struct gpu_pmu_source *source)
{
	wait_var_event(&source->nr_awaiting, !atomic_read(&source->nr_awaiting));
	mutex_lock(&source->part->enable_lock);
	list_del(&source->node);
	mutex_unlock(&source->part->enable_lock);
}

int gpu_pmu_partition_rename(struct gpu_pmu_partition *part, const char *device,
			     unsigned int number)
{
	const char *name = kstrdup(device, GFP_KERNEL);
	unsigned long flags;

	if (!name)
		return -ENOMEM;

	flags = gpu_pmu_lock(&part->totals.lock);
	swap(part->perf.device, name);
	part->perf.partition = number;
	gpu_pmu_unlock(&part->totals.lock, flags);
	kfree(name);
	return 0;
}

/* Creates the PMU gpu_pmu_@id, with no source. */
struct gpu_pmu_partition *gpu_pmu_partition_create(const char *device, unsigned int number,
						   unsigned int id)
{
	struct gpu_pmu_partition *part = kzalloc(sizeof(*part), GFP_KERNEL);
	int err;

	if (!part)
		return ERR_PTR(-ENOMEM);

	/* ktime_get() would wait for ever if a read interrupted an update of the time. */
	gpu_pmu_totals_init(&part->totals, ktime_get_mono_fast_ns);
	gpu_pmu_poll_setup(&part->poll);
	INIT_LIST_HEAD(&part->sources);
	mutex_init(&part->enable_lock);
	INIT_WORK(&part->enable_work, enable_work_fn);
	part->perf.open = open_event;
	part->perf.close = close_event;
	part->perf.totals = &part->totals;

	err = gpu_pmu_partition_rename(part, device, number) ?:
	      gpu_pmu_perf_register(&part->perf, id);
	if (!err)
		return part;

	kfree(part->perf.device);
	kfree(part);
	return ERR_PTR(err);
}

/* The partition must have no sources and no events. */
void gpu_pmu_partition_destroy(struct gpu_pmu_partition *part)
{
	cancel_work_sync(&part->enable_work);
	hrtimer_cancel(&part->poll.timer);
	gpu_pmu_perf_unregister(&part->perf);
	kfree(part->perf.device);
	kfree(part);
}
