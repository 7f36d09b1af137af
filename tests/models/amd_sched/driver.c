// SPDX-License-Identifier: GPL-2.0
/*
 * A driver named amdgpu on the foreign scheduler, and its one device, amdgpu.0.
 * Write to /sys/kernel/debug/model_amd/command:
 *
 * start	Starts a job on the ring gfx_0.0.0
 * finish	Finishes every job
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/platform_device.h>

#include "model_command.h"
#include "scheduler.h"

/* Protects the entity. Process context. */
static DEFINE_MUTEX(entity_lock);
static struct foreign_entity gfx = {
	.ring = "gfx_0.0.0",
	.jobs = LIST_HEAD_INIT(gfx.jobs),
};

static struct platform_device *gpu;

static int command_execute(void *unused, char *text)
{
	int ret = 0;

	mutex_lock(&entity_lock);
	if (sysfs_streq(text, "start"))
		ret = amddrm_sched_start_job(&gfx);
	else if (sysfs_streq(text, "finish"))
		amddrm_sched_finish_jobs(&gfx);
	else
		ret = -EINVAL;
	mutex_unlock(&entity_lock);
	return ret;
}

DEFINE_MODEL_COMMAND(command);

static void gpu_unbind(void *directory)
{
	debugfs_remove(directory);
	amddrm_sched_finish_jobs(&gfx);
}

/* The real driver too runs jobs while it binds, before any notifier hears that it is bound. */
static int gpu_probe(struct platform_device *pdev)
{
	struct dentry *directory;
	int ret;

	gfx.dev = &pdev->dev;
	gfx.context = dma_fence_context_alloc(1);
	ret = amddrm_sched_start_job(&gfx);
	if (ret)
		return ret;
	amddrm_sched_finish_jobs(&gfx);

	directory = debugfs_create_dir("model_amd", NULL);
	debugfs_create_file("command", 0200, directory, NULL, &command_fops);
	return devm_add_action_or_reset(&pdev->dev, gpu_unbind, directory);
}

static struct platform_driver gpu_driver = {
	.driver.name = "amdgpu",
	.probe = gpu_probe,
};

static int __init model_amd_init(void)
{
	int ret;

	gpu = platform_device_register_simple("amdgpu", 0, NULL, 0);
	if (IS_ERR(gpu))
		return PTR_ERR(gpu);
	ret = platform_driver_register(&gpu_driver);
	if (ret)
		platform_device_unregister(gpu);
	return ret;
}
module_init(model_amd_init);

static void __exit model_amd_exit(void)
{
	platform_driver_unregister(&gpu_driver);
	platform_device_unregister(gpu);
}
module_exit(model_amd_exit);
