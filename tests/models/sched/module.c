// SPDX-License-Identifier: GPL-2.0
/*
 * A GPU driver on the kernel's DRM scheduler that takes on any driver's name and
 * rings. Its files are in /sys/kernel/debug/model_sched:
 *
 * add		Write "DRIVER.ID WORD..." to add that platform device, bound to a
 *		platform driver of that name. Each word is one of:
 *		NAME:ENGINE[:TIMELINE]	a ring; see engine_names
 *		depth=N			jobs that one scheduler runs at once
 *		per-context		each open file gets its own schedulers
 *		in-order		a scheduler's timed jobs take their turns
 *		ledger			keep a record of every job
 *		buffers, sync-objects	each open file has one, with its jobs' fences
 *		no-pm, no-irq		no runtime PM; no interrupt
 *		no-sched-dev		the schedulers' dev is NULL
 *		pci=VENDOR:DEVICE:CLASS	on x86, a PCI device instead, on the bus
 *					ID of SLOT_DOMAIN and named by its address
 * DRIVER.ID	That GPU's truth, as lines of NAME VALUE
 * ledgers/DRIVER.ID	See ledger.c
 * tracepoints	See tracepoints.c
 *
 * Jobs go in through the render node: see ioctl.h.
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "model.h"
#include "model_command.h"
#include "model_io.h"

#define DEFAULT_DEPTH	65536

struct named_driver {
	struct list_head link;
	struct platform_driver platform;
	/* Registered, and given its name, for the first PCI device. */
	struct pci_driver pci;
	char name[];
};

/* Protects both lists. Process context. */
static DEFINE_MUTEX(lock);
static LIST_HEAD(drivers);
static LIST_HEAD(gpus);
static struct dentry *directory, *ledgers;

