// SPDX-License-Identifier: GPL-2.0
/* The PCI driver, and /dev/nvidiactl, which the library keeps open while it is initialized. */

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "model.h"

#define STATUS_GPU_IS_LOST	15
#define AUTOSUSPEND_MS		500

/* Protects all of the model's state. Process context. */
DEFINE_MUTEX(nvidia_lock);
struct driver_state nvidia;

static struct gpu *gpu_of(struct device *dev)
{
	return &nvidia.gpus[PCI_SLOT(to_pci_dev(dev)->devfn)];
}

/* Returns the device for gpu_let_sleep(), or NULL if there is none. The lock must not be held. */
struct device *gpu_wake(struct gpu *gpu, bool *woke)
{
	struct device *dev;

	mutex_lock(&nvidia_lock);
	dev = get_device(gpu->dev);
	*woke = dev && gpu->suspended;
	mutex_unlock(&nvidia_lock);
	if (dev)
		pm_runtime_get_sync(dev);
	return dev;
}

void gpu_let_sleep(struct device *dev)
{
	if (!dev)
		return;
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
	put_device(dev);
}

static u32 next_fault(struct fault *faults, const char *name, bool is_item)
{
	for (struct fault *fault = faults; fault < faults + MAX_FAULTS; fault++) {
		bool for_any_call = !is_item && !strcmp(fault->name, "*");

		if (fault->count && (for_any_call || !strcmp(fault->name, name))) {
			fault->count--;
			return fault->status;
		}
	}
	return 0;
}

static void log_query(const struct query *query, bool woke)
{
	struct logged_query *entry = &nvidia.log[nvidia.nr_queries++ % LOGGED_QUERIES];

	*entry = (struct logged_query) {
		.time = ktime_get_ns(), .pid = current->tgid, .gpu = query->gpu,
		.touched = query->touches, .woke = woke,
	};
	strscpy(entry->name, query->name, sizeof(entry->name));
	tally_add(query->name, query->gpu);
	nvidia.misuses += !!strstarts(query->name, "misuse-");
	if (query->status || query->gpu != NO_GPU)
		return;

	nvidia.inits += !!strstarts(query->name, "nvmlInit");
	nvidia.shutdowns += !strcmp(query->name, "nvmlShutdown");
	nvidia.samples += !strcmp(query->name, "nvmlGpmSampleAlloc");
	nvidia.samples -= !strcmp(query->name, "nvmlGpmSampleFree");
}

static u64 time_to_answer(struct gpu *gpu, const struct query *query)
{
	u64 ns;

	mutex_lock(&nvidia_lock);
	ns = next_fault(gpu->blocks, query->name, false) * NSEC_PER_USEC;
	if (query->touches)
		ns += gpu->state.traits.answer_ms * NSEC_PER_MSEC;
	mutex_unlock(&nvidia_lock);
	return ns;
}

static int answer(struct query *query)
{
	struct device *dev = NULL;
	struct gpu *gpu = NULL;
	bool woke = false;

	if (query->gpu < NO_GPU || query->gpu >= MAX_GPUS)
		return -EINVAL;
	if (query->gpu != NO_GPU)
		gpu = &nvidia.gpus[query->gpu];

	query->name[NAME_SIZE - 1] = '\0';
	query->wait_ns = gpu && !query->waited ? time_to_answer(gpu, query) : 0;
	if (query->wait_ns)
		return 0;

	if (gpu && query->touches)
		dev = gpu_wake(gpu, &woke);

	mutex_lock(&nvidia_lock);
	query->status = next_fault(gpu ? gpu->faults : nvidia.faults, query->name, false);
	query->nr_xids = nvidia.nr_xids;
	query->bound_gpus = 0;
	for (int i = 0; i < MAX_GPUS; i++)
		query->bound_gpus |= !!nvidia.gpus[i].dev << i;
	if (gpu) {
		gpu_catch_up(gpu);
		query->state = gpu->state;
		if (strstarts(query->name, "nvmlGpm") && strstr(query->name, "SampleGet"))
			gpu->last_sampled = gpu->state.units[0].refreshed.time;
		gpu->queries += !!query->touches;
		gpu->wakes += woke;
		if (!gpu->dev || gpu->state.traits.lost)
			query->status = STATUS_GPU_IS_LOST;
	}
	log_query(query, woke);
	mutex_unlock(&nvidia_lock);
	gpu_let_sleep(dev);
	return 0;
}

static int answer_item(struct item_query *query)
{
	if (query->gpu < 0 || query->gpu >= MAX_GPUS)
		return -EINVAL;

	query->name[NAME_SIZE - 1] = '\0';
	mutex_lock(&nvidia_lock);
	query->status = next_fault(nvidia.gpus[query->gpu].faults, query->name, true);
	tally_add(query->name, query->gpu);
	mutex_unlock(&nvidia_lock);
	return 0;
}

static int answer_usage(struct usage_query *query)
{
	if (query->gpu < 0 || query->gpu >= MAX_GPUS)
		return -EINVAL;

	mutex_lock(&nvidia_lock);
	processes_average(&nvidia.gpus[query->gpu], query);
	mutex_unlock(&nvidia_lock);
	return 0;
}

