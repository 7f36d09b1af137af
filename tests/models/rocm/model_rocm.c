// SPDX-License-Identifier: GPL-2.0
/*
 * amdgpu's devices besides the GPUs. /sys/class/kfd/kfd gets its files through model_firmware.
 * Writing N to /sys/kernel/debug/model_rocm/partition adds amdgpu_xcp_N, which has a render node
 * but no driver, and no link to its GPU.
 */

#include <drm/drm_drv.h>
#include <linux/debugfs.h>
#include <linux/platform_device.h>

#include "firmware/adopt.h"
#include "model_command.h"

static const struct drm_driver partition_driver = {
	.driver_features = DRIVER_GEM | DRIVER_RENDER,
	.name = "amdgpu_xcp_drv",
};

static struct drm_device *partitions[64];
static struct class kfd_class = { .name = "kfd" };
static struct device *kfd;
static struct dentry *root;

/* A second device of one name cannot be registered, so no place is filled twice. */
static int partition_execute(void *unused, char *text)
{
	struct platform_device *pdev;
	struct drm_device *drm;
	unsigned int number;
	char name[24];

	if (kstrtouint(text, 10, &number) || number >= ARRAY_SIZE(partitions))
		return -EINVAL;

	snprintf(name, sizeof(name), "amdgpu_xcp_%u", number);
	pdev = platform_device_register_simple(name, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);

	drm = drm_dev_alloc(&partition_driver, &pdev->dev);
	if (IS_ERR(drm)) {
		platform_device_unregister(pdev);
		return PTR_ERR(drm);
	}
	partitions[number] = drm;
	return drm_dev_register(drm, 0);
}

DEFINE_MODEL_COMMAND(partition);

static void remove_partition(struct drm_device *drm)
{
	struct platform_device *pdev = to_platform_device(drm->dev);

	drm_dev_unregister(drm);
	drm_dev_put(drm);
	platform_device_unregister(pdev);
}

static void rocm_exit(void)
{
	debugfs_remove(root);
	for (int i = 0; i < ARRAY_SIZE(partitions); i++)
		if (partitions[i])
			remove_partition(partitions[i]);
	firmware_abandon(kfd);
	device_unregister(kfd);
	class_unregister(&kfd_class);
}
module_exit(rocm_exit);

static int __init rocm_init(void)
{
	int err = class_register(&kfd_class);

	if (err)
		return err;

	kfd = device_create(&kfd_class, NULL, 0, NULL, "kfd");
	if (IS_ERR(kfd)) {
		class_unregister(&kfd_class);
		return PTR_ERR(kfd);
	}

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("partition", 0200, root, NULL, &partition_fops);
	err = firmware_adopt(kfd);
	if (err)
		rocm_exit();
	return err;
}
module_init(rocm_init);

MODULE_DESCRIPTION("Stand-ins for KFD's device and those of amdgpu's partitions");
MODULE_LICENSE("GPL");
