// SPDX-License-Identifier: GPL-2.0
/*
 * Gives another model's GPU the files through which its driver shows the firmware's figures. A
 * platform device that a driver named amdgpu has bound gets a Radeon's sensors by itself. All goes
 * at an unbind.
 *
 * /sys/kernel/debug/model_firmware/ has "truth", and "control", which takes DEVICE and then a
 * command of files.c or one of these:
 *
 *   adopt 1          takes on a PCI device, bound or not, with no files
 *   load PERCENT     what gpu_busy_percent shows from now on
 *   memory PERCENT   the same for mem_busy_percent
 *   pin 1, pin 0     whether gpu_busy_percent shows 100, whatever the load
 *   watch 1          wakes the GPU, and from then on follows its suspends and resumes
 *   monitor 1, monitor 0   whether a monitor is connected, which forbids a suspend
 *   resume MS, suspend MS  how long each takes
 *   wake 1           starts a resume, and does not wait for it
 *   hold 1, hold 0   takes or drops a runtime PM reference, as a ROCm process does
 *   fail ERRNO       which the firmware's sensors then give, until it is 0
 *   rate TOTAL:N...  what those totals gain a second while the GPU is awake
 *   count TOTAL:N..., back TOTAL:N...   sets or lowers the firmware's counts, but not the truth
 *   period NS        how often the firmware refreshes its counts
 *   freeze 1, freeze 0     whether it has stopped doing so
 *   restart 1        has them start again from 0
 *   forget 1, forget 0     whether each resume does that
 *   keep NS          for how long the driver gives a table again, unless a command comes
 */

#include <linux/debugfs.h>
#include <linux/math64.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/seq_file.h>

#include "adopt.h"
#include "model.h"
#include "model_command.h"

static const char *const radeon_files[][2] = {
	{ "mkdir", "hwmon" },
	{ "mkdir", "hwmon/hwmon0" },
	{ "put", "hwmon/hwmon0/name amdgpu\n" },
	{ "sensor", "hwmon/hwmon0/temp1_input 52000\n" },
	{ "sensor", "hwmon/hwmon0/power1_average 87000000\n" },
	{ "sensor", "hwmon/hwmon0/freq1_input 2100000000\n" },
	{ "put", "mem_info_vram_total 17179869184\n" },
	{ "put", "mem_info_vram_used 5368709120\n" },
	{ "memory-sensor", "mem_busy_percent" },
	{ "load-sensor", "gpu_busy_percent" },
};

/* Held, outside the GPU's lock, by whoever adds, removes or commands a GPU. Process context. */
static DEFINE_MUTEX(binding_lock);
/* Also held to change the list, so that the truth can be read during a command. Process context. */
static DEFINE_MUTEX(list_lock);
static LIST_HEAD(gpus);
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

static struct gpu *add_gpu(struct device *dev)
{
	struct gpu *gpu = kzalloc(sizeof(*gpu), GFP_KERNEL);

	if (!gpu)
		return NULL;

	gpu->dev = get_device(dev);
	INIT_LIST_HEAD(&gpu->files);
	mutex_init(&gpu->lock);
	mutex_lock(&list_lock);
	list_add_tail(&gpu->link, &gpus);
	mutex_unlock(&list_lock);
	return gpu;
}

static int add_if_radeon(struct device *dev, void *unused)
{
	struct device_driver *driver = READ_ONCE(dev->driver);
	struct gpu *gpu;
	char text[64];

	if (!driver || strcmp(driver->name, "amdgpu") || find_gpu(dev_name(dev)))
		return 0;

	gpu = add_gpu(dev);
	if (!gpu)
		return -ENOMEM;

	for (int i = 0; i < ARRAY_SIZE(radeon_files); i++) {
		strscpy(text, radeon_files[i][1], sizeof(text));
		WARN_ON(files_command(gpu, radeon_files[i][0], text));
	}
	return 0;
}

