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

static struct kunit_case cases[] = {
	KUNIT_CASE(estimates_are_within_three_points),
	{}
};

static struct kunit_suite estimate_suite = { .name = "gpu_pmu_estimate", .test_cases = cases };

kunit_test_suite(estimate_suite);
