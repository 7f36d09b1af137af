// SPDX-License-Identifier: GPL-2.0
/* The totals' arithmetic and judgement, on an injected clock. */

#include "fake_gpu.h"

#define MS	NSEC_PER_MSEC

#define EXPECT_TOTAL(test, gpu, event, value) KUNIT_EXPECT_EQ(test, fake_read(gpu, event), value)

#define CREATE(test, hz, ...) ({						\
	const struct gpu_pmu_counter table[] = { __VA_ARGS__ };			\
	fake_gpu_create(test, table, ARRAY_SIZE(table), hz);			\
})

static struct fake_gpu *plain_gpu(struct kunit *test)
{
	return CREATE(test, 0, TICK_COUNTER(RENDER), BUS_COUNTER(BUS, 16));
}

static void work(struct fake_gpu *gpu, u64 ticks)
{
	fake_count(gpu, RENDER, ticks);
	fake_pass_time(gpu, ticks * TICK_NS);
}

static void saturate_bus_for_ten_wraps(struct kunit *test, struct fake_gpu *gpu)
{
	const u64 beats_per_ms = BUS_RATE / 1000, ms = 6900;

	KUNIT_ASSERT_GT(test, beats_per_ms * ms, 10 * BIT_ULL(32));
	for (int i = 0; i < ms; i++) {
		fake_count(gpu, BUS, beats_per_ms);
		fake_pass_time(gpu, MS);
	}
	EXPECT_TOTAL(test, gpu, BUS, 16 * beats_per_ms * ms);
	EXPECT_TOTAL(test, gpu, LOST, 0);
}

static void polls_carry_a_counter_over_ten_wraps(struct kunit *test)
{
	saturate_bus_for_ten_wraps(test, plain_gpu(test));
}

static void polls_keep_a_saturating_counter_from_filling(struct kunit *test)
{
	saturate_bus_for_ten_wraps(test, CREATE(test, 0, TICK_COUNTER(RENDER),
						BUS_COUNTER(BUS, 16, .saturates = true)));
}

static void a_missed_deadline_costs_only_the_fast_counter(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);

	fake_count(gpu, BUS, BIT_ULL(32) + 5);
	fake_count(gpu, RENDER, 1000);
	fake_now += 700 * MS;
	EXPECT_TOTAL(test, gpu, BUS, 0);
	EXPECT_TOTAL(test, gpu, RENDER, 1000 * TICK_NS);
	EXPECT_TOTAL(test, gpu, LOST, 1);
}

static void a_late_saturating_counter_is_lost_only_if_full(struct kunit *test)
{
	struct fake_gpu *gpu = CREATE(test, 0, TICK_COUNTER(RENDER),
				      BUS_COUNTER(BUS, 16, .saturates = true));

	fake_count(gpu, BUS, U32_MAX - 1);
	fake_now += 5000 * MS;
	EXPECT_TOTAL(test, gpu, BUS, 16ULL * (U32_MAX - 1));
	EXPECT_TOTAL(test, gpu, LOST, 0);

	fake_count(gpu, BUS, BIT_ULL(33));
	fake_now += 5000 * MS;
	EXPECT_TOTAL(test, gpu, BUS, 16ULL * (U32_MAX - 1));
	EXPECT_TOTAL(test, gpu, LOST, 1);
}

/* A second holds 781,250 ticks, and 1 % more is 789,062. */
static void one_percent_and_two_counts_are_allowed(struct kunit *test)
{
	struct fake_gpu *gpu = CREATE(test, 0, TICK_COUNTER(RENDER));

	fake_count(gpu, RENDER, 789064);
	fake_now += NSEC_PER_SEC;
	EXPECT_TOTAL(test, gpu, RENDER, 789064ULL * TICK_NS);
	EXPECT_TOTAL(test, gpu, LOST, 0);

	fake_count(gpu, RENDER, 789066);
	fake_now += NSEC_PER_SEC;
	EXPECT_TOTAL(test, gpu, RENDER, 789064ULL * TICK_NS);
	EXPECT_TOTAL(test, gpu, LOST, 1);
}

static void a_slow_counter_gives_away_a_fast_ones_restart(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);

	for (int i = 0; i < 4; i++) {
		fake_count(gpu, BUS, 1000000000);
		work(gpu, 140000);
	}
	EXPECT_TOTAL(test, gpu, BUS, 64000000000);

	/* By itself, the bus would seem to have wrapped. */
	gpu->reg[RENDER] = 0;
	gpu->reg[BUS] = 0;
	fake_now += 100 * MS;
	EXPECT_TOTAL(test, gpu, BUS, 64000000000);
	EXPECT_TOTAL(test, gpu, LOST, 1);

	work(gpu, 7);
	EXPECT_TOTAL(test, gpu, RENDER, 560007ULL * TICK_NS);
}

