// SPDX-License-Identifier: GPL-2.0
/*
 * The model's files, under model_mali/ in debugfs:
 *
 *   traits/NAME  a member of struct traits
 *   job/NAME     how much of each kind of work the next CSF job does
 *   do/NAME      an action, which takes one number
 *   truth        lines of NAME VALUE
 */

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>
#include <linux/sched/signal.h>

#include "model.h"

static const char *const work_names[NR_WORK] = {
	"active", "geometry", "fragment", "compute",
	"geometry-blocked", "fragment-blocked", "compute-blocked",
	"texture-read", "load-store-read", "load-store-write-back", "load-store-write-other",
	"tile-write", "memory-read", "memory-write",
};

/* Serializes actions, and protects board_device and awake_for_work. Process context. */
static DEFINE_MUTEX(action_lock);
static bool awake_for_work;
static struct dentry *directory;

/* The drivers hold a reference while the GPU has work. */
static void set_working(bool working)
{
	struct device *dev = &board_device->dev;

	if (working && !awake_for_work) {
		pm_runtime_get_sync(dev);
	} else if (!working && awake_for_work) {
		pm_runtime_mark_last_busy(dev);
		pm_runtime_put_autosuspend(dev);
	}
	awake_for_work = working;
}

static int start_job(u64 unused)
{
	unsigned long flags;

	if (!gpu.traits.clock_hz || !gpu.traits.clock_percent)
		return -EINVAL;

	set_working(true);
	flags = gpu_lock();
	gpu_start_job();
	gpu_unlock(flags);
	return 0;
}

static int stop_job(u64 unused)
{
	unsigned long flags = gpu_lock();

	gpu.job[WORK_ACTIVE] = 0;
	gpu_unlock(flags);
	if (awake_for_work)
		board_raise(IRQ_JOB);
	set_working(false);
	return 0;
}

static bool job_is_done(void)
{
	unsigned long flags = gpu_lock();
	bool done = !gpu_has_job();

	gpu_unlock(flags);
	return done;
}

static int run_job(u64 unused)
{
	int err;

	set_working(true);
	err = gpu.traits.in_ram ? registers_run_job_in_ram() : start_job(0);
	while (!err && !job_is_done()) {
		usleep_range(500, 1000);
		err = signal_pending(current) ? -EINTR : 0;
	}
	stop_job(0);
	return err;
}

/* Job Manager: the slots in @mask run jobs from now on, and the others do not. */
static int occupy_slots(u64 mask)
{
	unsigned long flags;

	if (mask)
		set_working(true);
	flags = gpu_lock();
	gpu.busy_slots = mask;
	registers_mirror();
	gpu_unlock(flags);
	set_working(mask);
	return 0;
}

static int plug(u64 stand_in)
{
	return stand_in < NR_STAND_INS ? board_plug(stand_in) : -EINVAL;
}

static int unplug(u64 unused)
{
	stop_job(0);
	board_unplug();
	return 0;
}

static int set_clock(u64 hz)
{
	return board_set_clock(hz, false);
}

static int set_clock_vetoed(u64 hz)
{
	return board_set_clock(hz, true);
}

/* Firmware changes the rate, and tells nobody. */
static int set_clock_silently(u64 hz)
{
	gpu_set_rate(hz);
	return 0;
}

static int remove_devfreq(u64 unused)
{
	stand_in_remove_devfreq();
	return 0;
}

static int raise_irq(u64 irq)
{
	if (irq >= NR_GPU_IRQS)
		return -EINVAL;
	board_raise(irq);
	return 0;
}

/* Resets the GPU now, or just before the given register access from now. */
static void reset(u64 accesses)
{
	gpu.accesses_until_reset = accesses;
	if (!accesses)
		ipa_reset();
}

static void halt_work(u64 halted)
{
	gpu.halted = halted;
}

static void lose_power(u64 unused)
{
	ipa_lose_power();
}

static void stick(u64 stuck)
{
	gpu.ipa.stuck = stuck;
	if (!stuck)
		ipa_finish_command();
}

static void protect(u64 entered)
{
	if (entered)
		ipa_upset();
	gpu.protected_mode = entered;
	gpu.ipa.protected_mode |= entered;
}

/* Another user of the block, such as the firmware, selects its own counters. */
static void steal(u64 block)
{
	gpu.ipa.select[block % NR_BLOCKS] = 0x0c0b0a0908070605;
	ipa_apply();
}

/* Each counter of the memory system leaps, with no work behind it. */
static void leap(u64 counts)
{
	ipa_upset();
	for (int i = 0; i < IPA_SLOTS; i++)
		gpu.ipa.slots[BLOCK_MEMSYS * IPA_SLOTS + i].unsampled += counts;
}

static struct action {
	const char *name;
	int (*sleeping)(u64 argument);
	void (*locked)(u64 argument);
} actions[] = {
	{ "plug", plug },
	{ "unplug", unplug },
	{ "start", start_job },
	{ "stop", stop_job },
	{ "run", run_job },
	{ "occupy", occupy_slots },
	{ "clock", set_clock },
	{ "vetoed-clock", set_clock_vetoed },
	{ "silent-clock", set_clock_silently },
	{ "remove-devfreq", remove_devfreq },
	{ "halt", .locked = halt_work },
	{ "interrupt", raise_irq },
	{ "reset", .locked = reset },
	{ "lose-power", .locked = lose_power },
	{ "stick", .locked = stick },
	{ "protect", .locked = protect },
	{ "steal", .locked = steal },
	{ "leap", .locked = leap },
};

