// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time and bytes from GPM, the counters of NVIDIA's GPUs from Hopper on.
 *
 * GPM gives percentages between two opaque samples. Those of busy time are shares of a clock
 * that slows with the GPU's, so they hold only for a short span. But the driver refreshes its
 * counters just ten times a second. On an H100, spans of two refreshes were the most accurate.
 */

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ticker.h"
#include "drivers/nvidia/gpm.h"

/* Samples that are not more than a refresh apart give wrong figures, and no error. */
#define MIN_DISTANCE_NS		(REFRESH_NS + 10 * NSEC_PER_MSEC)
#define PERIOD_NS		(2 * REFRESH_NS)
#define RETRY_NS		(10 * NSEC_PER_MSEC)
#define MAX_PERCENT		110
/* The overlap of engines, in points, that is too small to put their union in doubt. */
#define OVERLAP_POINTS		0.5
#define MAX_COMPUTE_INSTANCES	8
/* Attempts take up to 19 ms and 0.5 s. A reading is retried soon, but a description is not. */
#define READ_ATTEMPTS		20
#define START_ATTEMPTS		100
/* Only HBM is this wide. GDDR changes its clock with the load, and its peak with that. */
#define MIN_BUS_BITS		1024

#define MIB			BIT(20)

/* Indices of the GPM metrics that we ask for. Links are in MiB a second, the rest in percent. */
enum meter {
	RENDER,
	SHADER,
	TENSOR,
	MEMORY,
	FIRST_LINK,
	FIRST_VIDEO = FIRST_LINK + 4,
	NR_OLD_METERS = FIRST_VIDEO + 17,
	NR_METERS = NR_OLD_METERS + 5
};

static const enum gpu_pmu_event link_events[FIRST_VIDEO] = {
	[FIRST_LINK] = GPU_PMU_PCIE_TX, GPU_PMU_PCIE_RX, GPU_PMU_LINK_RX, GPU_PMU_LINK_TX
};

/* The first and last metric of each run of meters. Old libraries lack the last two runs. */
static const unsigned int metric_ranges[][2] = {
	{ NVML_GPM_METRIC_GRAPHICS_UTIL,	NVML_GPM_METRIC_SM_UTIL },
	{ NVML_GPM_METRIC_ANY_TENSOR_UTIL,	NVML_GPM_METRIC_ANY_TENSOR_UTIL },
	{ NVML_GPM_METRIC_DRAM_BW_UTIL,		NVML_GPM_METRIC_DRAM_BW_UTIL },
	{ NVML_GPM_METRIC_PCIE_TX_PER_SEC,	NVML_GPM_METRIC_PCIE_RX_PER_SEC },
	{ NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC },
	{ NVML_GPM_METRIC_NVDEC_0_UTIL,		NVML_GPM_METRIC_NVDEC_7_UTIL },
	{ NVML_GPM_METRIC_NVJPG_0_UTIL,		NVML_GPM_METRIC_NVJPG_7_UTIL },
	{ NVML_GPM_METRIC_NVOFA_0_UTIL,		NVML_GPM_METRIC_NVOFA_0_UTIL },
	{ NVML_GPM_METRIC_NVOFA_1_UTIL,		NVML_GPM_METRIC_NVOFA_1_UTIL },
	{ NVML_GPM_METRIC_NVENC_0_UTIL,		NVML_GPM_METRIC_NVENC_3_UTIL },
	{}
};

/**
 * struct engine_loads - what engines did in one interval
 * @highest: the busiest one's percentage, which is the least that their union can be
 * @sum: all percentages together; NAN if one is missing
 */
struct engine_loads {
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
		if (gpm->instance == GPU_PMU_WHOLE_GPU)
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

