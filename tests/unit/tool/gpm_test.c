// SPDX-License-Identifier: GPL-2.0
/* GPM's percentages as time and bytes, against an H100's captures and against random schedules. */

#include "drivers/nvidia/gpm.h"
#include "support.h"

#define PERIOD_NS	(200 * NSEC_PER_MSEC)
/* The H100 80GB HBM3, whose peak is 3,352.3 GB/s. */
#define BUS_BITS	5120
#define MEMORY_MHZ	2619
#define PEAK_RATE	3352.32e9

/* NVIDIA's numbers for these metrics. */
enum { GRAPHICS = 1, DRAM = 10, NVDEC_0 = 30, NVJPG_0 = 40, NVOFA_0 = 50, NVENC_0 = 166 };

/* What the library answers next. */
static double percentages[NVML_GPM_METRIC_MAX];
static unsigned int memory_mhz;
static struct gpm gpm;

static int get_bus_width(struct nvml_device *device, unsigned int *bits)
{
	*bits = BUS_BITS;
	return 0;
}

static int get_clock(struct nvml_device *device, int domain, unsigned int *mhz)
{
	*mhz = memory_mhz;
	return 0;
}

static int allocate_sample(struct nvml_gpm_sample **sample)
{
	*sample = malloc(1);
	return 0;
}

static int free_sample(struct nvml_gpm_sample *sample)
{
	free(sample);
	return 0;
}

static int take_sample(struct nvml_device *device, struct nvml_gpm_sample *sample)
{
	return 0;
}

static int get_metrics(struct nvml_gpm_query *query)
{
	for (unsigned int i = 0; i < query->count; i++)
		query->metrics[i].value = percentages[query->metrics[i].id];
	return 0;
}

static const struct nvml nvml = { .call = {
	.bus_width = get_bus_width, .clock = get_clock, .max_clock = get_clock,
	.gpm_allocate = allocate_sample, .gpm_free = free_sample, .gpm_sample = take_sample,
	.gpm_metrics = get_metrics,
} };

static int start(void **state)
{
	memset(percentages, 0, sizeof(percentages));
	memory_mhz = MEMORY_MHZ;
	assert_null(gpm_start(&gpm, &nvml, GPU_PMU_WHOLE_GPU));
	return 0;
}

static int stop(void **state)
{
	gpm_stop(&gpm);
	return 0;
}

static struct gpu_pmu_feed_reading read_after(uint64_t ns)
{
	struct gpu_pmu_feed_reading reading = { .counting = UINT64_MAX };

	now_ns += ns;
	assert_null(gpm_read(&gpm, &reading));
	return reading;
}

static bool is_sure(struct gpu_pmu_feed_reading reading, int event)
{
	return reading.counting >> event & 1;
}

static void replay(yajl_val run)
{
	yajl_val samples = member(run, "samples"), truth = member(run, "truth");
	double seconds = 0, bytes = 0, true_seconds, true_bytes = number_in(truth, "memory_bytes");
	uint64_t begin = now_ns;

	for (size_t i = 0; i < samples->u.array.len; i++) {
		yajl_val sample = samples->u.array.values[i];
		struct gpu_pmu_feed_reading reading;

		percentages[GRAPHICS] = number_in(member(sample, "since_last"), "busy");
		percentages[DRAM] = number_in(member(sample, "since_last"), "dram");
		memory_mhz = number_in(sample, "memory_mhz");
		reading = read_after(begin + llround(number_in(sample, "t") * 1e9) - now_ns);
		assert_int_equal(reading.counting, UINT64_MAX);
		seconds += reading.counts[GPU_PMU_RENDER_BUSY] / 1e9;
		bytes += reading.counts[GPU_PMU_MEMORY];
	}

	true_seconds = number_in(truth, member(truth, "busy_s") ? "busy_s" : "work_s");
	if (member(truth, "payload_bytes"))
		true_seconds = 0;
	print_message("%s: %.4f s\n", member(run, "name")->u.string, seconds);
	assert_near(seconds, true_seconds, fmax(true_seconds / 100, 0.01));
	if (!isnan(true_bytes))
		assert_near(bytes, true_bytes, true_bytes / 50);
}

static void the_captures_give_what_cuda_measured(void **state)
{
	char *text = read_text("tests/data/h100", "gpm.json");
	yajl_val runs;

	assert_non_null(text);
	runs = parse_json(text);
	assert_int_equal(runs->u.array.len, 8);
	for (size_t i = 0; i < runs->u.array.len; i++) {
		stop(state);
		start(state);
		replay(runs->u.array.values[i]);
	}
	yajl_tree_free(runs);
	free(text);
}

