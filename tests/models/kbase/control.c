// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/kernel/debug/model_kbase/ has "plug", which takes a device's traits, and then
 * "control" and "truth" in a folder for each device. harness/kbase.py explains them.
 */

#include <linux/debugfs.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/pm_runtime.h>
#include <linux/seq_file.h>

#include "model.h"
#include "model_command.h"

static struct dentry *root;

static bool grant_fits(const struct traits *traits, u64 cores, u64 slices)
{
	return cores && slices && (!traits->listed_cores || fls64(cores) <= traits->listed_cores) &&
	       (!traits->listed_slices || slices <= traits->listed_slices);
}

static int give(struct gpu *gpu, u64 cores, u64 slices)
{
	struct traits *traits = &gpu->traits;

	/* A ring's layout is fixed, so only blocks that are listed anyway can come and go. */
	if (!grant_fits(traits, cores, slices) ||
	    (!traits->listed_cores && cores != traits->cores) ||
	    (!traits->listed_slices && slices != traits->slices))
		return -EINVAL;

	traits->cores = cores;
	traits->slices = slices;
	WRITE_ONCE(traits->granted, true);
	gpu_update_power(gpu);
	wake_up_all(&gpu->grant);
	return 0;
}

static void take(struct gpu *gpu)
{
	WRITE_ONCE(gpu->traits.granted, false);
	gpu_update_power(gpu);
}

static void reset(struct gpu *gpu)
{
	for (int slot = 0; slot < NR_SLOTS; slot++)
		jobs_cancel(gpu, slot);
	readers_note_state(gpu, STATE_OFF);
	gpu->failing = false;
}

static int command_on_slot(struct gpu *gpu, const char *verb, unsigned int slot)
{
	if (!strcmp(verb, "finish"))
		jobs_end_first(gpu, slot, false);
	else if (!strcmp(verb, "fault"))
		jobs_end_first(gpu, slot, true);
	else if (!strcmp(verb, "kill"))
		jobs_kill(gpu, slot);
	else if (!strcmp(verb, "soft-stop"))
		jobs_soft_stop(gpu, slot);
	else if (!strcmp(verb, "drop"))
		jobs_drop(gpu, slot);
	else
		return -EINVAL;
	return 0;
}

static int command(struct gpu *gpu, const char *text)
{
	u64 first = 0, second = 0;
	char verb[16];
	int words = sscanf(text, "%15s %llu %llu", verb, &first, &second);

	if (words == 3 && !strcmp(verb, "give"))
		return give(gpu, first, second);

	if (words == 2 && !strcmp(verb, "clock")) {
		gpu->traits.mhz = first;
	} else if (words == 2 && !strcmp(verb, "jam")) {
		gpu->jams = first;
	} else if (words == 2 && first < NR_SLOTS) {
		return command_on_slot(gpu, verb, first);
	} else if (sysfs_streq(text, "fail")) {
		gpu->failing = true;
	} else if (sysfs_streq(text, "reset")) {
		reset(gpu);
	} else if (sysfs_streq(text, "take")) {
		take(gpu);
	} else if (sysfs_streq(text, "seize")) {
		reset(gpu);
		readers_lose_counts(gpu);
		take(gpu);
	} else {
		return -EINVAL;
	}
	return 0;
}

