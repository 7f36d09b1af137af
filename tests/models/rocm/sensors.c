// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each platform device that a driver named amdgpu has bound the real one's sensors.
 * /sys/kernel/debug/model_rocm/ has "truth", and "control", which takes DEVICE and then:
 *
 *   load PERCENT     what gpu_busy_percent shows from now on
 *   memory PERCENT   the same for mem_busy_percent
 *   pin 1, pin 0     whether gpu_busy_percent shows 100, whatever the load
 *   monitor 1, monitor 0   whether a monitor is connected, which forbids a suspend
 *   resume MS, suspend MS  how long each takes
 *   wake 1           starts a resume, and does not wait for it
 *   hold 1, hold 0   takes or drops a runtime PM reference, as a ROCm process does
 *   fail ERRNO       which the firmware's sensors then give, until it is 0
 */

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/math64.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/seq_file.h>

#include "kfd.h"
#include "model_command.h"

static bool reads_wake = true;
module_param(reads_wake, bool, 0644);
MODULE_PARM_DESC(reads_wake, "A read wakes a suspended GPU, as on Linux 6.12, rather than failing");

struct gpu {
	struct list_head link;
	struct device *dev;
	struct kobject *hwmon;
	/* Wraps the runtime PM callbacks of the driver, which is another model's. */
	struct dev_pm_domain domain;
	unsigned int percent, memory_percent, error, holds, resume_ms, suspend_ms;
	bool pinned, monitor;
	u64 updated, busy_percent_ns, reads, suspended_reads, refused_reads, last_read;
};

/* Protects the list and its GPUs, in process context. Sensors and runtime PM take it. */
static DEFINE_MUTEX(gpus_lock);
static LIST_HEAD(gpus);
/* Held, outside gpus_lock, by whoever adds, removes or commands a GPU. Keeps the list still. */
static DEFINE_MUTEX(binding_lock);
static struct dentry *root;

static struct gpu *find_gpu(const char *name)
{
	struct gpu *gpu;

	list_for_each_entry(gpu, &gpus, link)
		if (!strcmp(dev_name(gpu->dev), name))
			return gpu;
	return NULL;
}

static void catch_up(struct gpu *gpu)
{
	u64 now = ktime_get_ns();

	gpu->busy_percent_ns += (now - gpu->updated) * gpu->percent;
	gpu->updated = now;
}

static void let_sleep(struct device *dev)
{
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
}

static int suspend_gpu(struct device *dev)
{
	struct gpu *gpu = container_of(dev->pm_domain, struct gpu, domain);
	unsigned int ms;
	bool monitor;

	mutex_lock(&gpus_lock);
	monitor = gpu->monitor;
	ms = gpu->suspend_ms;
	mutex_unlock(&gpus_lock);
	if (monitor)
		return -EBUSY;
	if (ms)
		msleep(ms);
	return pm_generic_runtime_suspend(dev);
}

static int resume_gpu(struct device *dev)
{
	struct gpu *gpu = container_of(dev->pm_domain, struct gpu, domain);
	unsigned int ms;

	mutex_lock(&gpus_lock);
	ms = gpu->resume_ms;
	mutex_unlock(&gpus_lock);
	if (ms)
		msleep(ms);
	pm_runtime_mark_last_busy(dev);
	return pm_generic_runtime_resume(dev);
}

/* dev_pm_domain_set() is only for unbound devices. No callback runs while the GPU is held awake. */
static void set_domain(struct device *dev, struct dev_pm_domain *domain)
{
	pm_runtime_get_sync(dev);
	spin_lock_irq(&dev->power.lock);
	dev->pm_domain = domain;
	spin_unlock_irq(&dev->power.lock);
	let_sleep(dev);
}

/*
 * A driver whose reads do not wake the GPU answers only while it is active. It gives EBUSY from
 * partway through a suspend until the resume is nearly done, and EPERM at the edges.
 */
static int refusal(struct device *dev)
{
	enum rpm_status status = READ_ONCE(dev->power.runtime_status);

	if (READ_ONCE(reads_wake) || !pm_runtime_enabled(dev) || status == RPM_ACTIVE)
		return 0;
	return status == RPM_SUSPENDING ? EPERM : EBUSY;
}

enum { GPU_LOAD = -1, MEMORY_LOAD = -2 };

