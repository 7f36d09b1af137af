// SPDX-License-Identifier: GPL-2.0
/*
 * A device whose runtime suspend a test can hold, fail and race, with a back end
 * that reaches its one counter through the watcher's gate. A PM notifier of its
 * driver cuts the power for system sleep, and a later one can hold and refuse that.
 */

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/seq_file.h>
#include <linux/suspend.h>

#include "model_command.h"
#include "watch/watch.h"

/* Small enough to pass for work, should a resume get no new baseline. */
#define JUNK	1000

enum verdict { UNDECIDED, SUCCEED, FAIL };

static bool runtime_pm = true;
module_param(runtime_pm, bool, 0444);
MODULE_PARM_DESC(runtime_pm, "Enable runtime PM (default 1)");

static bool watch = true;
module_param(watch, bool, 0444);
MODULE_PARM_DESC(watch, "Attach the back end at once, not at the command \"watch\" (default 1)");

static bool registers = true;
module_param(registers, bool, 0444);
MODULE_PARM_DESC(registers, "The back end is one that reads registers (default 1)");

static struct platform_device *device;
static struct dentry *dir;
static DECLARE_WAIT_QUEUE_HEAD(decided);
static atomic_t verdict, suspends, sleeps, reads_while_off;
static atomic64_t counter;
static bool powered = true, broken;

/* Cuts the power, and then waits to be told how it went. */
static int power_suspend(struct device *dev)
{
	enum verdict told;

	WRITE_ONCE(powered, false);
	if (READ_ONCE(broken))
		return -EIO;
	atomic_inc(&suspends);
	wait_event(decided, (told = atomic_xchg(&verdict, UNDECIDED)));
	WRITE_ONCE(powered, told == FAIL);
	return told == FAIL ? -EBUSY : 0;
}

static int power_resume(struct device *dev)
{
	atomic64_add(JUNK, &counter);
	WRITE_ONCE(powered, true);
	return 0;
}

/* Only the test asks for a suspend. */
static int power_idle(struct device *dev)
{
	return -EBUSY;
}

static const struct dev_pm_ops power_ops = {
	RUNTIME_PM_OPS(power_suspend, power_resume, power_idle)
};

static int cut_power_for_sleep(struct notifier_block *block, unsigned long action, void *unused)
{
	if (action == PM_SUSPEND_PREPARE) {
		WRITE_ONCE(powered, false);
	} else if (action == PM_POST_SUSPEND) {
		/* Gives a gate that opens from a work item the time to be too early. */
		msleep(50);
		power_resume(&device->dev);
	}
	return NOTIFY_OK;
}

/* Waits to be told whether the system may sleep. */
static int judge_sleep(struct notifier_block *block, unsigned long action, void *unused)
{
	enum verdict told;

	if (action != PM_SUSPEND_PREPARE)
		return NOTIFY_DONE;

	atomic_inc(&sleeps);
	wait_event(decided, (told = atomic_xchg(&verdict, UNDECIDED)));
	return told == FAIL ? notifier_from_errno(-EBUSY) : NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = cut_power_for_sleep };
static struct notifier_block judge_notifier = { .notifier_call = judge_sleep, .priority = -1 };

static struct platform_driver driver = { .driver = { .name = KBUILD_MODNAME, .pm = &power_ops } };

static int power_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	if (!READ_ONCE(powered))
		atomic_inc(&reads_while_off);
	snapshot->value[GPU_PMU_RENDER_BUSY] = atomic64_read(&counter);
	return 0;
}

static void power_identify(struct gpu_pmu_gpu *gpu)
{
	if (!READ_ONCE(powered))
		atomic_inc(&reads_while_off);
}

static int power_attach(struct gpu_pmu_gpu *gpu)
{
	const struct gpu_pmu_counter row = {
		.event = GPU_PMU_RENDER_BUSY, .width = 64, .mul = 1, .div = 1,
		.max_rate = NSEC_PER_SEC,
	};
	const struct gpu_pmu_desc desc = {
		.name = "power", .counters = &row, .nr_counters = 1, .ops.snapshot = power_snapshot,
	};

	return PTR_ERR_OR_ZERO(gpu_pmu_gpu_add_source(gpu, &desc, NULL));
}

static struct gpu_pmu_backend backend = {
	.name = KBUILD_MODNAME,
	.matches = GPU_PMU_MATCHES(&(const struct gpu_pmu_match) { KBUILD_MODNAME }),
	.attach = power_attach,
};

static struct gpu_pmu_watcher *watcher;

static int command_execute(void *unused, char *word)
{
	if (!strcmp(word, "suspend"))
		pm_runtime_suspend(&device->dev);
	else if (!strcmp(word, "resume"))
		pm_runtime_resume(&device->dev);
	else if (!strcmp(word, "request-resume"))
		pm_runtime_get(&device->dev);
	else if (!strcmp(word, "succeed") || !strcmp(word, "fail"))
		atomic_set(&verdict, *word == 's' ? SUCCEED : FAIL);
	else if (!strcmp(word, "break"))
		WRITE_ONCE(broken, true);
	else if (!strcmp(word, "set-suspended"))
		pm_runtime_set_suspended(&device->dev);
	else if (!strcmp(word, "work"))
		atomic64_inc(&counter);
	else if (!strcmp(word, "watch") && !watcher)
		watcher = gpu_pmu_watch(&backend);
	else
		return -EINVAL;
	wake_up_all(&decided);
	return 0;
}

DEFINE_MODEL_COMMAND(command);

static int truth_show(struct seq_file *file, void *unused)
{
	seq_printf(file, "suspends %d\nwaiting %d\nreads-while-off %d\n", atomic_read(&suspends),
		   wq_has_sleeper(&device->dev.power.wait_queue), atomic_read(&reads_while_off));
	seq_printf(file, "sleeps %d\n", atomic_read(&sleeps));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void power_exit(void)
{
	unregister_pm_notifier(&judge_notifier);
	unregister_pm_notifier(&power_notifier);
	debugfs_remove_recursive(dir);
	if (!IS_ERR_OR_NULL(watcher))
		gpu_pmu_unwatch(watcher);
	if (runtime_pm)
		pm_runtime_disable(&device->dev);
	platform_device_unregister(device);
	platform_driver_unregister(&driver);
}
module_exit(power_exit);

static int __init power_init(void)
{
	int err = platform_driver_register(&driver);

	if (err)
		return err;

	device = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(device)) {
		platform_driver_unregister(&driver);
		return PTR_ERR(device);
	}
	if (registers)
		backend.identify = power_identify;
	if (runtime_pm) {
		pm_runtime_set_active(&device->dev);
		pm_runtime_enable(&device->dev);
	}

	register_pm_notifier(&power_notifier);
	register_pm_notifier(&judge_notifier);

	dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("command", 0200, dir, NULL, &command_fops);
	debugfs_create_file("truth", 0444, dir, NULL, &truth_fops);

	if (watch)
		watcher = gpu_pmu_watch(&backend);
	if (IS_ERR(watcher))
		power_exit();
	return PTR_ERR_OR_ZERO(watcher);
}
module_init(power_init);

MODULE_DESCRIPTION("A device whose runtime PM races can be staged");
MODULE_LICENSE("GPL");
