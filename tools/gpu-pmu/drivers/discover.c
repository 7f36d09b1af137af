// SPDX-License-Identifier: GPL-2.0
/* The machine's GPUs and NPUs, with or without a PMU. */

#include <stdlib.h>
#include <string.h>

#include "drivers/driver.h"

/*
 * These have render nodes, but are no GPUs. Most only drive a display, Rockchip's in its
 * vendor's kernel. An amdgpu_xcp device holds the node for a part of another device.
 */
#define IGNORED_NODE_OWNERS	"amdgpu_xcp* exynos-drm loongson omapdrm rockchip-drm vgem"
#define NPU_NODE_OWNERS		"RKNPU rknpu"

/* Matches the driver of the device that has a node, or the device's name if it has none. */
static bool node_owner_is(const char *node, const char *patterns)
{
	char *owner = resolve_link(node, "device/driver") ?: resolve_link(node, "device");
	bool found = owner && matches_any(patterns, basename(owner));

	free(owner);
	return found;
}

/* @node is a DRM node's directory in sysfs. */
bool gpu_has_node(const struct gpu *gpu, const char *node)
{
	const char *owner = driver_named(gpu->driver)->node_owner;
	char *device = resolve_link(node, "device");
	bool found = device && !strcmp(device, gpu->path);

	free(device);
	return found || (owner && node_owner_is(node, owner));
}

static bool has_node_among(const struct gpu *gpu, const char *pattern)
{
	bool found = false;
	glob_t nodes;

	find_paths(&nodes, "/sys/class/%s", pattern);
	for (size_t i = 0; i < nodes.gl_pathc && !found; i++)
		found = gpu_has_node(gpu, nodes.gl_pathv[i]);
	globfree(&nodes);
	return found;
}

bool gpu_has_any_node(const struct gpu *gpu)
{
	return has_node_among(gpu, "drm/renderD*") || has_node_among(gpu, "accel/accel*");
}

static void add_gpu(struct gpu ***gpus, size_t *count, const char *directory, const char *link,
		    bool npu)
{
	char *path = resolve_link(directory, link);
	char *driver = path ? resolve_link(path, "driver") : NULL;

	/* A driver's directory holds other things than devices. */
	if (path && file_exists(path, "subsystem")) {
		struct gpu *gpu = gpu_named(basename(path));

		set_text(&gpu->path, must(strdup(path)));
		set_text(&gpu->driver, printable(driver ? basename(driver) : "none"));
		gpu->npu = npu;
		*gpus = append(*gpus, count, sizeof(gpu));
		(*gpus)[*count - 1] = gpu;
	}
	free(path);
	free(driver);
}

static void add_bound_devices(struct gpu ***gpus, size_t *count, const char *driver)
{
	glob_t paths;

	find_paths(&paths, "%s/*", driver);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		add_gpu(gpus, count, paths.gl_pathv[i], ".", false);
	globfree(&paths);
}

static void add_node_owners(struct gpu ***gpus, size_t *count, const char *nodes, bool npus)
{
	glob_t paths;

	find_paths(&paths, "/sys/class/%s", nodes);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *node = paths.gl_pathv[i];
		bool skip = node_owner_is(node, IGNORED_NODE_OWNERS);

		for (size_t j = 0; j < *count; j++)
			skip |= gpu_has_node((*gpus)[j], node);
		if (!skip)
			add_gpu(gpus, count, node, "device",
				npus || node_owner_is(node, NPU_NODE_OWNERS));
	}
	globfree(&paths);
}

/* Finds the devices of the drivers that we can measure, and any other GPU or NPU. */
size_t gpu_find_all(struct gpu ***gpus, const struct routes *routes)
{
	size_t count = 0;
	glob_t paths;

	*gpus = NULL;
	find_paths(&paths, "/sys/bus/*/drivers/*");
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *name = basename(paths.gl_pathv[i]);
		const struct driver *driver = driver_named(name);

		/* Some of these GPUs have no render node of their own to be found by. */
		if (has_route(routes, name) || driver->node_owner || driver_must_be_alone(name) ||
		    driver->feeder)
			add_bound_devices(gpus, &count, paths.gl_pathv[i]);
	}
	globfree(&paths);

	add_node_owners(gpus, &count, "drm/renderD*", false);
	add_node_owners(gpus, &count, "accel/accel*", true);
	return count;
}
