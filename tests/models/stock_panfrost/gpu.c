// SPDX-License-Identifier: GPL-2.0
/*
 * A Mali-G52, as far as panfrost needs one to run jobs. The register names come
 * from that driver's header, so the model shares none with gpu_pmu_mali.
 *
 * The driver never reads a job, so the job's address is taken as its length in
 * nanoseconds. It ignores commands to stop, as a hung job does, but a reset ends
 * it. Faults and performance counters are not modelled.
 *
 * In /sys/kernel/debug/model_panfrost, "truth" tells what the GPU has done, and
 * writing a slot's number to "finish" completes the job that runs there.
 */

#include <linux/bits.h>
#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/seq_file.h>
#include <linux/spinlock.h>

#include "gpu.h"
#include "model_io.h"
#include "panfrost_regs.h"

#define NR_SLOTS	3

/* Values of JS_STATUS. */
#define STATUS_DONE	0x01
#define STATUS_ACTIVE	0x08

/* Each line has these registers, from its RAWSTAT on. */
#define INT_CLEAR	(GPU_INT_CLEAR - GPU_INT_RAWSTAT)
#define INT_MASK	(GPU_INT_MASK - GPU_INT_RAWSTAT)
#define INT_STAT	(GPU_INT_STAT - GPU_INT_RAWSTAT)

static const u32 rawstat[NR_LINES] = {
	[LINE_JOB] = JOB_INT_RAWSTAT,
	[LINE_MMU] = MMU_INT_RAWSTAT,
	[LINE_GPU] = GPU_INT_RAWSTAT,
};

/* Registers that never change. All others are 0 after a reset. */
static const struct {
	u32 offset, value;
} constants[] = {
	{ GPU_ID, 0x72120000 },
	{ GPU_L2_FEATURES, 0x07110206 },
	{ GPU_MEM_FEATURES, GROUPS_L2_COHERENT },
	{ GPU_MMU_FEATURES, 0x2823 },
	{ GPU_AS_PRESENT, 0xff },
	{ GPU_JS_PRESENT, GENMASK(NR_SLOTS - 1, 0) },
	{ GPU_SHADER_PRESENT_LO, 0x3 },
	{ GPU_TILER_PRESENT_LO, 0x1 },
	{ GPU_L2_PRESENT_LO, 0x1 },
};

/*
 * Protects changes to everything below but the atomic counts, in any context
 * short of an NMI. A register read takes no lock, as it can come from an NMI.
 */
static DEFINE_RAW_SPINLOCK(lock);
static u32 registers[GPU_SIZE / sizeof(u32)];
static bool powered;
static struct slot {
	struct hrtimer timer;
	ktime_t end;
} slots[NR_SLOTS];
static struct {
	/* busy_ns, the time with a job on any slot, has been added up to here. */
	ktime_t updated;
	u64 busy_ns, started, completed, lost_to_reset, power_ups;
	atomic64_t accesses, status_reads;
} truth;

static const int *line_irqs;
static struct dentry *directory;

static u32 get(u32 offset)
{
	return READ_ONCE(registers[offset / sizeof(u32)]);
}

static void set(u32 offset, u32 value)
{
	WRITE_ONCE(registers[offset / sizeof(u32)], value);
}

static bool is_running(int slot)
{
	return get(JS_STATUS(slot)) == STATUS_ACTIVE;
}

static int running_jobs(void)
{
	int count = 0;

	for (int slot = 0; slot < NR_SLOTS; slot++)
		count += is_running(slot);
	return count;
}

/* Call this before a slot's status changes. Returns the time. */
static ktime_t update_busy_time(void)
{
	ktime_t now = ktime_get();

	if (running_jobs())
		truth.busy_ns += ktime_sub(now, truth.updated);
	truth.updated = now;
	return now;
}

static void deliver_interrupts(struct irq_work *work)
{
	/* Taken in this function alone. The kernel drops an interrupt that is being handled. */
	static DEFINE_RAW_SPINLOCK(one_cpu_at_a_time);

	guard(raw_spinlock_irqsave)(&one_cpu_at_a_time);
	for (int line = 0; line < NR_LINES; line++) {
		if (get(rawstat[line] + INT_STAT))
			model_irq_raise(line_irqs[line]);
	}
}

static struct irq_work delivery = IRQ_WORK_INIT_HARD(deliver_interrupts);

/* The handlers access registers, so they must run later, outside the lock. */
static void update_line(enum gpu_line line, u32 raise, u32 clear)
{
	u32 base = rawstat[line];

	set(base, (get(base) | raise) & ~clear);
	set(base + INT_STAT, get(base) & get(base + INT_MASK));
	if (get(base + INT_STAT))
		irq_work_queue(&delivery);
}

static void start_next_job(int slot)
{
	u64 length = (u64)get(JS_HEAD_NEXT_HI(slot)) << 32 | get(JS_HEAD_NEXT_LO(slot));

	if (get(JS_COMMAND_NEXT(slot)) != JS_COMMAND_START || is_running(slot))
		return;

	WARN(!get(SHADER_READY_LO), "a job was started with no core powered\n");
	slots[slot].end = ktime_add_safe(update_busy_time(), length);
	set(JS_COMMAND_NEXT(slot), JS_COMMAND_NOP);
	set(JS_STATUS(slot), STATUS_ACTIVE);
	truth.started++;
	hrtimer_start(&slots[slot].timer, slots[slot].end, HRTIMER_MODE_ABS_HARD);
}

static void complete_job(int slot)
{
	update_busy_time();
	set(JS_STATUS(slot), STATUS_DONE);
	truth.completed++;
	start_next_job(slot);
	update_line(LINE_JOB, JOB_INT_MASK_DONE(slot), 0);
}

