/* SPDX-License-Identifier: GPL-2.0 */
/* Probes on tracepoints that are not exported, in the kernel or in any module. */
#ifndef GPU_PMU_WATCH_TRACEPOINTS_H
#define GPU_PMU_WATCH_TRACEPOINTS_H

#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/tracepoint.h>

/**
 * struct gpu_pmu_probe - a probe
 * @name: its tracepoint
 * @old_name: the tracepoint's name in older kernels, or NULL
 * @function: the probe, whose first argument is NULL
 * @tracepoint: private: the tracepoint, while it exists
 * @attached: private: @function is on it
 */
struct gpu_pmu_probe {
	const char *name;
	const char *old_name;
	void *function;
	struct tracepoint *tracepoint;
	bool attached;
};

/**
 * struct gpu_pmu_probe_set - probes that are attached while they have users
 * @probes: attached in this order, and removed in the reverse
 * @nr_probes: their number
 * @lock: private: protects @users and the probes' private members. Process
 *	context, outside the CPU hotplug lock.
 * @users: private: gets that have not been put
 * @notifier: private: follows modules
 */
struct gpu_pmu_probe_set {
	struct gpu_pmu_probe *probes;
	unsigned int nr_probes;
	struct mutex lock;	/* users, and the probes */
	unsigned int users;
	struct notifier_block notifier;
};

int gpu_pmu_probes_register(struct gpu_pmu_probe_set *set);
void gpu_pmu_probes_unregister(struct gpu_pmu_probe_set *set);
bool gpu_pmu_probes_found(struct gpu_pmu_probe_set *set);
int gpu_pmu_probes_get(struct gpu_pmu_probe_set *set);
void gpu_pmu_probes_put(struct gpu_pmu_probe_set *set);

#endif