/* A schedule has a bit for each 64th of a period in which an engine works. */
static double share_of(uint64_t schedule)
{
	return __builtin_popcountll(schedule) / 64.0;
}

static uint64_t schedule_work(int metric)
{
	uint64_t schedule = 0;

	if (!below(3))
		schedule = UINT64_MAX >> below(64) << below(64);
	percentages[metric] = 100 * share_of(schedule);
	return schedule;
}

/* A union is never too high. It is exact unless marked, and one engine alone is not marked. */
static void assert_union(struct gpu_pmu_feed_reading reading, int event, uint64_t schedule,
			 int working)
{
	assert_true(reading.counts[event] <= share_of(schedule) * PERIOD_NS);
	assert_true(working > 1 || is_sure(reading, event));
	if (is_sure(reading, event))
		assert_near(reading.counts[event], share_of(schedule) * PERIOD_NS, 1);
}

static void random_schedules_are_right_or_marked(void **state)
{
	static const int video_engines[] = { NVDEC_0, NVDEC_0 + 7, NVJPG_0, NVOFA_0, NVENC_0 + 3 };
	uint64_t due = now_ns;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t render = schedule_work(GRAPHICS), video = 0;
		struct gpu_pmu_feed_reading reading;
		int working = 0;

		for (size_t i = 0; i < COUNT(video_engines); i++) {
			uint64_t schedule = schedule_work(video_engines[i]);

			video |= schedule;
			working += !!schedule;
		}
		percentages[DRAM] = below(10000) / 100.0;
		due += PERIOD_NS;
		reading = read_after(due + below(20 * NSEC_PER_MSEC) - now_ns);

		assert_union(reading, GPU_PMU_RENDER_BUSY, render, 1);
		assert_union(reading, GPU_PMU_MEDIA_BUSY, video, working);
		assert_union(reading, GPU_PMU_ANY_BUSY, render | video, working + !!render);
		assert_near(reading.counts[GPU_PMU_MEMORY],
			    percentages[DRAM] / 100 * PEAK_RATE * PERIOD_NS / NSEC_PER_SEC, 1);
	}
}

static void an_early_read_has_no_news(void **state)
{
	percentages[GRAPHICS] = 100;
	assert_int_equal(read_after(PERIOD_NS / 2).counts[GPU_PMU_RENDER_BUSY], 0);
	assert_int_equal(read_after(PERIOD_NS / 2).counts[GPU_PMU_RENDER_BUSY], PERIOD_NS);
}

static void a_long_span_is_marked_unless_it_was_idle(void **state)
{
	struct gpu_pmu_feed_reading reading = read_after(NSEC_PER_SEC);

	assert_true(is_sure(reading, GPU_PMU_RENDER_BUSY));
	percentages[GRAPHICS] = 50;
	reading = read_after(NSEC_PER_SEC);
	assert_false(is_sure(reading, GPU_PMU_RENDER_BUSY));
	assert_int_equal(reading.counts[GPU_PMU_RENDER_BUSY], NSEC_PER_SEC / 2);

	asleep_ns += NSEC_PER_SEC;
	assert_false(is_sure(read_after(PERIOD_NS), GPU_PMU_RENDER_BUSY));
	assert_true(is_sure(read_after(PERIOD_NS), GPU_PMU_RENDER_BUSY));
}

static void an_impossible_percentage_is_no_count(void **state)
{
	static const double impossible[] = { NAN, INFINITY, -1, 250, 1e300 };

	for (size_t i = 0; i < COUNT(impossible); i++) {
		struct gpu_pmu_feed_reading reading;

		percentages[GRAPHICS] = impossible[i];
		reading = read_after(PERIOD_NS);
		assert_int_equal(reading.counts[GPU_PMU_RENDER_BUSY], 0);
		assert_false(is_sure(reading, GPU_PMU_RENDER_BUSY));
		assert_false(is_sure(reading, GPU_PMU_ANY_BUSY));
		assert_true(is_sure(reading, GPU_PMU_MEMORY));
	}
}

static void a_slow_memory_clock_marks_only_the_bytes(void **state)
{
	percentages[GRAPHICS] = 50;
	percentages[DRAM] = 50;
	memory_mhz /= 2;
	assert_int_equal(read_after(PERIOD_NS).counting, ~(1ULL << GPU_PMU_MEMORY));
}

#define TEST(function)	cmocka_unit_test_setup_teardown(function, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_captures_give_what_cuda_measured),
		TEST(random_schedules_are_right_or_marked),
		TEST(an_early_read_has_no_news),
		TEST(a_long_span_is_marked_unless_it_was_idle),
		TEST(an_impossible_percentage_is_no_count),
		TEST(a_slow_memory_clock_marks_only_the_bytes),
	};

	return cmocka_run_group_tests(tests, seed_random, NULL);
}