/* Each read that gets to the firmware restarts the idle timer. @value may name one of the loads. */
static ssize_t show_sensor(struct device *dev, char *buf, int value)
{
	bool suspended = pm_runtime_suspended(dev);
	int err = refusal(dev);
	struct gpu *gpu;

	mutex_lock(&gpus_lock);
	gpu = find_gpu(dev_name(dev));
	gpu->reads++;
	gpu->suspended_reads += suspended;
	gpu->refused_reads += !!err;
	gpu->last_read = ktime_get_ns();
	if (!err)
		err = gpu->error;
	if (value == GPU_LOAD)
		value = gpu->pinned ? 100 : gpu->percent;
	else if (value == MEMORY_LOAD)
		value = gpu->memory_percent;
	mutex_unlock(&gpus_lock);
	if (err)
		return -err;

	pm_runtime_get_sync(dev);
	let_sleep(dev);
	return sysfs_emit(buf, "%d\n", value);
}

static ssize_t gpu_busy_percent_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return show_sensor(dev, buf, GPU_LOAD);
}

static ssize_t mem_busy_percent_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return show_sensor(dev, buf, MEMORY_LOAD);
}

/* The driver knows these two without the hardware. */
static ssize_t mem_info_vram_total_show(struct device *dev, struct device_attribute *attr,
					char *buf)
{
	return sysfs_emit(buf, "%llu\n", 16ULL << 30);
}

static ssize_t mem_info_vram_used_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n", 5ULL << 30);
}

static DEVICE_ATTR_RO(gpu_busy_percent);
static DEVICE_ATTR_RO(mem_busy_percent);
static DEVICE_ATTR_RO(mem_info_vram_total);
static DEVICE_ATTR_RO(mem_info_vram_used);

static struct attribute *device_attrs[] = {
	&dev_attr_gpu_busy_percent.attr,
	&dev_attr_mem_busy_percent.attr,
	&dev_attr_mem_info_vram_total.attr,
	&dev_attr_mem_info_vram_used.attr,
	NULL
};

static const struct attribute_group device_group = { .attrs = device_attrs };

struct sensor {
	struct kobj_attribute file;
	int value;
};

static ssize_t hwmon_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	int value = container_of(file, struct sensor, file)->value;

	return value ? show_sensor(kobj_to_dev(kobj->parent), buf, value) :
		       sysfs_emit(buf, "amdgpu\n");
}

static struct sensor sensors[] = {
	{ __ATTR(name, 0444, hwmon_show, NULL) },
	{ __ATTR(temp1_input, 0444, hwmon_show, NULL), 52000 },
	{ __ATTR(power1_average, 0444, hwmon_show, NULL), 87000000 },
	{ __ATTR(freq1_input, 0444, hwmon_show, NULL), 2100000000 },
};

static struct attribute *hwmon_attrs[] = {
	&sensors[0].file.attr, &sensors[1].file.attr, &sensors[2].file.attr, &sensors[3].file.attr,
	NULL
};

static const struct attribute_group hwmon_group = { .name = "hwmon0", .attrs = hwmon_attrs };

static int add_gpu(struct device *dev, void *unused)
{
	struct device_driver *driver = READ_ONCE(dev->driver);
	struct gpu *gpu;

	if (!driver || strcmp(driver->name, "amdgpu") || find_gpu(dev_name(dev)))
		return 0;

	gpu = kzalloc(sizeof(*gpu), GFP_KERNEL);
	if (!gpu)
		return -ENOMEM;

	gpu->dev = dev;
	gpu->domain.ops.runtime_suspend = suspend_gpu;
	gpu->domain.ops.runtime_resume = resume_gpu;
	mutex_lock(&gpus_lock);
	list_add_tail(&gpu->link, &gpus);
	mutex_unlock(&gpus_lock);
	gpu->hwmon = kobject_create_and_add("hwmon", &dev->kobj);
	WARN_ON(!gpu->hwmon || sysfs_create_group(gpu->hwmon, &hwmon_group) ||
		sysfs_create_group(&dev->kobj, &device_group));
	return 0;
}

static int remove_gpu(struct device *dev, void *unused)
{
	struct gpu *gpu = find_gpu(dev_name(dev));

	if (!gpu)
		return 0;

	sysfs_remove_group(&dev->kobj, &device_group);
	kobject_put(gpu->hwmon);
	mutex_lock(&gpus_lock);
	list_del(&gpu->link);
	mutex_unlock(&gpus_lock);
	if (dev->pm_domain)
		set_domain(dev, NULL);
	while (gpu->holds--)
		let_sleep(dev);
	kfree(gpu);
	return 0;
}

