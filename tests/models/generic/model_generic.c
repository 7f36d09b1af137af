// SPDX-License-Identifier: GPL-2.0
/*
 * A source for what the simulated GPU cannot do. In debugfs, model_generic/truth
 * tells what it really did, and model_generic/control takes these commands:
 *
 *   work BEATS    be busy from now on, with so many beats a microsecond on each bus
 *   idle          stop that
 *   clock HZ      change the clock that busy time is counted in
 *   pause         go on counting, but allow no reads
 *   suspend       lose power
 *   resume        end either, with the registers as they are
 *   zero, junk    overwrite the registers, and tell nobody
 *   brink         the same, with the highest value that each can hold
 *   report-reset  tell of that
 *   add           register one more partition, with the same registers
 */

#include <linux/debugfs.h>
#include <linux/device.h>
#include <linux/gpu_pmu.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/seq_file.h>
#include <linux/timekeeping.h>

#include "model_command.h"

#define MAX_HZ			2000000000
/* At this rate, 32 bits last for 107 ms. */
#define MAX_BEATS_PER_US	40000
#define LATE_NS			(105 * NSEC_PER_MSEC)

#define BUS(_event, _width, _bytes, _saturates) {				\
	.event = _event, .width = _width, .saturates = _saturates,		\
	.mul = _bytes, .div = 1, .max_rate = (u64)MAX_BEATS_PER_US * USEC_PER_SEC,	\
}

static const struct gpu_pmu_counter counters[] = {
	{ .event = GPU_PMU_RENDER_BUSY, .width = 48, .clocked = true, .max_rate = MAX_HZ },
	BUS(GPU_PMU_TEXTURE_READ, 48, 16, false),
	BUS(GPU_PMU_LOAD_STORE_READ, 56, 32, false),
	BUS(GPU_PMU_LOAD_STORE_WRITE, 64, 64, false),
	BUS(GPU_PMU_MEMORY_READ, 32, 16, false),
	BUS(GPU_PMU_MEMORY_WRITE, 32, 16, true),
};

/**
 * struct hardware - the GPU, whose registers are computed when read
 * @lock: protects the rest. Any context but NMI, through gpu_pmu_lock().
 * @now: up to when the counts are current
 * @busy: it is working
 * @relocking: its clock is changing, and it stands still
 * @unreadable: it is paused or suspended
 * @beats_per_us: the traffic on each bus while it works
 * @hz: its clock
 * @busy_ns: how long it has worked
 * @relock_ns: how long it has stood still
 * @millibeats: the traffic on each bus so far
 * @change_ns: @busy_ns at the last change of clock
 * @change_cycles: the busy cycles before that change
 * @reads_while_off: snapshots while it was @unreadable
 * @reads: the start of each of the last two snapshots, and the beats then; the older first
 * @late_beats: the beats between snapshots that may have been a whole wrap apart
 * @offset: what each register adds to its count
 */
static struct hardware {
	raw_spinlock_t lock;
	u64 now;
	bool busy;
	bool relocking;
	bool unreadable;
	u32 beats_per_us;
	u32 hz;
	u64 busy_ns;
	u64 relock_ns;
	u64 millibeats;
	u64 change_ns;
	u64 change_cycles;
	u64 reads_while_off;
	struct {
		u64 at;
		u64 beats;
	} reads[2];
	u64 late_beats;
	u64 offset[ARRAY_SIZE(counters)];
} hw = {
	.lock = __RAW_SPIN_LOCK_UNLOCKED(hw.lock),
	.hz = 500000000,
};

/* Serializes commands, and protects the sources. Process context. */
static DEFINE_MUTEX(command_lock);
/* One more than the core takes, so that the refusal is the core's. */
static struct gpu_pmu_source *sources[GPU_PMU_MAX_PARTITIONS + 1];
static unsigned int nr_sources;
static struct device *device;
static struct dentry *directory;

/* Takes the lock, and brings the counts up to now. */
static unsigned long lock_hardware(void)
{
	unsigned long flags = gpu_pmu_lock(&hw.lock);
	u64 elapsed_ns = max(ktime_get_mono_fast_ns(), hw.now) - hw.now;

	hw.now += elapsed_ns;
	if (hw.relocking) {
		hw.relock_ns += elapsed_ns;
	} else if (hw.busy) {
		hw.busy_ns += elapsed_ns;
		hw.millibeats += elapsed_ns * hw.beats_per_us;
	}
	return flags;
}

static u64 cycles(void)
{
	return hw.change_cycles +
	       mul_u64_u64_div_u64(hw.busy_ns - hw.change_ns, hw.hz, NSEC_PER_SEC);
}

static u64 beats(void)
{
	return div_u64(hw.millibeats, NSEC_PER_USEC);
}

static u64 count_of(unsigned int row)
{
	return counters[row].clocked ? cycles() : beats();
}

static u64 read_register(unsigned int row)
{
	u64 highest = GENMASK_ULL(counters[row].width - 1, 0);
	u64 value = count_of(row) + hw.offset[row];

	if (!counters[row].saturates)
		return value & highest;
	hw.offset[row] -= value;
	return min(value, highest);
}

/* A snapshot is only known to have ended by the time that something else follows it. */
static u64 beats_of_last_read_if_late(void)
{
	return hw.now - hw.reads[0].at >= LATE_NS ? hw.reads[1].beats - hw.reads[0].beats : 0;
}

