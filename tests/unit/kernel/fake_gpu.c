// SPDX-License-Identifier: GPL-2.0
/* A GPU made of variables, on a clock that only the test moves. */

#include <linux/module.h>
#include <linux/random.h>

#include "fake_gpu.h"

#define STATUS_EVENTS	(BIT_ULL(GPU_PMU_SUSPENDED_TIME) | BIT_ULL(RESETS) | BIT_ULL(LOST))

static unsigned long long seed;
module_param(seed, ullong, 0444);
MODULE_PARM_DESC(seed, "Seed of the random tests (default: a new one)");

bool fake_full;
module_param_named(full, fake_full, bool, 0444);
MODULE_PARM_DESC(full, "Run the random tests for longer");

u64 fake_now;

u64 fake_seed(struct kunit *test)
{
	u64 chosen = seed ?: get_random_u32();

	kunit_info(test, "seed=%llu\n", chosen);
	return chosen;
}

static u64 fake_clock(void)
{
	return fake_now;
}

static int fake_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct fake_gpu *gpu = priv;
	unsigned int event;

	gpu->snapshots++;
	gpu->last_wanted = snapshot->wanted;
	if (gpu->error)
		return gpu->error;

	gpu_pmu_for_each_event(event, snapshot->wanted) {
		snapshot->value[event] = gpu->reg[event];
		if (gpu->counter[event].saturates)
			gpu->reg[event] = 0;
	}
	snapshot->restarted = gpu->restarted;
	gpu->restarted = false;
	return 0;
}

u32 fake_poll_ns(struct fake_gpu *gpu)
{
	bool jitter;

	return gpu_pmu_totals_poll_ns(&gpu->totals, &jitter);
}

/* Returns a GPU that is attached, with a user for each of its events. */
struct fake_gpu *fake_gpu_create(struct kunit *test, const struct gpu_pmu_counter *counters,
				 unsigned int nr_counters, u32 clock_hz)
{
	const struct gpu_pmu_desc desc = {
		.name = "fake",
		.counters = counters,
		.nr_counters = nr_counters,
		.clock_hz = clock_hz,
		.ops.snapshot = fake_snapshot,
	};
	struct fake_gpu *gpu = kunit_kzalloc(test, sizeof(*gpu), GFP_KERNEL);
	unsigned int event;
	int row;

	KUNIT_ASSERT_NOT_NULL(test, gpu);
	for (unsigned int i = 0; i < nr_counters; i++)
		gpu->counter[counters[i].event] = counters[i];

	KUNIT_ASSERT_NULL(test, gpu_pmu_input_init(&gpu->input, &desc, gpu, &row));

	gpu_pmu_totals_init(&gpu->totals, fake_clock);
	gpu->input.totals = &gpu->totals;
	gpu_pmu_input_attach(&gpu->input);
	gpu_pmu_for_each_event(event, gpu->input.offered | STATUS_EVENTS)
		KUNIT_ASSERT_EQ(test, gpu_pmu_totals_use(&gpu->totals, event), 0);
	gpu->next_poll = fake_now + fake_poll_ns(gpu);
	return gpu;
}

void fake_count(struct fake_gpu *gpu, unsigned int event, u64 counts)
{
	u64 highest = U64_MAX >> (64 - gpu->counter[event].width);
	u64 sum = gpu->reg[event] + counts;

	gpu->reg[event] = gpu->counter[event].saturates ? min(sum, highest) : sum & highest;
}

/* Ends with a poll if one is due, so keep @ns well below the interval. */
void fake_pass_time(struct fake_gpu *gpu, u64 ns)
{
	fake_now += ns;
	if (fake_poll_ns(gpu) && fake_now >= gpu->next_poll) {
		gpu_pmu_totals_poll(&gpu->totals);
		gpu->next_poll = fake_now + fake_poll_ns(gpu);
	}
}

void fake_suspend(struct fake_gpu *gpu)
{
	gpu_pmu_input_set_power(&gpu->input, GPU_PMU_POWER_PAUSED);
	gpu_pmu_input_set_power(&gpu->input, GPU_PMU_POWER_SUSPENDED);
}

void fake_resume(struct fake_gpu *gpu)
{
	gpu_pmu_input_set_power(&gpu->input, GPU_PMU_POWER_ON);
}

u64 fake_read(struct fake_gpu *gpu, unsigned int event)
{
	unsigned long flags = gpu_pmu_lock(&gpu->totals.lock);
	u64 total;

	gpu_pmu_totals_refresh(&gpu->totals);
	total = gpu->totals.values[event].units;
	gpu_pmu_totals_were_read(&gpu->totals, event);
	gpu_pmu_unlock(&gpu->totals.lock, flags);
	return total;
}

/* Spelled out, since MODULE_IMPORT_NS() has taken both a name and a string. */
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
MODULE_DESCRIPTION("KUnit tests for gpu_pmu");
MODULE_LICENSE("GPL");
