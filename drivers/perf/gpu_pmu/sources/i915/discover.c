// SPDX-License-Identifier: GPL-2.0
/* Finds a GPU's i915 PMU and its engines, without opening an event. */

#include <linux/pci.h>
#include <linux/perf_event.h>
#include <uapi/drm/i915_drm.h>

#include "i915.h"

#define RENDER	BIT_ULL(GPU_PMU_RENDER_BUSY)
#define COPY	BIT_ULL(GPU_PMU_COPY_BUSY)
#define MEDIA	BIT_ULL(GPU_PMU_MEDIA_BUSY)
#define COMPUTE	BIT_ULL(GPU_PMU_COMPUTE_BUSY)

static const struct {
	const char *name;
	u64 events;
} classes[] = {
	[I915_ENGINE_CLASS_RENDER]		= { "rcs", RENDER },
	[I915_ENGINE_CLASS_COPY]		= { "bcs", COPY },
	[I915_ENGINE_CLASS_VIDEO]		= { "vcs", MEDIA },
	[I915_ENGINE_CLASS_VIDEO_ENHANCE]	= { "vecs", MEDIA },
	[I915_ENGINE_CLASS_COMPUTE]		= { "ccs", RENDER | COMPUTE },
};

/*
 * perf exports neither its list of PMUs nor their bus. But each PMU has a device of
 * the same name, and all devices are in one kset, which any of them leads to.
 */
static struct device *get_pmu_device(struct device *any, const char *name)
{
	struct kobject *found = kset_find_obj(any->kobj.kset, name);
	struct device *dev = found ? kobj_to_dev(found) : NULL;

	if (dev && dev->bus && !strcmp(dev->bus->name, "event_source"))
		return dev;
	put_device(dev);
	return NULL;
}

static struct device *get_discrete_pmu_device(struct device *gpu)
{
	char name[32];

	snprintf(name, sizeof(name), "i915_%s", dev_name(gpu));
	strreplace(name, ':', '_');
	return get_pmu_device(gpu, name);
}

static int may_be_integrated_instead(struct device *other, void *data)
{
	struct device *gpu = data, *pmu_dev;

	if (other == gpu || READ_ONCE(other->driver) != gpu->driver)
		return false;

	pmu_dev = get_discrete_pmu_device(other);
	put_device(pmu_dev);
	return !pmu_dev;
}

/*
 * The integrated GPU's PMU is plain "i915", and nothing links it to its device. A
 * discrete GPU whose own PMU failed to register must not take it. Older kernels give
 * that name by PCI address. Newer ones also give it to an integrated GPU elsewhere, as
 * in a virtual machine, which can then be told only by ruling out the others.
 */
static bool is_integrated(struct device *gpu)
{
	struct pci_dev *pdev = dev_is_pci(gpu) ? to_pci_dev(gpu) : NULL;

	if (pdev && !pci_domain_nr(pdev->bus) && pci_dev_id(pdev) == PCI_DEVID(0, PCI_DEVFN(2, 0)))
		return true;
	return !bus_for_each_dev(gpu->bus, NULL, gpu, may_be_integrated_instead);
}

static bool lists_event(struct device *pmu_dev, const char *name)
{
	struct kernfs_node *events = sysfs_get_dirent(pmu_dev->kobj.sd, "events"), *event;

	if (!events)
		return false;

	event = sysfs_get_dirent(events, name);
	sysfs_put(event);
	sysfs_put(events);
	return event;
}

static bool lists_engine(struct device *pmu_dev, unsigned int class, unsigned int instance)
{
	char name[24];

	snprintf(name, sizeof(name), "%s%u-busy", classes[class].name, instance);
	return lists_event(pmu_dev, name);
}

static int find_engines(struct gpu_pmu_gpu *watched, struct device *pmu_dev,
			struct i915_engines *engines)
{
	bool has_media_gt = lists_event(pmu_dev, "software-gt-awake-time-gt1");
	const struct pmu *pmu = dev_get_drvdata(pmu_dev);
	unsigned int count = 0;

	if (pmu->module != watched->dev->driver->owner)
		return gpu_pmu_gpu_refuse(watched, "the PMU named %s is not the driver's",
					  dev_name(pmu_dev));
	engines->type = pmu->type;

	/* i915 numbers the engines of a class without gaps, whichever are fused off. */
	for (unsigned int class = 0; class < ARRAY_SIZE(classes); class++) {
		u64 events = classes[class].events | BIT_ULL(GPU_PMU_ANY_BUSY);

		for (unsigned int i = 0; lists_engine(pmu_dev, class, i); i++) {
			if (count == MAX_ENGINES)
				return gpu_pmu_gpu_refuse(watched, "over %d engines", MAX_ENGINES);

			engines->list[count++] = (struct i915_engine) {
				.config = I915_PMU_ENGINE_BUSY(class, i),
				.events = events,
				.on_media_gt = has_media_gt && events & MEDIA,
			};
			engines->events |= events;
		}
	}
	return count ? 0 : gpu_pmu_gpu_refuse(watched, "i915's PMU lists no engine");
}

/*
 * Before Gen8, i915 samples each engine's status 200 times a second. Its PMU does not
 * say so, but no later product has a PCI ID in these ranges.
 */
static bool is_sampled(struct device *dev)
{
	switch (dev_is_pci(dev) ? to_pci_dev(dev)->device : 0) {
	case 0x0042 ... 0x0a2e:	/* Ironlake, Sandy Bridge, Ivy Bridge, Haswell */
	case 0x0c02 ... 0x0f33:	/* Haswell, Valleyview */
	case 0x2582 ... 0x2e92:	/* Gen3, Gen4 */
	case 0xa001 ... 0xa011:	/* Pineview */
		return true;
	default:
		return false;
	}
}

/* i915 registers its PMU as it probes, and keeps it for as long as it is bound. */
int gpu_pmu_i915_discover(struct gpu_pmu_gpu *watched, struct i915_engines *engines)
{
	struct device *pmu_dev = get_discrete_pmu_device(watched->dev);
	int err;

	if (!pmu_dev && is_integrated(watched->dev))
		pmu_dev = get_pmu_device(watched->dev, "i915");
	if (!pmu_dev)
		return gpu_pmu_gpu_refuse(watched, "i915 has none of its own for this GPU");

	engines->sampled = is_sampled(watched->dev);
	err = find_engines(watched, pmu_dev, engines);
	put_device(pmu_dev);
	return err;
}
