// SPDX-License-Identifier: GPL-2.0
/* A gpu_task PMU's directory in sysfs. */

#include <linux/device.h>

#include "task.h"

#define EVENT_FILE(_name, _id, text) {					\
	.attr = { .attr = { .name = _name, .mode = 0444 }, .show = event_file_show },	\
	.id = _id, .event_str = text,					\
}

static ssize_t event_file_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct perf_pmu_events_attr *file = container_of(attr, struct perf_pmu_events_attr, attr);

	return file->event_str ? sysfs_emit(buf, "%s\n", file->event_str) :
				 sysfs_emit(buf, "event=0x%02llx\n", file->id);
}

/* A unit comes first, so that perf never finds its event without it. */
static struct perf_pmu_events_attr event_files[] = {
	EVENT_FILE("task-render-busy.unit", GPU_TASK_RENDER_BUSY, "ns"),
	EVENT_FILE("task-render-busy", GPU_TASK_RENDER_BUSY, NULL),
	EVENT_FILE("task-copy-busy.unit", GPU_TASK_COPY_BUSY, "ns"),
	EVENT_FILE("task-copy-busy", GPU_TASK_COPY_BUSY, NULL),
	EVENT_FILE("task-media-busy.unit", GPU_TASK_MEDIA_BUSY, "ns"),
	EVENT_FILE("task-media-busy", GPU_TASK_MEDIA_BUSY, NULL),
	EVENT_FILE("task-busy.unit", GPU_TASK_BUSY, "ns"),
	EVENT_FILE("task-busy", GPU_TASK_BUSY, NULL),
	EVENT_FILE("task-compute-busy.unit", GPU_TASK_COMPUTE_BUSY, "ns"),
	EVENT_FILE("task-compute-busy", GPU_TASK_COMPUTE_BUSY, NULL),
	EVENT_FILE("task-lost-samples", GPU_TASK_LOST_SAMPLES, NULL),
};

/* The events of a partition whose jobs can be in @groups. */
u64 task_events_of(u8 groups)
{
	u64 events = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(event_files); i++)
		events |= BIT_ULL(event_files[i].id);
	return events & (groups | BIT_ULL(GPU_TASK_LOST_SAMPLES));
}

/* Fills an empty events/. Call task_sysfs_unlist() afterwards even if this fails. */
int task_sysfs_list(struct task_gpu *gpu, u64 events)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < ARRAY_SIZE(event_files); i++) {
		if (events & BIT_ULL(event_files[i].id))
			err = sysfs_add_file_to_group(&gpu->pmu.dev->kobj,
						      &event_files[i].attr.attr, "events");
	}
	return err;
}

/* perf refuses gpu_task/EVENT/ as a whole if one PMU lists it and cannot open it. */
void task_sysfs_unlist(struct task_gpu *gpu)
{
	for (unsigned int i = ARRAY_SIZE(event_files); i--;)
		sysfs_remove_file_from_group(&gpu->pmu.dev->kobj, &event_files[i].attr.attr,
					     "events");
}

static struct attribute *no_attrs[] = { NULL };

static const struct attribute_group events_group = {
	.name = "events",
	.attrs = no_attrs,
};

PMU_FORMAT_ATTR(event, "config:0-7");

static struct attribute *format_attrs[] = {
	&format_attr_event.attr,
	NULL
};

static const struct attribute_group format_group = {
	.name = "format",
	.attrs = format_attrs,
};

/* It can differ from gpu_pmu_N's, whose busy time may come from another source. */
static ssize_t unseen_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct task_gpu *gpu = to_task_gpu(dev_get_drvdata(dev));
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	ssize_t length = 0;

	if (gpu->jobs && gpu->jobs->unseen)
		length = sysfs_emit(buf, "%s\n", gpu->jobs->unseen);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	strreplace(buf, ' ', '\n');
	return length;
}
static DEVICE_ATTR_RO(unseen);

static struct attribute *gpu_attrs[] = {
	&dev_attr_unseen.attr,
	NULL
};

static const struct attribute_group gpu_group = {
	.attrs = gpu_attrs,
};

const struct attribute_group *task_attr_groups[] = {
	&gpu_group,
	&format_group,
	&events_group,
	NULL
};
