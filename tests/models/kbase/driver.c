// SPDX-License-Identifier: GPL-2.0
/* The platform driver and its devices, with their power and clock. */

#include <linux/module.h>
#include <linux/pm_opp.h>
#include <linux/pm_runtime.h>
#include <linux/units.h>

#include "model.h"

#define DRIVER_NAME	"mali"
#define AUTOSUSPEND_MS	50
#define OPP_STEP_HZ	(100 * HZ_PER_MHZ)
#define NR_OPPS		10

static struct gpu gpus[8];
static atomic_t nr_gpus;
/* kbase never uses a node's number twice. */
static atomic_t nr_nodes;

/* Needs the lock. */
void gpu_update_power(struct gpu *gpu)
{
	bool on = gpu->resumed && gpu->traits.granted;

	if (on == gpu->powered)
		return;

	gpu->powered = on;
	gpu->truth.power_ons += on;
	readers_note_state(gpu, on ? STATE_ON : STATE_OFF);
	if (!on)
		gpu->failing = false;
	for (int slot = 0; !on && slot < NR_SLOTS; slot++)
		jobs_soft_stop(gpu, slot);
}

void gpu_wake_once(struct gpu *gpu)
{
	struct device *dev = &gpu->pdev->dev;

	if (pm_runtime_resume_and_get(dev))
		return;
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
}

static struct gpu *gpu_of(struct device *dev)
{
	return &gpus[to_platform_device(dev)->id];
}

static int set_resumed(struct gpu *gpu, bool resumed)
{
	unsigned long flags = gpu_lock(gpu);

	gpu->resumed = resumed;
	gpu_update_power(gpu);
	gpu_unlock(gpu, flags);
	return 0;
}

static int suspend_gpu(struct device *dev)
{
	return set_resumed(gpu_of(dev), false);
}

static int resume_gpu(struct device *dev)
{
	return set_resumed(gpu_of(dev), true);
}

static int set_frequency(struct device *dev, unsigned long *hz, u32 unused)
{
	struct gpu *gpu = gpu_of(dev);
	unsigned long flags = gpu_lock(gpu);

	gpu->traits.mhz = *hz / HZ_PER_MHZ;
	gpu_unlock(gpu, flags);
	return 0;
}

static void remove_opps(void *dev)
{
	dev_pm_opp_remove_all_dynamic(dev);
}

static int add_devfreq(struct gpu *gpu, struct device *dev)
{
	int err = devm_add_action(dev, remove_opps, dev);

	for (int i = 1; !err && i <= NR_OPPS; i++)
		err = dev_pm_opp_add(dev, i * OPP_STEP_HZ, 0);

	gpu->profile = (struct devfreq_dev_profile) {
		.initial_freq = gpu->traits.mhz * HZ_PER_MHZ,
		.target = set_frequency,
	};
	return err ?: PTR_ERR_OR_ZERO(devm_devfreq_add_device(dev, &gpu->profile,
							      DEVFREQ_GOV_USERSPACE, NULL));
}

static void shut_down(void *data)
{
	struct gpu *gpu = data;
	unsigned long flags = gpu_lock(gpu);

	gpu->bound = false;
	gpu->firmware_loaded = false;
	for (int slot = 0; slot < NR_SLOTS; slot++)
		jobs_drop(gpu, slot);
	readers_orphan(gpu);
	gpu_unlock(gpu, flags);

	wake_up_all(&gpu->grant);
	hrtimer_cancel(&gpu->job_timer);
	pm_runtime_disable(&gpu->pdev->dev);
	pm_runtime_dont_use_autosuspend(&gpu->pdev->dev);
	set_resumed(gpu, false);
	pm_runtime_set_suspended(&gpu->pdev->dev);
}

static void remove_node(void *node)
{
	misc_deregister(node);
}

static int probe(struct platform_device *pdev)
{
	struct device *dev = &pdev->dev;
	struct gpu *gpu = gpu_of(dev);
	unsigned long flags = gpu_lock(gpu);
	int err;

	gpu->pdev = pdev;
	gpu->number = atomic_fetch_inc(&nr_nodes);
	gpu->bound = true;
	gpu_unlock(gpu, flags);

	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_enable(dev);
	err = devm_add_action_or_reset(dev, shut_down, gpu);
	if (!err && gpu->traits.devfreq)
		err = add_devfreq(gpu, dev);

	snprintf(gpu->node_name, sizeof(gpu->node_name), DRIVER_NAME "%u", gpu->number);
	gpu->node = (struct miscdevice) {
		.minor = MISC_DYNAMIC_MINOR,
		.name = gpu->node_name,
		.fops = &node_fops,
		.parent = dev,
		.mode = 0666,
	};
	return err ?: misc_register(&gpu->node) ?:
	       devm_add_action_or_reset(dev, remove_node, &gpu->node);
}

static DEFINE_RUNTIME_DEV_PM_OPS(pm_ops, suspend_gpu, resume_gpu, NULL);

/* kbase's default limits on a job's time, in ms. Only a Job Manager has this file. */
static ssize_t js_timeouts_show(struct device *dev, struct device_attribute *attr, char *buffer)
{
	return sysfs_emit(buffer, "100 100 5000 5000 1500000 5500 5500 1502000\n");
}
static DEVICE_ATTR_RO(js_timeouts);

static umode_t is_visible(struct kobject *kobj, struct attribute *attr, int index)
{
	return is_csf(gpu_of(kobj_to_dev(kobj))) ? 0 : attr->mode;
}

static struct attribute *attributes[] = { &dev_attr_js_timeouts.attr, NULL };
static const struct attribute_group gpu_group = { .attrs = attributes, .is_visible = is_visible };
__ATTRIBUTE_GROUPS(gpu);

static struct platform_driver driver = {
	.probe = probe,
	.driver.name = DRIVER_NAME,
	.driver.dev_groups = gpu_groups,
	.driver.pm = pm_ptr(&pm_ops),
	.driver.probe_type = PROBE_FORCE_SYNCHRONOUS,
};

struct gpu *gpu_plug(const struct traits *traits)
{
	int id = atomic_fetch_add_unless(&nr_gpus, 1, ARRAY_SIZE(gpus));
	struct platform_device *pdev;
	struct gpu *gpu = &gpus[id];

	if (id == ARRAY_SIZE(gpus))
		return ERR_PTR(-ENOSPC);

	gpu->traits = *traits;
	spin_lock_init(&gpu->lock);
	init_waitqueue_head(&gpu->grant);
	INIT_LIST_HEAD(&gpu->readers);
	jobs_init(gpu);

	pdev = platform_device_register_simple(DRIVER_NAME, id, NULL, 0);
	gpu->pdev = IS_ERR(pdev) ? NULL : pdev;
	return IS_ERR(pdev) ? ERR_CAST(pdev) : gpu;
}

static int __init kbase_init(void)
{
	int err = platform_driver_register(&driver);

	if (!err)
		control_init();
	return err;
}
module_init(kbase_init);

static void __exit kbase_exit(void)
{
	control_exit();
	for (int i = 0; i < ARRAY_SIZE(gpus); i++)
		platform_device_unregister(gpus[i].pdev);
	platform_driver_unregister(&driver);
}
module_exit(kbase_exit);

MODULE_DESCRIPTION("A stand-in for Arm's kbase driver");
MODULE_LICENSE("GPL");
