// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time of a Mali with a Job Manager under Arm's own driver, kbase, from the driver's
 * job-slot tracepoint. Each /dev/maliN, and so each partition of a G78AE, is a device.
 */

#include <linux/module.h>
#include <linux/sysfs.h>

#include "sources/runtime_pm.h"
#include "watch/tracepoints.h"
#include "slots.h"

/**
 * struct kbase_gpu - one of kbase's devices
 * @number: the N of its /dev/maliN, by which the tracepoint names it
 * @hook: its hook on the tracepoint, which all devices share
 * @hooks: the set of that one hook
 * @source: its source
 * @slots: its jobs
 */
struct kbase_gpu {
	u32 number;
	struct gpu_pmu_hook hook;
	struct gpu_pmu_hook_set hooks;
	struct gpu_pmu_source *source;
	struct kbase_slots slots;
};

static void on_slot_event(void *data, u32 number, u32 event, u32 tgid, u32 pid, u8 atom)
{
	struct kbase_gpu *gpu = data;

	if (number == gpu->number)
		kbase_slots_event(&gpu->slots, event, (u64)pid << BITS_PER_BYTE | atom);
}

static int read_number(struct device *child, void *number)
{
	const char *name = dev_name(child);
	size_t length = str_has_prefix(name, "mali");

	return length && !kstrtou32(name + length, 10, number);
}

static int kbase_prepare(struct gpu_pmu_gpu *watched)
{
	struct kernfs_node *timeouts = sysfs_get_dirent(watched->dev->kobj.sd, "js_timeouts");
	struct kbase_gpu *gpu = gpu_pmu_gpu_priv(watched);

	/* A driver built for CSF has the tracepoint too, and would seem idle for ever. */
	if (!timeouts)
		return gpu_pmu_gpu_refuse(watched, "it has no Job Manager; use gpu-pmu feed");
	sysfs_put(timeouts);
	if (!device_for_each_child(watched->dev, &gpu->number, read_number))
		return gpu_pmu_gpu_refuse(watched, "it has no /dev/maliN");

	gpu->slots.dev = watched->dev;
	raw_spin_lock_init(&gpu->slots.lock);
	return 0;
}

static void kbase_power_changed(struct gpu_pmu_gpu *watched)
{
	struct kbase_gpu *gpu = gpu_pmu_gpu_priv(watched);

	if (watched->gate.power == GPU_PMU_POWER_SUSPENDED)
		kbase_slots_clear(&gpu->slots);
}

static int kbase_attach(struct gpu_pmu_gpu *watched)
{
	struct kbase_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct gpu_pmu_counter counters[NR_GROUPS];
	const struct gpu_pmu_desc desc = {
		.name = "kbase-slots",
		.method = GPU_PMU_METHOD_OUTSTANDING,
		.counters = counters,
		.nr_counters = busy_union_counters(counters, WORK_FRAGMENT),
		.always_readable = true,
		.idle = &gpu->slots.idle,
		.fallback = true,
		.shared = true,
		.ops.snapshot = kbase_slots_snapshot,
	};
	int err;

	gpu->hook = (struct gpu_pmu_hook) {
		.name = "mali_job_slots_event",
		.fields = "gpu_id:4 event_id:4 tgid:4 pid:4 job_id:1 ",
		.function = on_slot_event,
	};
	gpu->hooks = (struct gpu_pmu_hook_set) { &gpu->hook, 1, .system = "mali" };
	err = gpu_pmu_hooks_get(&gpu->hooks, watched, gpu);
	if (err)
		return err;

	/* A GPU that was there before this module may be in the middle of a job. */
	if (watched->predates_watcher) {
		kbase_slots_set_unknown(&gpu->slots, true);
		if (gpu_wait_until_unused(watched->dev))
			kbase_slots_set_unknown(&gpu->slots, false);
	}

	gpu->source = gpu_pmu_gpu_add_source(watched, &desc, &gpu->slots);
	if (IS_ERR(gpu->source))
		gpu_pmu_hooks_put(&gpu->hooks);
	return PTR_ERR_OR_ZERO(gpu->source);
}

static void kbase_detach(struct gpu_pmu_gpu *watched)
{
	struct kbase_gpu *gpu = gpu_pmu_gpu_priv(watched);

	/* Removing the hook takes a while, during which the source still counts. */
	gpu_pmu_set_doubtful(gpu->source, ALL_GROUPS);
	gpu_pmu_hooks_put(&gpu->hooks);
}

GPU_PMU_DRIVER(kbase, "default", "mali");

static const struct gpu_pmu_backend kbase_backend = {
	.name = KBUILD_MODNAME,
	.matches = GPU_PMU_MATCHES(&kbase),
	.priv_size = sizeof(struct kbase_gpu),
	.prepare = kbase_prepare,
	.attach = kbase_attach,
	.power_changed = kbase_power_changed,
	.detach = kbase_detach,
};
module_gpu_pmu_backend(kbase_backend);

MODULE_DESCRIPTION("Arm Mali busy time for gpu_pmu, from kbase's job slots");
MODULE_LICENSE("GPL");
