/* SPDX-License-Identifier: GPL-2.0 */
/* A stand-in for NVIDIA's own driver. tests/harness/nvidia.py shows its use. */
#ifndef MODEL_NVIDIA_H
#define MODEL_NVIDIA_H

#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/seq_file.h>
#include <linux/workqueue.h>

#include "query.h"

#define MAX_FAULTS	8
#define MAX_STEPS	256
#define LOGGED_QUERIES	4096
#define KEPT_XIDS	256
#define STEP_PROCESSES	3

/* What a unit does, until @end, and the truth of what it has done. */
struct load {
	u32 millionths[NR_ENGINES];
	u64 bytes_per_second[NR_FLOWS];
	u64 end;
	struct work work;
	/* What GPM will show at its next refresh. */
	struct work latched;
	u64 bytes;
};

/* A part of a replay. The loads are in millionths, and PCIe's in bytes a second. */
struct step {
	u64 ns, mhz, milliwatts, graphics, dram, shader, tensor, pcie_tx, pcie_rx;
	/* The driver's estimates for the first @nr_processes processes. */
	u64 nr_processes, seen_percent[STEP_PROCESSES];
};

/* What a process truly does and has done, and what the driver sees now and saw in each period. */
struct activity {
	u32 percent;
	u64 busy_ns;
	u8 seen[NR_USES], looks[MAX_PERIODS][NR_USES];
};

/* While it plays, step @playing ends at @step_end. Otherwise @step_end is 0. */
struct replay {
	struct step steps[MAX_STEPS];
	unsigned int nr_steps, playing;
	u64 step_end;
};

/* The next @count queries of that name, or of any for "*", get @status. */
struct fault {
	char name[NAME_SIZE];
	u32 status;
	u64 count;
};

/**
 * struct gpu - one device
 * @state: what the library is told
 * @loads: one for each unit
 * @activities: one for each process
 * @nr_places: no process has ever been at a later place
 * @nanojoules: the true energy, which never restarts
 * @energy_offset: what turns @nanojoules into the driver's count
 * @throttled_ns: the time at either limit
 * @faults: those with a count are pending
 * @blocks: likewise, but each status is the microseconds for which a query blocks
 * @replay: takes the place of the whole GPU's load, and sets the clock
 * @refresh_offset: GPM looks at the work when the time plus this is a multiple of its period
 * @slows_at: when the clock falls, unless work comes first
 * @last_sampled: the time of the newest work that a GPM sample has shown
 * @dev: its device, while it is bound
 * @suspended: by runtime PM
 * @held: a load keeps it awake
 * @now: the time up to which it has run
 * @period_start: the whole GPU's work when the present period began
 * @idle_work: lets it sleep once its loads have ended
 * @queries: those that touched it
 * @wakes: those that found it suspended
 * @suspends: times that it went to sleep
 * @unbinds_in_use: unbinds while a program had the library initialized
 */
struct gpu {
	struct gpu_state state;
	struct load loads[NR_UNITS];
	struct activity activities[MAX_PROCESSES];
	unsigned int nr_places;
	u64 nanojoules, energy_offset, throttled_ns;
	struct fault faults[MAX_FAULTS], blocks[MAX_FAULTS];
	struct replay replay;
	u64 refresh_offset, slows_at, last_sampled;
	struct device *dev;
	bool suspended;
	bool held;
	u64 now;
	struct work period_start;
	struct delayed_work idle_work;
	u64 queries, wakes, suspends, unbinds_in_use;
};

struct logged_query {
	u64 time;
	int pid, gpu;
	bool touched, woke;
	char name[NAME_SIZE];
};

struct driver_state {
	struct gpu gpus[MAX_GPUS];
	/* For the queries that name no GPU. */
	struct fault faults[MAX_FAULTS];
	u64 clients, inits, shutdowns, samples, misuses, nr_queries;
	struct logged_query log[LOGGED_QUERIES];
	/* Error n is at n % KEPT_XIDS. */
	u64 nr_xids;
	struct xid xids[KEPT_XIDS];
};

/* Protects all of the state, in process context. Runtime PM's callbacks take it. */
extern struct mutex nvidia_lock;
extern struct driver_state nvidia;

/* bus.c */
int bus_create(void);
void bus_destroy(void);
int bus_plug(unsigned int index);
bool bus_has(struct pci_dev *pdev);

/* clock.c. All need the lock. */
u32 clock_mhz(const struct gpu *gpu);
u64 clock_ticks(const struct gpu *gpu, u64 ns);
void clock_note_use(struct gpu *gpu, u64 until);
void clock_raise(struct gpu *gpu);

/* control.c */
void control_init(void);
void control_exit(void);

/* driver.c */
struct device *gpu_wake(struct gpu *gpu, bool *woke);
void gpu_let_sleep(struct device *dev);

/* gpu.c. All but the first need the lock. */
void gpu_init(struct gpu *gpu);
void gpu_catch_up(struct gpu *gpu);
u64 gpu_work_end(const struct gpu *gpu);
void gpu_play(struct gpu *gpu, u64 phase_ns);
void gpu_update_hold(struct gpu *gpu);

/* meters.c. All need the lock. */
u32 meters_milliwatts(const struct gpu *gpu);
void meters_run(struct gpu *gpu, u64 ns);
void meters_refresh_energy(struct gpu *gpu);
void meters_restart_energy(struct gpu *gpu, u64 millijoules);

/* processes.c. All need the lock. */
void processes_run(struct gpu *gpu, u64 ns);
void processes_look(struct gpu *gpu, u64 period);
void processes_average(const struct gpu *gpu, struct usage_query *query);

/* tally.c. All but the last need the lock. */
void tally_add(const char *name, int gpu);
void tally_show(struct seq_file *file);
void tally_free(void);

/* xid.c. The first needs the lock, and the second takes it. */
void xid_raise(struct xid xid);
void xid_wait(struct xid_query *query);

#endif
