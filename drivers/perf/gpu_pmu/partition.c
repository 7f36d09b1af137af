// SPDX-License-Identifier: GPL-2.0
/* A partition's life: its PMU, its source coming and going, and its users. */

#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "partition.h"
#include "sampling.h"

DEFINE_PER_CPU(unsigned int, gpu_pmu_locks_held);
EXPORT_PER_CPU_SYMBOL_GPL(gpu_pmu_locks_held);

/* Call it after a change to the totals, and outside their lock. */
void gpu_pmu_partition_update_timers(struct gpu_pmu_partition *part)
{
	gpu_pmu_poll_update(part);
	gpu_pmu_sampling_wake(part);
}

void gpu_pmu_partition_lose(struct gpu_pmu_partition *part)
{
	unsigned long flags = gpu_pmu_lock(&part->lock);

	gpu_pmu_totals_lose(&part->totals);
	gpu_pmu_unlock(&part->lock, flags);
	gpu_pmu_sampling_wake(part);
}

static int set_enabled(struct gpu_pmu_source *source, bool enabled)
{
	struct gpu_pmu_feed *feed = source->feed;
	int err = 0;

	lockdep_assert_held(&source->part->enable_lock);

	if (enabled == source->enabled)
		return 0;
	if (enabled && feed->ops.enable)
		err = feed->ops.enable(feed->priv);
	else if (!enabled && feed->ops.disable)
		feed->ops.disable(feed->priv);
	if (!err)
		source->enabled = enabled;
	return err;
}

bool gpu_pmu_partition_has_users(struct gpu_pmu_partition *part)
{
	unsigned long flags = gpu_pmu_lock(&part->lock);
	bool used = part->totals.in_use;

	gpu_pmu_unlock(&part->lock, flags);
	return used;
}

/*
 * Enables the source if it has users, and disables it if not. With @late, events
 * may be counting already, so that what the source missed must be flagged.
 */
static int follow_users(struct gpu_pmu_partition *part, bool late)
{
	struct gpu_pmu_source *source = part->source;
	bool used;
	int err;

	if (!source)
		return 0;

	used = gpu_pmu_partition_has_users(part);
	late &= used && !source->enabled && source->feed->ops.enable;
	err = set_enabled(source, used);
	if (late)
		gpu_pmu_partition_lose(part);
	if (late && err)
		dev_warn(part->pmu.dev, "cannot start its source: %pe\n", ERR_PTR(err));
	return err;
}

static void enable_work_fn(struct work_struct *work)
{
	struct gpu_pmu_partition *part = container_of(work, struct gpu_pmu_partition, enable_work);

	mutex_lock(&part->enable_lock);
	follow_users(part, true);
	mutex_unlock(&part->enable_lock);
}

/*
 * Enabling may take the CPU hotplug lock. A caller that holds perf's context
 * mutex, which nests inside that, must pass false for @may_wait.
 */
int gpu_pmu_partition_use(struct gpu_pmu_partition *part, unsigned int event, bool may_wait)
{
	unsigned long flags = gpu_pmu_lock(&part->lock);
	int err = gpu_pmu_totals_use(&part->totals, event);

	gpu_pmu_unlock(&part->lock, flags);
	if (err)
		return err;

	gpu_pmu_poll_update(part);
	if (!may_wait) {
		schedule_work(&part->enable_work);
		return 0;
	}

	mutex_lock(&part->enable_lock);
	err = follow_users(part, work_busy(&part->enable_work));
	mutex_unlock(&part->enable_lock);
	if (err)
		gpu_pmu_partition_unuse(part, event);
	return err;
}

void gpu_pmu_partition_unuse(struct gpu_pmu_partition *part, unsigned int event)
{
	unsigned long flags = gpu_pmu_lock(&part->lock);

	gpu_pmu_totals_unuse(&part->totals, event);
	gpu_pmu_unlock(&part->lock, flags);
	gpu_pmu_poll_update(part);

	mutex_lock(&part->enable_lock);
	follow_users(part, true);
	mutex_unlock(&part->enable_lock);
}

void gpu_pmu_partition_attach(struct gpu_pmu_partition *part, struct gpu_pmu_source *source)
{
	unsigned long flags;

	mutex_lock(&part->enable_lock);
	part->source = source;

	flags = gpu_pmu_lock(&part->lock);
	strscpy(part->source_name, source->name, sizeof(part->source_name));
	part->method = source->method;
	WRITE_ONCE(part->poll_jitter, source->feed->poll_jitter);
	gpu_pmu_totals_attach(&part->totals, source->feed);
	gpu_pmu_unlock(&part->lock, flags);

	follow_users(part, true);
	mutex_unlock(&part->enable_lock);
	gpu_pmu_partition_update_timers(part);
}

void gpu_pmu_partition_detach(struct gpu_pmu_partition *part)
{
	struct gpu_pmu_source *source = part->source;
	unsigned long flags;

	mutex_lock(&part->enable_lock);
	/* A push source hands over its last counts as it is disabled. */
	if (!source->feed->ops.snapshot)
		set_enabled(source, false);

	flags = gpu_pmu_lock(&part->lock);
	gpu_pmu_totals_detach(&part->totals);
	gpu_pmu_unlock(&part->lock, flags);

	set_enabled(source, false);
	part->source = NULL;
	mutex_unlock(&part->enable_lock);
	gpu_pmu_partition_update_timers(part);
}

/* Creates the PMU gpu_pmu_@id, detached. */
struct gpu_pmu_partition *gpu_pmu_partition_create(const char *device, unsigned int number,
						   unsigned int id)
{
	struct gpu_pmu_partition *part;
	int err = -ENOMEM;

	part = kzalloc(sizeof(*part), GFP_KERNEL);
	if (!part)
		return ERR_PTR(err);

	part->device = kstrdup(device, GFP_KERNEL);
	if (!part->device)
		goto free;

	snprintf(part->name, sizeof(part->name), "gpu_pmu_%u", id);
	part->number = number;
	/* Unlike ktime_get(), this cannot wait for an update that a read interrupted. */
	part->totals.clock = ktime_get_mono_fast_ns;
	mutex_init(&part->enable_lock);
	INIT_WORK(&part->enable_work, enable_work_fn);
	raw_spin_lock_init(&part->lock);
	raw_spin_lock_init(&part->timer_lock);
	gpu_pmu_event_setup(part);
	gpu_pmu_context_setup(part);
	gpu_pmu_poll_setup(part);
	gpu_pmu_sampling_setup(part);

	err = gpu_pmu_hotplug_add(part);
	if (err)
		goto free;

	err = perf_pmu_register(&part->pmu, part->name, -1);
	if (err)
		goto remove_hotplug;
	return part;

remove_hotplug:
	gpu_pmu_hotplug_remove(part);
free:
	kfree(part->device);
	kfree(part);
	return ERR_PTR(err);
}

/* The partition must be detached and have no events. */
void gpu_pmu_partition_destroy(struct gpu_pmu_partition *part)
{
	gpu_pmu_hotplug_remove(part);
	cancel_work_sync(&part->enable_work);
	cancel_delayed_work_sync(&part->leftover_work);
	hrtimer_cancel(&part->poll_timer);
	gpu_pmu_sampling_flush(part);
	perf_pmu_unregister(&part->pmu);
	mutex_destroy(&part->enable_lock);
	kfree(part->device);
	kfree(part);
}
