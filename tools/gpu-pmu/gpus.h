/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's GPUs, with or without a PMU. */
#ifndef GPUS_H
#define GPUS_H

#include "util.h"

/**
 * struct known_driver - a GPU driver that has a back end
 * @name: its name on its bus
 * @modules: the back ends, the better one first; the second may be NULL
 * @node_driver: where its DRM node belongs to another device, a pattern for that one's driver
 * @alone: it gets a PMU only if it has a single device
 */
struct known_driver {
	const char *name;
	const char *modules[2];
	const char *node_driver;
	bool alone;
};

/**
 * struct gpu - a device
 * @path: its directory in /sys/devices
 * @name: its name, as a PMU would give it
 * @driver: its driver's name
 * @known: that driver's entry, or NULL
 */
struct gpu {
	char *path;
	char *name;
	char *driver;
	const struct known_driver *known;
};

size_t gpu_find_all(struct gpu **gpus);
bool gpu_has_node(const struct gpu *gpu, const char *node);

#endif
