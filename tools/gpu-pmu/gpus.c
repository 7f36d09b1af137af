// SPDX-License-Identifier: GPL-2.0
/* The machine's GPUs, with or without a PMU. */

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "gpus.h"

#define SCHED	"gpu_pmu_sched"

static const struct known_driver known_drivers[] = {
	{ .name = "adreno",	 .modules = { SCHED }, .node_driver = "@(msm*|mdp4)",
	  .alone = true },
	{ .name = "amdgpu",	 .modules = { SCHED } },
	{ .name = "etnaviv-gpu", .modules = { SCHED }, .node_driver = "etnaviv" },
	{ .name = "i915",	 .modules = { "gpu_pmu_intel" } },
	{ .name = "lima",	 .modules = { SCHED } },
	{ .name = "nouveau",	 .modules = { SCHED } },
	{ .name = "panfrost",	 .modules = { "gpu_pmu_mali", SCHED } },
	{ .name = "panthor",	 .modules = { "gpu_pmu_mali", SCHED } },
	{ .name = "powervr",	 .modules = { SCHED } },
	{ .name = "pvrsrvkm",	 .modules = { "gpu_pmu_powervr" }, .alone = true },
	{ .name = "v3d",	 .modules = { SCHED } },
	{ .name = "virtio_gpu",	 .modules = { SCHED }, .node_driver = "virtio-*", .alone = true },
	{ .name = "xe",		 .modules = { "gpu_pmu_intel", SCHED } },
	{}
};

/* Returns where a link leads, or NULL. */
static char *resolve(const char *directory, const char *name)
{
	char *link = format_text("%s/%s", directory, name);
	char *path = realpath(link, NULL);

	free(link);
	return path;
}

/* @node is a DRM node's directory in sysfs. */
bool gpu_has_node(const struct gpu *gpu, const char *node)
{
	const char *pattern = gpu->known ? gpu->known->node_driver : NULL;
	char *device = resolve(node, "device"), *driver = resolve(node, "device/driver");
	bool found = (device && !strcmp(device, gpu->path)) ||
		     (pattern && driver && !fnmatch(pattern, basename(driver), FNM_EXTMATCH));

	free(device);
	free(driver);
	return found;
}

static void add_gpu(struct gpu **gpus, size_t *count, const char *directory, const char *link,
		    const struct known_driver *known)
{
	char *path = resolve(directory, link);
	char *driver = path ? resolve(path, "driver") : NULL;
	char *bus = path ? resolve(path, "subsystem") : NULL;

	/* A driver's directory holds other things than devices. */
	if (bus) {
		*gpus = append(*gpus, count, sizeof(**gpus));
		(*gpus)[*count - 1] = (struct gpu) {
			.path = must(strdup(path)),
			.name = printable(basename(path)),
			.driver = printable(driver ? basename(driver) : "none"),
			.known = known,
		};
	}
	free(path);
	free(driver);
	free(bus);
}

/* Finds the devices of known drivers, and whatever else has a render node. */
size_t gpu_find_all(struct gpu **gpus)
{
	size_t count = 0;
	glob_t paths;

	*gpus = NULL;
	for (const struct known_driver *known = known_drivers; known->name; known++) {
		find_paths(&paths, "/sys/bus/*/drivers/%s/*", known->name);
		for (size_t i = 0; i < paths.gl_pathc; i++)
			add_gpu(gpus, &count, paths.gl_pathv[i], ".", known);
		globfree(&paths);
	}

	find_paths(&paths, "/sys/class/drm/renderD*");
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		bool seen = false;

		for (size_t j = 0; j < count; j++)
			seen |= gpu_has_node(&(*gpus)[j], paths.gl_pathv[i]);
		if (!seen)
			add_gpu(gpus, &count, paths.gl_pathv[i], "device", NULL);
	}
	globfree(&paths);
	return count;
}
