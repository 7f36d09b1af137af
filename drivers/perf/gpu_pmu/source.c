// SPDX-License-Identifier: GPL-2.0
/* The source API: which source feeds which partition, and what sources report. */

#include <linux/device.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "partition.h"
#include "sampling.h"

/*
 * Protects the list, and each partition's choice of source. Process context.
 * perf's callbacks never take it, so no reader can hold up a removal.
 */
static DEFINE_MUTEX(registry_lock);
static LIST_HEAD(partitions);
static unsigned int nr_partitions;

static struct gpu_pmu_partition *find_partition(const char *device, unsigned int number)
{
	struct gpu_pmu_partition *part;

	list_for_each_entry(part, &partitions, node) {
		if (part->number == number && !strcmp(part->device, device))
			return part;
	}
	return NULL;
}

static struct gpu_pmu_partition *add_partition(struct device *dev, unsigned int number)
{
	struct gpu_pmu_partition *part;

	if (nr_partitions == GPU_PMU_MAX_PARTITIONS) {
		dev_err(dev, "gpu_pmu: the limit of %d partitions is reached\n",
			GPU_PMU_MAX_PARTITIONS);
		return ERR_PTR(-ENOSPC);
	}

	part = gpu_pmu_partition_create(dev_name(dev), number, nr_partitions);
	if (!IS_ERR(part)) {
		list_add_tail(&part->node, &partitions);
		nr_partitions++;
	}
	return part;
}

static void remove_partition(struct gpu_pmu_partition *part)
{
	list_del(&part->node);
	nr_partitions--;
	gpu_pmu_partition_destroy(part);
}

/*
 * perf adds up all PMUs, so work that two sources saw would count twice. While a
 * device has any primary source, its fallbacks stand by.
 */
static int choose_sources(const char *device)
{
	struct gpu_pmu_partition *part;
	bool has_primary = false;
	int result = 0;

	list_for_each_entry(part, &partitions, node)
		has_primary |= part->primary && !strcmp(part->device, device);

	list_for_each_entry(part, &partitions, node) {
		struct gpu_pmu_source *chosen = has_primary ? part->primary : part->fallback;
		int err;

		if (strcmp(part->device, device))
			continue;
		if (part->source && part->source != chosen)
			gpu_pmu_partition_detach(part);

		/* perf refuses gpu_pmu/EVENT/ as a whole if one PMU lists it in vain. */
		err = gpu_pmu_sysfs_list(part, chosen ? chosen->feed->offered : 0);
		if (err)
			result = err;
		else if (chosen && !part->source)
			gpu_pmu_partition_attach(part, chosen);
	}
	return result;
}

static void withdraw(struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *part = source->part;

	if (part->primary == source)
		part->primary = NULL;
	else
		part->fallback = NULL;

	if (choose_sources(part->device))
		dev_err(part->pmu.dev, "no memory for the fallback source to take over\n");
}

static int enrol(struct device *dev, const struct gpu_pmu_desc *desc,
		 struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *known = find_partition(dev_name(dev), desc->partition);
	struct gpu_pmu_partition *part = known ?: add_partition(dev, desc->partition);
	struct gpu_pmu_source **place;
	int err;

	if (IS_ERR(part))
		return PTR_ERR(part);

	place = desc->fallback ? &part->fallback : &part->primary;
	if (*place) {
		dev_err(dev, "gpu_pmu: partition %u already has the source %s\n", desc->partition,
			(*place)->name);
		return -EEXIST;
	}

	source->part = part;
	*place = source;
	err = choose_sources(part->device);
	if (err) {
		bool never_attached = !known && !part->source;

		withdraw(source);
		if (never_attached)
			remove_partition(part);
	}
	return err;
}