static void remove_gpu(struct gpu *gpu)
{
	if (!gpu)
		return;

	files_remove(gpu, "");
	mutex_lock(&list_lock);
	list_del(&gpu->link);
	mutex_unlock(&list_lock);
	if (gpu->dev->pm_domain)
		power_set_domain(gpu, false);
	while (gpu->holds--)
		power_let_sleep(gpu->dev);
	put_device(gpu->dev);
	kfree(gpu);
}

int firmware_adopt(struct device *dev)
{
	int err = 0;

	mutex_lock(&binding_lock);
	if (!find_gpu(dev_name(dev)) && !add_gpu(dev))
		err = -ENOMEM;
	mutex_unlock(&binding_lock);
	return err;
}
EXPORT_SYMBOL_GPL(firmware_adopt);

void firmware_abandon(struct device *dev)
{
	mutex_lock(&binding_lock);
	remove_gpu(find_gpu(dev_name(dev)));
	mutex_unlock(&binding_lock);
}
EXPORT_SYMBOL_GPL(firmware_abandon);

/* The files are there before the uevent that tells of the bind. */
static int binding_changed(struct notifier_block *block, unsigned long action, void *dev)
{
	if (action == BUS_NOTIFY_BOUND_DRIVER && dev_is_platform((struct device *)dev)) {
		mutex_lock(&binding_lock);
		add_if_radeon(dev, NULL);
		mutex_unlock(&binding_lock);
	} else if (action == BUS_NOTIFY_UNBIND_DRIVER || action == BUS_NOTIFY_DEL_DEVICE) {
		firmware_abandon(dev);
	}
	return NOTIFY_OK;
}

static struct notifier_block platform_notifier = { .notifier_call = binding_changed };
static struct notifier_block pci_notifier = { .notifier_call = binding_changed };

static int set_state(struct gpu *gpu, const char *verb, unsigned int value)
{
	catch_up(gpu);
	totals_refresh(&gpu->totals);
	gpu->kept_until = 0;
	if (!strcmp(verb, "load"))
		gpu->percent = value;
	else if (!strcmp(verb, "memory"))
		gpu->memory_percent = value;
	else if (!strcmp(verb, "pin"))
		gpu->pinned = value;
	else if (!strcmp(verb, "fail"))
		WRITE_ONCE(gpu->error, value);
	else if (!strcmp(verb, "monitor"))
		gpu->monitor = value;
	else if (!strcmp(verb, "resume"))
		WRITE_ONCE(gpu->resume_ms, value);
	else if (!strcmp(verb, "suspend"))
		gpu->suspend_ms = value;
	else if (!strcmp(verb, "period"))
		gpu->totals.period_ns = value;
	else if (!strcmp(verb, "keep"))
		gpu->keep_ns = value;
	else if (!strcmp(verb, "freeze"))
		gpu->totals.frozen = value;
	else if (!strcmp(verb, "restart"))
		totals_restart(&gpu->totals);
	else if (!strcmp(verb, "forget"))
		gpu->forgets = value;
	else if (strcmp(verb, "watch"))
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
		power_let_sleep(gpu->dev);
	}
	return 0;
}

/* Waits for a resume only outside the GPU's lock, so that the sensors can be read meanwhile. */
static int command(struct gpu *gpu, const char *verb, char *text)
{
	static const char *const need_domain[] = { "watch", "monitor", "resume", "suspend" };
	int err = files_command(gpu, verb, text);
	unsigned int value;

	if (err != -ENOIOCTLCMD)
		return err;

	if (kstrtouint(text, 10, &value)) {
		mutex_lock(&gpu->lock);
		gpu->kept_until = 0;
		err = totals_command(&gpu->totals, verb, text);
		mutex_unlock(&gpu->lock);
		return err;
	}
	if (!strcmp(verb, "hold"))
		return hold(gpu, value);
	if (!strcmp(verb, "wake")) {
		/* An earlier request may have begun the resume already. */
		err = pm_request_resume(gpu->dev);
		return err < 0 && err != -EINPROGRESS ? err : 0;
	}

	mutex_lock(&gpu->lock);
	err = set_state(gpu, verb, value);
	mutex_unlock(&gpu->lock);
	if (match_string(need_domain, ARRAY_SIZE(need_domain), verb) >= 0)
		power_set_domain(gpu, true);
	return err;
}