static int truth_show(struct seq_file *out, void *unused)
{
	u64 inner[NR_GROUPS], outer[NR_GROUPS];
	struct gpu *gpu = out->private;
	struct truth truth;

	raw_spin_lock_irq(&gpu->lock);
	truth = gpu->truth;
	for (int group = 0; group < NR_GROUPS; group++) {
		inner[group] = stopwatch_read(&truth.inner[group]);
		outer[group] = stopwatch_read(&truth.outer[group]);
	}
	raw_spin_unlock_irq(&gpu->lock);

	for (int group = 0; group < NR_GROUPS; group++) {
		seq_printf(out, "%s-inner %llu\n", group_names[group], inner[group]);
		seq_printf(out, "%s-outer %llu\n", group_names[group], outer[group]);
	}
	seq_printf(out, "running %u\n", truth.inner[GROUP_ANY].open);
	seq_printf(out, "outstanding %u\n", truth.outer[GROUP_ANY].open);
	seq_printf(out, "runs %llu\nfinished %llu\nkilled %llu\ninterrupts %llu\n",
		   truth.runs, truth.finished, truth.killed, truth.interrupts);
	seq_printf(out, "schedulers %d\n", atomic_read(&gpu->schedulers));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static int parse_ring(struct gpu *gpu, char *word)
{
	const char *name = strsep(&word, ":");
	int engine = match_string(engine_names, NR_ENGINES, strsep(&word, ":") ?: "");

	if (engine < 0 || gpu->nr_rings == MAX_RINGS)
		return -EINVAL;
	gpu->rings[gpu->nr_rings++] = (struct ring) { name, word, engine };
	return 0;
}

static int parse_word(struct gpu *gpu, char *word)
{
	if (!strcmp(word, "per-context"))
		gpu->per_context = true;
	else if (!strcmp(word, "in-order"))
		gpu->in_order = true;
	else if (!strcmp(word, "ledger"))
		gpu->has_ledger = true;
	else if (!strcmp(word, "buffers"))
		gpu->has_buffers = true;
	else if (!strcmp(word, "sync-objects"))
		gpu->has_sync_objects = true;
	else if (!strcmp(word, "no-pm"))
		gpu->no_pm = true;
	else if (!strcmp(word, "no-irq"))
		gpu->no_irq = true;
	else if (!strcmp(word, "no-sched-dev"))
		gpu->no_sched_dev = true;
	else if (strstarts(word, "depth="))
		return kstrtouint(word + strlen("depth="), 0, &gpu->depth);
	else if (strstarts(word, "pci="))
		return sscanf(word, "pci=%x:%x:%x", &gpu->slot.vendor, &gpu->slot.device,
			      &gpu->slot.class) == 3 ? 0 : -EINVAL;
	else
		return parse_ring(gpu, word);
	return 0;
}

static int parse_words(struct gpu *gpu)
{
	char *id = gpu->words[0];
	int ret;

	gpu->driver_name = strsep(&id, ".");
	gpu->depth = DEFAULT_DEPTH;
	ret = id ? kstrtoint(id, 10, &gpu->id) : -EINVAL;
	for (char **word = gpu->words + 1; !ret && *word; word++)
		ret = parse_word(gpu, *word);
	return ret ?: gpu->depth && gpu->id >= 0 ? 0 : -EINVAL;
}

static int platform_probe(struct platform_device *pdev)
{
	return card_bind(&pdev->dev, *(struct gpu **)dev_get_platdata(&pdev->dev));
}

static struct named_driver *find_driver(const char *name)
{
	struct named_driver *driver;

	list_for_each_entry(driver, &drivers, link) {
		if (!strcmp(driver->name, name))
			return driver;
	}
	return NULL;
}

static int need_driver(const char *name)
{
	size_t name_size = strlen(name) + 1;
	struct named_driver *driver;
	int ret;

	if (find_driver(name))
		return 0;

	driver = kzalloc(struct_size(driver, name, name_size), GFP_KERNEL);
	if (!driver)
		return -ENOMEM;
	memcpy(driver->name, name, name_size);
	driver->platform.driver.name = driver->name;
	driver->platform.driver.pm = &card_pm_ops;
	driver->platform.probe = platform_probe;
	ret = platform_driver_register(&driver->platform);
	if (ret)
		kfree(driver);
	else
		list_add(&driver->link, &drivers);
	return ret;
}

static struct device *add_device(struct gpu *gpu)
{
	struct named_driver *driver = find_driver(gpu->driver_name);
	struct resource interrupt = DEFINE_RES_IRQ(gpu->irq);
	struct platform_device *pdev;
	int ret;

	if (gpu->slot.vendor) {
		ret = driver->pci.name ? 0 : slot_register_driver(&driver->pci, driver->name);
		return ret ? ERR_PTR(ret) : slot_plug(gpu);
	}

	pdev = platform_device_register_resndata(NULL, gpu->driver_name, gpu->id, &interrupt,
						 !gpu->no_irq, &gpu, sizeof(gpu));
	return IS_ERR(pdev) ? ERR_CAST(pdev) : &pdev->dev;
}

static int gpu_plug_in(struct gpu *gpu)
{
	int ret;

	ret = ledger_create(gpu) ?: need_driver(gpu->driver_name);
	if (ret)
		return ret;
	gpu->irq = model_irq_create();
	if (gpu->irq < 0)
		return gpu->irq;

	raw_spin_lock_init(&gpu->lock);
	client_fill_driver(&gpu->drm_driver);
	gpu->drm_driver.name = (char *)gpu->driver_name;
	gpu->dev = add_device(gpu);
	if (IS_ERR(gpu->dev)) {
		model_irq_destroy(gpu->irq);
		return PTR_ERR(gpu->dev);
	}
	debugfs_create_file(dev_name(gpu->dev), 0444, directory, gpu, &truth_fops);
	if (gpu->has_ledger)
		debugfs_create_file(dev_name(gpu->dev), 0444, ledgers, gpu, &ledger_fops);
	list_add(&gpu->link, &gpus);
	return 0;
}

static void gpu_free(struct gpu *gpu)
{
	kvfree(gpu->ledger);
	argv_free(gpu->words);
	kfree(gpu);
}

static int add_execute(void *unused, char *line)
{
	struct gpu *gpu = kzalloc(sizeof(*gpu), GFP_KERNEL);
	int ret;

	if (gpu)
		gpu->words = argv_split(GFP_KERNEL, line, NULL);
	if (!gpu || !gpu->words) {
		kfree(gpu);
		return -ENOMEM;
	}

	mutex_lock(&lock);
	ret = parse_words(gpu) ?: gpu_plug_in(gpu);
	mutex_unlock(&lock);
	if (ret)
		gpu_free(gpu);
	return ret;
}

DEFINE_MODEL_COMMAND(add);

static int __init model_sched_init(void)
{
	int ret = clients_init();

	if (ret)
		return ret;
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	ledgers = debugfs_create_dir("ledgers", directory);
	debugfs_create_file("add", 0200, directory, NULL, &add_fops);
	debugfs_create_file("tracepoints", 0444, directory, NULL, &tracepoints_fops);
	return 0;
}
module_init(model_sched_init);

static void __exit model_sched_exit(void)
{
	struct named_driver *driver, *next_driver;
	struct gpu *gpu, *next_gpu;

	debugfs_remove(directory);
	list_for_each_entry_safe(driver, next_driver, &drivers, link) {
		platform_driver_unregister(&driver->platform);
		if (driver->pci.name)
			pci_unregister_driver(&driver->pci);
		kfree(driver);
	}
	clients_exit();
	list_for_each_entry_safe(gpu, next_gpu, &gpus, link) {
		if (gpu->slot.vendor)
			slot_unplug(&gpu->slot);
		else
			platform_device_unregister(to_platform_device(gpu->dev));
		model_irq_destroy(gpu->irq);
		gpu_free(gpu);
	}
}
module_exit(model_sched_exit);

MODULE_DESCRIPTION("A test driver on the DRM scheduler, under any driver's name");
MODULE_LICENSE("GPL");
