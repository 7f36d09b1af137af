// SPDX-License-Identifier: GPL-2.0
/* Which partitions there are, and which of their sources count. */

#include <linux/module.h>

#include "core/core.h"

/*
 * Protects the array, and each partition's device and list of sources. Process context. perf's
 * callbacks never take it, so no reader can hold up a removal.
 */
static DEFINE_MUTEX(registry_lock);
static struct gpu_pmu_partition *partitions[GPU_PMU_MAX_PARTITIONS];
static unsigned int nr_partitions;

#define for_each_partition(part) \
	for (unsigned int i = 0; i < nr_partitions && ((part) = partitions[i]); i++)

static bool is_of(const struct gpu_pmu_partition *part, const char *device)
{
	return !strcmp(part->perf.device, device);
}

static struct gpu_pmu_partition *find_partition(const char *device, unsigned int number)
{
	struct gpu_pmu_partition *part;

	for_each_partition(part) {
		if (part->perf.partition == number && is_of(part, device))
			return part;
	}
	return NULL;
}

/* All 256 PMUs exist, so reuse one that has no source and no open event. */
static struct gpu_pmu_partition *reuse_partition(struct device *dev, unsigned int number)
{
	struct gpu_pmu_partition *part;

	for_each_partition(part) {
		if (list_empty(&part->sources) && !gpu_pmu_totals_in_use(&part->totals) &&
		    !READ_ONCE(part->has_task_events)) {
			int err = gpu_pmu_partition_rename(part, dev_name(dev), number);

			return err ? ERR_PTR(err) : part;
		}
	}

	dev_err_ratelimited(dev, "gpu_pmu: the limit of %d partitions is reached; remove another GPU's source, and close its events\n",
			    GPU_PMU_MAX_PARTITIONS);
	return ERR_PTR(-ENOSPC);
}

static bool has_only_fallbacks(const char *device)
{
	struct gpu_pmu_partition *part;
	struct gpu_pmu_source *source;

	for_each_partition(part) {
		list_for_each_entry(source, &part->sources, node) {
			if (!source->input.desc.fallback && is_of(part, device))
				return false;
		}
	}
	return true;
}

/*
 * perf refuses gpu_pmu/EVENT/ as a whole if one PMU lists it and cannot open it, so a PMU without
 * a source lists nothing. But if gpu_pmu_1 lacks an event, perf takes that name for a prefix, and
 * silently counts gpu_pmu_10. Such a PMU therefore keeps its events, which open and never run.
 */
static int list_events(struct gpu_pmu_partition *part, u64 events)
{
	if (events)
		part->events = events;
	else if (part->shadowed)
		events = part->events;
	WRITE_ONCE(part->totals.kept, part->shadowed ? part->events : 0);
	return gpu_pmu_sysfs_list(&part->perf.pmu, &part->perf.listing, events);
}

/* Attaches either the partition's fallbacks or its other sources, and detaches the rest. */
static int attach_sources(struct gpu_pmu_partition *part, bool fallbacks)
{
	struct gpu_pmu_source *source;
	u64 events = 0;
	int err;

	list_for_each_entry(source, &part->sources, node) {
		if (source->input.desc.fallback == fallbacks)
			events |= source->input.offered | gpu_pmu_status_events();
		else
			gpu_pmu_partition_set_attached(source, false);
	}

	err = list_events(part, events);
	if (err)
		return err;

	list_for_each_entry(source, &part->sources, node) {
		if (source->input.desc.fallback == fallbacks)
			gpu_pmu_partition_set_attached(source, true);
	}
	return 0;
}

/*
 * A fallback is a source that sees the whole device. perf adds up all PMUs, so beside a source for
 * any one partition, the same work would count twice. The fallback then stands by.
 */
static int choose_sources(const char *device)
{
	bool fallbacks = has_only_fallbacks(device);
	struct gpu_pmu_partition *part;
	int err = 0;

	for_each_partition(part) {
		if (is_of(part, device))
			err = attach_sources(part, fallbacks) ?: err;
	}
	return err;
}

static void withdraw(struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *part = source->part;

	gpu_pmu_partition_set_attached(source, false);
	gpu_pmu_partition_unlist(source);
	if (choose_sources(part->perf.device))
		dev_err(part->perf.pmu.dev, "no memory for another source to take over\n");
}

/* A fallback and another source never count at once, so they do not clash. */
static bool can_share(const struct gpu_pmu_input *a, const struct gpu_pmu_input *b)
{
	return a->desc.fallback != b->desc.fallback ||
	       (a->desc.shared && b->desc.shared && strcmp(a->label.name, b->label.name));
}