static int control_execute(void *data, char *text)
{
	struct gpu *gpu = data;
	unsigned int slot, count;
	u64 ns, beats[NR_BUSES];
	unsigned long flags;
	int err = 0;

	if (sscanf(text, "run %u %u %llu %llu %llu %llu %llu %llu %llu", &slot, &count, &ns,
		   &beats[0], &beats[1], &beats[2], &beats[3], &beats[4], &beats[5]) == 9) {
		if (slot >= NR_SLOTS || !ns || ns > KTIME_MAX / 2)
			return -EINVAL;
		while (!err && count--)
			err = jobs_add(gpu, slot, ns, beats);
		return err;
	}

	if (sysfs_streq(text, "always-on"))
		return pm_runtime_resume_and_get(&gpu->pdev->dev);
	if (sysfs_streq(text, "on-demand")) {
		pm_runtime_put_autosuspend(&gpu->pdev->dev);
		return 0;
	}

	flags = gpu_lock(gpu);
	err = command(gpu, text);
	gpu_unlock(gpu, flags);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static void show_work(struct seq_file *file, const struct gpu *gpu)
{
	static const char * const slots[] = { "slot0", "slot1", "slot2", "busy" };
	static const char * const buses[] = {
		"memory-read", "memory-write", "load-store-read", "load-store-write",
		"texture-read", "tile-write",
	};

	for (int slot = 0; slot <= ANY_SLOT; slot++) {
		struct traced_time traced = jobs_traced_time(gpu, slot);

		seq_printf(file, "%s-ns %llu\n", slots[slot], gpu->truth.busy_ns[slot]);
		seq_printf(file, "%s-cycles %llu\n", slots[slot],
			   div_u64(gpu->truth.busy_millicycles[slot], 1000));
		seq_printf(file, "%s-least-ns %llu\n", slots[slot], traced.least_ns);
		seq_printf(file, "%s-most-ns %llu\n", slots[slot], traced.most_ns);
	}
	for (int bus = 0; bus < NR_BUSES; bus++)
		seq_printf(file, "%s-beats %llu\n", buses[bus], gpu->truth.beats[bus]);
}

static int truth_show(struct seq_file *file, void *unused)
{
	struct gpu *gpu = file->private;
	const struct truth *truth = &gpu->truth;
	unsigned long flags = gpu_lock(gpu);

	show_work(file, gpu);
	seq_printf(file, "jobs %llu\n", truth->jobs);
	seq_printf(file, "powered %d\n", gpu->powered);
	seq_printf(file, "power-ons %llu\n", truth->power_ons);
	seq_printf(file, "opens %llu\n", truth->opens);
	seq_printf(file, "open-nodes %llu\n", truth->open_nodes);
	seq_printf(file, "contexts %llu\n", truth->contexts);
	seq_printf(file, "setups %llu\n", truth->setups);
	seq_printf(file, "waiting-setups %llu\n", truth->waiting_setups);
	seq_printf(file, "readers %llu\n", truth->readers);
	seq_printf(file, "samples %llu\n", truth->samples);
	seq_printf(file, "error-samples %llu\n", truth->error_samples);
	seq_printf(file, "overflows %llu\n", truth->overflows);
	seq_printf(file, "misuses %llu\n", truth->misuses);
	seq_printf(file, "unbinds-with-reader %llu\n", truth->unbinds_with_reader);
	seq_printf(file, "calls-after-unbind %llu\n", truth->calls_after_unbind);
	gpu_unlock(gpu, flags);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static int plug_execute(void *unused, char *text)
{
	struct traits t;
	struct dentry *dir;
	struct gpu *gpu;

	if (sscanf(text, "%llu %llu %llu %llu %llu %llu %llu %llu %llu %llu %llu %llu %llu",
		   &t.gpu_id, &t.release, &t.cores, &t.listed_cores, &t.slices, &t.listed_slices,
		   &t.bus_bits, &t.mhz, &t.clocks, &t.devfreq, &t.blocked, &t.granted,
		   &t.block_values) != 13 || t.block_values > MAX_VALUES ||
	    t.release < OLDEST_RELEASE || t.release > NEWEST_RELEASE || t.listed_cores > 64 ||
	    !grant_fits(&t, t.cores, t.slices) || !is_power_of_2(t.bus_bits) || t.clocks > 2)
		return -EINVAL;

	gpu = gpu_plug(&t);
	if (IS_ERR(gpu))
		return PTR_ERR(gpu);

	dir = debugfs_create_dir(dev_name(&gpu->pdev->dev), root);
	debugfs_create_file("control", 0200, dir, gpu, &control_fops);
	debugfs_create_file("truth", 0444, dir, gpu, &truth_fops);
	return gpu->bound ? 0 : -ENODEV;
}

DEFINE_MODEL_COMMAND(plug);

void control_init(void)
{
	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("plug", 0200, root, NULL, &plug_fops);
}

void control_exit(void)
{
	debugfs_remove(root);
}