/**
 * gpu_pmu_register() - give a partition of a GPU a PMU
 * @dev: the GPU
 * @desc: the partition
 * @priv: the argument of its callbacks, which may be called before this returns
 *
 * A partition that had a source before gets its old PMU back, and events that
 * stayed open count on. May sleep.
 *
 * Return: the source, or an error pointer: -EINVAL if @desc makes no sense,
 * -EEXIST if the partition has such a source already, -ENOSPC past
 * GPU_PMU_MAX_PARTITIONS, or -ENOMEM.
 */
struct gpu_pmu_source *gpu_pmu_register(struct device *dev, const struct gpu_pmu_desc *desc,
					void *priv)
{
	struct gpu_pmu_feed *feed = gpu_pmu_feed_create(dev, desc, priv);
	struct gpu_pmu_source *source;
	int err = -ENOMEM;

	if (IS_ERR(feed))
		return ERR_CAST(feed);

	source = kzalloc(sizeof(*source), GFP_KERNEL);
	if (source) {
		source->feed = feed;
		source->method = desc->method;
		strscpy(source->name, desc->name, sizeof(source->name));

		mutex_lock(&registry_lock);
		err = enrol(dev, desc, source);
		mutex_unlock(&registry_lock);
	}
	if (err) {
		kfree(source);
		gpu_pmu_feed_destroy(feed);
		return ERR_PTR(err);
	}
	return source;
}
EXPORT_SYMBOL_GPL(gpu_pmu_register);

/**
 * gpu_pmu_unregister() - detach a source from its PMU
 * @source: the source, which is freed
 *
 * Takes a last snapshot if the power is on, and makes no callback after it has
 * returned. Open events keep their counts. May sleep, but waits for no reader.
 */
void gpu_pmu_unregister(struct gpu_pmu_source *source)
{
	mutex_lock(&registry_lock);
	withdraw(source);
	mutex_unlock(&registry_lock);

	gpu_pmu_feed_destroy(source->feed);
	kfree(source);
}
EXPORT_SYMBOL_GPL(gpu_pmu_unregister);

static void unregister_action(void *source)
{
	gpu_pmu_unregister(source);
}

/**
 * devm_gpu_pmu_register() - gpu_pmu_register(), undone when @dev is unbound
 * @dev: the GPU
 * @desc: the partition
 * @priv: the argument of its callbacks
 *
 * Return: as gpu_pmu_register().
 */
struct gpu_pmu_source *devm_gpu_pmu_register(struct device *dev, const struct gpu_pmu_desc *desc,
					     void *priv)
{
	struct gpu_pmu_source *source = gpu_pmu_register(dev, desc, priv);
	int err;

	if (IS_ERR(source))
		return source;

	err = devm_add_action_or_reset(dev, unregister_action, source);
	return err ? ERR_PTR(err) : source;
}
EXPORT_SYMBOL_GPL(devm_gpu_pmu_register);

/**
 * gpu_pmu_name() - the name of a source's PMU
 * @source: the source
 *
 * Return: a name such as "gpu_pmu_0".
 */
const char *gpu_pmu_name(const struct gpu_pmu_source *source)
{
	return source->part->name;
}
EXPORT_SYMBOL_GPL(gpu_pmu_name);

/**
 * gpu_pmu_set_power() - report a power state
 * @source: the source
 * @power: the new state
 *
 * Going from on to paused takes a last snapshot, and coming back to on takes a
 * first. Going from on straight to off or suspended means that power has gone
 * already: it reads nothing, and raises lost-samples.
 */
void gpu_pmu_set_power(struct gpu_pmu_source *source, enum gpu_pmu_power power)
{
	struct gpu_pmu_partition *part = source->part;
	unsigned long flags = gpu_pmu_lock(&part->lock);

	gpu_pmu_totals_set_power(&part->totals, source->feed, power);
	gpu_pmu_unlock(&part->lock, flags);
	gpu_pmu_partition_update_timers(part);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_power);

/**
 * gpu_pmu_suspend() - report that power is about to go
 * @source: the source
 *
 * Takes the last snapshot until gpu_pmu_resume().
 */
