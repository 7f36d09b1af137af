// SPDX-License-Identifier: GPL-2.0
/* The machine's GPUs and NPUs, with or without a PMU. */

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/discover.h"

/* What sysfs does not say about some drivers; see &struct gpu. Others need no entry. */
static const struct quirk {
	const char *driver;
	const char *node_owner;
	bool alone;
} quirks[] = {
	{ .driver = "adreno",		.node_owner = "@(msm*|mdp4)",	.alone = true },
	{ .driver = "etnaviv-gpu",	.node_owner = "etnaviv" },
	{ .driver = "pvrsrvkm",						.alone = true },
	{ .driver = "rocket",		.node_owner = "rknn" },
	{ .driver = "vc4_v3d",		.node_owner = "vc4-drm" },
	{ .driver = "virtio_gpu",	.node_owner = "virtio-*",	.alone = true },
	{}
};

/*
 * These have render nodes, but are no GPUs. Most only drive a display, Rockchip's in its
 * vendor's kernel. An amdgpu_xcp device holds the node for a part of another device.
 */
#define IGNORED_NODE_OWNERS	"@(amdgpu_xcp*|exynos-drm|loongson|omapdrm|rockchip-drm|vgem)"
#define NPU_NODE_OWNERS		"@(RKNPU|rknpu)"

static const struct quirk *find_quirk(const char *driver)
{
	const struct quirk *quirk = quirks;

	while (quirk->driver && strcmp(quirk->driver, driver))
		quirk++;
	return quirk;
}

/* Returns where a link leads, or NULL. */
static char *resolve(const char *directory, const char *name)
{
	char *link = format_text("%s/%s", directory, name);
	char *path = realpath(link, NULL);

	free(link);
	return path;
}

/*
 * Also true while runtime_status is "suspending" or "resuming", in which the GPU does no work
 * and its driver may refuse queries. Asking does not touch the GPU.
 */
bool gpu_is_suspended(const char *path)
{
	char *status = read_text(path, "power/runtime_status");
	bool suspended = status && (strstr(status, "suspend") || !strcmp(status, "resuming"));

	free(status);
	return suspended;
}

/* Matches the driver of the device that has a node, or the device's name if it has none. */
static bool node_owner_is(const char *node, const char *pattern)
{
	char *owner = resolve(node, "device/driver") ?: resolve(node, "device");
	bool found = owner && !fnmatch(pattern, basename(owner), FNM_EXTMATCH);

	free(owner);
	return found;
}

/* @node is a DRM node's directory in sysfs. */
bool gpu_has_node(const struct gpu *gpu, const char *node)
{
	char *device = resolve(node, "device");
	bool found = device && !strcmp(device, gpu->path);

	free(device);
	return found || (gpu->node_owner && node_owner_is(node, gpu->node_owner));
}

static void add_gpu(struct gpu **gpus, size_t *count, const char *directory, const char *link,
		    bool npu)
{
	char *path = resolve(directory, link);
	char *driver = path ? resolve(path, "driver") : NULL;
	char *bus = path ? resolve(path, "subsystem") : NULL;

	/* A driver's directory holds other things than devices. */
	if (bus) {
		const char *name = driver ? basename(driver) : "none";

		*gpus = append(*gpus, count, sizeof(**gpus));
		(*gpus)[*count - 1] = (struct gpu) {
			.path = must(strdup(path)),
			.name = printable(basename(path)),
			.driver = printable(name),
			.node_owner = find_quirk(name)->node_owner,
			.alone = find_quirk(name)->alone,
			.npu = npu,
		};
	}
	free(path);
	free(driver);
	free(bus);
}

static void add_bound_devices(struct gpu **gpus, size_t *count, const char *driver)
{
	glob_t paths;

	find_paths(&paths, "%s/*", driver);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		add_gpu(gpus, count, paths.gl_pathv[i], ".", false);
	globfree(&paths);
}

static void add_node_owners(struct gpu **gpus, size_t *count, const char *nodes, bool npus)
{
	glob_t paths;

	find_paths(&paths, "/sys/class/%s", nodes);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *node = paths.gl_pathv[i];
		bool skip = node_owner_is(node, IGNORED_NODE_OWNERS);

		for (size_t j = 0; j < *count; j++)
			skip |= gpu_has_node(&(*gpus)[j], node);
		if (!skip)
			add_gpu(gpus, count, node, "device",
				npus || node_owner_is(node, NPU_NODE_OWNERS));
	}
	globfree(&paths);
}

/* Finds the devices of drivers that have a route, and whatever else can render or compute. */
size_t gpu_find_all(struct gpu **gpus, const struct routes *routes)
{
	size_t count = 0;
	glob_t drivers;

	*gpus = NULL;
	find_paths(&drivers, "/sys/bus/*/drivers/*");
	for (size_t i = 0; i < drivers.gl_pathc; i++) {
		const char *name = basename(drivers.gl_pathv[i]);

		if (has_route(routes, name) || find_quirk(name)->driver)
			add_bound_devices(gpus, &count, drivers.gl_pathv[i]);
	}
	globfree(&drivers);

	add_node_owners(gpus, &count, "drm/renderD*", false);
	add_node_owners(gpus, &count, "accel/accel*", true);
	return count;
}
