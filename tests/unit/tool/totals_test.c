// SPDX-License-Identifier: GPL-2.0
/* Following a firmware's total as it wraps, steps back, jumps or goes missing. */

#include "support.h"
#include "drivers/totals.h"

#define PERIOD_NS	(100 * NSEC_PER_MSEC)
#define MAX_RATE	100000
#define FULL_STEP	(MAX_RATE / 10)

static struct step follow(struct baseline *baseline, uint64_t value, unsigned int bits)
{
	struct entry entry = { bits == 32 ? (uint32_t)value : value, bits };

	now_ns += PERIOD_NS;
	return total_follow(baseline, entry, now_ns, MAX_RATE);
}

#define assert_step(given, expected_count, expected_doubt) do {		\
	struct step found = given;					\
									\
	assert_int_equal(found.count, expected_count);			\
	assert_int_equal(found.doubtful, expected_doubt);		\
} while (0)

static void a_wrap_loses_nothing(void **state)
{
	for (unsigned int bits = 32; bits <= 64; bits += 32) {
		uint64_t value = -(uint64_t)below(ROUNDS * FULL_STEP / 4);
		struct baseline baseline = {};

		assert_step(follow(&baseline, value, bits), 0, false);
		for (int round = 0; round < ROUNDS; round++) {
			unsigned int gain = below(FULL_STEP + 1);

			value += gain;
			assert_step(follow(&baseline, value, bits), gain, false);
		}
	}
}

static void a_glitch_or_a_hole_is_marked_and_loses_nothing(void **state)
{
	const struct entry faults[] = { { 0, 32 }, { 499999, 32 }, { 9000000, 32 }, {} };

	for (size_t i = 0; i < COUNT(faults); i++) {
		struct baseline baseline = {};

		follow(&baseline, 500000, 32);
		assert_step(follow(&baseline, faults[i].value, faults[i].bits), 0, true);
		assert_step(follow(&baseline, 500000 + 2 * FULL_STEP, 32), 2 * FULL_STEP, true);
		assert_step(follow(&baseline, 500007 + 2 * FULL_STEP, 32), 7, false);
	}
}

static void a_total_that_starts_again_is_followed_from_there(void **state)
{
	struct baseline baseline = {};

	follow(&baseline, 500000, 64);
	assert_step(follow(&baseline, 30, 64), 0, true);
	assert_step(follow(&baseline, 130, 64), 100, true);
	assert_step(follow(&baseline, 230, 64), 100, false);
}

static void time_for_an_unseen_wrap_counts_nothing(void **state)
{
	struct baseline baseline = {};

	follow(&baseline, 500000, 32);
	now_ns += 12 * 3600 * NSEC_PER_SEC;
	assert_step(follow(&baseline, 500100, 32), 0, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wrap_loses_nothing),
		cmocka_unit_test(a_glitch_or_a_hole_is_marked_and_loses_nothing),
		cmocka_unit_test(a_total_that_starts_again_is_followed_from_there),
		cmocka_unit_test(time_for_an_unseen_wrap_counts_nothing),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