static int model_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	unsigned long flags = lock_hardware();

	hw.late_beats += beats_of_last_read_if_late();
	hw.reads[0] = hw.reads[1];
	hw.reads[1].at = snapshot->now;
	hw.reads[1].beats = beats();
	hw.reads_while_off += hw.unreadable;
	for (unsigned int row = 0; row < ARRAY_SIZE(counters); row++) {
		if (snapshot->wanted & BIT_ULL(counters[row].event))
			snapshot->value[counters[row].event] = read_register(row);
	}
	gpu_pmu_unlock(&hw.lock, flags);
	return 0;
}

static void set_work(bool busy, u32 beats_per_us)
{
	unsigned long flags = lock_hardware();

	hw.busy = busy;
	hw.beats_per_us = beats_per_us;
	gpu_pmu_unlock(&hw.lock, flags);
}

static void set_flag(bool *flag, bool value)
{
	unsigned long flags = lock_hardware();

	*flag = value;
	gpu_pmu_unlock(&hw.lock, flags);
}

/* No cycle falls between the change and its report, however long the guest stalls there. */
static void set_clock(u32 hz)
{
	unsigned long flags = lock_hardware();

	hw.change_cycles = cycles();
	hw.change_ns = hw.busy_ns;
	hw.hz = hz;
	hw.relocking = true;
	gpu_pmu_unlock(&hw.lock, flags);

	gpu_pmu_set_clock(sources[0], hz);
	set_flag(&hw.relocking, false);
}

static void overwrite_registers(u64 value)
{
	unsigned long flags = lock_hardware();

	for (unsigned int row = 0; row < ARRAY_SIZE(counters); row++)
		hw.offset[row] = value - count_of(row);
	gpu_pmu_unlock(&hw.lock, flags);
}

static int add_partition(void)
{
	/* Nothing counts it. It gives the PMU one more event to list. */
	static const unsigned int irq;
	const struct gpu_pmu_desc desc = {
		.name = "generic",
		.partition = nr_sources,
		.counters = counters,
		.nr_counters = ARRAY_SIZE(counters),
		.irqs = &irq,
		.nr_irqs = 1,
		.clock_hz = hw.hz,
		.ops.snapshot = model_snapshot,
	};
	struct gpu_pmu_source *source = gpu_pmu_register(device, &desc, NULL);

	if (IS_ERR(source))
		return PTR_ERR(source);
	sources[nr_sources++] = source;
	return 0;
}

static int execute(const char *command)
{
	u32 number;

	if (sscanf(command, "work %u", &number) == 1 && number <= MAX_BEATS_PER_US) {
		set_work(true, number);
	} else if (sysfs_streq(command, "idle")) {
		set_work(false, 0);
	} else if (sscanf(command, "clock %u", &number) == 1 && number && number <= MAX_HZ) {
		set_clock(number);
	} else if (sysfs_streq(command, "pause")) {
		gpu_pmu_set_power(sources[0], GPU_PMU_POWER_PAUSED);
		set_flag(&hw.unreadable, true);
	} else if (sysfs_streq(command, "suspend")) {
		gpu_pmu_suspend(sources[0]);
		set_flag(&hw.unreadable, true);
	} else if (sysfs_streq(command, "resume")) {
		set_flag(&hw.unreadable, false);
		gpu_pmu_resume(sources[0]);
	} else if (sysfs_streq(command, "zero")) {
		overwrite_registers(0);
	} else if (sysfs_streq(command, "junk")) {
		overwrite_registers(get_random_u64());
	} else if (sysfs_streq(command, "brink")) {
		overwrite_registers(U64_MAX);
	} else if (sysfs_streq(command, "report-reset")) {
		gpu_pmu_report_reset(sources[0]);
	} else if (sysfs_streq(command, "add")) {
		return add_partition();
	} else {
		return -EINVAL;
	}
	return 0;
}

static int control_execute(void *unused, char *command)
{
	int err;

	mutex_lock(&command_lock);
	err = execute(command);
	mutex_unlock(&command_lock);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static int truth_show(struct seq_file *file, void *unused)
{
	unsigned long flags = lock_hardware();

	seq_printf(file, "render-group-busy %llu\n", hw.busy_ns);
	seq_printf(file, "late-beats %llu\n", hw.late_beats + beats_of_last_read_if_late());
	seq_printf(file, "relock-ns %llu\n", hw.relock_ns);
	seq_printf(file, "beats %llu\n", beats());
	seq_printf(file, "reads-while-off %llu\n", hw.reads_while_off);
	gpu_pmu_unlock(&hw.lock, flags);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static int __init model_init(void)
{
	int err;

	device = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(device))
		return PTR_ERR(device);

	err = add_partition();
	if (err) {
		root_device_unregister(device);
		return err;
	}

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("control", 0200, directory, NULL, &control_fops);
	debugfs_create_file("truth", 0444, directory, NULL, &truth_fops);
	return 0;
}
module_init(model_init);

static void __exit model_exit(void)
{
	debugfs_remove(directory);
	while (nr_sources)
		gpu_pmu_unregister(sources[--nr_sources]);
	root_device_unregister(device);
}
module_exit(model_exit);

MODULE_DESCRIPTION("A test source for gpu_pmu, with clocks, wide buses and fast wraps");
MODULE_LICENSE("GPL");
