/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's GPUs and NPUs, with or without a PMU. */
#ifndef DISCOVER_H
#define DISCOVER_H

#include "system/routes.h"

/**
 * struct gpu - a device
 * @path: its directory in /sys/devices
 * @name: its name, as a PMU would give it
 * @driver: its driver's name
 * @node_owner: where its DRM node belongs to another device, a pattern for that
 *	one's driver, or for its name if it has none; otherwise NULL
 * @alone: it gets a PMU only if it is its driver's only device
 * @npu: it was found through a node that is known not to be a GPU's
 */
struct gpu {
	char *path;
	char *name;
	char *driver;
	const char *node_owner;
	bool alone;
	bool npu;
};

size_t gpu_find_all(struct gpu **gpus, const struct routes *routes);
bool gpu_is_suspended(const char *path);
bool gpu_has_node(const struct gpu *gpu, const char *node);

#endif