/* The files are there before the uevent that tells of the bind. */
static int binding_changed(struct notifier_block *block, unsigned long action, void *dev)
{
	mutex_lock(&binding_lock);
	if (action == BUS_NOTIFY_BOUND_DRIVER)
		add_gpu(dev, NULL);
	else if (action == BUS_NOTIFY_UNBIND_DRIVER)
		remove_gpu(dev, NULL);
	mutex_unlock(&binding_lock);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = binding_changed };

static int set_state(struct gpu *gpu, const char *verb, unsigned int value)
{
	catch_up(gpu);
	if (!strcmp(verb, "load"))
		gpu->percent = value;
	else if (!strcmp(verb, "memory"))
		gpu->memory_percent = value;
	else if (!strcmp(verb, "pin"))
		gpu->pinned = value;
	else if (!strcmp(verb, "fail"))
		gpu->error = value;
	else if (!strcmp(verb, "monitor"))
		gpu->monitor = value;
	else if (!strcmp(verb, "resume"))
		gpu->resume_ms = value;
	else if (!strcmp(verb, "suspend"))
		gpu->suspend_ms = value;
	else
		return -EINVAL;
	return 0;
}

static int hold(struct gpu *gpu, bool awake)
{
	if (!awake && !gpu->holds)
		return -EINVAL;

	if (awake) {
		gpu->holds++;
		pm_runtime_get_sync(gpu->dev);
	} else {
		gpu->holds--;
		let_sleep(gpu->dev);
	}
	return 0;
}

/* Waits for a resume only outside gpus_lock, so that the sensors can be read meanwhile. */
static int command(struct gpu *gpu, const char *verb, unsigned int value)
{
	int err;

	if (!strcmp(verb, "hold"))
		return hold(gpu, value);
	if (!strcmp(verb, "wake"))
		return pm_request_resume(gpu->dev) < 0 ? -EIO : 0;

	mutex_lock(&gpus_lock);
	err = set_state(gpu, verb, value);
	mutex_unlock(&gpus_lock);
	if (!strcmp(verb, "monitor") || !strcmp(verb, "resume") || !strcmp(verb, "suspend"))
		set_domain(gpu->dev, &gpu->domain);
	return err;
}

static int control_execute(void *unused, char *text)
{
	char name[32], verb[8];
	unsigned int value;
	struct gpu *gpu;
	int err;

	if (sscanf(text, "%31s %7s %u", name, verb, &value) != 3)
		return -EINVAL;

	mutex_lock(&binding_lock);
	gpu = find_gpu(name);
	err = gpu ? command(gpu, verb, value) : -ENODEV;
	mutex_unlock(&binding_lock);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static int truth_show(struct seq_file *file, void *unused)
{
	struct gpu *gpu;

	mutex_lock(&gpus_lock);
	list_for_each_entry(gpu, &gpus, link) {
		const char *name = dev_name(gpu->dev);

		catch_up(gpu);
		seq_printf(file, "%s/time %llu\n", name, gpu->updated);
		seq_printf(file, "%s/busy-ns %llu\n", name, div_u64(gpu->busy_percent_ns, 100));
		seq_printf(file, "%s/reads %llu\n", name, gpu->reads);
		seq_printf(file, "%s/suspended-reads %llu\n", name, gpu->suspended_reads);
		seq_printf(file, "%s/refused-reads %llu\n", name, gpu->refused_reads);
		seq_printf(file, "%s/last-read %llu\n", name, gpu->last_read);
	}
	mutex_unlock(&gpus_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void visit_devices(int (*function)(struct device *dev, void *unused))
{
	mutex_lock(&binding_lock);
	WARN_ON(bus_for_each_dev(&platform_bus_type, NULL, NULL, function));
	mutex_unlock(&binding_lock);
}

static void rocm_exit(void)
{
	debugfs_remove(root);
	bus_unregister_notifier(&platform_bus_type, &notifier);
	visit_devices(remove_gpu);
	kfd_destroy();
}
module_exit(rocm_exit);

static int __init rocm_init(void)
{
	int err;

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	err = kfd_create(root);
	if (err) {
		debugfs_remove(root);
		return err;
	}

	err = bus_register_notifier(&platform_bus_type, &notifier);
	if (err) {
		rocm_exit();
		return err;
	}

	visit_devices(add_gpu);
	debugfs_create_file("control", 0200, root, NULL, &control_fops);
	debugfs_create_file("truth", 0444, root, NULL, &truth_fops);
	return 0;
}
module_init(rocm_init);

MODULE_DESCRIPTION("Stand-ins for amdgpu's sensors and KFD's files");
MODULE_LICENSE("GPL");
