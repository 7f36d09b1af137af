/* SPDX-License-Identifier: GPL-2.0 */
/* The simulated hardware: its registers, and the controls that a test has. */
#ifndef GPU_PMU_SIM_HARDWARE_H
#define GPU_PMU_SIM_HARDWARE_H

#include <linux/gpu_pmu_job.h>
#include <linux/list.h>
#include <linux/spinlock.h>
#include <linux/types.h>

#define SIM_TICK_NS		1280
#define SIM_BEAT_BYTES		16
#define SIM_MAX_BEATS_PER_SEC	(100000000000ULL / SIM_BEAT_BYTES)
#define SIM_MAX_IRQS_PER_SEC	1000000
#define SIM_NR_BUSES		6
#define SIM_MAX_SLOTS		SIM_NR_BUSES

/*
 * What the hardware counts, in the order of &enum gpu_pmu_event. A group of engines counts busy
 * nanoseconds. A bus counts beats, which are transfers of SIM_BEAT_BYTES.
 */
enum sim_signal {
	SIM_RENDER,
	SIM_COPY,
	SIM_MEDIA,
	SIM_ANY,
	SIM_GEOMETRY,
	SIM_FRAGMENT,
	SIM_COMPUTE,
	SIM_FIRST_BUS,
	SIM_INTERRUPTS = SIM_FIRST_BUS + SIM_NR_BUSES,
	SIM_NR_SIGNALS
};

/*
 * Registers, by number. Each has 32 bits, and reads as all ones without power. A slot is a
 * programmable counter, which counts one of the buses.
 */
#define SIM_REG_BUSY(group)	(group)
#define SIM_REG_SLOT(slot)	(SIM_FIRST_BUS + (slot))
#define SIM_REG_INTERRUPTS	SIM_INTERRUPTS
#define SIM_NR_COUNTERS		(SIM_REG_INTERRUPTS + 1)
/* Changes at each reset, and is never all ones. */
#define SIM_REG_GENERATION	SIM_NR_COUNTERS
/* Write only: the bus signal that a slot counts, or 0. Lost with the power. */
#define SIM_REG_SELECT(slot)	(SIM_REG_GENERATION + 1 + (slot))

/**
 * struct sim_run - the work that one write to the debugfs file "run" asks for
 * @node: in the partition's list
 * @signal: what the work raises
 * @amount: by how much, in the signal's unit
 * @ms: over how many milliseconds
 * @start: when it starts on the partition's clock, a whole millisecond
 * @job: for work on an engine, the record by which the writing task gets the time
 */
struct sim_run {
	struct list_head node;
	enum sim_signal signal;
	u64 amount;
	u32 ms;
	u64 start;
	struct gpu_pmu_job job;
};

/**
 * struct sim_truth - what a partition really did since it was made
 * @signal: each signal, exactly
 * @register_reads: reads of any register
 * @reads_while_off: accesses that found no power
 * @resumes: how often power came back
 */
struct sim_truth {
	u64 signal[SIM_NR_SIGNALS];
	u64 register_reads;
	u64 reads_while_off;
	u64 resumes;
};

/**
 * struct sim_hardware - one partition
 * @lock: protects the rest. Any context but NMI, through gpu_pmu_lock(), and inside
 *	gpu_pmu_job_lock, which @jobs needs too.
 * @powered: it has power
 * @running: its clock runs, and so its work goes on
 * @stopped_at: when that clock stopped, or 0 if it never ran
 * @stopped_ns: how long that clock has stood still
 * @all_ones_until: until when its registers read as all ones
 * @runs: its work in progress
 * @counted_to: up to when, on its clock, each group's time is in @truth
 * @truth: see &struct sim_truth. A bus's runs are added as they end.
 * @offset: what each counter register adds to its signal
 * @select: the select registers
 * @generation: the generation register
 * @jobs: the runs on its engines, as gpu_pmu_task sees them
 * @reported_to: up to when, on the partition's clock, their starts and stops have been reported
 * @job_time: the clock of @jobs, which runs only while an engine is busy
 */
struct sim_hardware {
	raw_spinlock_t lock;
	bool powered;
	bool running;
	u64 stopped_at;
	u64 stopped_ns;
	u64 all_ones_until;
	struct list_head runs;
	u64 counted_to[SIM_FIRST_BUS];
	struct sim_truth truth;
	u32 offset[SIM_NR_COUNTERS];
	u32 select[SIM_MAX_SLOTS];
	u16 generation;
	struct gpu_pmu_jobs jobs;
	u64 reported_to;
	u64 job_time;
};

/**
 * struct sim_platform_data - what a GPU's device tells its driver
 * @partitions: the hardware, which outlives the driver's binding
 * @nr_partitions: its length
 * @nr_slots: the slots of each partition
 */
struct sim_platform_data {
	struct sim_hardware *partitions;
	unsigned int nr_partitions;
	unsigned int nr_slots;
};

void sim_hardware_init(struct sim_hardware *hw);
void sim_power_on(struct sim_hardware *hw);
void sim_power_off(struct sim_hardware *hw);
void sim_set_running(struct sim_hardware *hw, bool running);
u32 sim_read(struct sim_hardware *hw, unsigned int reg);
void sim_write(struct sim_hardware *hw, unsigned int reg, u32 value);

bool sim_run_is_possible(const struct sim_run *run);
int sim_run_start(struct sim_hardware *hw, struct sim_run *run);
u64 sim_run_remaining_ns(struct sim_hardware *hw, const struct sim_run *run);
void sim_run_end(struct sim_hardware *hw, struct sim_run *run);
void sim_reset(struct sim_hardware *hw);
void sim_all_ones(struct sim_hardware *hw, u32 ms);
void sim_get_truth(struct sim_hardware *hw, struct sim_truth *truth);

#endif
