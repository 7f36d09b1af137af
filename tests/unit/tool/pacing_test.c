// SPDX-License-Identifier: GPL-2.0
/* Which swaps are frames, what frames come to, and what they waited for. */

#include "support.h"

#include "model/pacing.h"
#include "model/swappers.h"

#define MS	NSEC_PER_MSEC
#define START	(1000 * NSEC_PER_SEC)

static struct frame_log frames;

/* Adds @count frames from @time on, and returns the time of the last. */
static uint64_t draw(uint32_t pid, uint64_t time, unsigned int count, uint64_t gap_ns)
{
	for (unsigned int i = 0; i < count; i++)
		frame_log_add(&frames, pid, time + i * gap_ns);
	return time + (count - 1) * gap_ns;
}

static void too_few_frames_give_no_figure(void **state)
{
	struct pacing pacing = frame_log_close(&frames, START);

	assert_true(isnan(pacing.count) && isnan(pacing.per_second));
	draw(1, START, 1, 0);
	draw(2, START + MS, 1, 0);
	pacing = frame_log_close(&frames, 0);
	assert_near(pacing.count, 2, 0);
	assert_true(isnan(pacing.per_second) && isnan(pacing.median_ns) && isnan(pacing.p99_ns));
	assert_null(judge_pacing(&pacing, 10 * MS, 10 * MS, false).waited_for);
}

static void percentiles_leave_their_share_of_the_frames_above(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		unsigned int count = 1 + below(400), under[2] = {}, up_to[2] = {};
		uint64_t gaps[400], time = draw(7, START, 1, 0);
		struct pacing pacing;

		for (unsigned int i = 0; i < count; i++) {
			gaps[i] = (1 + below(1000)) * MS;
			time = draw(7, time + gaps[i], 1, 0);
		}
		pacing = frame_log_close(&frames, 0);
		for (unsigned int i = 0; i < count; i++) {
			under[0] += gaps[i] < pacing.median_ns;
			up_to[0] += gaps[i] <= pacing.median_ns;
			under[1] += gaps[i] < pacing.p99_ns;
			up_to[1] += gaps[i] <= pacing.p99_ns;
		}
		assert_true(2 * under[0] < count && count <= 2 * up_to[0]);
		assert_true(100 * under[1] < 99 * count && 99 * count <= 100 * up_to[1]);
		assert_near(pacing.per_second, 1e9 * count / (time - START), 0.000001);
	}
}

static void processes_side_by_side_add_up_and_are_marked(void **state)
{
	struct pacing pacing;

	for (int i = 0; i <= 100; i++) {
		draw(1, START + i * 20 * MS, 1, 0);
		draw(2, START + i * 20 * MS + 1000, 1, 0);
	}
	pacing = frame_log_close(&frames, 0);
	assert_near(pacing.per_second, 100, 0.001);
	assert_near(pacing.median_ns, 20 * MS, 0);
	assert_true(pacing.doubtful);
}

static void the_time_between_two_processes_is_no_frame(void **state)
{
	uint64_t end = draw(1, START, 51, 20 * MS);
	struct pacing pacing;

	draw(2, end + 5000 * MS, 51, 20 * MS);
	pacing = frame_log_close(&frames, 0);
	assert_near(pacing.count, 102, 0);
	assert_near(pacing.per_second, 50, 0.000001);
	assert_near(pacing.p99_ns, 20 * MS, 0);
	assert_false(pacing.doubtful);
}

static void a_stall_at_the_cut_is_marked(void **state)
{
	assert_false(frame_log_close(&frames, draw(1, START, 100, 20 * MS) + 19 * MS).doubtful);
	assert_true(frame_log_close(&frames, draw(1, START, 100, 20 * MS) + 500 * MS).doubtful);
}

static void verdicts(void **state)
{
	/* The frames take 1000 ms of a run. */
	static const struct {
		double run_ms, gpu_ms, cpu_share;
		struct holdup verdict;
	} cases[] = {
		{ 1010, 990, 0.2, { "gpu", false } },
		{ 1010, 990, 1, { "gpu", false } },
		{ 1010, 990, NAN, { "gpu", false } },
		{ 2000, 990, 0.2, { "gpu", true } },
		{ 1010, 400, 0.98, { "cpu", false } },
		{ 9000, 400, 0.98, { "cpu", false } },
		{ 1010, 400, 0.5, { "neither", false } },
		{ 1010, 400, NAN, {} },
		{ 1010, NAN, 1, {} },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct pacing pacing = { .drawing_ns = 1000 * MS, .cpu_share = cases[i].cpu_share };
		double run_ns = cases[i].run_ms * MS, gpu_ns = cases[i].gpu_ms * MS;
		struct holdup got = judge_pacing(&pacing, run_ns, gpu_ns, false);

		assert_string_equal(got.waited_for ?: "", cases[i].verdict.waited_for ?: "");
		assert_int_equal(got.doubtful, cases[i].verdict.doubtful);
		if (!got.waited_for)
			continue;
		assert_true(judge_pacing(&pacing, run_ns, gpu_ns, true).doubtful);
		pacing.doubtful = true;
		assert_true(judge_pacing(&pacing, run_ns, gpu_ns, false).doubtful);
	}
}

static void a_swap_that_is_passed_on_counts_once(void **state)
{
	struct swapper swapper = {};
	unsigned int queued = 0;

	for (int round = 0; round < ROUNDS; round++) {
		enum swap swap = below(2) ? SWAP_EGL : SWAP_EGL_DAMAGE_KHR;

		assert_int_equal(judge_swap(&swapper, swap, 10 + swap), SWAP_IS_FRAME);
		assert_int_equal(judge_swap(&swapper, swap, 20 + swap), SWAP_IS_PASSED_ON);
		for (queued++; queued > 3 || (queued && below(2)); queued--) {
			assert_int_equal(judge_swap(&swapper, SWAP_VULKAN_LOADER, 30),
					 SWAP_IS_PASSED_ON);
			assert_int_equal(judge_swap(&swapper, SWAP_VULKAN_LAYER, 40),
					 SWAP_IS_PASSED_ON);
		}
	}
}

static void a_change_of_interface_is_followed_and_reported(void **state)
{
	unsigned int meanings[3] = {};
	struct swapper swapper = {};

	judge_swap(&swapper, SWAP_GLX, 1);
	for (int i = 0; i < 100; i++)
		meanings[judge_swap(&swapper, SWAP_VULKAN_LAYER, 2)]++;
	assert_int_equal(meanings[SWAP_IS_FRAME_AFTER_GAP], 1);
	assert_in_range(meanings[SWAP_IS_FRAME], 90, 99);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(too_few_frames_give_no_figure),
		cmocka_unit_test(percentiles_leave_their_share_of_the_frames_above),
		cmocka_unit_test(processes_side_by_side_add_up_and_are_marked),
		cmocka_unit_test(the_time_between_two_processes_is_no_frame),
		cmocka_unit_test(a_stall_at_the_cut_is_marked),
		cmocka_unit_test(verdicts),
		cmocka_unit_test(a_swap_that_is_passed_on_counts_once),
		cmocka_unit_test(a_change_of_interface_is_followed_and_reported),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
