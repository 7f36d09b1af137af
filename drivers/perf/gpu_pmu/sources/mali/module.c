// SPDX-License-Identifier: GPL-2.0
/* Attaches to Mali GPUs under the mainline drivers. */

#include <linux/module.h>
#include <linux/platform_device.h>

#include "mali.h"

static const struct mali_front_end *front_end_of(struct gpu_pmu_gpu *watched)
{
	return watched->match->data;
}

static int mali_prepare(struct gpu_pmu_gpu *watched)
{
	struct mali_gpu *gpu = gpu_pmu_gpu_priv(watched);
	size_t size = front_end_of(watched)->size;
	struct resource *window = NULL;

	if (dev_is_platform(watched->dev))
		window = platform_get_resource(to_platform_device(watched->dev), IORESOURCE_MEM, 0);
	if (!window || resource_size(window) < size)
		return gpu_pmu_gpu_refuse(watched, "its register window is missing or too small");

	/* The driver has claimed the region, so only map it. */
	gpu->regs = ioremap(window->start, size);
	return gpu->regs ? 0 : -ENOMEM;
}

static void mali_identify(struct gpu_pmu_gpu *watched)
{
	struct mali_gpu *gpu = gpu_pmu_gpu_priv(watched);

	gpu->gpu_id = readl(gpu->regs + MALI_GPU_ID);
	gpu->family = mali_family_of(gpu->gpu_id);
	gpu->known = gpu->family && front_end_of(watched)->identify(gpu);
}

static int mali_attach(struct gpu_pmu_gpu *watched)
{
	struct mali_gpu *gpu = gpu_pmu_gpu_priv(watched);

	if (!gpu->known)
		return gpu_pmu_gpu_refuse(watched, "unknown product, GPU_ID %#010x", gpu->gpu_id);
	return front_end_of(watched)->attach(watched, gpu);
}

static void mali_detach(struct gpu_pmu_gpu *watched)
{
	if (front_end_of(watched)->detach)
		front_end_of(watched)->detach(gpu_pmu_gpu_priv(watched));
}

static void mali_release(struct gpu_pmu_gpu *watched)
{
	if (front_end_of(watched)->release)
		front_end_of(watched)->release(gpu_pmu_gpu_priv(watched));
}

static void mali_power_changed(struct gpu_pmu_gpu *watched)
{
	if (front_end_of(watched)->power_changed)
		front_end_of(watched)->power_changed(gpu_pmu_gpu_priv(watched));
}

static void mali_remove(struct gpu_pmu_gpu *watched)
{
	struct mali_gpu *gpu = gpu_pmu_gpu_priv(watched);

	iounmap(gpu->regs);
}

/*
 * Arm's own driver, kbase, which binds as "mali", is left out. It programs the same
 * counters, and its runtime PM status does not say whether registers can be read.
 */
GPU_PMU_DRIVER(panthor, "on-request", "panthor", .data = &mali_csf);
GPU_PMU_DRIVER(panfrost, "on-request", "panfrost", .data = &mali_jm);

static const struct gpu_pmu_backend mali_backend = {
	.name = "gpu_pmu_mali",
	.matches = GPU_PMU_MATCHES(&panthor, &panfrost),
	.priv_size = sizeof(struct mali_gpu),
	.prepare = mali_prepare,
	.identify = mali_identify,
	.attach = mali_attach,
	.power_changed = mali_power_changed,
	.detach = mali_detach,
	.release = mali_release,
	.remove = mali_remove,
};
module_gpu_pmu_backend(mali_backend);

MODULE_DESCRIPTION("Arm Mali busy time and bus traffic for gpu_pmu");
MODULE_LICENSE("GPL");
