// SPDX-License-Identifier: GPL-2.0
/*
 * A driver like Arm's kbase that has been patched to push its counts, on a Mali-G78AE with
 * four partitions. Each is a device of its own, which an arbiter can take away and give back.
 *
 * /sys/kernel/debug/model_push/model_push.N/ has "truth", and "control", which takes:
 *
 *   run JOBS CYCLES FRAGMENT-CYCLES READ-BEATS WRITE-BEATS   (the counts of each job)
 *   fail-dump
 *   take
 *   give
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "hardware.h"
#include "model_command.h"
#include "pmu.h"

#define DRIVER_NAME	"model_push"
#define NR_PARTITIONS	4
#define AUTOSUSPEND_MS	50

/**
 * struct kbase_device - the driver's view of a partition
 * @pdev: its device
 * @hw: its hardware, which has power while it is both @granted and @resumed
 * @pmu: valid while it is @granted
 * @lock: protects @granted and @resumed, and is held over each job. Process context.
 * @granted: the arbiter has given it to us
 * @resumed: runtime PM wants it on
 */
struct kbase_device {
	struct platform_device *pdev;
	struct kbase_hw hw;
	struct kbase_pmu pmu;
	struct mutex lock; /* outside the PMU's lock */
	bool granted;
	bool resumed;
};

static struct platform_device *devices[NR_PARTITIONS];
static struct dentry *debugfs_root;

static void set_power(struct kbase_device *kbdev, bool on)
{
	if (!on)
		kbase_pmu_suspend(&kbdev->pmu);
	kbase_hw_set_power(&kbdev->hw, on);
	if (on)
		kbase_pmu_resume(&kbdev->pmu);
}

static int set_resumed(struct device *dev, bool resumed)
{
	struct kbase_device *kbdev = dev_get_drvdata(dev);

	mutex_lock(&kbdev->lock);
	kbdev->resumed = resumed;
	if (kbdev->granted)
		set_power(kbdev, resumed);
	mutex_unlock(&kbdev->lock);
	return 0;
}

static int kbase_runtime_suspend(struct device *dev)
{
	return set_resumed(dev, false);
}

static int kbase_runtime_resume(struct device *dev)
{
	return set_resumed(dev, true);
}

static int give(struct kbase_device *kbdev)
{
	int err = -EALREADY;

	mutex_lock(&kbdev->lock);
	if (!kbdev->granted)
		err = kbase_pmu_add(&kbdev->pmu, &kbdev->pdev->dev, &kbdev->hw, kbdev->pdev->id);
	if (!err) {
		kbdev->granted = true;
		if (kbdev->resumed)
			set_power(kbdev, true);
	}
	mutex_unlock(&kbdev->lock);
	return err;
}

static void take(void *data)
{
	struct kbase_device *kbdev = data;

	mutex_lock(&kbdev->lock);
	if (kbdev->granted) {
		if (kbdev->resumed)
			set_power(kbdev, false);
		kbase_pmu_remove(&kbdev->pmu);
		kbdev->granted = false;
	}
	mutex_unlock(&kbdev->lock);
}

static int run_jobs(struct kbase_device *kbdev, unsigned int jobs, const u64 *count)
{
	struct device *dev = &kbdev->pdev->dev;
	int err = pm_runtime_resume_and_get(dev);

	if (err)
		return err;

	while (!err && jobs--) {
		mutex_lock(&kbdev->lock);
		if (kbdev->granted)
			kbase_hw_run_job(&kbdev->hw, count);
		else
			err = -ENODEV;
		mutex_unlock(&kbdev->lock);
	}

	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
	return err;
}

static int control_execute(void *data, char *text)
{
	struct kbase_device *kbdev = data;
	u64 count[KBASE_NR_COUNTERS];
	unsigned int jobs;
	int err = 0;

	if (sscanf(text, "run %u %llu %llu %llu %llu", &jobs, &count[KBASE_GPU_ACTIVE],
		   &count[KBASE_JS0_ACTIVE], &count[KBASE_EXT_READ_BEATS],
		   &count[KBASE_EXT_WRITE_BEATS]) == 5)
		err = run_jobs(kbdev, jobs, count);
	else if (sysfs_streq(text, "fail-dump"))
		kbase_hw_fail_next_dump(&kbdev->hw);
	else if (sysfs_streq(text, "take"))
		take(kbdev);
	else if (sysfs_streq(text, "give"))
		err = give(kbdev);
	else
		err = -EINVAL;

	return err;
}

DEFINE_MODEL_COMMAND(control);

static int truth_show(struct seq_file *file, void *unused)
{
	struct kbase_truth truth = kbase_hw_truth(file->private);

	seq_printf(file, "cycles %llu\n", truth.count[KBASE_GPU_ACTIVE]);
	seq_printf(file, "fragment-cycles %llu\n", truth.count[KBASE_JS0_ACTIVE]);
	seq_printf(file, "read-beats %llu\n", truth.count[KBASE_EXT_READ_BEATS]);
	seq_printf(file, "write-beats %llu\n", truth.count[KBASE_EXT_WRITE_BEATS]);
	seq_printf(file, "dumps %llu\n", truth.dumps);
	seq_printf(file, "power-ups %llu\n", truth.power_ups);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void remove_files(void *dir)
{
	debugfs_remove(dir);
}

static int kbase_probe(struct platform_device *pdev)
{
	struct device *dev = &pdev->dev;
	struct kbase_device *kbdev;
	struct dentry *dir;
	int err;

	kbdev = devm_kzalloc(dev, sizeof(*kbdev), GFP_KERNEL);
	if (!kbdev)
		return -ENOMEM;

	kbdev->pdev = pdev;
	spin_lock_init(&kbdev->hw.lock);
	mutex_init(&kbdev->lock);
	dev_set_drvdata(dev, kbdev);

	pm_runtime_set_suspended(dev);
	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	err = give(kbdev) ?: devm_add_action_or_reset(dev, take, kbdev) ?:
	      devm_pm_runtime_enable(dev);
	if (err)
		return err;

	dir = debugfs_create_dir(dev_name(dev), debugfs_root);
	debugfs_create_file("control", 0200, dir, kbdev, &control_fops);
	debugfs_create_file("truth", 0444, dir, &kbdev->hw, &truth_fops);
	return devm_add_action_or_reset(dev, remove_files, dir);
}

static DEFINE_RUNTIME_DEV_PM_OPS(kbase_pm_ops, kbase_runtime_suspend, kbase_runtime_resume, NULL);

static struct platform_driver kbase_driver = {
	.probe = kbase_probe,
	.driver = {
		.name = DRIVER_NAME,
		.pm = pm_ptr(&kbase_pm_ops),
	},
};

static void kbase_exit(void)
{
	for (int i = 0; i < NR_PARTITIONS; i++)
		platform_device_unregister(devices[i]);
	platform_driver_unregister(&kbase_driver);
	debugfs_remove(debugfs_root);
}
module_exit(kbase_exit);

static int __init kbase_init(void)
{
	int err = platform_driver_register(&kbase_driver);

	if (err)
		return err;

	debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	for (int i = 0; !err && i < NR_PARTITIONS; i++) {
		devices[i] = platform_device_register_simple(DRIVER_NAME, i, NULL, 0);
		err = PTR_ERR_OR_ZERO(devices[i]);
	}
	if (err)
		kbase_exit();
	return err;
}
module_init(kbase_init);

MODULE_DESCRIPTION("A model of a driver that owns a Mali-G78AE's counters");
MODULE_LICENSE("GPL");