static int adopt_by_name(const char *name)
{
	struct device *dev = bus_find_device_by_name(&pci_bus_type, NULL, name);
	int err = dev ? firmware_adopt(dev) : -ENODEV;

	put_device(dev);
	return err;
}

static int control_execute(void *unused, char *text)
{
	char *name = strsep(&text, " "), *verb = strsep(&text, " ");
	struct gpu *gpu;
	int err;

	if (!text)
		return -EINVAL;
	if (!strcmp(verb, "adopt"))
		return adopt_by_name(name);

	mutex_lock(&binding_lock);
	gpu = find_gpu(name);
	err = gpu ? command(gpu, verb, text) : -ENODEV;
	mutex_unlock(&binding_lock);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static void show_gpu(struct seq_file *file, struct gpu *gpu)
{
	const char *name = dev_name(gpu->dev);

	catch_up(gpu);
	seq_printf(file, "%s/time %llu\n", name, gpu->updated);
	seq_printf(file, "%s/busy-ns %llu\n", name, div_u64(gpu->busy_percent_ns, 100));
	seq_printf(file, "%s/reads %llu\n", name, gpu->reads);
	seq_printf(file, "%s/table-reads %llu\n", name, gpu->table_reads);
	seq_printf(file, "%s/suspended-reads %llu\n", name, gpu->suspended_reads);
	seq_printf(file, "%s/refused-reads %llu\n", name, gpu->refused_reads);
	seq_printf(file, "%s/last-read %llu\n", name, gpu->last_read);
	seq_printf(file, "%s/suspends %llu\n", name, gpu->suspends);
	seq_printf(file, "%s/resumes %llu\n", name, gpu->resumes);
	seq_printf(file, "%s/last-suspend %llu\n", name, gpu->last_suspend);
	for (int i = 0; i < gpu->totals.count; i++)
		seq_printf(file, "%s/%d %llu\n", name, i,
			   totals_truth(&gpu->totals, i, gpu->updated));
}

static int truth_show(struct seq_file *file, void *unused)
{
	struct gpu *gpu;

	mutex_lock(&list_lock);
	list_for_each_entry(gpu, &gpus, link) {
		mutex_lock(&gpu->lock);
		show_gpu(file, gpu);
		mutex_unlock(&gpu->lock);
	}
	mutex_unlock(&list_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void model_firmware_exit(void)
{
	debugfs_remove(root);
	bus_unregister_notifier(&platform_bus_type, &platform_notifier);
	bus_unregister_notifier(&pci_bus_type, &pci_notifier);
	while (!list_empty(&gpus))
		remove_gpu(list_first_entry(&gpus, struct gpu, link));
}
module_exit(model_firmware_exit);

static int __init model_firmware_init(void)
{
	int err = bus_register_notifier(&platform_bus_type, &platform_notifier) ?:
		  bus_register_notifier(&pci_bus_type, &pci_notifier);

	mutex_lock(&binding_lock);
	err = err ?: bus_for_each_dev(&platform_bus_type, NULL, NULL, add_if_radeon);
	mutex_unlock(&binding_lock);
	if (err) {
		model_firmware_exit();
		return err;
	}

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("control", 0200, root, NULL, &control_fops);
	debugfs_create_file("truth", 0444, root, NULL, &truth_fops);
	return 0;
}
module_init(model_firmware_init);

MODULE_DESCRIPTION("Stand-ins for the files that show a GPU's firmware's figures");
MODULE_LICENSE("GPL");
