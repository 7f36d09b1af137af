// SPDX-License-Identifier: GPL-2.0
/*
 * The files under /sys/kernel/debug/model_intel/N/, for each of two GPUs: one for
 * each setting, "truth", and "command", which takes:
 *
 *   plug, unplug                  add the device to its bus, or take it away
 *   interrupt COUNT               raise the device's interrupt
 *   run TILE RENDER COPY MEDIA    wake up and keep each group busy for so many ns
 *   burst TILE RENDER COPY MEDIA  the same, but every read finds the GT in RC6
 *   saturate TILE                 keep render busy for good, and return at once
 *   idle TILE, wake TILE          allow RC6, or leave it
 *   nap TILE AFTER FOR            be in RC6 after so many reads, for so many
 *   reset TILE                    reset the GT, and tell nobody
 *
 * All but the first two resume the device, as a driver would.
 */

#include <linux/debugfs.h>
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/seq_file.h>

#include "model.h"
#include "model_command.h"

#define SETTING(name)	{ __stringify(name), offsetof(struct settings, name) }

static const struct {
	const char *name;
	size_t offset;
} setting_files[] = {
	SETTING(device), SETTING(class), SETTING(graphics), SETTING(gmd_id), SETTING(media_gmd_id),
	SETTING(rpm_config0), SETTING(tiles), SETTING(claimed_tiles), SETTING(function),
	SETTING(in_ram), SETTING(first_count), SETTING(forcewake_allowed),
	SETTING(forcewake_others), SETTING(ack_lag), SETTING(sleep_state), SETTING(all_ones),
	SETTING(awake_read), SETTING(rc6_read), SETTING(after_rc6), SETTING(after_d3),
	SETTING(after_reset), SETTING(any_omits_media), SETTING(domain_zero), SETTING(dead_reads),
};

static struct gpu gpus[MODEL_INTEL_GPUS];
static struct dentry *root;

static int command_tile(struct tile *tile, const char *verb, int count, const u32 *number)
{
	if ((!strcmp(verb, "run") || !strcmp(verb, "burst")) && count == ANY) {
		hardware_set_idle(tile, !strcmp(verb, "burst"));
		hardware_work(tile, number);
	} else if ((!strcmp(verb, "idle") || !strcmp(verb, "wake")) && !count) {
		hardware_set_idle(tile, !strcmp(verb, "idle"));
	} else if (!strcmp(verb, "nap") && count == 2) {
		hardware_nap(tile, number[0], number[1]);
	} else if (!strcmp(verb, "saturate") && !count) {
		hardware_saturate(tile);
	} else if (!strcmp(verb, "reset") && !count) {
		hardware_reset(tile);
	} else {
		return -EINVAL;
	}
	return 0;
}

static int command_awake(struct gpu *gpu, const char *verb, int count, const u32 *number)
{
	if (!strcmp(verb, "interrupt") && count == 1) {
		for (u32 i = 0; i < number[0]; i++) {
			model_irq_raise(gpu->pdev->irq);
			/* On PREEMPT_RT the handler is a thread, which would run once for all. */
			synchronize_irq(gpu->pdev->irq);
		}
		return 0;
	}
	if (count < 1 || number[0] >= gpu->set.tiles)
		return -EINVAL;
	return command_tile(&gpu->tiles[number[0]], verb, count - 1, number + 1);
}

static int command(struct gpu *gpu, const char *verb, int count, const u32 *number)
{
	struct device *dev;
	int err;

	if (!strcmp(verb, "plug") && !count)
		return bus_plug(gpu);
	if (!gpu->pdev)
		return -ENODEV;
	if (!strcmp(verb, "unplug") && !count) {
		bus_unplug(gpu);
		return 0;
	}

	/* The device's lock keeps its driver bound. */
	dev = &gpu->pdev->dev;
	device_lock(dev);
	err = dev->driver ? pm_runtime_resume_and_get(dev) : -ENODEV;
	if (!err) {
		err = command_awake(gpu, verb, count, number);
		pm_runtime_mark_last_busy(dev);
		pm_runtime_put_autosuspend(dev);
	}
	device_unlock(dev);
	return err;
}

static int command_execute(void *data, char *text)
{
	struct gpu *gpu = data;
	int fields, err;
	char verb[16];
	u32 n[4];

	fields = sscanf(text, "%15s %u %u %u %u", verb, &n[0], &n[1], &n[2], &n[3]);
	if (fields < 1)
		return -EINVAL;

	mutex_lock(&gpu->command_lock);
	err = command(gpu, verb, fields - 1, n);
	mutex_unlock(&gpu->command_lock);
	return err;
}

DEFINE_MODEL_COMMAND(command);

static void show_tile(struct seq_file *file, int i, const struct tile *tile)
{
	static const char * const names[NR_GROUPS] = { "render", "copy", "media", "any-engine" };

	for (int group = 0; group < NR_GROUPS; group++)
		seq_printf(file, "%d/%s-group-busy %llu\n", i, names[group],
			   tile->truth.busy_ns[group]);
	seq_printf(file, "%d/reads %llu\n", i, tile->truth.reads);
	seq_printf(file, "%d/counter-reads-in-rc6 %llu\n", i, tile->truth.counter_reads_in_rc6);
	seq_printf(file, "%d/wakes %llu\n", i, tile->truth.wakes);
	seq_printf(file, "%d/power-ups %llu\n", i, tile->gpu->power_ups);
	seq_printf(file, "%d/forcewake %u\n", i, tile->requested);
	seq_printf(file, "%d/nap-reads %u\n", i, tile->nap_reads);
	seq_printf(file, "%d/render-register %u\n", i, tile->counter[RENDER]);
}

static int truth_show(struct seq_file *file, void *unused)
{
	struct gpu *gpu = file->private;

	mutex_lock(&gpu->command_lock);
	raw_spin_lock_irq(&gpu->lock);
	for (int i = 0; gpu->bus && i < gpu->set.tiles; i++)
		show_tile(file, i, &gpu->tiles[i]);
	raw_spin_unlock_irq(&gpu->lock);
	mutex_unlock(&gpu->command_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void add_files(struct gpu *gpu)
{
	const char name[] = { '0' + gpu->number, '\0' };
	struct dentry *dir = debugfs_create_dir(name, root);

	for (int i = 0; i < ARRAY_SIZE(setting_files); i++)
		debugfs_create_u32(setting_files[i].name, 0600, dir,
				   (void *)&gpu->set + setting_files[i].offset);
	debugfs_create_file("command", 0200, dir, gpu, &command_fops);
	debugfs_create_file("truth", 0400, dir, gpu, &truth_fops);
}

static int __init model_intel_init(void)
{
	int err = drivers_register();

	if (err)
		return err;

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	for (int i = 0; i < ARRAY_SIZE(gpus); i++) {
		gpus[i].number = i;
		mutex_init(&gpus[i].command_lock);
		raw_spin_lock_init(&gpus[i].lock);
		add_files(&gpus[i]);
	}
	return 0;
}
module_init(model_intel_init);

static void __exit model_intel_exit(void)
{
	debugfs_remove_recursive(root);
	for (int i = 0; i < ARRAY_SIZE(gpus); i++)
		bus_unplug(&gpus[i]);
	drivers_unregister();
}
module_exit(model_intel_exit);

MODULE_DESCRIPTION("A strict model of Intel GPUs, for gpu_pmu's tests");
MODULE_LICENSE("GPL");
