/* SPDX-License-Identifier: GPL-2.0 */
/* Hooks on tracepoints that are not exported, in the kernel or in any module. */
#ifndef GPU_PMU_WATCH_TRACEPOINTS_H
#define GPU_PMU_WATCH_TRACEPOINTS_H

#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/tracepoint.h>

/**
 * struct gpu_pmu_hook - a hook
 * @name: its tracepoint
 * @old_name: the tracepoint's name in older kernels, or NULL
 * @function: the hook, whose first argument is NULL
 * @tracepoint: private: the tracepoint, while it exists
 * @attached: private: @function is on it
 */
struct gpu_pmu_hook {
	const char *name;
	const char *old_name;
	void *function;
	struct tracepoint *tracepoint;
	bool attached;
};

/**
 * struct gpu_pmu_hook_set - hooks that are attached while they have users
 * @hooks: attached in this order, and removed in the reverse
 * @nr_hooks: their number
 * @lock: private: protects @users and the hooks' private members. Process
 *	context, outside the CPU hotplug lock.
 * @users: private: gets that have not been put
 * @notifier: private: follows modules
 */
struct gpu_pmu_hook_set {
	struct gpu_pmu_hook *hooks;
	unsigned int nr_hooks;
	struct mutex lock;	/* users, and the hooks */
	unsigned int users;
	struct notifier_block notifier;
};

int gpu_pmu_hooks_register(struct gpu_pmu_hook_set *set);
void gpu_pmu_hooks_unregister(struct gpu_pmu_hook_set *set);
bool gpu_pmu_hooks_found(struct gpu_pmu_hook_set *set);
int gpu_pmu_hooks_get(struct gpu_pmu_hook_set *set);
void gpu_pmu_hooks_put(struct gpu_pmu_hook_set *set);

#endif
