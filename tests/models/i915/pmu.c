// SPDX-License-Identifier: GPL-2.0
/*
 * An imitation of i915's PMU, for the kernels on which stock_i915 is not built.
 * It has only each engine's busy time, which is exact, and the awake time, which
 * it does not list. As in i915, it has no parent device, and no event wakes the GPU.
 */

#include <linux/module.h>
#include <linux/slab.h>
#include <uapi/drm/i915_drm.h>

#include "features.h"
#include "model.h"

struct event_file {
	struct perf_pmu_events_attr attr;
	char name[16];
	char text[32];
};

struct model_pmu {
	struct pmu base;
	struct gpu *gpu;
	char name[32];
	const struct attribute_group *groups[4];
	struct attribute_group events_group;
	struct attribute *attrs[MAX_ENGINES + 1];
	struct event_file files[MAX_ENGINES];
};

static u64 config_of(const struct engine *engine)
{
	return I915_PMU_ENGINE_BUSY(engine->class, engine->instance);
}

static struct gpu *gpu_of(struct perf_event *event)
{
	return container_of(event->pmu, struct model_pmu, base)->gpu;
}

static u64 total_of(struct perf_event *event)
{
	struct gpu *gpu = gpu_of(event);

	if (event->attr.config == I915_PMU_SOFTWARE_GT_AWAKE_TIME)
		return engines_read(gpu, &gpu->unparked_ns);
	return engines_read(gpu, &gpu->engines[event->hw.idx].stats_ns);
}

static void event_read(struct perf_event *event)
{
	u64 total = total_of(event);

	local64_add(total - local64_xchg(&event->hw.prev_count, total), &event->count);
}

static void event_start(struct perf_event *event, int mode)
{
	local64_set(&event->hw.prev_count, total_of(event));
}

static void event_stop(struct perf_event *event, int mode)
{
	if (mode & PERF_EF_UPDATE)
		event_read(event);
}

static int event_add(struct perf_event *event, int mode)
{
	event_start(event, mode);
	return 0;
}

static void event_del(struct perf_event *event, int mode)
{
	event_read(event);
}

/* Without a scope, i915 takes events only on the first CPU that it found online. */
static int event_init(struct perf_event *event)
{
	struct gpu *gpu = gpu_of(event);

	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (event->attr.sample_period || event->cpu < 0)
		return -EINVAL;
#ifndef HAVE_EVENT_REVOKED
	if (event->cpu)
		return -EINVAL;
#endif

	if (event->attr.config == I915_PMU_SOFTWARE_GT_AWAKE_TIME)
		return 0;
	for (int i = 0; i < gpu->nr_engines; i++) {
		if (event->attr.config == config_of(&gpu->engines[i])) {
			event->hw.idx = i;
			return 0;
		}
	}
	return -ENODEV;
}

#ifdef HAVE_EVENT_REVOKED
/* By Linux 6.16, which revokes events, i915 has left its cpumask to the perf core. */
static void choose_cpu(struct model_pmu *pmu)
{
	pmu->base.scope = PERF_PMU_SCOPE_SYS_WIDE;
}
#else
static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0\n");
}
static DEVICE_ATTR_RO(cpumask);

static struct attribute *cpumask_attrs[] = { &dev_attr_cpumask.attr, NULL };
static const struct attribute_group cpumask_group = { .attrs = cpumask_attrs };

static void choose_cpu(struct model_pmu *pmu)
{
	pmu->groups[2] = &cpumask_group;
}
#endif

PMU_FORMAT_ATTR(i915_eventid, "config:0-20");

static struct attribute *format_attrs[] = { &format_attr_i915_eventid.attr, NULL };
static const struct attribute_group format_group = { .name = "format", .attrs = format_attrs };

static struct attribute *describe(struct event_file *file, const struct engine *engine)
{
	scnprintf(file->name, sizeof(file->name), "%s-busy", engine->name);
	scnprintf(file->text, sizeof(file->text), "config=0x%llx", config_of(engine));
	sysfs_attr_init(&file->attr.attr.attr);
	file->attr.attr.attr.name = file->name;
	file->attr.attr.attr.mode = 0444;
	file->attr.attr.show = perf_event_sysfs_show;
	file->attr.event_str = file->text;
	return &file->attr.attr.attr;
}

/* The name follows the newest kernels, where an integrated GPU's address does not matter. */
struct model_pmu *pmu_add(struct gpu *gpu)
{
	struct model_pmu *pmu = devm_kzalloc(&gpu->pdev->dev, sizeof(*pmu), GFP_KERNEL);

	if (!pmu)
		return NULL;

	pmu->gpu = gpu;
	if (gpu->set.integrated)
		strscpy(pmu->name, "i915", sizeof(pmu->name));
	else
		scnprintf(pmu->name, sizeof(pmu->name), "i915_%s", pci_name(gpu->pdev));
	strreplace(pmu->name, ':', '_');

	for (int i = 0; i < gpu->nr_engines; i++)
		pmu->attrs[i] = describe(&pmu->files[i], &gpu->engines[i]);
	pmu->events_group.name = "events";
	pmu->events_group.attrs = pmu->attrs;
	pmu->groups[0] = &format_group;
	pmu->groups[1] = &pmu->events_group;

	pmu->base = (struct pmu) {
		.module = THIS_MODULE,
		.task_ctx_nr = perf_invalid_context,
		.attr_groups = pmu->groups,
		.event_init = event_init,
		.add = event_add,
		.del = event_del,
		.start = event_start,
		.stop = event_stop,
		.read = event_read,
	};
	choose_cpu(pmu);
	return events_register_pmu(&pmu->base, pmu->name, gpu) ? NULL : pmu;
}

void pmu_remove(struct model_pmu *pmu)
{
	perf_pmu_unregister(&pmu->base);
}

void pmu_set_parked(struct model_pmu *pmu, bool parked)
{
}

int pmus_init(void)
{
	return 0;
}

void pmus_exit(void)
{
}
