// SPDX-License-Identifier: GPL-2.0
/*
 * Gives a PMU to each GPU whose jobs show in tracepoints.
 *
 * Jobs are followed from the moment that a GPU is attached, whether or not an event is
 * open. Otherwise a job that was running at the first open would read as idle time.
 */

#include <linux/module.h>

#include "sched.h"

static int add_source(struct sched_gpu *gpu)
{
	struct gpu_pmu_counter counters[NR_GROUPS];
	const struct gpu_pmu_desc desc = {
		.name = "sched",
		.method = GPU_PMU_METHOD_OUTSTANDING,
		.counters = counters,
		.nr_counters = busy_union_counters(counters, sched_groups_of_driver(gpu->driver)),
		.always_readable = true,
		.idle = &gpu->jobs.idle,
		.fallback = true,
		.shared = true,
		.unseen = gpu->driver->unseen,
		.ops.snapshot = gpu->driver->tracer->snapshot,
	};

	gpu->source = gpu_pmu_gpu_add_source(gpu->watched, &desc, &gpu->jobs);
	if (IS_ERR(gpu->source) || !gpu->driver->tracer->max_queued)
		return PTR_ERR_OR_ZERO(gpu->source);

	gpu->jobs.reported.groups = sched_groups_of_driver(gpu->driver);
	gpu->jobs.reported.unseen = gpu->driver->unseen;
	return gpu_pmu_jobs_attach(&gpu->jobs.reported, gpu->source);
}

static void stop_following(struct sched_gpu *gpu)
{
	/* Removing the hooks takes a while, during which the source still counts. */
	if (!IS_ERR(gpu->source))
		gpu_pmu_set_doubtful(gpu->source, ALL_GROUPS);
	gpu->driver->tracer->unfollow(gpu);
	sched_jobs_destroy(&gpu->jobs);
}

static void sched_detach(struct gpu_pmu_gpu *watched)
{
	struct sched_gpu *gpu = gpu_pmu_gpu_priv(watched);

	if (gpu->driver->tracer->max_queued)
		gpu_pmu_jobs_detach(&gpu->jobs.reported);
	stop_following(gpu);
}

static int sched_attach(struct gpu_pmu_gpu *watched)
{
	struct sched_gpu *gpu = gpu_pmu_gpu_priv(watched);
	int err;

	gpu->watched = watched;
	gpu->driver = watched->match->data;
	err = sched_jobs_init(&gpu->jobs, gpu->driver->tracer->max_running,
			      gpu->driver->tracer->max_queued);
	if (err)
		return err;

	err = gpu->driver->tracer->follow(gpu);
	if (err) {
		sched_jobs_destroy(&gpu->jobs);
		return err;
	}

	sched_adopt_jobs(gpu);
	err = add_source(gpu);
	if (err)
		stop_following(gpu);
	return err;
}

static void sched_power_changed(struct gpu_pmu_gpu *watched)
{
	struct sched_gpu *gpu = gpu_pmu_gpu_priv(watched);

	if (watched->gate.power == GPU_PMU_POWER_SUSPENDED)
		sched_jobs_forget_unrecorded(&gpu->jobs);
}

static const struct gpu_pmu_backend sched_backend = {
	.name = KBUILD_MODNAME,
	.matches = sched_matches,
	.priv_size = sizeof(struct sched_gpu),
	.attach = sched_attach,
	.power_changed = sched_power_changed,
	.detach = sched_detach,
};

static struct gpu_pmu_watcher *watcher;

static int __init gpu_pmu_sched_init(void)
{
	int err = sched_vc4_init();

	if (err)
		return err;

	watcher = gpu_pmu_watch(&sched_backend);
	if (IS_ERR(watcher))
		sched_vc4_exit();
	return PTR_ERR_OR_ZERO(watcher);
}
late_initcall(gpu_pmu_sched_init);

static void __exit gpu_pmu_sched_exit(void)
{
	gpu_pmu_unwatch(watcher);
	sched_vc4_exit();
}
module_exit(gpu_pmu_sched_exit);

MODULE_DESCRIPTION("GPU busy time for gpu_pmu, from the DRM scheduler and fences");
MODULE_LICENSE("GPL");