	if (gpm->instance == GPU_PMU_WHOLE_GPU && !nvml->call.bus_width(nvml->device, &bits) &&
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

/* Returns the monotonic time for the next gpm_read(). */
uint64_t gpm_next_sample(const struct gpm *gpm)
{
	uint64_t due = gpm->sampled_at + PERIOD_NS, now = monotonic_ns();

	return due > now ? due : now + RETRY_NS;
}

static bool is_possible(int meter, double value)
{
	bool is_link = meter >= FIRST_LINK && meter < FIRST_VIDEO;

	return value >= 0 && value <= (is_link ? MAX_LINK_RATE / MIB : MAX_PERCENT);
}

/* Fills in each meter's value between the two samples, or NAN. */
static char *get_metrics(struct gpm *gpm, double *values)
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
		values[i] = NAN;
		if (status || i >= query.count || query.metrics[i].status)
			continue;
		gpm->supported |= BIT(i);
		if (!isnan(query.metrics[i].value))
			gpm->present |= BIT(i);
		if (is_possible(i, query.metrics[i].value))
			values[i] = query.metrics[i].value;
	}
	return nvml_failure(gpm->nvml, status, "give GPM's metrics");
}

static void add_engine(struct engine_loads *group, double percent)
{
	group->highest = fmax(group->highest, percent);
	group->sum += percent;
}

/* Percentages give a union only if one engine worked alone, or all of the time. */
static bool union_is_known(struct engine_loads group)
{
	return !isnan(group.sum) && fmin(group.sum, 100) - group.highest <= OVERLAP_POINTS;
}

/* @count is NAN if GPM gave none. An irregular span makes a count doubtful, unless it is 0. */
static void report(struct gpu_pmu_feed_reading *reading, int event, struct span span,
		   double count, bool sure)
{
	if ((reading->counting & BIT(event)) && !isnan(count))
		reading->counts[event] = llround(count);
	if (!sure || isnan(count) || (count && !span.regular))
		doubt_event(reading, event);
}

static void report_group(struct gpu_pmu_feed_reading *reading, int event, struct span span,
			 struct engine_loads group)
{
	report(reading, event, span, group.highest / 100 * span.ns, union_is_known(group));
}

static void report_busy_time(const struct gpm *gpm, struct span span, const double *percent,
			     struct gpu_pmu_feed_reading *reading)
{
	struct engine_loads render = {}, video = {}, any;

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

	any = (struct engine_loads){ fmax(render.highest, video.highest), render.sum + video.sum };
	report_group(reading, GPU_PMU_RENDER_BUSY, span, render);
	report_group(reading, GPU_PMU_MEDIA_BUSY, span, video);
	report_group(reading, GPU_PMU_ANY_BUSY, span, any);
	report(reading, GPU_PMU_SHADER_BUSY, span, percent[SHADER] / 100 * span.ns, true);
	report(reading, GPU_PMU_TENSOR_BUSY, span, percent[TENSOR] / 100 * span.ns, true);
}

static bool memory_is_at_peak(const struct gpm *gpm)
{
	unsigned int mhz;

	return !gpm->nvml->call.clock(gpm->nvml->device, NVML_CLOCK_MEM, &mhz) &&
	       mhz >= 0.99 * gpm->memory_mhz;
}

static void report_bytes(const struct gpm *gpm, struct span span, const double *values,
			 struct gpu_pmu_feed_reading *reading)
{
	double seconds = (double)span.ns / NSEC_PER_SEC;
	double bytes = values[MEMORY] / 100 * seconds * gpm->peak_rate;

	report(reading, GPU_PMU_MEMORY, span, bytes,
	       gpm->peak_rate && (!bytes || memory_is_at_peak(gpm)));
	for (int meter = FIRST_LINK; meter < FIRST_VIDEO; meter++)
		report(reading, link_events[meter], span, values[meter] * MIB * seconds, true);
}

/* Adds nothing to @reading if it is too early, or if another thread is sampling. */
char *gpm_read(struct gpm *gpm, struct gpu_pmu_feed_reading *reading)
{
	double values[NR_METERS];
	struct span span;
	char *failure;
	int status;

	if (monotonic_ns() < gpm->sampled_at + PERIOD_NS)
		return NULL;
	status = take_sample(gpm, READ_ATTEMPTS);
	if (status == NVML_ERROR_IN_USE)
		return NULL;
	span = end_span(gpm);
	if (status || gpm->unwatched)
		return nvml_failure(gpm->nvml, status, "take a GPM sample");
	failure = get_metrics(gpm, values);
	if (failure)
		return failure;

	report_busy_time(gpm, span, values, reading);
	report_bytes(gpm, span, values, reading);
	return NULL;
}

