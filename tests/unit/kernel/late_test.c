// SPDX-License-Identifier: GPL-2.0
/* A source whose pushes come late, on a clock that only the test moves. */

#include <linux/prandom.h>

#include "fake_gpu.h"

#define MS		NSEC_PER_MSEC
#define PERIOD_NS	(200 * MS)
#define DELAY_NS	(500 * MS)

struct late_gpu {
	struct gpu_pmu_totals totals;
	struct gpu_pmu_input input;
	struct gpu_pmu_coverage coverage;
};

static u64 late_clock(void)
{
	return fake_now;
}

/* Returns a GPU with one reader, which begins now. */
static struct late_gpu *create(struct kunit *test)
{
	static const struct gpu_pmu_counter counter = {
		.event = RENDER, .width = 64, .mul = 1, .div = 1,
	};
	const struct gpu_pmu_desc desc = {
		.name = "late", .counters = &counter, .nr_counters = 1, .delay_ns = DELAY_NS,
	};
	struct late_gpu *gpu = kunit_kzalloc(test, sizeof(*gpu), GFP_KERNEL);
	int row;

	KUNIT_ASSERT_NOT_NULL(test, gpu);
	KUNIT_ASSERT_NULL(test, gpu_pmu_input_init(&gpu->input, &desc, NULL, &row));
	fake_now += NSEC_PER_SEC;
	gpu_pmu_totals_init(&gpu->totals, late_clock);
	gpu->input.totals = &gpu->totals;
	gpu_pmu_input_attach(&gpu->input);
	KUNIT_ASSERT_EQ(test, gpu_pmu_totals_use(&gpu->totals, RENDER), 0);
	gpu_pmu_coverage_begin(&gpu->coverage, &gpu->totals, RENDER);
	return gpu;
}

static void push(struct late_gpu *gpu, u64 busy_ns)
{
	u64 delta[GPU_PMU_NR_VALUES] = { [RENDER] = busy_ns };

	gpu_pmu_count_push(&gpu->input, delta, fake_now);
}

static u64 total(struct late_gpu *gpu)
{
	gpu_pmu_totals_refresh(&gpu->totals);
	return gpu->totals.values[RENDER].units;
}

static s64 left_out(struct late_gpu *gpu, u64 span_ns, bool stopping)
{
	gpu_pmu_totals_refresh(&gpu->totals);
	return gpu_pmu_coverage_settle(&gpu->coverage, &gpu->totals, span_ns, stopping);
}

/* However unevenly full load is pushed, it is all released, in time, and never faster. */
static void uneven_pushes_make_no_peak(struct kunit *test)
{
	struct late_gpu *gpu = create(test);
	u64 began = fake_now, pushed_at = fake_now, last = 0;
	struct rnd_state random;

	prandom_seed_state(&random, fake_seed(test));
	for (int round = 0; round < 200; round++) {
		u32 steps = 1 + prandom_u32_state(&random) % 49;

		while (steps--) {
			fake_now += 10 * MS;
			KUNIT_ASSERT_LE(test, total(gpu) - last, 10 * MS + 1000);
			last = total(gpu);
			KUNIT_ASSERT_LE(test, fake_now - began - last, gpu->input.label.delay_ns);
		}
		push(gpu, fake_now - pushed_at);
		pushed_at = fake_now;
		KUNIT_ASSERT_EQ(test, total(gpu) + gpu_pmu_held(&gpu->totals, RENDER, false),
				pushed_at - began);
	}
	fake_now += gpu->input.label.delay_ns;
	KUNIT_EXPECT_EQ(test, total(gpu), pushed_at - began);
}

/* The wait for the first counts is left out of its intervals, and not again at the end. */
static void the_lead_in_is_given_back(struct kunit *test)
{
	struct late_gpu *gpu = create(test);

	fake_now += PERIOD_NS;
	KUNIT_EXPECT_EQ(test, left_out(gpu, PERIOD_NS, false), PERIOD_NS);
	push(gpu, PERIOD_NS);
	fake_now += 50 * MS;
	KUNIT_EXPECT_EQ(test, left_out(gpu, 50 * MS, false), 0);
	fake_now += 10 * MS;
	KUNIT_EXPECT_EQ(test, left_out(gpu, 10 * MS, true), 60 * MS - (s64)PERIOD_NS);
}

static void counts_that_run_dry_are_marked(struct kunit *test)
{
	struct late_gpu *gpu = create(test);

	fake_now += PERIOD_NS;
	push(gpu, PERIOD_NS);
	fake_now += PERIOD_NS;
	left_out(gpu, 2 * PERIOD_NS, false);
	fake_now += 100 * MS;
	KUNIT_EXPECT_EQ(test, left_out(gpu, 100 * MS, false), 100 * MS);
}

static void a_long_run_that_ends_idle_is_clean(struct kunit *test)
{
	struct late_gpu *gpu = create(test);
	u64 began = fake_now;

	for (int i = 0; i < 100; i++) {
		fake_now += PERIOD_NS;
		push(gpu, i == 50 ? MS : 0);
	}
	fake_now += 100 * MS;
	KUNIT_EXPECT_EQ(test, left_out(gpu, fake_now - began, true), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(uneven_pushes_make_no_peak),
	KUNIT_CASE(the_lead_in_is_given_back),
	KUNIT_CASE(counts_that_run_dry_are_marked),
	KUNIT_CASE(a_long_run_that_ends_idle_is_clean),
	{}
};

static struct kunit_suite suite = { .name = "gpu_pmu_late", .test_cases = cases };

kunit_test_suite(suite);
