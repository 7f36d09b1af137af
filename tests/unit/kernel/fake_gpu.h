/* SPDX-License-Identifier: GPL-2.0 */
/* A GPU made of variables, on a clock that only the test moves. */
#ifndef GPU_PMU_FAKE_GPU_H
#define GPU_PMU_FAKE_GPU_H

#include <kunit/test.h>

#include "totals/totals.h"

#define RENDER	GPU_PMU_RENDER_BUSY
#define BUS	GPU_PMU_MEMORY_READ
#define LOST	GPU_PMU_LOST_SAMPLES
#define RESETS	GPU_PMU_RESETS

#define TICK_NS		1280
#define BUS_RATE	6250000000ULL

#define TICK_COUNTER(_event) \
	{ .event = _event, .width = 32, .mul = TICK_NS, .div = 1, \
	  .max_rate = NSEC_PER_SEC / TICK_NS }
#define BUS_COUNTER(_event, bytes, ...) \
	{ .event = _event, .width = 32, .mul = bytes, .div = 1, .max_rate = BUS_RATE, __VA_ARGS__ }

/**
 * struct fake_gpu - the GPU, and the totals that it counts into
 * @totals: the code under test
 * @input: its view of the GPU
 * @counter: each event's row of the table
 * @reg: each counter's register
 * @error: what snapshots return
 * @restarted: the witness that the next snapshot reports
 * @snapshots: how many were taken
 * @last_wanted: what the latest asked for
 * @next_poll: when the poll timer would fire
 */
struct fake_gpu {
	struct gpu_pmu_totals totals;
	struct gpu_pmu_input input;
	struct gpu_pmu_counter counter[GPU_PMU_NR_VALUES];
	u64 reg[GPU_PMU_NR_VALUES];
	int error;
	bool restarted;
	unsigned int snapshots;
	u64 last_wanted;
	u64 next_poll;
};

extern u64 fake_now;
extern bool fake_full;

u64 fake_seed(struct kunit *test);
struct fake_gpu *fake_gpu_create(struct kunit *test, const struct gpu_pmu_counter *counters,
				 unsigned int nr_counters, u32 clock_hz);
void fake_count(struct fake_gpu *gpu, unsigned int event, u64 counts);
u32 fake_poll_ns(struct fake_gpu *gpu);
void fake_pass_time(struct fake_gpu *gpu, u64 ns);
void fake_suspend(struct fake_gpu *gpu);
void fake_resume(struct fake_gpu *gpu);
u64 fake_read(struct fake_gpu *gpu, unsigned int event);

#endif