static int act(void *data, u64 argument)
{
	const struct action *action = data;
	unsigned long flags;
	int err = 0;

	mutex_lock(&action_lock);
	if (action->sleeping == plug ? !!board_device : !board_device) {
		err = board_device ? -EEXIST : -ENODEV;
	} else if (action->sleeping) {
		err = action->sleeping(argument);
	} else {
		flags = gpu_lock();
		action->locked(argument);
		gpu_unlock(flags);
	}
	mutex_unlock(&action_lock);
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(action_fops, NULL, act, "%llu\n");

static int truth_show(struct seq_file *file, void *unused)
{
	unsigned int selected = 0, reset_due;
	unsigned long flags;
	struct truth truth;
	int references;

	mutex_lock(&action_lock);
	references = board_device ? atomic_read(&board_device->dev.power.usage_count) : 0;
	mutex_unlock(&action_lock);

	flags = gpu_lock();
	truth = gpu.truth;
	reset_due = gpu.accesses_until_reset;
	for (int block = 0; block < NR_BLOCKS; block++) {
		for (int i = 0; i < IPA_SLOTS; i++)
			selected += gpu.ipa.slots[block * IPA_SLOTS + i].index ||
				    (u8)(gpu.ipa.select[block] >> (8 * i));
	}
	gpu_unlock(flags);

	for (int i = 0; i < NR_WORK; i++)
		seq_printf(file, "%s %llu\n", work_names[i], truth.work[i]);
	for (int i = 0; i < ARRAY_SIZE(truth.picoseconds); i++)
		seq_printf(file, "%s-ps %llu\n", work_names[i], truth.picoseconds[i]);
	seq_printf(file, "interrupts %llu\nresumes %llu\nreads %llu\nwrites %llu\n",
		   truth.interrupts, truth.resumes, truth.reads, truth.writes);
	seq_printf(file, "samples %llu\ntears %llu\nwraps %llu\nforgotten %llu\n",
		   truth.samples, truth.tears, truth.wraps, truth.forgotten);
	seq_printf(file, "devfreqs %llu\nrecoverable-ps %llu\n", truth.devfreqs,
		   truth.recoverable_ps);
	seq_printf(file, "slots-ns %llu\nrate-reads %llu\n", truth.slots_ns, truth.rate_reads);
	seq_printf(file, "selected %u\nreset-due %u\npm-references %d\n", selected, reset_due,
		   references);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

#define ADD_TRAIT(name)	debugfs_create_u64(#name, 0600, traits, &gpu.traits.name)

static void add_traits(struct dentry *traits)
{
	ADD_TRAIT(gpu_id);
	ADD_TRAIT(l2_features);
	ADD_TRAIT(mem_features);
	ADD_TRAIT(shader_present);
	ADD_TRAIT(js_present);
	ADD_TRAIT(window_size);
	ADD_TRAIT(in_ram);
	ADD_TRAIT(clock_hz);
	ADD_TRAIT(undefined_value);
	ADD_TRAIT(idle_status);
	ADD_TRAIT(devfreq);
	ADD_TRAIT(suspend);
	ADD_TRAIT(unreachable);
	ADD_TRAIT(command_reads);
	ADD_TRAIT(reset_blocks);
	ADD_TRAIT(loses_power);
	ADD_TRAIT(apply_scrambles);
	ADD_TRAIT(unused_bits_set);
	ADD_TRAIT(unit_limit);
	ADD_TRAIT(cores_forget);
	ADD_TRAIT(auto_sample_reads);
	ADD_TRAIT(tear_after_reads);
	ADD_TRAIT(clock_percent);
	ADD_TRAIT(relock_halts);
	ADD_TRAIT(relock_us);
	ADD_TRAIT(clock_uncached);
	ADD_TRAIT(slot_period_ns);
	ADD_TRAIT(slot_busy_ns);
}

static int __init model_mali_init(void)
{
	struct dentry *files;

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("truth", 0400, directory, NULL, &truth_fops);
	add_traits(debugfs_create_dir("traits", directory));

	files = debugfs_create_dir("job", directory);
	for (int i = 0; i < NR_WORK; i++)
		debugfs_create_u64(work_names[i], 0600, files, &gpu.next_job[i]);

	files = debugfs_create_dir("do", directory);
	for (int i = 0; i < ARRAY_SIZE(actions); i++)
		debugfs_create_file_unsafe(actions[i].name, 0200, files, &actions[i], &action_fops);
	return 0;
}
module_init(model_mali_init);

static void __exit model_mali_exit(void)
{
	debugfs_remove(directory);
	if (board_device)
		unplug(0);
}
module_exit(model_mali_exit);

MODULE_DESCRIPTION("A model of an Arm Mali GPU, for gpu_pmu's tests");
MODULE_LICENSE("GPL");
