/* SPDX-License-Identifier: GPL-2.0 */
/* Hooks on the tracepoints that a GPU's driver fires, which are not exported. */
#ifndef GPU_PMU_WATCH_TRACEPOINTS_H
#define GPU_PMU_WATCH_TRACEPOINTS_H

#include <linux/tracepoint.h>

#include "watch/watch.h"

/**
 * struct gpu_pmu_hook - a function to call from a tracepoint
 * @name: the tracepoint. Adjacent hooks of one name are alternatives, of which the
 *	one whose @fields match is used.
 * @old_name: its name in older kernels, or NULL
 * @fields: for a driver's own tracepoint, its event's fields, each as "NAME " or
 *	"NAME:BYTES ". The kernel does not tell a tracepoint's arguments, so these
 *	stand in for them: a function of the wrong type would read junk.
 * @function: called with the set's data, and then the tracepoint's arguments
 * @tracepoint: private: the tracepoint, while @function is attached to it
 */
struct gpu_pmu_hook {
	const char *name;
	const char *old_name;
	const char *fields;
	void *function;
	struct tracepoint *tracepoint;
};

/**
 * struct gpu_pmu_hook_set - hooks that are attached while any GPU needs them
 * @hooks: attached in this order, and removed in the reverse
 * @nr_hooks: their number
 * @system: if the tracepoints are the driver's own, their trace system
 * @module: otherwise, the in-tree module that has them where they are not built in
 * @data: private: the first argument of each function
 * @users: private: the GPUs that need them
 *
 * The watcher serializes a back end's callbacks, which is all that protects a set.
 */
struct gpu_pmu_hook_set {
	struct gpu_pmu_hook *hooks;
	unsigned int nr_hooks;
	const char *system;
	const char *module;
	void *data;
	unsigned int users;
};

int gpu_pmu_hooks_get(struct gpu_pmu_hook_set *set, struct gpu_pmu_gpu *gpu, void *data);
void gpu_pmu_hooks_put(struct gpu_pmu_hook_set *set);

#endif
