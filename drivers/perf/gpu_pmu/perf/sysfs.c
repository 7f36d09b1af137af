// SPDX-License-Identifier: GPL-2.0
/* A PMU's directory in sysfs. */

#include <linux/device.h>

#include "perf/sysfs.h"

/**
 * struct event_file - a file in events/, which all PMUs share
 * @attr: the file
 * @event: the event whose presence it follows
 * @name: its name
 * @text: what it holds
 */
struct event_file {
	struct device_attribute attr;
	unsigned int event;
	char name[32];
	char text[20];
};

/* An event has up to two names, each with a unit. */
static struct event_file event_files[4 * GPU_PMU_NR_EVENTS];
static unsigned int nr_event_files __ro_after_init;

static ssize_t event_file_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", container_of(attr, struct event_file, attr)->text);
}

static struct event_file * __init new_file(unsigned int event, const char *name, const char *suffix)
{
	struct event_file *file = &event_files[nr_event_files++];

	snprintf(file->name, sizeof(file->name), "%s%s", name, suffix);
	sysfs_attr_init(&file->attr.attr);
	file->attr.attr.name = file->name;
	file->attr.attr.mode = 0444;
	file->attr.show = event_file_show;
	file->event = event;
	return file;
}

/* The unit comes first, so that perf never finds the event without it. */
static void __init name_event(unsigned int event, const char *name, const char *unit, bool raw)
{
	struct event_file *file;

	if (unit) {
		file = new_file(event, name, ".unit");
		strscpy(file->text, unit, sizeof(file->text));
	}
	file = new_file(event, name, "");
	snprintf(file->text, sizeof(file->text), "event=0x%02x%s", (u8)event, raw ? ",raw=1" : "");
}

void __init gpu_pmu_sysfs_init(void)
{
	for (unsigned int event = 0; event < GPU_PMU_NR_EVENTS; event++) {
		const struct gpu_pmu_event_info *info = &gpu_pmu_events[event];

		if (info->name)
			name_event(event, info->name, info->unit, false);
		if (info->beats_name)
			name_event(event, info->beats_name, "beats", true);
	}
}

static void remove_files(struct kobject *dir, u64 events)
{
	for (unsigned int i = nr_event_files; i--;) {
		if (events & BIT_ULL(event_files[i].event))
			sysfs_remove_file_from_group(dir, &event_files[i].attr.attr, "events");
	}
}

static int add_files(struct kobject *dir, u64 events)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < nr_event_files; i++) {
		if (events & BIT_ULL(event_files[i].event))
			err = sysfs_add_file_to_group(dir, &event_files[i].attr.attr, "events");
	}
	return err;
}

/*
 * Makes events/ list @events, or nothing if that fails. sysfs_update_group()
 * will not do: when it fails it removes the directory, for good on Linux 6.1.
 */
int gpu_pmu_sysfs_list(struct gpu_pmu_perf *perf, u64 events)
{
	struct kobject *dir;
	int err;

	/* Built in, a source may register before perf has its place in sysfs. */
	if (!perf->pmu.dev)
		return events ? -EPROBE_DEFER : 0;

	dir = &perf->pmu.dev->kobj;
	remove_files(dir, perf->listed & ~events);
	err = add_files(dir, events & ~perf->listed);
	if (err)
		remove_files(dir, events);
	perf->listed = err ? 0 : events;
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

static struct gpu_pmu_perf *perf_of(struct device *dev)
{
	return to_gpu_pmu_perf(dev_get_drvdata(dev));
}

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(perf_of(dev)->cpu));
}
static DEVICE_ATTR_RO(cpumask);

static ssize_t gpu_device_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct gpu_pmu_perf *perf = perf_of(dev);
	unsigned long flags = gpu_pmu_lock(&perf->totals->lock);
	ssize_t length = sysfs_emit(buf, "%s\n", perf->device);

	gpu_pmu_unlock(&perf->totals->lock, flags);
	return length;
}
static DEVICE_ATTR_RO(gpu_device);

static ssize_t partition_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(perf_of(dev)->partition));
}
static DEVICE_ATTR_RO(partition);

static struct gpu_pmu_label label_of(struct device *dev)
{
	struct gpu_pmu_totals *totals = perf_of(dev)->totals;
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	struct gpu_pmu_label label = totals->label;

	gpu_pmu_unlock(&totals->lock, flags);
	return label;
}

static ssize_t source_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct gpu_pmu_label label = label_of(dev);

	return sysfs_emit(buf, "%s\n", label.name);
}
static DEVICE_ATTR_RO(source);

static ssize_t method_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	static const char * const names[] = {
		[GPU_PMU_METHOD_COUNTER] = "counter",
		[GPU_PMU_METHOD_OUTSTANDING] = "outstanding",
		[GPU_PMU_METHOD_SAMPLED] = "sampled",
	};

	return sysfs_emit(buf, "%s\n", names[label_of(dev).method]);
}
static DEVICE_ATTR_RO(method);

static ssize_t unseen_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct gpu_pmu_label label = label_of(dev);
	char *kind, *rest = label.unseen;
	ssize_t length = 0;

	while ((kind = strsep(&rest, " "))) {
		if (*kind)
			length += sysfs_emit_at(buf, length, "%s\n", kind);
	}
	return length;
}
static DEVICE_ATTR_RO(unseen);

static ssize_t delay_ns_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n", label_of(dev).delay_ns);
}
static DEVICE_ATTR_RO(delay_ns);

static ssize_t state_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct gpu_pmu_totals *totals = perf_of(dev)->totals;
	unsigned long flags = gpu_pmu_lock(&totals->lock);
	const char *state = "detached";

	if (totals->lead)
		state = totals->lead->power == GPU_PMU_POWER_SUSPENDED ? "suspended" : "active";
	gpu_pmu_unlock(&totals->lock, flags);
	return sysfs_emit(buf, "%s\n", state);
}
static DEVICE_ATTR_RO(state);

static struct attribute *partition_attrs[] = {
	&dev_attr_cpumask.attr,
	&dev_attr_gpu_device.attr,
	&dev_attr_partition.attr,
	&dev_attr_source.attr,
	&dev_attr_method.attr,
	&dev_attr_unseen.attr,
	&dev_attr_delay_ns.attr,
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