static void a_reset_is_counted_once_however_it_is_learnt(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);

	for (int announced = 0; announced < 2; announced++) {
		work(gpu, 100);
		EXPECT_TOTAL(test, gpu, RESETS, announced);
		gpu->reg[RENDER] = 0;
		gpu->restarted = true;
		if (announced)
			gpu_pmu_input_reset(&gpu->input);
		EXPECT_TOTAL(test, gpu, RESETS, announced + 1);
		EXPECT_TOTAL(test, gpu, LOST, announced + 1);
		EXPECT_TOTAL(test, gpu, RENDER, (announced + 1) * 100 * TICK_NS);
	}
}

static void a_fault_is_flagged_and_its_counts_come_later(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);

	gpu->error = -EIO;
	work(gpu, 100);
	EXPECT_TOTAL(test, gpu, LOST, 1);
	EXPECT_TOTAL(test, gpu, RENDER, 0);
	gpu->error = 0;
	EXPECT_TOTAL(test, gpu, RENDER, 100 * TICK_NS);
}

static void idle_hardware_is_flagged_only_if_power_then_goes(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);

	gpu->error = -EAGAIN;
	work(gpu, 100);
	EXPECT_TOTAL(test, gpu, RENDER, 0);
	gpu->error = 0;
	EXPECT_TOTAL(test, gpu, RENDER, 100 * TICK_NS);
	EXPECT_TOTAL(test, gpu, LOST, 0);

	gpu->error = -EAGAIN;
	fake_suspend(gpu);
	EXPECT_TOTAL(test, gpu, LOST, 1);

	/* A baseline that comes late is a second loss. */
	fake_resume(gpu);
	gpu->error = 0;
	EXPECT_TOTAL(test, gpu, LOST, 2);
}

static void suspend_keeps_the_last_sample_and_resume_adds_nothing(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);
	const u64 after_resume[] = { 100, 0, 305, 0xdeadbeef, U32_MAX };

	for (int i = 0; i < ARRAY_SIZE(after_resume); i++) {
		unsigned int snapshots;

		work(gpu, 100);
		fake_suspend(gpu);
		snapshots = gpu->snapshots;
		fake_pass_time(gpu, 3000 * MS);
		EXPECT_TOTAL(test, gpu, RENDER, (i + 1) * 100 * TICK_NS);
		KUNIT_EXPECT_EQ(test, gpu->snapshots, snapshots);
		KUNIT_EXPECT_EQ(test, fake_poll_ns(gpu), 0);

		gpu->reg[RENDER] = after_resume[i];
		gpu->restarted = true;
		fake_resume(gpu);
		EXPECT_TOTAL(test, gpu, RENDER, (i + 1) * 100 * TICK_NS);
	}
	EXPECT_TOTAL(test, gpu, GPU_PMU_SUSPENDED_TIME, ARRAY_SIZE(after_resume) * 3000ULL * MS);
	EXPECT_TOTAL(test, gpu, RESETS, 0);
	EXPECT_TOTAL(test, gpu, LOST, 0);
}

static void a_pause_loses_nothing_and_a_power_cut_reads_nothing(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);
	unsigned int snapshots;

	gpu_pmu_input_set_power(&gpu->input, GPU_PMU_POWER_PAUSED);
	work(gpu, 100);
	fake_resume(gpu);
	EXPECT_TOTAL(test, gpu, RENDER, 100 * TICK_NS);
	EXPECT_TOTAL(test, gpu, LOST, 0);

	snapshots = gpu->snapshots;
	gpu_pmu_input_set_power(&gpu->input, GPU_PMU_POWER_OFF);
	EXPECT_TOTAL(test, gpu, LOST, 1);
	KUNIT_EXPECT_EQ(test, gpu->snapshots, snapshots);
}

static void full_load_stays_wall_time_across_clock_changes(struct kunit *test)
{
	const u32 rates[] = { 300000000, 1000000000, 198000000, 702000000 };
	struct fake_gpu *gpu = CREATE(test, 500000000,
				      { RENDER, 48, .clocked = true, .max_rate = 1000000000 });

	for (int i = 0; i < 400; i++) {
		gpu_pmu_input_set_clock(&gpu->input, rates[i % 4]);
		fake_count(gpu, RENDER, rates[i % 4] / 1000 * 7);
		fake_pass_time(gpu, 7 * MS);
	}
	EXPECT_TOTAL(test, gpu, RENDER, 400ULL * 7 * MS);
	EXPECT_TOTAL(test, gpu, LOST, 0);
}

