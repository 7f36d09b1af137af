// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time and bytes from GPM, the counters of NVIDIA's GPUs from Hopper on.
 *
 * GPM gives percentages between two opaque samples. Those of busy time are shares of a clock
 * that slows with the GPU's, so they hold only for a short span. But the driver refreshes its
 * counters just ten times a second. On an H100, sums of two refreshes at a time were the best.
 */

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ticker.h"
#include "drivers/nvidia/gpm.h"

#define REFRESH_NS		(100 * NSEC_PER_MSEC)
/* Samples that are not more than a refresh apart give wrong figures, and no error. */
#define MIN_DISTANCE_NS		(REFRESH_NS + 10 * NSEC_PER_MSEC)
#define PERIOD_NS		(2 * REFRESH_NS)
/* A sample that is later than this has more likely three refreshes behind it than two. */
#define MAX_LATENESS_NS		(REFRESH_NS / 2)
/* A period, the age of a sample's figures, and a call that waits for a new CUDA context. */
#define DELAY_NS		(5 * REFRESH_NS)
#define RETRY_NS		(10 * NSEC_PER_MSEC)
#define MAX_PERCENT		110
/* The overlap of engines, in points, that is too small to put their union in doubt. */
#define OVERLAP_POINTS		0.5
#define MAX_COMPUTE_INSTANCES	8
/* These take 19 ms and 0.5 s. A reading can try again soon, but a failed description waits long. */
#define READ_ATTEMPTS		20
#define START_ATTEMPTS		100
/* Only HBM is this wide. GDDR changes its clock with the load, and its peak with that. */
#define MIN_BUS_BITS		1024

#define BIT(event)		(1ULL << (event))

enum { RENDER, MEMORY, FIRST_VIDEO, NR_OLD_METERS = 19, NR_METERS = 24 };

/* The first and last metric of each run of meters. The first libraries lack the last two. */
static const unsigned int metric_ranges[][2] = {
	{ NVML_GPM_METRIC_GRAPHICS_UTIL,	NVML_GPM_METRIC_GRAPHICS_UTIL },
	{ NVML_GPM_METRIC_DRAM_BW_UTIL,		NVML_GPM_METRIC_DRAM_BW_UTIL },
	{ NVML_GPM_METRIC_NVDEC_0_UTIL,		NVML_GPM_METRIC_NVDEC_7_UTIL },
	{ NVML_GPM_METRIC_NVJPG_0_UTIL,		NVML_GPM_METRIC_NVJPG_7_UTIL },
	{ NVML_GPM_METRIC_NVOFA_0_UTIL,		NVML_GPM_METRIC_NVOFA_0_UTIL },
	{ NVML_GPM_METRIC_NVOFA_1_UTIL,		NVML_GPM_METRIC_NVOFA_1_UTIL },
	{ NVML_GPM_METRIC_NVENC_0_UTIL,		NVML_GPM_METRIC_NVENC_3_UTIL },
	{}
};

/**
 * struct group - what engines did in one interval
 * @highest: the busiest one's percentage, which is the least that their union can be
 * @sum: all percentages together; NAN if one is missing
 */
struct group {
	double highest;
	double sum;
};

/**
 * struct span - the time between two samples
 * @ns: its length
 * @regular: it was one period, so its percentages can be trusted
 */
struct span {
	uint64_t ns;
	bool regular;
};

bool gpm_is_supported(const struct nvml *nvml)
{
	struct nvml_gpm_support support = { .version = NVML_GPM_SUPPORT_VERSION };

	return !nvml->call.gpm_support(nvml->device, &support) && support.supported;
}

/* NVML refuses a sample while another thread takes one. A lock would let one GPU hang all. */
static int take_sample(struct gpm *gpm, int attempts)
{
	struct nvml_gpm_sample *sample = gpm->older;
	const struct nvml *nvml = gpm->nvml;
	int status = NVML_ERROR_IN_USE;

	for (int attempt = 0; attempt < attempts && status == NVML_ERROR_IN_USE; attempt++) {
		if (attempt)
			usleep(attempt * 100);
		if (gpm->instance == WHOLE_GPU)
			status = nvml->call.gpm_sample(nvml->device, sample);
		else
			status = nvml->call.gpm_mig_sample(nvml->device, gpm->instance, sample);
	}
	if (!status) {
		gpm->older = gpm->newer;
		gpm->newer = sample;
	}
	return status;
}

/* Returns the span that the sample just taken has ended, and begins the next. */
static struct span end_span(struct gpm *gpm)
{
	uint64_t now = monotonic_ns(), boot_time = clock_ns(CLOCK_BOOTTIME);
	struct span span = { .ns = now - gpm->sampled_at };