static int enrol(struct device *dev, unsigned int number, struct gpu_pmu_source *source)
{
	struct gpu_pmu_partition *part = find_partition(dev_name(dev), number);
	bool is_new = !part && nr_partitions < GPU_PMU_MAX_PARTITIONS;
	struct gpu_pmu_source *other;
	int err;

	if (!part)
		part = is_new ? gpu_pmu_partition_create(dev_name(dev), number, nr_partitions) :
				reuse_partition(dev, number);
	if (IS_ERR(part))
		return PTR_ERR(part);
	if (is_new)
		partitions[nr_partitions++] = part;

	list_for_each_entry(other, &part->sources, node) {
		if (!can_share(&source->input, &other->input)) {
			dev_err_ratelimited(dev, "gpu_pmu: partition %u already has the source %s\n",
					    number, other->input.label.name);
			return -EEXIST;
		}
	}

	source->part = part;
	source->input.totals = &part->totals;
	mutex_lock(&part->enable_lock);
	list_add_tail(&source->node, &part->sources);
	mutex_unlock(&part->enable_lock);
	err = choose_sources(part->perf.device);
	if (err) {
		/* Only a PMU that was never attached is sure to have no events. */
		bool remove = is_new && list_empty(&source->input.node);

		withdraw(source);
		if (remove)
			gpu_pmu_partition_destroy(partitions[--nr_partitions]);
	} else if (is_new && nr_partitions > 10) {
		part = partitions[(nr_partitions - 1) / 10];
		WRITE_ONCE(part->shadowed, true);
		list_events(part, part->perf.listing.events);
	}
	return err;
}

/**
 * gpu_pmu_register() - give a partition of a GPU a PMU
 * @dev: the GPU
 * @desc: the partition
 * @priv: the argument of its callbacks, which may be called before this returns
 *
 * A partition that had a source before gets its old PMU back, and events that stayed open count on.
 * May sleep.
 *
 * Return: the source, or an error pointer: -EINVAL if @desc makes no sense, -EEXIST if the
 * partition has a source that it cannot share with, -ENOSPC if GPU_PMU_MAX_PARTITIONS others have
 * sources or open events, or -ENOMEM.
 */
struct gpu_pmu_source *gpu_pmu_register(struct device *dev, const struct gpu_pmu_desc *desc,
					void *priv)
{
	struct gpu_pmu_source *source = gpu_pmu_source_create(dev, desc, priv);
	int err;

	if (IS_ERR(source))
		return source;

	mutex_lock(&registry_lock);
	err = enrol(dev, desc->partition, source);
	mutex_unlock(&registry_lock);
	if (err) {
		gpu_pmu_source_destroy(source);
		return ERR_PTR(err);
	}
	return source;
}
EXPORT_SYMBOL_GPL(gpu_pmu_register);

/**
 * gpu_pmu_unregister() - detach a source from its PMU
 * @source: the source, which is freed
 *
 * Takes a last snapshot if the power is on, and makes no callback after it has returned. Open
 * events keep their counts. May sleep, but waits for no reader.
 */
void gpu_pmu_unregister(struct gpu_pmu_source *source)
{
	mutex_lock(&registry_lock);
	withdraw(source);
	mutex_unlock(&registry_lock);

	gpu_pmu_source_destroy(source);
}
EXPORT_SYMBOL_GPL(gpu_pmu_unregister);

static void unregister_action(void *source)
{
	gpu_pmu_unregister(source);
}

/* Like gpu_pmu_register(), and undone when @dev is unbound. */
struct gpu_pmu_source *devm_gpu_pmu_register(struct device *dev, const struct gpu_pmu_desc *desc,
					     void *priv)
{
	struct gpu_pmu_source *source = gpu_pmu_register(dev, desc, priv);
	int err = IS_ERR(source) ? 0 : devm_add_action_or_reset(dev, unregister_action, source);

	return err ? ERR_PTR(err) : source;
}
EXPORT_SYMBOL_GPL(devm_gpu_pmu_register);

/* The name of a source's PMU, such as "gpu_pmu_0". */
const char *gpu_pmu_name(const struct gpu_pmu_source *source)
{
	return source->part->perf.name;
}
EXPORT_SYMBOL_GPL(gpu_pmu_name);

/* When built in, this must run before the GPU drivers. */
static int __init gpu_pmu_init(void)
{
	gpu_pmu_sysfs_init();
	return gpu_pmu_owner_init();
}
subsys_initcall(gpu_pmu_init);

static void __exit gpu_pmu_exit(void)
{
	while (nr_partitions)
		gpu_pmu_partition_destroy(partitions[--nr_partitions]);
	gpu_pmu_owner_exit();
}
module_exit(gpu_pmu_exit);

MODULE_DESCRIPTION("GPU busy time and bus traffic as perf events");
MODULE_LICENSE("GPL");