static int dispatch(unsigned int command, void *query)
{
	switch (command) {
	case NVIDIA_QUERY:
		return answer(query);
	case NVIDIA_ITEM:
		return answer_item(query);
	case NVIDIA_USAGE:
		return answer_usage(query);
	case NVIDIA_XID:
		xid_wait(query);
		return 0;
	default:
		return -ENOTTY;
	}
}

static long node_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	void *query = memdup_user((void __user *)address, _IOC_SIZE(command));
	int err;

	if (IS_ERR(query))
		return PTR_ERR(query);

	err = dispatch(command, query);
	if (!err && copy_to_user((void __user *)address, query, _IOC_SIZE(command)))
		err = -EFAULT;
	kfree(query);
	return err;
}

static int count_clients(int change)
{
	mutex_lock(&nvidia_lock);
	nvidia.clients += change;
	mutex_unlock(&nvidia_lock);
	return 0;
}

static int node_open(struct inode *inode, struct file *file)
{
	return count_clients(1);
}

static int node_release(struct inode *inode, struct file *file)
{
	return count_clients(-1);
}

static const struct file_operations node_fops = {
	.owner = THIS_MODULE,
	.open = node_open,
	.release = node_release,
	.unlocked_ioctl = node_ioctl,
};

static struct miscdevice node = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "nvidiactl",
	.fops = &node_fops,
	.mode = 0666,
};

static int set_suspended(struct gpu *gpu, bool suspended)
{
	mutex_lock(&nvidia_lock);
	gpu_catch_up(gpu);
	gpu->suspended = suspended;
	gpu->suspends += suspended;
	mutex_unlock(&nvidia_lock);
	return 0;
}

static int suspend_gpu(struct device *dev)
{
	return set_suspended(gpu_of(dev), true);
}

static int resume_gpu(struct device *dev)
{
	return set_suspended(gpu_of(dev), false);
}

/* The PCI core leaves power/control at "on", as it is on a server. */
static int probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct gpu *gpu;

	if (!bus_has(pdev))
		return -ENODEV;

	gpu = gpu_of(&pdev->dev);
	mutex_lock(&nvidia_lock);
	gpu->dev = &pdev->dev;
	gpu->now = ktime_get_ns();
	gpu->loads[0].work.time = gpu->now;
	gpu->period_start = gpu->loads[0].work;
	gpu->loads[0].latched = gpu->period_start;
	gpu->state.units[0].refreshed = gpu->period_start;
	/* A real GPU has used some energy by the time that its driver answers. */
	meters_restart_energy(gpu, 1);
	mutex_unlock(&nvidia_lock);

	pm_runtime_set_autosuspend_delay(&pdev->dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(&pdev->dev);
	pm_runtime_put_noidle(&pdev->dev);
	return 0;
}

/* NVIDIA's driver would wait here for its clients to go. */
static void remove(struct pci_dev *pdev)
{
	struct gpu *gpu = gpu_of(&pdev->dev);

	pm_runtime_get_noresume(&pdev->dev);
	mutex_lock(&nvidia_lock);
	gpu_catch_up(gpu);
	for (int i = 0; i < NR_UNITS; i++)
		gpu->loads[i].end = 0;
	gpu->replay.step_end = 0;
	gpu_update_hold(gpu);
	gpu->dev = NULL;
	gpu->unbinds_in_use += !!nvidia.clients;
	mutex_unlock(&nvidia_lock);
	cancel_delayed_work_sync(&gpu->idle_work);
	pm_runtime_dont_use_autosuspend(&pdev->dev);
}

static const struct dev_pm_ops pm_ops = { RUNTIME_PM_OPS(suspend_gpu, resume_gpu, NULL) };
static const struct pci_device_id ids[] = { { PCI_DEVICE(GPU_VENDOR_ID, GPU_DEVICE_ID) }, {} };

static struct pci_driver driver = {
	.name = "nvidia",
	.id_table = ids,
	.probe = probe,
	.remove = remove,
	.driver.pm = &pm_ops,
	.driver.probe_type = PROBE_FORCE_SYNCHRONOUS,
};

static int __init nvidia_init(void)
{
	int err;

	for (int i = 0; i < MAX_GPUS; i++)
		gpu_init(&nvidia.gpus[i]);

	err = bus_create();
	if (err)
		return err;
	err = pci_register_driver(&driver);
	if (err)
		goto destroy_bus;
	err = misc_register(&node);
	if (err)
		goto unregister_driver;
	control_init();
	return 0;

unregister_driver:
	pci_unregister_driver(&driver);
destroy_bus:
	bus_destroy();
	return err;
}
module_init(nvidia_init);

static void __exit nvidia_exit(void)
{
	control_exit();
	misc_deregister(&node);
	pci_unregister_driver(&driver);
	bus_destroy();
	tally_free();
}
module_exit(nvidia_exit);

MODULE_DESCRIPTION("A stand-in for NVIDIA's own driver");
MODULE_LICENSE("GPL");
