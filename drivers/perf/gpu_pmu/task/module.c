// SPDX-License-Identifier: GPL-2.0
/*
 * Gives a gpu_task PMU to each partition that has a source of jobs. Unregistering a PMU that has
 * events is a use after free before Linux 6.16, so one stays until the module unloads.
 */

#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "compat/task.h"
#include "core/core.h"
#include "task.h"

/* The core serializes task_attach() and task_detach(), which is all that protects this. */
static LIST_HEAD(gpus);

static int alloc_cpus(struct task_gpu *gpu)
{
	int cpu;

	gpu->cpus = alloc_percpu(struct task_cpu);
	if (!gpu->cpus)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		INIT_LIST_HEAD(&per_cpu_ptr(gpu->cpus, cpu)->job_counters);
	return 0;
}

static struct task_gpu *get_gpu(struct gpu_pmu_partition *part)
{
	struct task_gpu *gpu;
	int err;

	list_for_each_entry(gpu, &gpus, node) {
		if (gpu->part == part)
			return gpu;
	}

	gpu = kzalloc(sizeof(*gpu), GFP_KERNEL);
	if (!gpu)
		return ERR_PTR(-ENOMEM);

	gpu->part = part;
	gpu->listing.for_tasks = true;
	snprintf(gpu->name, sizeof(gpu->name), "gpu_task%s", strrchr(part->perf.name, '_'));
	INIT_LIST_HEAD(&gpu->accounts);
	INIT_LIST_HEAD(&gpu->active);
	mutex_init(&gpu->walk_lock);
	get_random_bytes(&gpu->ring_key, sizeof(gpu->ring_key));
	task_tick_setup(gpu);
	err = alloc_cpus(gpu);
	if (!err)
		err = task_pmu_register(gpu);
	if (err) {
		free_percpu(gpu->cpus);
		kfree(gpu);
		return ERR_PTR(err);
	}
	list_add(&gpu->node, &gpus);
	return gpu;
}

/*
 * perf refuses gpu_task/EVENT/ as a whole if one PMU lists it and cannot open it. But if a detached
 * gpu_task_1 listed nothing, perf would silently count gpu_task_10 in its place.
 */
static int list_events(struct task_gpu *gpu)
{
	u64 events = 0;

	if (gpu->jobs || READ_ONCE(gpu->part->shadowed))
		events = gpu->groups | BIT_ULL(GPU_TASK_LOST_SAMPLES) | BIT_ULL(GPU_TASK_JOBS);
	return gpu_pmu_sysfs_list(&gpu->pmu, &gpu->listing, events);
}

static void task_detach(struct gpu_pmu_jobs *jobs)
{
	task_set_source(jobs->subscriber, NULL);
	list_events(jobs->subscriber);
}

static int task_attach(struct gpu_pmu_jobs *jobs)
{
	struct task_gpu *gpu = get_gpu(jobs->part), *other;
	int err;

	if (IS_ERR(gpu))
		return PTR_ERR(gpu);

	jobs->subscriber = gpu;
	task_set_source(gpu, jobs);
	/* The new name may begin with that of a detached PMU. */
	list_for_each_entry(other, &gpus, node)
		list_events(other);
	err = list_events(gpu);
	if (err)
		task_detach(jobs);
	return err;
}

static const struct gpu_pmu_job_subscriber subscriber = { task_attach, task_detach };

static void free_all(void)
{
	struct task_gpu *gpu, *next;

	list_for_each_entry_safe(gpu, next, &gpus, node) {
		gpu_pmu_stop_multiplexing(&gpu->pmu);
		perf_pmu_unregister(&gpu->pmu);
		task_tick_cancel(gpu);
		free_percpu(gpu->cpus);
		kfree(gpu);
	}
	destroy_workqueue(task_workqueue);
}

static int __init task_init(void)
{
	int err;

	/* High priority, since a sample that perf record has stopped waiting for is lost. */
	task_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_HIGHPRI | GPU_PMU_WQ_PERCPU, 0);
	if (!task_workqueue)
		return -ENOMEM;

	err = gpu_pmu_jobs_subscribe(&subscriber);
	if (err)
		free_all();
	return err;
}

/* When built in, this must run after perf has its place in sysfs. */
late_initcall(task_init);

static void __exit task_exit(void)
{
	gpu_pmu_jobs_unsubscribe();
	free_all();
}
module_exit(task_exit);

MODULE_DESCRIPTION("GPU time of tasks and cgroups as perf events");
MODULE_LICENSE("GPL");