	/* Only the boot time shows system sleep, through which GPM's clock may run. */
	span.regular = boot_time - gpm->sampled_at_boot_time <= PERIOD_NS + MAX_LATENESS_NS;
	/* A sample that is a little late has the figures that a punctual one would have had. */
	if (span.regular) {
		span.ns = PERIOD_NS;
		gpm->sampled_at += PERIOD_NS;
	} else {
		gpm->sampled_at = now;
	}
	gpm->sampled_at_boot_time = boot_time - (now - gpm->sampled_at);
	return span;
}

/* NVIDIA does not say what share of the bus a MIG instance's percentage refers to. */
static void find_peak_rate(struct gpm *gpm)
{
	const struct nvml *nvml = gpm->nvml;
	unsigned int bits;

	if (gpm->instance == WHOLE_GPU && !nvml->call.bus_width(nvml->device, &bits) &&
	    bits >= MIN_BUS_BITS &&
	    !nvml->call.max_clock(nvml->device, NVML_CLOCK_MEM, &gpm->memory_mhz))
		gpm->peak_rate = bits / 8 * 2e6 * gpm->memory_mhz;
}

/* Call gpm_stop() after a failure too. */
char *gpm_start(struct gpm *gpm, const struct nvml *nvml, int instance)
{
	int status;

	*gpm = (struct gpm){ .nvml = nvml, .instance = instance, .nr_meters = NR_METERS };
	find_peak_rate(gpm);
	status = nvml->call.gpm_allocate(&gpm->older) ?: nvml->call.gpm_allocate(&gpm->newer) ?:
		 take_sample(gpm, START_ATTEMPTS);
	gpm->sampled_at = monotonic_ns();
	gpm->sampled_at_boot_time = clock_ns(CLOCK_BOOTTIME);
	return nvml_failure(nvml, status, "take a GPM sample");
}

void gpm_stop(struct gpm *gpm)
{
	if (gpm->older)
		gpm->nvml->call.gpm_free(gpm->older);
	if (gpm->newer)
		gpm->nvml->call.gpm_free(gpm->newer);
	*gpm = (struct gpm){};
}

/* Returns the monotonic time up to which the last sample is sure to hold all work. */
uint64_t gpm_counted_until(const struct gpm *gpm)
{
	return earlier_by(gpm->sampled_at, REFRESH_NS);
}

/* Returns the monotonic time for the next gpm_read(). */
uint64_t gpm_next_sample(const struct gpm *gpm)
{
	uint64_t due = gpm->sampled_at + PERIOD_NS, now = monotonic_ns();

	return due > now ? due : now + RETRY_NS;
}

/* Fills in each meter's percentage between the two samples, or NAN. */
static char *get_percentages(struct gpm *gpm, double *percent)
{
	struct nvml_gpm_query query = {
		.version = NVML_GPM_METRICS_GET_VERSION,
		.count = gpm->nr_meters,
		.from = gpm->older,
		.to = gpm->newer,
	};
	struct nvml_gpm_metric *metric = query.metrics;
	int status;

	for (int range = 0; metric_ranges[range][0]; range++) {
		for (unsigned int id = metric_ranges[range][0]; id <= metric_ranges[range][1]; id++)
			(metric++)->id = id;
	}
	status = gpm->nvml->call.gpm_metrics(&query);
	if (status && !gpm->supported) {
		gpm->nr_meters = NR_OLD_METERS;
		query.count = NR_OLD_METERS;
		status = gpm->nvml->call.gpm_metrics(&query);
	}

	for (unsigned int i = 0; i < NR_METERS; i++) {
		percent[i] = NAN;
		if (status || i >= query.count || query.metrics[i].status)
			continue;
		gpm->supported |= BIT(i);
		if (!isnan(query.metrics[i].value))
			gpm->present |= BIT(i);
		if (query.metrics[i].value >= 0 && query.metrics[i].value <= MAX_PERCENT)
			percent[i] = query.metrics[i].value;
	}
	return nvml_failure(gpm->nvml, status, "give GPM's metrics");
}

static void add_engine(struct group *group, double percent)
{
	group->highest = fmax(group->highest, percent);
	group->sum += percent;
}

/* Percentages give a union only if one engine worked alone, or all of the time. */
static bool union_is_known(struct group group)
{
	return !isnan(group.sum) && fmin(group.sum, 100) - group.highest <= OVERLAP_POINTS;
}

/* @count is NAN if there is none. No work at all is right for a span of any length. */
static void report(struct gpu_pmu_feed_reading *reading, int event, struct span span,
		   double count, bool sure)
{
	if ((reading->counting & BIT(event)) && !isnan(count))
		reading->counts[event] = llround(count);
	if (!sure || isnan(count) || (count && !span.regular))
		doubt_event(reading, event);
}

static void report_group(struct gpu_pmu_feed_reading *reading, int event, struct span span,
			 struct group group)
{
	report(reading, event, span, group.highest / 100 * span.ns, union_is_known(group));
}

