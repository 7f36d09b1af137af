// SPDX-License-Identifier: GPL-2.0
/*
 * The debugfs files of a simulated partition. A write to "run" gives it work, and returns when that
 * is done. "fault" breaks it, and "truth" shows what it really did, to check perf's counts against.
 */

#include <gpu_pmu/events.h>
#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "driver.h"

#define MAX_COMMAND_BYTES	128
#define MAX_MS			(24 * 60 * 60 * MSEC_PER_SEC)

struct dentry *sim_debugfs_root;

static bool is_bus(enum sim_signal signal)
{
	return signal >= SIM_FIRST_BUS && signal < SIM_INTERRUPTS;
}

/* The event that counts @signal. The debugfs files call a signal by its event's name. */
static const struct gpu_pmu_event_info *event_of(enum sim_signal signal)
{
	static const struct gpu_pmu_event_info events[GPU_PMU_NR_EVENTS] = GPU_PMU_EVENT_TABLE;

	if (is_bus(signal))
		return &events[GPU_PMU_TEXTURE_READ + signal - SIM_FIRST_BUS];
	if (signal == SIM_INTERRUPTS)
		return &events[GPU_PMU_INTERRUPTS];
	return &events[GPU_PMU_RENDER_BUSY + signal];
}

static int parse_ms(const char *word, u32 *ms)
{
	return kstrtou32(word, 10, ms) || !*ms || *ms > MAX_MS ? -EINVAL : 0;
}

static int parse_run(char **word, struct sim_run *run)
{
	if (kstrtou64(word[1], 10, &run->amount) || parse_ms(word[2], &run->ms))
		return -EINVAL;

	for (run->signal = 0; run->signal < SIM_NR_SIGNALS; run->signal++) {
		const struct gpu_pmu_event_info *event = event_of(run->signal);

		if (!strcmp(word[0], event->beats_name ?: event->name))
			return 0;
		if (!strcmp(word[0], event->name))
			return do_div(run->amount, SIM_BEAT_BYTES) ? -EINVAL : 0;
	}
	return -EINVAL;
}

/*
 * Only a fatal signal ends the run. After EINTR a writer would fail, or try again and so
 * do part of the work twice. Freezable, so that a long run does not prevent system sleep.
 * "Unsafe" because write() holds debugfs's sb_writers, which no suspend needs.
 */
static int wait_for_run(struct sim_partition *part, const struct sim_run *run)
{
	DEFINE_WAIT(wait);
	ktime_t remaining;
	int err = 0;

	while (!err && (remaining = sim_run_remaining_ns(part->hw, run))) {
		prepare_to_wait(&part->writers, &wait,
				TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE_UNSAFE);
		if (READ_ONCE(part->unbinding))
			err = -ENODEV;
		else if (fatal_signal_pending(current))
			err = -EINTR;
		else
			schedule_hrtimeout(&remaining, HRTIMER_MODE_REL);
		finish_wait(&part->writers, &wait);
	}
	return err;
}

static void allow_suspend(struct device *dev)
{
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
}

static int do_run(struct sim_partition *part, int nr_words, char **word)
{
	struct sim_run run;
	int err;

	if (nr_words != 3 || parse_run(word, &run) || !sim_run_is_possible(&run))
		return -EINVAL;

	err = pm_runtime_resume_and_get(part->dev);
	if (err)
		return err;

	err = sim_run_start(part->hw, &run);
	if (!err) {
		err = wait_for_run(part, &run);
		sim_run_end(part->hw, &run);
	}
	allow_suspend(part->dev);
	return err;
}

static int do_fault(struct sim_partition *part, int nr_words, char **word)
{
	u32 ms;
	int err;

	if (nr_words == 2 && !strcmp(word[0], "all-ones") && !parse_ms(word[1], &ms)) {
		sim_all_ones(part->hw, ms);
		return 0;
	}
	if (nr_words != 1 || strcmp(word[0], "reset"))
		return -EINVAL;

	err = pm_runtime_resume_and_get(part->dev);
	if (err)
		return err;
	sim_reset(part->hw);
	allow_suspend(part->dev);
	return 0;
}

static ssize_t write_command(struct file *file, const char __user *buf, size_t size,
			     int (*execute)(struct sim_partition *part, int nr_words, char **word))
{
	char *text, **words;
	int nr_words, err;

	if (size > MAX_COMMAND_BYTES)
		return -EINVAL;

	text = memdup_user_nul(buf, size);
	if (IS_ERR(text))
		return PTR_ERR(text);

	words = argv_split(GFP_KERNEL, text, &nr_words);
	if (!words) {
		err = -ENOMEM;
	} else {
		err = strlen(text) == size ? execute(file->private_data, nr_words, words) : -EINVAL;
		argv_free(words);
	}
	kfree(text);
	return err ?: size;
}

static ssize_t run_write(struct file *file, const char __user *buf, size_t size, loff_t *pos)
{
	return write_command(file, buf, size, do_run);
}

static ssize_t fault_write(struct file *file, const char __user *buf, size_t size, loff_t *pos)
{
	return write_command(file, buf, size, do_fault);
}

/* Open as a stream, or f_pos_lock would make the writers of one descriptor wait for each other. */
static int command_open(struct inode *inode, struct file *file)
{
	file->private_data = inode->i_private;
	return stream_open(inode, file);
}

static const struct file_operations run_fops = {
	.owner = THIS_MODULE,
	.open = command_open,
	.write = run_write,
};

static const struct file_operations fault_fops = {
	.owner = THIS_MODULE,
	.open = command_open,
	.write = fault_write,
};

static int truth_show(struct seq_file *file, void *unused)
{
	struct sim_partition *part = file->private;
	unsigned int slots_in_use = 0;
	struct sim_truth truth;

	sim_get_truth(part->hw, &truth);
	for (enum sim_signal signal = 0; signal < SIM_INTERRUPTS; signal++)
		seq_printf(file, "%s %llu\n", event_of(signal)->name,
			   truth.signal[signal] * (is_bus(signal) ? SIM_BEAT_BYTES : 1));

	for (unsigned int slot = 0; slot < SIM_MAX_SLOTS; slot++)
		slots_in_use += !!READ_ONCE(part->slot_event[slot]);

	seq_printf(file, "register-reads %llu\n", truth.register_reads);
	seq_printf(file, "reads-while-off %llu\n", truth.reads_while_off);
	seq_printf(file, "resumes %llu\n", truth.resumes);
	seq_printf(file, "slots-in-use %u\n", slots_in_use);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void remove_action(void *data)
{
	struct sim_partition *part = data;

	WRITE_ONCE(part->unbinding, true);
	wake_up_all(&part->writers);
	debugfs_remove_recursive(part->dir);
}

int sim_debugfs_add(struct sim_partition *part)
{
	init_waitqueue_head(&part->writers);
	part->dir = debugfs_create_dir(gpu_pmu_name(part->source), sim_debugfs_root);
	debugfs_create_file("run", 0200, part->dir, part, &run_fops);
	debugfs_create_file("fault", 0200, part->dir, part, &fault_fops);
	debugfs_create_file("truth", 0444, part->dir, part, &truth_fops);
	return devm_add_action_or_reset(part->dev, remove_action, part);
}
