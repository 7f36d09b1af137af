// SPDX-License-Identifier: GPL-2.0
/* NVML's energy as readings, against a counter that moves in steps and is read at awkward times. */

#include "drivers/nvidia/totals.h"
#include "support.h"

#define PERIOD_NS	(200 * NSEC_PER_MSEC)
#define MICROJOULES	(watts * PERIOD_NS / 1000)

static struct totals totals;
static uint64_t due, refreshed_at;
static unsigned long long millijoules;
static unsigned int watts;

static int get_energy(struct nvml_device *device, unsigned long long *result)
{
	for (; refreshed_at + REFRESH_NS <= now_ns; refreshed_at += REFRESH_NS)
		millijoules += watts * 100;
	*result = millijoules;
	return 0;
}

static const struct nvml nvml = { .call.energy = get_energy };

static struct gpu_pmu_feed_reading read_late(uint64_t late_ns)
{
	struct gpu_pmu_feed_reading reading = { .counting = BIT(GPU_PMU_ENERGY) };

	due += PERIOD_NS;
	now_ns = due + late_ns;
	reading.time_ns = due - REFRESH_NS;
	totals_count(&totals, &nvml, BIT(GPU_PMU_ENERGY), due, &reading);
	return reading;
}

/* The driver refreshes the counter @phase_ns after each read is due. */
static void start(uint64_t phase_ns)
{
	totals = (struct totals){ .events = BIT(GPU_PMU_ENERGY), .age_ns = REFRESH_NS };
	due = now_ns + NSEC_PER_SEC;
	refreshed_at = due + phase_ns;
	watts = 300;
	assert_true(read_late(0).counting);
	assert_int_equal(read_late(0).counts[GPU_PMU_ENERGY], MICROJOULES);
}

static void reads_on_either_side_of_a_refresh_are_right_or_marked(void **state)
{
	uint64_t sum = 0;
	int marked = 0;

	start(NSEC_PER_MSEC);
	for (int round = 0; round < ROUNDS; round++) {
		struct gpu_pmu_feed_reading reading = read_late(below(2 * NSEC_PER_MSEC));

		assert_int_equal(!reading.counting, reading.counts[GPU_PMU_ENERGY] != MICROJOULES);
		marked += !reading.counting;
		sum += reading.counts[GPU_PMU_ENERGY];
	}
	assert_true(marked > ROUNDS / 4);
	assert_int_equal(sum + read_late(0).counts[GPU_PMU_ENERGY], (ROUNDS + 1) * MICROJOULES);
}

static void a_true_change_that_looks_like_that_is_marked_only_once(void **state)
{
	start(REFRESH_NS / 2);
	watts = 450;
	assert_false(read_late(0).counting);
	for (int round = 0; round < 10; round++)
		assert_true(read_late(0).counting);
}

static void a_fall_that_passes_through_such_a_step_is_not_marked(void **state)
{
	start(REFRESH_NS / 2);
	watts = 240;
	assert_true(read_late(0).counting);
	watts = 120;
	assert_true(read_late(0).counting);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_on_either_side_of_a_refresh_are_right_or_marked),
		cmocka_unit_test(a_true_change_that_looks_like_that_is_marked_only_once),
		cmocka_unit_test(a_fall_that_passes_through_such_a_step_is_not_marked),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
