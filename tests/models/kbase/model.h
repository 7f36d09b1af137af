/* SPDX-License-Identifier: GPL-2.0 */
/* A stand-in for Arm's unpatched kbase driver. tests/harness/kbase.py shows its use. */
#ifndef MODEL_KBASE_H
#define MODEL_KBASE_H

#include <linux/devfreq.h>
#include <linux/hrtimer.h>
#include <linux/list.h>
#include <linux/miscdevice.h>
#include <linux/platform_device.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#define NR_SLOTS	3
/* The index, after those of the slots, for work on any of them. */
#define ANY_SLOT	NR_SLOTS

/* The most values in a block. */
#define MAX_VALUES	128

#define OLDEST_RELEASE	35
#define NEWEST_RELEASE	50

enum bus {
	MEMORY_READ,
	MEMORY_WRITE,
	LOAD_STORE_READ,
	LOAD_STORE_WRITE,
	TEXTURE_READ,
	TILE_WRITE,
	NR_BUSES,
};

enum block_type {
	FRONT_END,
	TILER,
	MEMORY_SYSTEM,
	SHADER_CORE,
	FIRMWARE,
	STREAM_GROUP,
	NR_BLOCK_TYPES,
};

/* What a block has been for some of a sample's time. */
#define STATE_ON		BIT(0)
#define STATE_OFF		BIT(1)
#define STATE_AVAILABLE		BIT(2)
#define STATE_UNAVAILABLE	BIT(3)
#define STATE_NORMAL		BIT(4)

/* harness/kbase.py explains these. */
struct traits {
	u64 gpu_id;
	u64 release;
	u64 cores;
	u64 listed_cores;
	u64 slices;
	u64 listed_slices;
	u64 bus_bits;
	u64 mhz;
	u64 clocks;
	u64 devfreq;
	u64 blocked;
	u64 granted;
	u64 block_values;
};

/* What the hardware has done. The clock's cycles are those with power. */
struct counts {
	u64 clock_cycles;
	u64 busy_cycles[NR_SLOTS + 1];
	u64 beats[NR_BUSES];
};

/* Time with jobs on a slot. A tracepoint takes time itself, so that has two bounds. */
struct traced_time {
	u64 least_ns, most_ns;
	u64 latest_start, earliest_start;
	bool running;
};

/* harness/kbase.py explains these too. Cycles are in thousandths, so that none is rounded off. */
struct truth {
	u64 clock_millicycles;
	u64 busy_millicycles[NR_SLOTS + 1];
	u64 busy_ns[NR_SLOTS + 1];
	struct traced_time traced[NR_SLOTS + 1];
	u64 beats[NR_BUSES];
	u64 jobs, power_ons, opens, open_nodes, contexts, setups, waiting_setups, readers;
	u64 samples, error_samples, overflows, misuses, unbinds_with_reader, calls_after_unbind;
};

/**
 * struct gpu - one device, which lasts until the module goes
 * @pdev: its platform device
 * @node: /dev/maliN, while it is @bound
 * @node_name: maliN
 * @number: N, which is new at each bind
 * @profile: for devfreq
 * @grant: woken when it is granted or unbound
 * @job_timer: stands for the job interrupt
 * @lock: protects the rest, and its readers. Process context and timers.
 * @traits: what it poses as. Only the grant and the clock's rate change.
 * @truth: what really happened
 * @bound: the driver has it
 * @resumed: runtime PM wants it on
 * @powered: it is @resumed and granted
 * @firmware_loaded: the node has been opened since the bind
 * @failing: dumps fail
 * @jams: so many more dumps find a ring full
 * @now: the time up to which the hardware has run
 * @jobs: for each slot, its jobs in order. Up to two are on the slot.
 * @next_job_id: for the tracepoint
 * @readers: those that are open
 */
struct gpu {
	struct platform_device *pdev;
	struct miscdevice node;
	char node_name[16];
	unsigned int number;
	struct devfreq_dev_profile profile;
	wait_queue_head_t grant;
	struct hrtimer job_timer;
	spinlock_t lock; /* outside runtime PM's lock */
	struct traits traits;
	struct truth truth;
	bool bound;
	bool resumed;
	bool powered;
	bool firmware_loaded;
	bool failing;
	unsigned int jams;
	u64 now;
	struct list_head jobs[NR_SLOTS];
	u8 next_job_id;
	struct list_head readers;
};

static inline unsigned int architecture(const struct gpu *gpu)
{
	return gpu->traits.gpu_id >> 28;
}

static inline bool is_csf(const struct gpu *gpu)
{
	return architecture(gpu) >= 10;
}

/* blocks.c */
unsigned int block_instances(const struct gpu *gpu, enum block_type type);
unsigned int block_values(const struct gpu *gpu);
u32 block_state(const struct gpu *gpu, enum block_type type, unsigned int instance, u32 seen);
u64 block_value(const struct gpu *gpu, enum block_type type, unsigned int instance,
		unsigned int counter, const struct counts *counts);

/* control.c */
void control_init(void);
void control_exit(void);

/* driver.c */
struct gpu *gpu_plug(const struct traits *traits);
void gpu_update_power(struct gpu *gpu);
void gpu_wake_once(struct gpu *gpu);

/* jobs.c. All but the first three need the lock. */
void jobs_init(struct gpu *gpu);
int jobs_add(struct gpu *gpu, unsigned int slot, u64 ns, const u64 *beats);
unsigned long gpu_lock(struct gpu *gpu);
void gpu_unlock(struct gpu *gpu, unsigned long flags);
void jobs_soft_stop(struct gpu *gpu, unsigned int slot);
void jobs_end_first(struct gpu *gpu, unsigned int slot, bool evict_next);
void jobs_cancel(struct gpu *gpu, unsigned int slot);
void jobs_drop(struct gpu *gpu, unsigned int slot);
void jobs_kill(struct gpu *gpu, unsigned int slot);
struct traced_time jobs_traced_time(const struct gpu *gpu, unsigned int slot);

/* node.c */
extern const struct file_operations node_fops;

/* reader.c. All but the first need the lock. */
int reader_open(struct gpu *gpu, const void __user *requests, u32 count, u32 __user *sizes);
void readers_note_state(struct gpu *gpu, u32 state);
void readers_lose_counts(struct gpu *gpu);
void readers_orphan(struct gpu *gpu);

#endif
