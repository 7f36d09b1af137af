// SPDX-License-Identifier: GPL-2.0
/* A PMU's directory in sysfs. */

#include <linux/device.h>

#include "partition.h"

/**
 * struct event_file - a file in events/
 * @attr: the file
 * @event: the event whose presence it follows
 * @text: what it holds
 */
struct event_file {
	struct device_attribute attr;
	enum gpu_pmu_event event;
	const char *text;
};

static ssize_t event_file_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", container_of(attr, struct event_file, attr)->text);
}

#define EVENT_FILE(_name, _event, _text) {				\
	.attr = { .attr = { .name = _name, .mode = 0444 }, .show = event_file_show },	\
	.event = _event,						\
	.text = _text,							\
}

#define COUNT(name, event)	EVENT_FILE(name, event, "event=" #event)
#define UNIT(name, event, unit)	EVENT_FILE(name ".unit", event, unit)
#define BEATS(name, event)	EVENT_FILE(name, event, "event=" #event ",raw=1")

/* A unit comes before its event, so that perf never finds one without the other. */
static const struct event_file event_files[] = {
	UNIT("render-group-busy", 0x01, "ns"),		COUNT("render-group-busy", 0x01),
	UNIT("copy-group-busy", 0x02, "ns"),		COUNT("copy-group-busy", 0x02),
	UNIT("media-group-busy", 0x03, "ns"),		COUNT("media-group-busy", 0x03),
	UNIT("any-engine-group-busy", 0x04, "ns"),	COUNT("any-engine-group-busy", 0x04),
	UNIT("geometry-busy", 0x05, "ns"),		COUNT("geometry-busy", 0x05),
	UNIT("fragment-busy", 0x06, "ns"),		COUNT("fragment-busy", 0x06),
	UNIT("compute-busy", 0x07, "ns"),		COUNT("compute-busy", 0x07),

	UNIT("texture-read-bytes", 0x10, "bytes"),	COUNT("texture-read-bytes", 0x10),
	UNIT("load-store-read-bytes", 0x11, "bytes"),	COUNT("load-store-read-bytes", 0x11),
	UNIT("load-store-write-bytes", 0x12, "bytes"),	COUNT("load-store-write-bytes", 0x12),
	UNIT("tile-write-bytes", 0x13, "bytes"),	COUNT("tile-write-bytes", 0x13),
	UNIT("memory-read-bytes", 0x14, "bytes"),	COUNT("memory-read-bytes", 0x14),
	UNIT("memory-write-bytes", 0x15, "bytes"),	COUNT("memory-write-bytes", 0x15),

	UNIT("texture-read-beats", 0x10, "beats"),	BEATS("texture-read-beats", 0x10),
	UNIT("load-store-read-beats", 0x11, "beats"),	BEATS("load-store-read-beats", 0x11),
	UNIT("load-store-write-beats", 0x12, "beats"),	BEATS("load-store-write-beats", 0x12),
	UNIT("tile-write-beats", 0x13, "beats"),	BEATS("tile-write-beats", 0x13),
	UNIT("memory-read-beats", 0x14, "beats"),	BEATS("memory-read-beats", 0x14),
	UNIT("memory-write-beats", 0x15, "beats"),	BEATS("memory-write-beats", 0x15),

	COUNT("interrupts", 0x20),
	UNIT("suspended-time", 0x21, "ns"),		COUNT("suspended-time", 0x21),
	COUNT("resets", 0x22),
	COUNT("lost-samples", 0x23),
};

static void remove_files(struct kobject *dir, u64 events)
{
	for (int i = ARRAY_SIZE(event_files) - 1; i >= 0; i--) {
		if (events & BIT_ULL(event_files[i].event))
			sysfs_remove_file_from_group(dir, &event_files[i].attr.attr, "events");
	}
}

static int add_files(struct kobject *dir, u64 events)
{
	for (int i = 0; i < ARRAY_SIZE(event_files); i++) {
		int err;

		if (!(events & BIT_ULL(event_files[i].event)))
			continue;
		err = sysfs_add_file_to_group(dir, &event_files[i].attr.attr, "events");
		if (err)
			return err;
	}
	return 0;
}

/*
 * Makes events/ list @events, or nothing if that fails. sysfs_update_group()
 * will not do: when it fails it removes the directory, for good on Linux 6.1.
 */
int gpu_pmu_sysfs_list(struct gpu_pmu_partition *part, u64 events)
{
	struct kobject *dir;
	int err;

	/* Built in, a source may register before perf has its place in sysfs. */
	if (!part->pmu.dev)
		return events ? -EPROBE_DEFER : 0;

	dir = &part->pmu.dev->kobj;
	remove_files(dir, part->listed & ~events);
	err = add_files(dir, events & ~part->listed);
	if (err)
		remove_files(dir, events);
	part->listed = err ? 0 : events;
	return err;
}

static struct attribute *no_attrs[] = { NULL };

static const struct attribute_group events_group = {
	.name = "events",
	.attrs = no_attrs,
};

PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(raw, "config:8");

static struct attribute *format_attrs[] = {
	&format_attr_event.attr,
	&format_attr_raw.attr,
	NULL
};

static const struct attribute_group format_group = {
	.name = "format",
	.attrs = format_attrs,
};

static struct gpu_pmu_partition *dev_to_partition(struct device *dev)
{
	return to_partition(dev_get_drvdata(dev));
}

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(dev_to_partition(dev)->cpu));
}
static DEVICE_ATTR_RO(cpumask);

static ssize_t gpu_device_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", dev_to_partition(dev)->device);
}
static DEVICE_ATTR_RO(gpu_device);

static ssize_t partition_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", dev_to_partition(dev)->number);
}
static DEVICE_ATTR_RO(partition);

static ssize_t source_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct gpu_pmu_partition *part = dev_to_partition(dev);
	unsigned long flags = gpu_pmu_lock(&part->lock);
	ssize_t length = sysfs_emit(buf, "%s\n", part->source_name);

	gpu_pmu_unlock(&part->lock, flags);
	return length;
}
static DEVICE_ATTR_RO(source);

static ssize_t method_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	static const char * const names[] = {
		[GPU_PMU_METHOD_COUNTER] = "counter",
		[GPU_PMU_METHOD_OUTSTANDING] = "outstanding",
		[GPU_PMU_METHOD_SAMPLED] = "sampled",
	};

	return sysfs_emit(buf, "%s\n", names[READ_ONCE(dev_to_partition(dev)->method)]);
}
static DEVICE_ATTR_RO(method);

static ssize_t state_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct gpu_pmu_partition *part = dev_to_partition(dev);
	unsigned long flags = gpu_pmu_lock(&part->lock);
	struct gpu_pmu_feed *feed = part->totals.feed;
	const char *state = "detached";

	if (feed)
		state = feed->power == GPU_PMU_POWER_SUSPENDED ? "suspended" : "active";
	gpu_pmu_unlock(&part->lock, flags);
	return sysfs_emit(buf, "%s\n", state);
}
static DEVICE_ATTR_RO(state);

static struct attribute *partition_attrs[] = {
	&dev_attr_cpumask.attr,
	&dev_attr_gpu_device.attr,
	&dev_attr_partition.attr,
	&dev_attr_source.attr,
	&dev_attr_method.attr,
	&dev_attr_state.attr,
	NULL
};

static const struct attribute_group partition_group = {
	.attrs = partition_attrs,
};

const struct attribute_group *gpu_pmu_attr_groups[] = {
	&partition_group,
	&format_group,
	&events_group,
	NULL
};
