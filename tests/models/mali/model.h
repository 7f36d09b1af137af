/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A strict model of one Arm Mali, with either front end: the command stream
 * front end (CSF) or the Job Manager. It shares nothing with the back end that
 * it tests, and warns of any access that real hardware might not forgive.
 */
#ifndef MODEL_MALI_H
#define MODEL_MALI_H

#include <linux/bug.h>
#include <linux/platform_device.h>
#include <linux/spinlock.h>

#define BOARD_DEVICE_NAME	"model-mali"
#define NR_JOB_SLOTS		3
#define IPA_START		0x40000
#define IPA_SIZE		0x200
#define IPA_SLOTS		8

#define violation(condition, format, ...) \
	WARN_ONCE(condition, "model_mali: " format "\n", ##__VA_ARGS__)

enum gpu_irq { IRQ_JOB, IRQ_MMU, IRQ_GPU, NR_GPU_IRQS };
enum ipa_block { BLOCK_CSHW, BLOCK_MEMSYS, BLOCK_TILER, BLOCK_SHADER, NR_BLOCKS };
enum stand_in { PANTHOR, PANFROST, KBASE, NR_STAND_INS };
enum suspend { SUSPEND_WORKS, SUSPEND_HANGS, SUSPEND_FAILS };
enum scaling { NO_DEVFREQ, DEVFREQ_BY_CLOCK, DEVFREQ_BY_FIRMWARE };

/* What a CSF job consists of: first cycles, then beats. */
enum work {
	WORK_ACTIVE,
	WORK_GEOMETRY,
	WORK_FRAGMENT,
	WORK_COMPUTE,
	WORK_GEOMETRY_BLOCKED,
	WORK_FRAGMENT_BLOCKED,
	WORK_COMPUTE_BLOCKED,
	WORK_TEXTURE_READ,
	WORK_LOAD_STORE_READ,
	WORK_LOAD_STORE_WRITE_BACK,
	WORK_LOAD_STORE_WRITE_OTHER,
	WORK_TILE_WRITE,
	WORK_MEMORY_READ,
	WORK_MEMORY_WRITE,
	NR_WORK
};

/* What a test chooses, through debugfs, before it plugs the GPU in. */
struct traits {
	u64 gpu_id;
	u64 l2_features;
	u64 mem_features;
	u64 shader_present;
	u64 js_present;
	u64 window_size;
	/* The window is plain memory, so accesses cannot be seen or judged. */
	u64 in_ram;
	/* The clock's first rate. At 0 the device has no clock. */
	u64 clock_hz;
	/* What an accumulator holds when nothing defines it, less a little for each slot. */
	u64 undefined_value;
	/* What JSn_STATUS says of a slot that runs no job. */
	u64 idle_status;
	/* An enum scaling. Firmware changes the rate without the clock framework. */
	u64 devfreq;
	/* An enum suspend. One that hangs goes on when this changes. */
	u64 suspend;
	/* Every register reads as all ones. */
	u64 unreachable;
	/* The clock framework asks for the rate each time, as it does where firmware sets it. */
	u64 clock_uncached;
	/* How long the clock runs at a new rate before the framework announces that. */
	u64 relock_us;
	/* Unless the period is 0, occupied slots run a job only at the start of each one. */
	u64 slot_period_ns;
	u64 slot_busy_ns;

	/* Nothing public says how silicon behaves in the rest. */

	/* How many reads of STATUS find a command still active. */
	u64 command_reads;
	/* Nothing counts until a reset is acknowledged. */
	u64 reset_blocks;
	/* A suspend cuts the power, so that RESET is clear afterwards. */
	u64 loses_power;
	/* A slot that APPLY changes gets an undefined value. */
	u64 apply_scrambles;
	/* The status bits that no driver uses are set. */
	u64 unused_bits_set;
	/* The counters behind the accumulators saturate at this value, unless it is 0. */
	u64 unit_limit;
	/* Idle shader cores power down without taking a sample. */
	u64 cores_forget;
	/* After a SAMPLE, one more core takes its own at every so many reads of a value. */
	u64 auto_sample_reads;
	/* A carry into a high word arrives only after so many reads of that value. */
	u64 tear_after_reads;
	/* The clock's true rate, as a percentage of the rate that it reports. */
	u64 clock_percent;
	/* Work stands still for the whole of a rate change. */
	u64 relock_halts;
};

/* What really happened. Nothing here is derived from a register. */
struct truth {
	u64 work[NR_WORK];
	u64 picoseconds[WORK_COMPUTE + 1];
	u64 interrupts;
	u64 resumes;
	u64 reads;
	u64 writes;
	u64 samples;
	u64 tears;
	u64 wraps;
	/* Times that counts vanished because no sample came soon enough. */
	u64 forgotten;
	/* Devfreqs that have been added and not yet freed. */
	u64 devfreqs;
	/* Active time between two SAMPLE commands, with no upset then or before the next. */
	u64 recoverable_ps;
	/* The time for which any job slot ran a job. */
	u64 slots_ns;
	/* Times that the clock was asked for its rate. */
	u64 rate_reads;
};

struct ipa_slot {
	u8 index;
	u64 unsampled;
	u64 sampled;
	u64 value;
	unsigned int reads_until_carry;
};

struct ipa {
	u64 select[NR_BLOCKS];
	struct ipa_slot slots[NR_BLOCKS * IPA_SLOTS];
	u32 command;
	unsigned int command_reads_left;
	unsigned int value_reads;
	unsigned int cores_to_sample;
	bool stuck;
	bool reset;
	bool protected_mode;
};

struct gpu {
	struct traits traits;
	/* The job that gpu_start_job() starts. */
	u64 next_job[NR_WORK];

	/* Protects all that follows. Any context. */
	raw_spinlock_t lock;
	struct truth truth;
	struct ipa ipa;
	u64 job[NR_WORK];
	u64 done[NR_WORK];
	u64 advanced_at;
	u64 worked_at;
	/* The active time at the last SAMPLE, and what that added to recoverable_ps. */
	u64 sampled_ps;
	u64 last_recoverable_ps;
	bool upset;
	u32 hz;
	u32 busy_slots;
	u64 slots_at;
	unsigned int accesses_until_reset;
	bool powered;
	bool halted;
	bool protected_mode;
	bool under_kbase;
};

extern struct gpu gpu;

static inline unsigned int gpu_arch(void)
{
	return gpu.traits.gpu_id >> 28;
}

static inline bool gpu_is_csf(void)
{
	return gpu_arch() >= 10;
}

/* gpu.c. gpu_lock() brings the work up to date, and the last three need the lock. */
void gpu_set_rate(u32 hz);
unsigned long gpu_lock(void);
void gpu_unlock(unsigned long flags);
void gpu_start_job(void);
bool gpu_has_job(void);
bool gpu_slot_is_active(int slot);

/* ipa.c, all under the lock. */
void ipa_count(const u64 work[NR_WORK]);
void ipa_cores_off(void);
void ipa_upset(void);
void ipa_apply(void);
void ipa_sample(void);
void ipa_finish_command(void);
void ipa_reset(void);
void ipa_lose_power(void);
u32 ipa_read(u32 offset);
void ipa_write(u32 offset, u32 value);
void ipa_take_selects(void __iomem *block);
void ipa_show_values(void __iomem *block);

/* registers.c */
int registers_add(struct resource *resource);
void registers_remove(void);
void registers_mirror(void);
void registers_mirror_power(void);
int registers_run_job_in_ram(void);

/* board.c, in process context and never two at once. */
extern struct platform_device *board_device;
int board_plug(enum stand_in driver);
void board_unplug(void);
int board_set_clock(unsigned long hz, bool vetoed);
void board_raise(enum gpu_irq irq);

/* devfreq.c, under the same rule. */
int stand_in_add_devfreq(struct device *dev);
void stand_in_remove_devfreq(void);

/* driver.c */
extern struct platform_driver stand_ins[NR_STAND_INS];

#endif