static void report_busy_time(const struct gpm *gpm, struct span span, const double *percent,
			     struct gpu_pmu_feed_reading *reading)
{
	struct group render = {}, video = {}, any;

	add_engine(&render, percent[RENDER]);
	/* GPM gives the mean of an instance's compute instances, which need not work together. */
	if (gpm->divided)
		render.sum *= MAX_COMPUTE_INSTANCES;

	/* Every GPU renders, so without that figure even a video engine's presence is unknown. */
	if (isnan(percent[RENDER]))
		video.sum = NAN;
	for (int i = FIRST_VIDEO; i < NR_METERS; i++) {
		if (gpm->present & BIT(i))
			add_engine(&video, percent[i]);
	}

	any = (struct group){ fmax(render.highest, video.highest), render.sum + video.sum };
	report_group(reading, GPU_PMU_RENDER_BUSY, span, render);
	report_group(reading, GPU_PMU_MEDIA_BUSY, span, video);
	report_group(reading, GPU_PMU_ANY_BUSY, span, any);
}

static bool memory_is_at_peak(const struct gpm *gpm)
{
	unsigned int mhz;

	return !gpm->nvml->call.clock(gpm->nvml->device, NVML_CLOCK_MEM, &mhz) &&
	       mhz >= 0.99 * gpm->memory_mhz;
}

static void report_bytes(const struct gpm *gpm, struct span span, double percent,
			 struct gpu_pmu_feed_reading *reading)
{
	double bytes = percent / 100 * span.ns / NSEC_PER_SEC * gpm->peak_rate;

	report(reading, GPU_PMU_MEMORY, span, bytes,
	       gpm->peak_rate && (!bytes || memory_is_at_peak(gpm)));
}

/* Leaves @reading without news if it is too early, or if another thread is sampling. */
char *gpm_read(struct gpm *gpm, struct gpu_pmu_feed_reading *reading)
{
	double percent[NR_METERS];
	struct span span;
	char *failure;
	int status;

	if (monotonic_ns() < gpm->sampled_at + PERIOD_NS)
		return NULL;
	status = take_sample(gpm, READ_ATTEMPTS);
	if (status == NVML_ERROR_IN_USE)
		return NULL;
	span = end_span(gpm);
	failure = nvml_failure(gpm->nvml, status, "take a GPM sample") ?:
		  get_percentages(gpm, percent);
	if (failure)
		return failure;

	report_busy_time(gpm, span, percent, reading);
	report_bytes(gpm, span, percent[MEMORY], reading);
	return NULL;
}

/* Only a pair of samples tells which metrics a partition has. */
static char *describe_partition(struct gpm *gpm, struct gpu_pmu_feed_description *description)
{
	struct gpu_pmu_feed_counter *counters = description->counters;
	double percent[NR_METERS];
	int status = take_sample(gpm, START_ATTEMPTS);
	char *failure = nvml_failure(gpm->nvml, status, "take a GPM sample") ?:
			get_percentages(gpm, percent);
	bool video = gpm->supported >> FIRST_VIDEO;

	description->partition = gpm->instance == WHOLE_GPU ? 0 : gpm->instance;
	description->method = GPU_PMU_FEED_COUNTER;
	description->delay_ns = DELAY_NS;
	snprintf(description->unseen, sizeof(description->unseen), "copy-engines%s",
		 video ? "" : " video-engines");
	counters[GPU_PMU_RENDER_BUSY] = BUSY_NS_COUNTER;
	counters[GPU_PMU_ANY_BUSY] = BUSY_NS_COUNTER;
	if (video)
		counters[GPU_PMU_MEDIA_BUSY] = BUSY_NS_COUNTER;
	if (gpm->peak_rate && (gpm->supported & BIT(MEMORY)))
		counters[GPU_PMU_MEMORY] = (struct gpu_pmu_feed_counter) {
			.mul = 1, .div = 1, .max_rate = 2 * gpm->peak_rate,
		};
	return failure;
}

/* Adds the whole GPU, or each MIG instance. All share one wait, which holds up their readings. */
char *gpm_describe(const struct nvml *nvml, const struct mig *mig, struct fed_partitions *found)
{
	struct gpm *gpms = must(calloc(MAX_MIG_INSTANCES, sizeof(*gpms)));
	char *failure = NULL;
	size_t count = 0;

	if (!mig->enabled)
		failure = gpm_start(&gpms[count++], nvml, WHOLE_GPU);
	for (int instance = 0; !failure && instance < MAX_MIG_INSTANCES; instance++) {
		if (mig->instances & BIT(instance))
			failure = gpm_start(&gpms[count++], nvml, instance);
	}

	usleep(MIN_DISTANCE_NS / 1000);
	for (size_t i = 0; i < count; i++) {
		failure = failure ?:
			  describe_partition(&gpms[i], &add_partition(found)->description);
		gpm_stop(&gpms[i]);
	}
	free(gpms);
	return failure;
}