/* The timer is not cancelled when a job ends early, so its job may be gone. */
static enum hrtimer_restart job_timer_expired(struct hrtimer *timer)
{
	int slot = container_of(timer, struct slot, timer) - slots;

	guard(raw_spinlock_irqsave)(&lock);
	if (is_running(slot) && ktime_get() >= slots[slot].end)
		complete_job(slot);
	return HRTIMER_NORESTART;
}

/* JOB_INT_JS_STATE changes only for the slots whose interrupts are being cleared. */
static void latch_slot_state(u32 cleared)
{
	u32 state = get(JOB_INT_JS_STATE);

	for (int slot = 0; slot < NR_SLOTS; slot++) {
		if (!(cleared & MK_JS_MASK(slot)))
			continue;
		state &= ~MK_JS_MASK(slot);
		if (is_running(slot))
			state |= BIT(slot);
		if (get(JS_COMMAND_NEXT(slot)))
			state |= BIT(16 + slot);
	}
	set(JOB_INT_JS_STATE, state);
}

static void reset(void)
{
	update_busy_time();
	truth.lost_to_reset += running_jobs();
	for (u32 offset = 0; offset < GPU_SIZE; offset += sizeof(u32))
		set(offset, 0);
}

/* Returns false for a register that is plain memory. */
static bool write_control(u32 offset, u32 value)
{
	u32 ready;

	switch (offset) {
	case GPU_CMD:
		if (value == GPU_CMD_SOFT_RESET || value == GPU_CMD_HARD_RESET) {
			reset();
			update_line(LINE_GPU, GPU_IRQ_RESET_COMPLETED, 0);
		}
		return true;
	case SHADER_PWRON_LO:
	case TILER_PWRON_LO:
	case L2_PWRON_LO:
		ready = offset - SHADER_PWRON_LO + SHADER_READY_LO;
		set(ready, get(ready) | value);
		return true;
	case SHADER_PWROFF_LO:
	case TILER_PWROFF_LO:
	case L2_PWROFF_LO:
		ready = offset - SHADER_PWROFF_LO + SHADER_READY_LO;
		set(ready, get(ready) & ~value);
		return true;
	}
	return false;
}

static void note_access(u32 offset)
{
	WARN_ONCE(!READ_ONCE(powered), "register %#x was accessed with the power off\n", offset);
	atomic64_inc(&truth.accesses);
}

static u32 read_register(struct model_window *window, u32 offset)
{
	note_access(offset);
	for (int i = 0; i < ARRAY_SIZE(constants); i++) {
		if (offset == constants[i].offset)
			return constants[i].value;
	}
	if (offset == JS_STATUS(0))
		atomic64_inc(&truth.status_reads);
	return get(offset);
}

static void write_register(struct model_window *window, u32 offset, u32 value)
{
	note_access(offset);

	guard(raw_spinlock_irqsave)(&lock);
	if (!write_control(offset, value))
		set(offset, value);

	if (offset == JOB_INT_CLEAR)
		latch_slot_state(value);
	for (int line = 0; line < NR_LINES; line++) {
		if (offset == rawstat[line] + INT_CLEAR)
			update_line(line, 0, value);
		else if (offset == rawstat[line] + INT_MASK)
			update_line(line, 0, 0);
	}
	for (int slot = 0; slot < NR_SLOTS; slot++) {
		if (offset == JS_COMMAND_NEXT(slot))
			start_next_job(slot);
	}
}

static struct model_window window = {
	.start = GPU_BASE,
	.size = GPU_SIZE,
	.read = read_register,
	.write = write_register,
};

void gpu_set_power(bool on)
{
	guard(raw_spinlock_irqsave)(&lock);
	WARN(running_jobs(), "the power changed under a job\n");
	reset();
	truth.power_ups += on;
	WRITE_ONCE(powered, on);
}

static int truth_show(struct seq_file *file, void *unused)
{
	guard(raw_spinlock_irqsave)(&lock);
	update_busy_time();
	seq_printf(file, "busy-ns %llu\n", truth.busy_ns);
	seq_printf(file, "running %d\n", running_jobs());
	seq_printf(file, "started %llu\n", truth.started);
	seq_printf(file, "completed %llu\n", truth.completed);
	seq_printf(file, "lost-to-reset %llu\n", truth.lost_to_reset);
	seq_printf(file, "powered %d\n", powered);
	seq_printf(file, "power-ups %llu\n", truth.power_ups);
	seq_printf(file, "accesses %lld\n", atomic64_read(&truth.accesses));
	seq_printf(file, "status-reads %lld\n", atomic64_read(&truth.status_reads));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static int finish(void *unused, u64 slot)
{
	guard(raw_spinlock_irqsave)(&lock);
	if (slot >= NR_SLOTS || !is_running(slot))
		return -EINVAL;

	complete_job(slot);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(finish_fops, NULL, finish, "%llu\n");

void gpu_create(const int *irqs)
{
	line_irqs = irqs;
	for (int slot = 0; slot < NR_SLOTS; slot++) {
		hrtimer_init(&slots[slot].timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
		slots[slot].timer.function = job_timer_expired;
	}
	gpu_set_power(true);
	model_window_add(&window);

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("truth", 0400, directory, NULL, &truth_fops);
	debugfs_create_file_unsafe("finish", 0200, directory, NULL, &finish_fops);
}

void gpu_destroy(void)
{
	debugfs_remove(directory);
	model_window_remove(&window);
	for (int slot = 0; slot < NR_SLOTS; slot++)
		hrtimer_cancel(&slots[slot].timer);
	irq_work_sync(&delivery);
}