static void cycles_from_before_an_unread_clock_change_are_dropped(struct kunit *test)
{
	struct fake_gpu *gpu = CREATE(test, 1000000000,
				      { RENDER, 48, .clocked = true, .max_rate = 1000000000 });

	fake_count(gpu, RENDER, 1000000);
	fake_now += MS;
	gpu->error = -EAGAIN;
	gpu_pmu_input_set_clock(&gpu->input, 100000000);
	gpu->error = 0;
	EXPECT_TOTAL(test, gpu, RENDER, 0);
	EXPECT_TOTAL(test, gpu, LOST, 1);
}

static void a_ratio_does_not_drift(struct kunit *test)
{
	struct fake_gpu *gpu = CREATE(test, 0, { RENDER, 32, .mul = 2500, .div = 3,
						 .max_rate = 1200000 });

	for (int i = 0; i < 3000; i++) {
		fake_count(gpu, RENDER, 1);
		fake_now += 1000;
		fake_read(gpu, RENDER);
	}
	EXPECT_TOTAL(test, gpu, RENDER, 2500000);
}

static void a_huge_delta_converts_without_overflow(struct kunit *test)
{
	struct fake_gpu *gpu = CREATE(test, 4000000000U,
				      { RENDER, 64, .clocked = true, .max_rate = 4000000000U });

	fake_count(gpu, RENDER, BIT_ULL(56));
	fake_now += BIT_ULL(54);
	EXPECT_TOTAL(test, gpu, RENDER, BIT_ULL(54));
}

static void each_bus_has_its_own_width(struct kunit *test)
{
	struct fake_gpu *gpu = CREATE(test, 0, TICK_COUNTER(RENDER), BUS_COUNTER(0x10, 16),
				      BUS_COUNTER(0x11, 32), BUS_COUNTER(0x12, 64));

	fake_now += MS;
	for (int i = 0; i < 3; i++)
		fake_count(gpu, 0x10 + i, 1001);
	for (int i = 0; i < 3; i++) {
		EXPECT_TOTAL(test, gpu, 0x10 + i, 1001 * (16 << i));
		KUNIT_EXPECT_EQ(test, gpu->totals.values[0x10 + i].counts, 1001);
	}
}

static void only_counters_in_use_are_read_or_polled_for(struct kunit *test)
{
	struct fake_gpu *gpu = plain_gpu(test);
	unsigned int event, snapshots;

	KUNIT_EXPECT_LT(test, fake_poll_ns(gpu), 687 * MS / 2);
	gpu_pmu_totals_unuse(&gpu->totals, BUS);
	fake_read(gpu, RENDER);
	KUNIT_EXPECT_EQ(test, gpu->last_wanted, BIT_ULL(RENDER));
	KUNIT_EXPECT_EQ(test, fake_poll_ns(gpu), NSEC_PER_SEC);

	gpu_pmu_for_each_event(event, gpu->totals.in_use)
		gpu_pmu_totals_unuse(&gpu->totals, event);
	snapshots = gpu->snapshots;
	fake_suspend(gpu);
	fake_resume(gpu);
	KUNIT_EXPECT_EQ(test, gpu->snapshots, snapshots);
	KUNIT_EXPECT_EQ(test, fake_poll_ns(gpu), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(polls_carry_a_counter_over_ten_wraps),
	KUNIT_CASE(polls_keep_a_saturating_counter_from_filling),
	KUNIT_CASE(a_missed_deadline_costs_only_the_fast_counter),
	KUNIT_CASE(a_late_saturating_counter_is_lost_only_if_full),
	KUNIT_CASE(one_percent_and_two_counts_are_allowed),
	KUNIT_CASE(a_slow_counter_gives_away_a_fast_ones_restart),
	KUNIT_CASE(a_reset_is_counted_once_however_it_is_learnt),
	KUNIT_CASE(a_fault_is_flagged_and_its_counts_come_later),
	KUNIT_CASE(idle_hardware_is_flagged_only_if_power_then_goes),
	KUNIT_CASE(suspend_keeps_the_last_sample_and_resume_adds_nothing),
	KUNIT_CASE(a_pause_loses_nothing_and_a_power_cut_reads_nothing),
	KUNIT_CASE(full_load_stays_wall_time_across_clock_changes),
	KUNIT_CASE(cycles_from_before_an_unread_clock_change_are_dropped),
	KUNIT_CASE(a_ratio_does_not_drift),
	KUNIT_CASE(a_huge_delta_converts_without_overflow),
	KUNIT_CASE(each_bus_has_its_own_width),
	KUNIT_CASE(only_counters_in_use_are_read_or_polled_for),
	{}
};

static struct kunit_suite totals_suite = { .name = "gpu_pmu_totals", .test_cases = cases };

kunit_test_suite(totals_suite);
