// SPDX-License-Identifier: GPL-2.0
/* A PMU's directory in sysfs, and the parts of that which a gpu_task PMU has too. */

#include "perf/perf.h"

/* A file in events/, which all PMUs share. */
struct event_file {
	struct device_attribute attr;
	unsigned int event;
	bool for_tasks;
	char name[32];
	char text[20];
};

/* An event has up to two names, each with a unit, or one name with a unit and a scale. */
static struct event_file event_files[4 * GPU_PMU_NR_EVENTS];
static unsigned int nr_event_files __ro_after_init;

static ssize_t event_file_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", container_of(attr, struct event_file, attr)->text);
}

static void __init add_file(unsigned int event, const char *name, const char *suffix,
			    const char *text)
{
	struct event_file *file = &event_files[nr_event_files++];

	snprintf(file->name, sizeof(file->name), "%s%s", name, suffix);
	strscpy(file->text, text, sizeof(file->text));
	file->attr = (struct device_attribute) {
		.attr = { .name = file->name, .mode = 0444 }, .show = event_file_show,
	};
	sysfs_attr_init(&file->attr.attr);
	file->event = event;
	file->for_tasks = name == gpu_pmu_events[event].task_name;
}

/* The unit and scale come first, so that perf never finds the event without them. */
static void __init name_event(u8 event, const char *name, const char *unit, bool raw)
{
	char text[sizeof(event_files->text)];

	snprintf(text, sizeof(text), "event=0x%02x%s", event, raw ? ",raw=1" : "");
	if (unit)
		add_file(event, name, ".unit", unit);
	if (gpu_pmu_events[event].scale)
		add_file(event, name, ".scale", gpu_pmu_events[event].scale);
	add_file(event, name, "", text);
}

void __init gpu_pmu_sysfs_init(void)
{
	for (unsigned int event = 0; event < GPU_PMU_NR_EVENTS; event++) {
		const struct gpu_pmu_event_info *info = &gpu_pmu_events[event];

		if (info->name)
			name_event(event, info->name, info->unit, false);
		if (info->beats_name)
			name_event(event, info->beats_name, "beats", true);
		if (info->task_name)
			name_event(event, info->task_name, info->unit, false);
	}
}

static bool is_among(const struct event_file *file, const struct gpu_pmu_listing *listing,
		     u64 events)
{
	return file->for_tasks == listing->for_tasks && (events & BIT_ULL(file->event));
}

static void remove_files(struct kobject *dir, const struct gpu_pmu_listing *listing, u64 events)
{
	for (unsigned int i = nr_event_files; i--;) {
		if (is_among(&event_files[i], listing, events))
			sysfs_remove_file_from_group(dir, &event_files[i].attr.attr, "events");
	}
}

static int add_files(struct kobject *dir, const struct gpu_pmu_listing *listing, u64 events)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < nr_event_files; i++) {
		if (is_among(&event_files[i], listing, events))
			err = sysfs_add_file_to_group(dir, &event_files[i].attr.attr, "events");
	}
	return err;
}

/*
 * Makes events/ list @events, or nothing if that fails. sysfs_update_group() will not do: when it
 * fails it removes the directory, for good on Linux 6.1.
 */
int gpu_pmu_sysfs_list(struct pmu *pmu, struct gpu_pmu_listing *listing, u64 events)
{
	int err;

	/* Built in, a source may register before perf has its place in sysfs. */
	if (!pmu->dev)
		return events ? -EPROBE_DEFER : 0;

	remove_files(&pmu->dev->kobj, listing, listing->events & ~events);
	err = add_files(&pmu->dev->kobj, listing, events & ~listing->events);
	if (err)
		remove_files(&pmu->dev->kobj, listing, events);
	listing->events = err ? 0 : events;
	return err;
}
EXPORT_SYMBOL_GPL(gpu_pmu_sysfs_list);

static const char * const methods[] = {
	[GPU_PMU_METHOD_COUNTER] = "counter",
	[GPU_PMU_METHOD_OUTSTANDING] = "outstanding",
	[GPU_PMU_METHOD_SAMPLED] = "sampled",
};

static const char *state_of(const struct gpu_pmu_input *lead)
{
	if (!lead)
		return "detached";
	return lead->power == GPU_PMU_POWER_SUSPENDED ? "suspended" : "active";
}

/* Writes each word on a line of its own. */
ssize_t gpu_pmu_emit_words(char *buf, const char *words)
{
	ssize_t length = 0;

	for (; *(words = skip_spaces(words)); words += strcspn(words, " "))
		length += sysfs_emit_at(buf, length, "%.*s\n", (int)strcspn(words, " "), words);
	return length;
}
EXPORT_SYMBOL_GPL(gpu_pmu_emit_words);

/* Defines an attribute that @emit writes to buf, from the PMU perf and under its totals' lock. */
#define GPU_PMU_ATTR(name, emit)								\
static ssize_t name##_show(struct device *dev, struct device_attribute *attr, char *buf)	\
{												\
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(dev_get_drvdata(dev));			\
	unsigned long flags = gpu_pmu_lock(&perf->totals->lock);				\
	ssize_t length = (emit);								\
												\
	gpu_pmu_unlock(&perf->totals->lock, flags);						\
	return length;										\
}												\
static DEVICE_ATTR_RO(name)

GPU_PMU_ATTR(cpumask, sysfs_emit(buf, "%d\n", READ_ONCE(perf->cpu)));
GPU_PMU_ATTR(gpu_device, sysfs_emit(buf, "%s\n", perf->device));
GPU_PMU_ATTR(partition, sysfs_emit(buf, "%u\n", perf->partition));
GPU_PMU_ATTR(source, sysfs_emit(buf, "%s\n", perf->totals->label.name));
GPU_PMU_ATTR(method, sysfs_emit(buf, "%s\n", methods[perf->totals->label.method]));
GPU_PMU_ATTR(unseen, gpu_pmu_emit_words(buf, perf->totals->label.unseen));
GPU_PMU_ATTR(delay_ns, sysfs_emit(buf, "%llu\n", perf->totals->label.delay_ns));
GPU_PMU_ATTR(state, sysfs_emit(buf, "%s\n", state_of(perf->totals->lead)));
PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(raw, "config:8");

static struct attribute *partition_attrs[] = {
	&dev_attr_cpumask.attr, &dev_attr_gpu_device.attr, &dev_attr_partition.attr,
	&dev_attr_source.attr, &dev_attr_method.attr, &dev_attr_unseen.attr,
	&dev_attr_delay_ns.attr, &dev_attr_state.attr, NULL
};

static struct attribute *format_attrs[] = { &format_attr_event.attr, &format_attr_raw.attr, NULL };
static struct attribute *no_attrs[] = { NULL };

const struct attribute_group *gpu_pmu_attr_groups[] = {
	&(const struct attribute_group) { .attrs = partition_attrs },
	&(const struct attribute_group) { .name = "format", .attrs = format_attrs },
	&(const struct attribute_group) { .name = "events", .attrs = no_attrs },
	NULL
};