void gpu_pmu_suspend(struct gpu_pmu_source *source)
{
	gpu_pmu_set_power(source, GPU_PMU_POWER_PAUSED);
	gpu_pmu_set_power(source, GPU_PMU_POWER_SUSPENDED);
}
EXPORT_SYMBOL_GPL(gpu_pmu_suspend);

/**
 * gpu_pmu_resume() - report that power is back, before any work starts
 * @source: the source
 *
 * Counting goes on from whatever the counters now hold.
 */
void gpu_pmu_resume(struct gpu_pmu_source *source)
{
	gpu_pmu_set_power(source, GPU_PMU_POWER_ON);
}
EXPORT_SYMBOL_GPL(gpu_pmu_resume);

/**
 * gpu_pmu_set_clock() - report a new rate of the clocked counters
 * @source: the source
 * @hz: the rate; 0 is no rate, and only raises lost-samples
 *
 * Cycles up to this call are converted at the old rate, so call it as close to
 * the change as possible.
 */
void gpu_pmu_set_clock(struct gpu_pmu_source *source, u32 hz)
{
	struct gpu_pmu_partition *part = source->part;
	unsigned long flags;

	if (!hz) {
		gpu_pmu_report_loss(source);
		return;
	}

	flags = gpu_pmu_lock(&part->lock);
	gpu_pmu_totals_set_clock(&part->totals, source->feed, hz);
	gpu_pmu_unlock(&part->lock, flags);
}
EXPORT_SYMBOL_GPL(gpu_pmu_set_clock);

/**
 * gpu_pmu_report_reset() - report that the counters have restarted
 * @source: the source
 *
 * Raises resets and lost-samples. A driver that knows of a reset beforehand
 * sets the power to paused around it, and calls this before setting it on.
 */
void gpu_pmu_report_reset(struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *part = source->part;
	unsigned long flags = gpu_pmu_lock(&part->lock);

	gpu_pmu_totals_reset(&part->totals, source->feed);
	gpu_pmu_unlock(&part->lock, flags);
	gpu_pmu_sampling_wake(part);
}
EXPORT_SYMBOL_GPL(gpu_pmu_report_reset);

/**
 * gpu_pmu_report_loss() - raise lost-samples
 * @source: the source, which may have missed counts
 */
void gpu_pmu_report_loss(struct gpu_pmu_source *source)
{
	if (READ_ONCE(source->part->totals.feed) == source->feed)
		gpu_pmu_partition_lose(source->part);
}
EXPORT_SYMBOL_GPL(gpu_pmu_report_loss);

/**
 * gpu_pmu_push() - add counts
 * @source: a source without a snapshot callback
 * @delta: what each counter has advanced by, in counts, indexed by event
 *
 * Readers see all of @delta or none. It may be late, and may come while the GPU
 * is suspended. A delta too wide for its counter, or one that has saturated, is
 * dropped and raises lost-samples.
 */
void gpu_pmu_push(struct gpu_pmu_source *source, const u64 delta[GPU_PMU_NR_VALUES])
{
	struct gpu_pmu_partition *part = source->part;
	unsigned long flags = gpu_pmu_lock(&part->lock);

	gpu_pmu_totals_push(&part->totals, source->feed, delta);
	gpu_pmu_unlock(&part->lock, flags);
	gpu_pmu_sampling_wake(part);
}
EXPORT_SYMBOL_GPL(gpu_pmu_push);

static int __init gpu_pmu_init(void)
{
	return gpu_pmu_hotplug_init();
}

/* Before the GPU drivers, when built in. */
subsys_initcall(gpu_pmu_init);

static void __exit gpu_pmu_exit(void)
{
	struct gpu_pmu_partition *part, *next;

	list_for_each_entry_safe(part, next, &partitions, node)
		remove_partition(part);
	gpu_pmu_hotplug_exit();
}
module_exit(gpu_pmu_exit);

MODULE_DESCRIPTION("GPU busy time and bus traffic as perf events");
MODULE_LICENSE("GPL");
