// SPDX-License-Identifier: GPL-2.0
/* A partition's life: its sources come and go, and are enabled while events are open. */

#include <linux/device.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "core/partition.h"
#include "perf/sampling.h"

/* Call it after a change of sources or power, and outside the totals' lock. */
void gpu_pmu_partition_update_timers(struct gpu_pmu_partition *part)
{
	gpu_pmu_poll_update(&part->poll);
	gpu_pmu_sampling_wake(&part->perf);
}

static int set_enabled(struct gpu_pmu_source *source, bool enabled)
{
	struct gpu_pmu_input *input = &source->input;
	int err = 0;

	lockdep_assert_held(&source->part->enable_lock);

	if (enabled == source->enabled)
		return 0;
	if (enabled && input->ops.enable)
		err = input->ops.enable(input->priv);
	else if (!enabled && input->ops.disable)
		input->ops.disable(input->priv);
	if (!err)
		source->enabled = enabled;
	return err;
}

/*
 * Enables the attached sources if events are open, and disables them if not. The totals
 * treat a source as blind until then, which flags any event that is counting already.
 *
 * Returns the error of a source that failed to start, unless another one can count
 * @event. With GPU_PMU_NO_EVENT there is no opener to tell, so the error is logged.
 */
static int follow_users(struct gpu_pmu_partition *part, unsigned int event)
{
	bool used = gpu_pmu_totals_have_users(&part->totals);
	struct gpu_pmu_source *source;
	u64 served = 0;
	int result = 0;

	list_for_each_entry(source, &part->sources, node) {
		struct gpu_pmu_input *input = &source->input;
		u64 wanted = READ_ONCE(input->snapshot.wanted);
		int err;

		if (!source->attached)
			continue;
		if (used && input->ops.want && (!source->enabled || wanted != source->wanted))
			input->ops.want(input->priv, wanted, event == GPU_PMU_NO_EVENT);
		source->wanted = wanted;
		err = set_enabled(source, used);
		gpu_pmu_totals_set_enabled(&part->totals, &source->input, source->enabled);
		if (!err)
			served |= source->input.offered | gpu_pmu_events_of(GPU_PMU_KIND_STATUS);
		else if (event == GPU_PMU_NO_EVENT)
			dev_warn_ratelimited(part->perf.pmu.dev, "cannot start its source %s: %pe\n",
					     source->input.label.name, ERR_PTR(err));
		result = err ?: result;
	}
	return served & BIT_ULL(event) ? 0 : result;
}

static int lock_and_follow_users(struct gpu_pmu_partition *part, unsigned int event)
{
	int err;

	mutex_lock(&part->enable_lock);
	err = follow_users(part, event);
	mutex_unlock(&part->enable_lock);
	return err;
}

static void enable_work_fn(struct work_struct *work)
{
	lock_and_follow_users(container_of(work, struct gpu_pmu_partition, enable_work),
			      GPU_PMU_NO_EVENT);
}

static void close_event(struct gpu_pmu_perf *perf, unsigned int event)
{
	struct gpu_pmu_partition *part = container_of(perf, struct gpu_pmu_partition, perf);

	gpu_pmu_totals_unuse(&part->totals, event);
	gpu_pmu_poll_update(&part->poll);
	lock_and_follow_users(part, GPU_PMU_NO_EVENT);
}

static int open_event(struct gpu_pmu_perf *perf, unsigned int event, bool may_wait)
{
	struct gpu_pmu_partition *part = container_of(perf, struct gpu_pmu_partition, perf);
	int err = gpu_pmu_totals_use(&part->totals, event);

	if (err)
		return err;
	gpu_pmu_poll_update(&part->poll);

	/* Enabling may take the CPU hotplug lock, and perf's context mutex nests inside that. */
	if (!may_wait) {
		schedule_work(&part->enable_work);
		return 0;
	}

	err = lock_and_follow_users(part, event);
	if (err)
		close_event(perf, event);
	return err;
}

static const struct gpu_pmu_perf_ops perf_ops = { .open = open_event, .close = close_event };

void gpu_pmu_partition_add_source(struct gpu_pmu_partition *part, struct gpu_pmu_source *source)
{
	source->part = part;
	mutex_lock(&part->enable_lock);
	list_add_tail(&source->node, &part->sources);
	mutex_unlock(&part->enable_lock);
}

/* The source must be detached. */
void gpu_pmu_partition_remove_source(struct gpu_pmu_source *source)
{
	mutex_lock(&source->part->enable_lock);
	list_del(&source->node);
	mutex_unlock(&source->part->enable_lock);
}

/* Makes a source count, unless it does already. */
void gpu_pmu_partition_attach(struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *part = source->part;

	if (source->attached)
		return;

	mutex_lock(&part->enable_lock);
	source->attached = true;
	gpu_pmu_totals_attach(&part->totals, &source->input);
	follow_users(part, GPU_PMU_NO_EVENT);
	mutex_unlock(&part->enable_lock);
	gpu_pmu_partition_update_timers(part);
}

/* Stops a source from counting, if it does. */
void gpu_pmu_partition_detach(struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *part = source->part;

	if (!source->attached)
		return;

	mutex_lock(&part->enable_lock);
	/*
	 * A push source hands over its last counts as it is disabled, so it must still be
	 * attached then. A pulled one must still be enabled for its last snapshot.
	 */
	if (!source->input.ops.snapshot)
		set_enabled(source, false);
	gpu_pmu_totals_detach(&part->totals, &source->input);
	set_enabled(source, false);
	source->attached = false;
	mutex_unlock(&part->enable_lock);
	gpu_pmu_partition_update_timers(part);
}

int gpu_pmu_partition_set_device(struct gpu_pmu_partition *part, const char *device,
				 unsigned int number)
{
	const char *name = kstrdup(device, GFP_KERNEL);
	unsigned long flags;

	if (!name)
		return -ENOMEM;

	flags = gpu_pmu_lock(&part->totals.lock);
	swap(part->perf.device, name);
	WRITE_ONCE(part->perf.partition, number);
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
	gpu_pmu_poll_setup(&part->poll, &part->totals);
	INIT_LIST_HEAD(&part->sources);
	mutex_init(&part->enable_lock);
	INIT_WORK(&part->enable_work, enable_work_fn);
	part->perf.ops = &perf_ops;
	part->perf.totals = &part->totals;

	err = gpu_pmu_partition_set_device(part, device, number) ?:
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
	mutex_destroy(&part->enable_lock);
	kfree(part->perf.device);
	kfree(part);
}