/* Some libraries accept a metric that the GPU lacks, and give NaN. So does a bad sample. */
static bool has_meter(const struct gpm *gpm, int meter)
{
	return (gpm->present ?: gpm->supported) & BIT(meter);
}

static void describe_engines(const struct gpm *gpm, struct gpu_pmu_feed_description *description)
{
	struct gpu_pmu_feed_counter *counters = description->counters;
	bool video = gpm->supported >> FIRST_VIDEO;

	snprintf(description->unseen, sizeof(description->unseen), "copy-engines%s",
		 video ? "" : " video-engines");
	counters[GPU_PMU_RENDER_BUSY] = BUSY_NS_COUNTER;
	counters[GPU_PMU_ANY_BUSY] = BUSY_NS_COUNTER;
	if (video)
		counters[GPU_PMU_MEDIA_BUSY] = BUSY_NS_COUNTER;
	if (has_meter(gpm, SHADER))
		counters[GPU_PMU_SHADER_BUSY] = BUSY_NS_COUNTER;
	if (has_meter(gpm, TENSOR))
		counters[GPU_PMU_TENSOR_BUSY] = BUSY_NS_COUNTER;
	if (gpm->peak_rate && (gpm->supported & BIT(MEMORY)))
		counters[GPU_PMU_MEMORY] = UNIT_COUNTER(2 * gpm->peak_rate);
}

static void describe_links(const struct gpm *gpm, struct gpu_pmu_feed_description *description)
{
	for (int meter = FIRST_LINK; meter < FIRST_VIDEO; meter++) {
		if (has_meter(gpm, meter))
			description->counters[link_events[meter]] = UNIT_COUNTER(MAX_LINK_RATE);
	}
}

/* Only a pair of samples tells which metrics a partition has. */
static char *find_meters(struct gpm *gpm)
{
	int status = take_sample(gpm, START_ATTEMPTS);
	double values[NR_METERS];

	return nvml_failure(gpm->nvml, status, "take a GPM sample") ?: get_metrics(gpm, values);
}

static char *describe_instance(struct gpm *gpm, struct fed_partitions *found)
{
	struct gpu_pmu_feed_description *description = &add_partition(found)->description;
	char *failure = find_meters(gpm);

	description->partition = gpm->instance;
	describe_engines(gpm, description);
	return failure;
}

/*
 * Adds a partition for each MIG instance, and gives @whole the counters of the GPU itself, which
 * under MIG are those of its links. Running readings stall while this waits between its two
 * samples, so all partitions share one wait.
 */
char *gpm_describe(const struct nvml *nvml, const struct mig *mig, struct fed_partitions *found,
		   struct gpu_pmu_feed_description *whole)
{
	struct gpm *instances = must(calloc(MAX_MIG_INSTANCES, sizeof(*instances))), gpm;
	char *whole_failure = gpm_start(&gpm, nvml, GPU_PMU_WHOLE_GPU), *failure = NULL;
	size_t count = 0;

	for (int instance = 0; !failure && instance < MAX_MIG_INSTANCES; instance++) {
		if (mig->instances & BIT(instance))
			failure = gpm_start(&instances[count++], nvml, instance);
	}

	usleep(MIN_DISTANCE_NS / 1000);
	for (size_t i = 0; i < count; i++) {
		failure = failure ?: describe_instance(&instances[i], found);
		gpm_stop(&instances[i]);
	}
	free(instances);

	whole_failure = whole_failure ?: find_meters(&gpm);
	describe_links(&gpm, whole);
	if (!mig->enabled)
		describe_engines(&gpm, whole);
	gpm_stop(&gpm);

	/* Instances can be counted without the links. */
	if (mig->enabled)
		set_text(&whole_failure, NULL);
	return failure ?: whole_failure;
}
