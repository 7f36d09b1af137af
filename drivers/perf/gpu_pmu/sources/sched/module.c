// SPDX-License-Identifier: GPL-2.0
/* Gives a PMU to each GPU whose jobs the scheduler's or the fences' tracepoints show. */

#include <linux/module.h>

#include "sched.h"

static struct gpu_pmu_hook_set * const hook_sets[] = {
	&sched_fence_hooks, &sched_job_hooks, &sched_emit_hooks,
};

static struct gpu_pmu_watcher *watcher;

static struct gpu_pmu_hook_set *start_hooks_of(const struct sched_gpu *gpu)
{
	return gpu->driver->by_emit ? &sched_emit_hooks : &sched_job_hooks;
}

/* A GPU is followed only while all the hooks that end its jobs are attached. */
static int sched_enable(void *gpu)
{
	int err = gpu_pmu_hooks_get(&sched_fence_hooks);

	if (err)
		return err;

	err = gpu_pmu_hooks_get(start_hooks_of(gpu));
	if (err)
		gpu_pmu_hooks_put(&sched_fence_hooks);
	else
		sched_jobs_follow(gpu);
	return err;
}

static void sched_disable(void *gpu)
{
	sched_jobs_unfollow(gpu);
	gpu_pmu_hooks_put(start_hooks_of(gpu));
	gpu_pmu_hooks_put(&sched_fence_hooks);
}

static int sched_attach(struct gpu_pmu_gpu *watched)
{
	struct sched_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct gpu_pmu_counter counters[NR_GROUPS];
	struct gpu_pmu_desc desc = {
		.name = "sched",
		.method = GPU_PMU_METHOD_OUTSTANDING,
		.counters = counters,
		.always_readable = true,
		.fallback = true,
		.ops.snapshot = sched_jobs_snapshot,
		.ops.enable = sched_enable,
		.ops.disable = sched_disable,
	};

	gpu->dev = watched->dev;
	gpu->driver = watched->match->data;
	INIT_LIST_HEAD(&gpu->jobs);

	if (!gpu_pmu_hooks_found(&sched_fence_hooks) ||
	    !gpu_pmu_hooks_found(start_hooks_of(gpu)))
		return gpu_pmu_gpu_refuse(watched, "the tracepoints of its jobs are missing");

	desc.nr_counters = busy_union_counters(counters, sched_groups_of_driver(gpu->driver));
	return PTR_ERR_OR_ZERO(gpu_pmu_gpu_add_source(watched, &desc, gpu));
}

static const struct gpu_pmu_backend sched_backend = {
	.name = KBUILD_MODNAME,
	.matches = sched_matches,
	.priv_size = sizeof(struct sched_gpu),
	.attach = sched_attach,
};

static void unregister_hooks(unsigned int nr_sets)
{
	while (nr_sets--)
		gpu_pmu_hooks_unregister(hook_sets[nr_sets]);
}

static int __init gpu_pmu_sched_init(void)
{
	unsigned int nr_sets;
	int err;

	err = sched_jobs_init();
	if (err)
		return err;

	for (nr_sets = 0; nr_sets < ARRAY_SIZE(hook_sets); nr_sets++) {
		err = gpu_pmu_hooks_register(hook_sets[nr_sets]);
		if (err)
			goto undo;
	}

	watcher = gpu_pmu_watch(&sched_backend);
	if (!IS_ERR(watcher))
		return 0;
	err = PTR_ERR(watcher);
undo:
	unregister_hooks(nr_sets);
	sched_jobs_exit();
	return err;
}
late_initcall(gpu_pmu_sched_init);

static void __exit gpu_pmu_sched_exit(void)
{
	gpu_pmu_unwatch(watcher);
	unregister_hooks(ARRAY_SIZE(hook_sets));
	sched_jobs_exit();
}
module_exit(gpu_pmu_sched_exit);

MODULE_DESCRIPTION("GPU busy time for gpu_pmu, from the DRM scheduler and fences");
MODULE_LICENSE("GPL");
