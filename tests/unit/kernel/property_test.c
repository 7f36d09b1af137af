// SPDX-License-Identifier: GPL-2.0
/*
 * Random sequences of work, wraps, suspends, resets, clock changes and readers,
 * against a reference that just adds up the work.
 */

#include <linux/prandom.h>

#include "fake_gpu.h"

#define NR_READERS	4
#define COPY		GPU_PMU_COPY_BUSY
#define CLEARING	GPU_PMU_MEMORY_WRITE

/* Narrow, so that each wraps every few steps. */
static const struct gpu_pmu_counter counters[] = {
	{ RENDER, 26, .clocked = true, .max_rate = 1000000000 },
	{ COPY, 16, .mul = 2500, .div = 3, .max_rate = 1200000 },
	{ BUS, 20, .mul = 32, .div = 1, .max_rate = 20000000 },
	{ CLEARING, 20, .saturates = true, .mul = 64, .div = 1, .max_rate = 20000000 },
};

/**
 * struct world - the state of one run
 * @gpu: the GPU
 * @random: the dice
 * @mhz: its clock
 * @suspended: it is off
 * @done: the reference: each event's work, in thirds of its unit
 * @resets: the resets that a snapshot could see
 * @readers: the open events
 * @readers.event: what it reads, or 0 while it is closed
 * @readers.total: the total when it was opened
 * @readers.done: the reference then
 * @readers.last: its count at its last read
 */
struct world {
	struct fake_gpu *gpu;
	struct rnd_state random;
	u32 mhz;
	bool suspended;
	u64 done[GPU_PMU_NR_VALUES];
	u64 resets;
	struct reader {
		unsigned int event;
		u64 total;
		u64 done;
		u64 last;
	} readers[NR_READERS];
};

static u32 below(struct world *world, u32 limit)
{
	return prandom_u32_state(&world->random) % limit;
}

static void count(struct world *world, unsigned int event, u64 counts, u64 thirds)
{
	fake_count(world->gpu, event, counts);
	world->done[event] += thirds;
}

static void work(struct world *world)
{
	u32 us = below(world, 5000) + 1, busy_us = below(world, us + 1), counts;

	if (!world->suspended) {
		count(world, RENDER, (u64)busy_us * world->mhz, 3000ULL * busy_us);
		counts = below(world, us * 6 / 5 + 1);
		count(world, COPY, counts, 2500ULL * counts);
		counts = below(world, us * 20 + 1);
		count(world, BUS, counts, 3ULL * 32 * counts);
		counts = below(world, us * 20 + 1);
		count(world, CLEARING, counts, 3ULL * 64 * counts);
	}
	fake_pass_time(world->gpu, us * NSEC_PER_USEC);
}

static void scramble(struct world *world, bool zero)
{
	for (int i = 0; i < ARRAY_SIZE(counters); i++)
		world->gpu->reg[counters[i].event] =
			zero ? 0 : below(world, BIT(counters[i].width));
}

static void toggle_power(struct world *world)
{
	world->suspended = !world->suspended;
	if (world->suspended) {
		fake_suspend(world->gpu);
		return;
	}
	if (below(world, 3))
		scramble(world, below(world, 2));
	fake_resume(world->gpu);
	world->gpu->next_poll = fake_now;
}

/* Read on both sides, so that the reference need not guess what the reset cost. */
static void reset(struct world *world)
{
	if (world->suspended)
		return;
	fake_read(world->gpu, RESETS);
	scramble(world, true);
	world->gpu->restarted = true;
	world->resets++;
	if (below(world, 2))
		gpu_pmu_input_reset(&world->gpu->input);
	fake_read(world->gpu, RESETS);
}

static void change_clock(struct world *world)
{
	world->mhz = 100 + below(world, 901);
	gpu_pmu_input_set_clock(&world->gpu->input, world->mhz * 1000000);
}

static void use_reader(struct kunit *test, struct world *world, struct reader *reader)
{
	struct fake_gpu *gpu = world->gpu;
	u64 counted, done;

	if (!reader->event) {
		reader->event = counters[below(world, ARRAY_SIZE(counters))].event;
		KUNIT_ASSERT_EQ(test, gpu_pmu_totals_use(&gpu->totals, reader->event), 0);
		reader->total = fake_read(gpu, reader->event);
		reader->done = world->done[reader->event];
		reader->last = 0;
		gpu->next_poll = fake_now;
		return;
	}

	counted = fake_read(gpu, reader->event) - reader->total;
	done = world->done[reader->event] - reader->done;
	KUNIT_ASSERT_GE(test, counted, reader->last);
	/* Less than one unit apart, which for all but the ratio means equal. */
	KUNIT_ASSERT_LT_MSG(test, abs((s64)(3 * counted - done)), 3, "event %#x: %llu, not %llu/3",
			    reader->event, counted, done);
	reader->last = counted;

	if (!below(world, 8)) {
		gpu_pmu_totals_unuse(&gpu->totals, reader->event);
		reader->event = 0;
	}
}

static void readers_get_exactly_the_work_done(struct kunit *test)
{
	struct world world = { .mhz = 500 };

	world.gpu = fake_gpu_create(test, counters, ARRAY_SIZE(counters), world.mhz * 1000000);
	for (int i = 0; i < ARRAY_SIZE(counters); i++)
		gpu_pmu_totals_unuse(&world.gpu->totals, counters[i].event);
	prandom_seed_state(&world.random, fake_seed(test));

	for (int step = fake_full ? 5000000 : 100000; step; step--) {
		u32 dice = below(&world, 100);

		if (dice < 80)
			work(&world);
		else if (dice < 93)
			use_reader(test, &world, &world.readers[below(&world, NR_READERS)]);
		else if (dice < 96)
			toggle_power(&world);
		else if (dice < 99)
			change_clock(&world);
		else
			reset(&world);
		cond_resched();
	}

	KUNIT_EXPECT_EQ(test, fake_read(world.gpu, RESETS), world.resets);
	KUNIT_EXPECT_LE(test, fake_read(world.gpu, LOST), world.resets);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(readers_get_exactly_the_work_done),
	{}
};

static struct kunit_suite property_suite = { .name = "gpu_pmu_property", .test_cases = cases };

kunit_test_suite(property_suite);
