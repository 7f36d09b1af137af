// SPDX-License-Identifier: GPL-2.0
/* Busy time from jittered status polls, as for a Mali Job Manager, on an injected clock. */

#include <linux/prandom.h>

#include "fake_gpu.h"
#include "core/core.h"
#include "sources/mali/estimate.h"

#define POLLS	10000

/* A load whose period is that of the polls would fool a steady timer completely. */
static void estimates_are_within_three_points(struct kunit *test)
{
	const u32 periods_ns[] = { MALI_ESTIMATE_POLL_NS, 250000, 16666667 };
	const u32 percents[] = { 2, 50, 98 };
	struct rnd_state random;

	prandom_seed_state(&random, fake_seed(test));
	for (int i = 0; i < 9; i++) {
		u32 period_ns = periods_ns[i / 3], percent = percents[i % 3], phase;
		u32 busy_ns = period_ns / 100 * percent;
		struct mali_estimate estimate = {};
		u64 now = 0, permille;

		for (int poll = 0; poll < POLLS; poll++) {
			div_u64_rem(now, period_ns, &phase);
			mali_estimate_found(&estimate, phase < busy_ns ? WORK_RENDER : 0, now);
			now += gpu_pmu_poll_jitter(MALI_ESTIMATE_POLL_NS,
						   prandom_u32_state(&random));
		}

		permille = div64_u64(1000 * busy_union_read(&estimate.busy, RENDER, now), now);
		KUNIT_EXPECT_LE_MSG(test, abs((s64)permille - 10 * percent), 30,
				    "%llu per mille at %u %% of each %u ns", permille, percent,
				    period_ns);
		/* Three points would also let "never" pass for 2 % and "always" for 98 %. */
		KUNIT_EXPECT_TRUE(test, permille > 5 && permille < 995);
	}
}

/* Polls a load of the given period for 100 ms more. Returns whether that was in doubt. */
static bool poll_interval(struct mali_estimate *estimate, struct rnd_state *random, u32 period_ns)
{
	u64 now = estimate->polled_at, end = now + 100 * NSEC_PER_MSEC;
	u8 doubtful = 0;
	u32 phase;

	while (now < end) {
		now += gpu_pmu_poll_jitter(MALI_ESTIMATE_POLL_NS, prandom_u32_state(random));
		div_u64_rem(now, period_ns, &phase);
		doubtful |= mali_estimate_found(estimate, phase < period_ns / 2 ? WORK_RENDER : 0,
						now);
	}
	return doubtful;
}

static void only_jobs_as_short_as_the_polls_are_in_doubt(struct kunit *test)
{
	struct mali_estimate estimate = {};
	struct rnd_state random;

	prandom_seed_state(&random, fake_seed(test));
	for (int i = 0; i < 100; i++)
		KUNIT_EXPECT_FALSE(test, poll_interval(&estimate, &random, 16666667));

	/* The first interval uses up the margin. */
	poll_interval(&estimate, &random, 250000);
	for (int i = 0; i < 100; i++)
		KUNIT_EXPECT_TRUE(test, poll_interval(&estimate, &random, 250000));
	KUNIT_EXPECT_EQ(test, estimate.margins[GPU_PMU_FRAGMENT_BUSY], 0);
}

/* Whatever the poll finds, the GPU may have done anything before it. */
static void a_late_poll_is_in_doubt(struct kunit *test)
{
	struct mali_estimate estimate = {};

	KUNIT_EXPECT_EQ(test, mali_estimate_found(&estimate, 0, 5 * NSEC_PER_MSEC), 0);
	KUNIT_EXPECT_EQ(test, mali_estimate_found(&estimate, 0, 25 * NSEC_PER_MSEC), WORK_FRAGMENT);
	KUNIT_EXPECT_EQ(test, mali_estimate_found(&estimate, 0, 26 * NSEC_PER_MSEC), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(estimates_are_within_three_points),
	KUNIT_CASE(only_jobs_as_short_as_the_polls_are_in_doubt),
	KUNIT_CASE(a_late_poll_is_in_doubt),
	{}
};

static struct kunit_suite estimate_suite = { .name = "gpu_pmu_estimate", .test_cases = cases };

kunit_test_suite(estimate_suite);
