// SPDX-License-Identifier: GPL-2.0
/*
 * A Mali-G52, as far as panfrost needs one to run jobs. The register names come
 * from that driver's header, so the model shares none with gpu_pmu_mali.
 *
 * The driver never reads a job, so the job's address is taken as its length in
 * nanoseconds. It ignores commands to stop, as a hung job does, but a reset ends
 * it. Faults are not modelled.
 *
 * In /sys/kernel/debug/model_panfrost, "truth" tells what the GPU has done, "jobs"
 * has the slot, length, start and end of the last jobs that ended, and writing a
 * slot's number to "finish" completes the job that runs there.
 */

#include <linux/bits.h>
#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/spinlock.h>

#include "counters.h"
#include "gpu.h"
#include "model_io.h"
#include "panfrost_regs.h"

#define LOGGED_JOBS	1024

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

static bool dumps_hang;
module_param(dumps_hang, bool, 0644);
MODULE_PARM_DESC(dumps_hang, "A dump while counting is off never ends, rather than doing nothing");

/* Registers that never change. All others are 0 after a reset. */
static const struct {
	u32 offset, value;
} constants[] = {
	{ GPU_ID, 0x72120000 },
	{ GPU_L2_FEATURES, 0x07110206 },
	{ GPU_MMU_FEATURES, 0x2823 },
	{ GPU_AS_PRESENT, 0xff },
	{ GPU_JS_PRESENT, GENMASK(NR_SLOTS - 1, 0) },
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

struct job {
	int slot;
	u64 length;
	ktime_t start, end;
};

static struct slot {
	struct hrtimer timer;
	struct job job;
} slots[NR_SLOTS];
static struct job job_log[LOGGED_JOBS];
static struct {
	/* busy_ns, the time with a job on any slot, has been added up to here. */
	ktime_t updated;
	u64 busy_ns, started, completed, lost_to_reset, power_ups, stale_dumps;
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
	unsigned long running = 0;

	for (int slot = 0; slot < NR_SLOTS; slot++) {
		const struct job *job = &slots[slot].job;

		if (!is_running(slot))
			continue;
		running |= BIT(slot);
		/* A job moves no more for ending late. */
		counters_add_traffic(min(truth.updated, job->end) - job->start,
				     min(now, job->end) - job->start);
	}
	counters_add_time(ktime_sub(now, truth.updated), running);
	if (running)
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
	struct job *job = &slots[slot].job;

	if (get(JS_COMMAND_NEXT(slot)) != JS_COMMAND_START || is_running(slot))
		return;

	WARN(!get(SHADER_READY_LO), "a job was started with no core powered\n");
	*job = (struct job) { .slot = slot, .length = length, .start = update_busy_time() };
	job->end = ktime_add_safe(job->start, length);
	set(JS_COMMAND_NEXT(slot), JS_COMMAND_NOP);
	set(JS_STATUS(slot), STATUS_ACTIVE);
	truth.started++;
	hrtimer_start(&slots[slot].timer, job->end, HRTIMER_MODE_ABS_HARD);
}

/* Call it before the job is counted as completed or lost. */
static void log_job(int slot, ktime_t end)
{
	struct job *entry = &job_log[(truth.completed + truth.lost_to_reset) % LOGGED_JOBS];

	*entry = slots[slot].job;
	entry->end = end;
}

static void complete_job(int slot)
{
	log_job(slot, update_busy_time());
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
	if (is_running(slot) && ktime_get() >= slots[slot].job.end)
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

static bool is_counting(void)
{
	return (get(GPU_PERFCNT_CFG) & 0xf) == GPU_PERFCNT_CFG_MODE_MANUAL;
}

/* The masks take effect when the mode is written. The second set of counters stands still. */
static void configure_counters(void)
{
	bool on = is_counting() && !(get(GPU_PERFCNT_CFG) & GPU_PERFCNT_CFG_SETSEL(1));
	const u32 masks[NR_BLOCK_KINDS] = {
		[JOB_MANAGER] = on ? get(GPU_PRFCNT_JM_EN) : 0,
		[TILER] = on ? get(GPU_PRFCNT_TILER_EN) : 0,
		[MEMORY_SYSTEM] = on ? get(GPU_PRFCNT_MMU_L2_EN) : 0,
		[SHADER_CORE] = on ? get(GPU_PRFCNT_SHADER_EN) : 0,
	};

	update_busy_time();
	counters_enable(masks);
}

static void dump_counters(void)
{
	u32 address_space = get(GPU_PERFCNT_CFG) >> 4 & 0xf;

	update_busy_time();
	if (is_counting())
		counters_dump(get(AS_TRANSTAB_LO(address_space)), get(GPU_PERFCNT_BASE_LO));
	else
		truth.stale_dumps++;
	if (is_counting() || !READ_ONCE(dumps_hang))
		update_line(LINE_GPU, GPU_IRQ_PERFCNT_SAMPLE_COMPLETED, 0);
}

static void reset(void)
{
	ktime_t now = update_busy_time();

	for (int slot = 0; slot < NR_SLOTS; slot++) {
		if (is_running(slot)) {
			log_job(slot, now);
			truth.lost_to_reset++;
		}
	}
	for (u32 offset = 0; offset < GPU_SIZE; offset += sizeof(u32))
		set(offset, 0);
	configure_counters();
	counters_clear();
}

static void run_command(u32 command)
{
	switch (command) {
	case GPU_CMD_SOFT_RESET:
	case GPU_CMD_HARD_RESET:
		reset();
		update_line(LINE_GPU, GPU_IRQ_RESET_COMPLETED, 0);
		break;
	case GPU_CMD_PERFCNT_CLEAR:
		update_busy_time();
		counters_clear();
		break;
	case GPU_CMD_PERFCNT_SAMPLE:
		dump_counters();
		break;
	case GPU_CMD_CLEAN_CACHES:
	case GPU_CMD_CLEAN_INV_CACHES:
		update_line(LINE_GPU, GPU_IRQ_CLEAN_CACHES_COMPLETED, 0);
		break;
	}
}

/* Returns false for a register that is plain memory. */
static bool write_control(u32 offset, u32 value)
{
	u32 ready;

	switch (offset) {
	case GPU_CMD:
		run_command(value);
		return true;
	case GPU_PERFCNT_CFG:
		set(offset, value);
		configure_counters();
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
	if (offset == GPU_SHADER_PRESENT_LO)
		return cores;
	if (offset == GPU_MEM_FEATURES)
		return (slices - 1) << 8 | GROUPS_L2_COHERENT;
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
	seq_printf(file, "counting %d\n", is_counting());
	seq_printf(file, "stale-dumps %llu\n", truth.stale_dumps);
	counters_show_truth(file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static int jobs_show(struct seq_file *file, void *unused)
{
	u64 ended;

	guard(raw_spinlock_irqsave)(&lock);
	ended = truth.completed + truth.lost_to_reset;
	for (u64 i = ended - min_t(u64, ended, LOGGED_JOBS); i < ended; i++) {
		const struct job *job = &job_log[i % LOGGED_JOBS];

		seq_printf(file, "%d %llu %lld %lld\n", job->slot, job->length, job->start,
			   job->end);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(jobs);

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
	debugfs_create_file("jobs", 0400, directory, NULL, &jobs_fops);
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
